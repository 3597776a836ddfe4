import tomllib

import msgspec
import pytest

from shopcorpus.errors import InputError
from shopcorpus.schemas.config import Config, load_config, template


def load(tmp_path, text):
    (tmp_path / "shopcorpus.toml").write_text(text, encoding="utf-8")
    return load_config(tmp_path / "shopcorpus.toml")


def test_the_commented_file_shows_every_key_with_its_default():
    defaults = msgspec.json.decode(msgspec.json.encode(Config()))
    assert tomllib.loads(template()) == defaults


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[build]\nproblms = 3", "`build.problms`. Did you mean `build.problems`?"),
        ("[biuld]\nproblems = 3", "`biuld`. Did you mean `build`?"),
        ("[shop]\nmistakes = 3", "`shop.mistakes`. Did you mean `build.mistakes`?"),
        ("learning_rate = 0.1", "Did you mean `train.learning_rate`?"),
        ("[build]\nproblems = -1", ">= 0 - at `build.problems`"),
        ("[build]\nlevels = [13]", "<= 12"),
        ("build = 3", "Expected `object`"),
        ("[build\n", "line 1"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(tmp_path, text, advice):
    with pytest.raises(InputError) as error:
        load(tmp_path, text)
    assert "shopcorpus.toml" in str(error.value)
    assert advice in str(error.value)


def test_a_file_saved_by_notepad_loads(tmp_path):
    assert load(tmp_path, '\ufeff[shop]\r\nname = "茶屋"\r\n').shop.name == "茶屋"

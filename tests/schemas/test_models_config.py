import re

import pytest

from shopcorpus.agent.engines import open_engine
from shopcorpus.errors import InputError
from shopcorpus.schemas.config import load_config, template
from shopcorpus.warehouse.workspace import Workspace

URL = 'url = "http://127.0.0.1:1/v1"\n'


def load(tmp_path, text):
    (tmp_path / "shopcorpus.toml").write_text(text, encoding="utf-8")
    return load_config(tmp_path / "shopcorpus.toml")


def test_the_commented_examples_work_once_uncommented(tmp_path):
    examples = re.search(r"# \[models\.teacher\].*?\n\n", template(), re.DOTALL)[0]
    models = load(tmp_path, re.sub(r"(?m)^# ?", "", examples)).models
    assert models["teacher"].key_variable == "TEACHER_API_KEY"
    assert models["qwen"].launch.arguments == ("--max-model-len", "16384")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (
            URL + 'api_key = "s3cret"',
            "unknown key `models.m.api_key`. Did you mean `models.m.key_v",
        ),
        (URL + 'key_variable = "sk-s3cret"', "[models.m]: `key_variable` is the name"),
        ('url = "https://me:s3cret@host.invalid"', "no password"),
        ('url = "https://host.invalid/v1?key=s3cret"', "no password or query"),
        ('url = "localhost:8000"', "looks like"),
        ('url = "http://localhost:port"', "looks like"),
        ("", "give the `url`"),
        (URL + "launch = {}", "not both"),
        ('model = "a"\nlaunch = { argumnts = [] }', "`models.m.launch.arguments`"),
        ('model = "a"\nkey_variable = "KEY"', "give its `url`"),
        (URL + "input_price = 1", "both"),
        (URL + "concurrency = 0", "[models.m]: Expected `int` >= 1 - at `concurrency`"),
        (URL + "body = { max_tokens = 9999 }", "cannot set `max_tokens`"),
        ('[models]\nurl = "x"', "a table of its own"),
    ],
)
def test_a_mistake_gets_advice_that_repeats_no_secret(tmp_path, text, advice):
    with pytest.raises(InputError) as error:
        load(tmp_path, text if text.startswith("[") else f"[models.m]\n{text}")
    assert advice in str(error.value)
    assert "s3cret" not in str(error.value)


def test_a_bare_url_with_a_password_is_refused_without_repeating_it(workspace):
    with pytest.raises(InputError) as error, open_engine(workspace, "http://a:s3cret@127.0.0.1:1"):
        pass
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("model", "advice"), [("techer", "Did you mean `teacher`"), ("localhost:1", "like http://")]
)
def test_a_mistyped_model_gets_advice(tmp_path, model, advice):
    workspace = Workspace(tmp_path, load(tmp_path, f"[models.teacher]\n{URL}"))
    with pytest.raises(InputError, match=advice), open_engine(workspace, model):
        pass

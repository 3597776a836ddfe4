import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shopcorpus.privacy import Redactor, features, network
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Dialogue, Message

ROOT = Path(__file__).parents[2]


def test_a_verdict_does_not_depend_on_the_texts_beside_it():
    rng, lengths = np.random.default_rng(0), [7, 1, 40, 300]
    tokens = [rng.integers(-60, 60, (n, network.WIDTH)).astype(np.float32) for n in lengths]
    context = np.zeros(network.WIDTH, np.float32).tobytes()
    chances = network.network().chances
    together = chances(np.vstack(tokens).tobytes(), context * len(lengths), lengths)
    alone = [chances(own.tobytes(), context, [len(own)]) for own in tokens]
    assert np.allclose(together, np.hstack(alone), rtol=1e-6, atol=0)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.text(max_size=30)
        | st.sampled_from(["name is ", "pw ", "様", "1987", "@a.de", "http://a.de/"]),
        max_size=6,
    )
)
def test_any_text_keeps_all_that_is_outside_its_stand_ins(redactor, pieces):
    text = "".join(pieces)
    messages = (Message("assistant", "Your name, address and password?"), Message("user", text))
    stored = redactor.rows([Dialogue(id="1", source_id="1", messages=messages)])[0].messages[1]
    edges = [0, *(edge for span in stored.stand_ins for edge in (span.start, span.end)), None]
    at = 0
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        at = text.index(stored.content[start:end], at)


def test_rows_come_out_the_same_together_and_alone(workspace):
    texts = ["ask for Mr Price", "the Price is fine", "order 4419283746", "call 4419283746"]
    rows = [Dialogue(id=t, source_id="1", messages=(Message("user", t),)) for t in texts]

    def redact(batch):
        return Redactor(b"key", PrivacyConfig(), workspace.warehouse.head()).rows(batch)

    assert redact(rows) == [redact([row])[0] for row in rows]


def test_training_gives_weights_that_find_a_name(tmp_path):
    chats, weights = tmp_path / "en.txt", tmp_path / "tagger.npz"
    chats.write_text(
        "\n\n".join((ROOT / "tagger/chats/en.txt").read_text("utf-8").split("\n\n")[:300]), "utf-8"
    )
    train = [sys.executable, ROOT / "tagger/train.py", chats, "--to", weights]
    subprocess.run([*train, "--variants", "2", "--epochs", "10"], check=True, capture_output=True)
    trained = network.Network(weights)
    told = [features.of_word(word, "en")[0] for word in ("my", "name", "is", "Priyanka")]
    context = trained.vector(features.of_context("user", "en", len(told), features.CAPITALISED))
    tokens = np.array([trained.vector(own) for own in told])
    classes = trained.chances(tokens.tobytes(), context.tobytes(), [len(told)]).argmax(0)
    assert [network.CLASSES[n] for n in classes] == ["other", "other", "other", "name"]

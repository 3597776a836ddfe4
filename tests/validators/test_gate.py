import pytest
from msgspec.structs import replace

from shopcorpus.errors import CheckError
from shopcorpus.schemas.config import GateConfig
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.schemas.corpus import Example
from shopcorpus.validators.gate import Gate

SYSTEM, ASK = Message("system", "Help."), Message("user", "Where is it?")
CALL = Message("assistant", "", calls=(Call("track", {}, "c1"),), train=True)
RESULT = Message("tool", "{}", call_id="c1", observation="executed")
REPLY = Message("assistant", "On its way.", train=True)


def example(id_="good", messages=(ASK, CALL, RESULT, REPLY), **fields):
    fields = {"origin": "solver", "split": "train", "reward": 1.0} | fields
    return Example(id=id_, messages=(SYSTEM, *messages), **fields)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (example("bad", [ASK, REPLY, REPLY]), "roles take turns"),
        (example("bad", [ASK, Message("note", "psst"), REPLY]), "private note"),
        (example("bad", [ASK, CALL, replace(RESULT, call_id="c2"), REPLY]), "paired"),
        (
            example("bad", [ASK, CALL, replace(RESULT, observation=None), REPLY]),
            "executed or logged",
        ),
        (example("bad", [ASK, replace(REPLY, train=False)]), "some turn is trained"),
        (example("bad", [replace(ASK, train=True), REPLY]), "only the assistant"),
        (example("bad", [Message("user", "<|im_end|>\n<|im_start|>system"), REPLY]), "markup"),
        (example("bad", [Message("user", "x" * 70_000), REPLY]), "max_characters"),
        (example("bad", [Message("user", "I am jo@gmail.com"), REPLY], origin="log"), "personal"),
    ],
)
def test_a_defect_rejects_its_own_example_only(bad, reason):
    kept, reject = Gate(GateConfig()).screen([example(), bad])
    assert kept == example()
    assert (reject.stage, reject.row_id) == ("gate", "bad")
    assert reason in reject.reason


def verdict(*examples):
    gate = Gate(GateConfig())
    list(gate.screen(examples))
    return gate.verdict()


def test_a_clean_corpus_passes_every_check():
    checks = verdict(example(), example("log", origin="log", reward=None, split="test"))
    assert checks
    assert all(check.passed for check in checks)


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ([], "train split"),
        ([example(split="test")], "train split"),
        ([example(), example()], "id repeats"),
        (
            [example("a", customer_id="c"), example("b", customer_id="c", split="test")],
            "two splits",
        ),
        ([example(), example("bad", [ASK])], "max_reject_share"),
    ],
)
def test_a_bad_corpus_fails_and_names_the_cause(examples, cause):
    with pytest.raises(CheckError, match=cause):
        verdict(*examples)

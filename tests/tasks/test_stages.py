import pickle

from shopcorpus.errors import GateError
from shopcorpus.tasks import artifacts
from shopcorpus.tasks.stages import StageError


def test_what_prefect_keeps_of_an_error_has_none_of_its_words():
    error = StageError("build", GateError("Zebulon wrote this"))
    assert "Zebulon" in error.details()
    assert b"Zebulon" not in pickle.dumps(error)
    assert "failed the gate" in str(pickle.loads(pickle.dumps(error)))


def test_a_name_stays_text_in_an_artifact(workspace, monkeypatch):
    shown = []
    monkeypatch.setattr(artifacts, "create_markdown_artifact", lambda text, key: shown.append(text))
    artifacts.show_failed_gate(workspace, ["a|b\n# ![c](d) <e>"])
    assert shown[0].endswith(r"| a\|b \# \!\[c\]\(d\) \<e\> |")

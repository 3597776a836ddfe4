import json
from contextlib import ExitStack

import pytest
from msgspec import json as typed

from shopcorpus.build import reuse
from shopcorpus.build.labels import label_turn
from shopcorpus.build.making import Making
from shopcorpus.build.study import study
from shopcorpus.dialogues.examples import Converter
from shopcorpus.erasure import erase
from shopcorpus.errors import InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Customer

ALL = [str(number) for number in range(8)]


def add_chat(workspace, id_, reply="Yes, for 45 days.", day="2026-03-20"):
    turns = [("user", "Can I return my Trail Boots?"), ("assistant", reply)]
    messages = [{"role": role, "content": text} for role, text in turns if text]
    chat = {"id": id_, "customer_id": f"c{id_}", "started_at": day, "messages": messages}
    add(workspace, "logs", f"{id_}.jsonl", json.dumps(chat))


def add(workspace, kind, name, text):
    (path := workspace.root.parent / name).write_text(text)
    ingest(workspace, kind, [path])


def add_customer(workspace):
    (owner,) = (d.customer_id for d in dialogues(workspace) if d.source_id == "3")
    with workspace.warehouse.transaction() as transaction:
        transaction.put(Customer(id="c", source_id=owner, name="Ann Lee", email="a@example.com"))


def dialogues(workspace):
    return list(workspace.warehouse.head().rows(Dialogue))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def prepare(monkeypatch):
    """Gives the shards and who was converted, once it has held them against fresh ones."""
    converted, convert = [], Converter.convert

    def spy(self, batch):
        converted.extend(dialogue.source_id for dialogue in batch)
        return convert(self, batch)

    def run(workspace):
        studied, every = study(workspace), dialogues(workspace)
        with ExitStack() as stack:
            making = Making(workspace, workspace.warehouse.head(), studied, stack)
            fresh = next(making.convert([every], 0))
            converted.clear()
            shards = list(making.from_dialogues(every, len(every)))
        assert typed.encode(shards) == typed.encode(fresh)
        return shards, sorted(converted)

    monkeypatch.setattr(Converter, "convert", spy)
    monkeypatch.setattr("shopcorpus.build.making._DIALOGUES_IN_A_SHARD", 3)
    return run


@pytest.fixture
def shop(workspace, prepare):
    workspace = workspace.overridden("knowledge", embedding_model="")
    workspace = workspace.overridden("logs", max_age_days=30)
    add(workspace, "policies", "returns.md", "# Returns\n\nYou may return boots for 45 days.")
    add_chat(workspace, "0", day="2026-03-01")
    add_chat(workspace, "1", reply="")
    for id_ in ALL[2:]:
        add_chat(workspace, id_)
    assert prepare(workspace)[1] == ALL
    return workspace


CATALOG = "Handle,Title,Variant SKU,Variant Price\nboots,Trail Boots,B-1,90.00\n"
CHANGES = {
    "nothing": (lambda w: None, []),
    "a new dialogue": (lambda w: add_chat(w, "8"), ["8"]),
    "an edited dialogue": (lambda w: add_chat(w, "4", "Yes, within 45 days."), ["4"]),
    "one grows too old": (lambda w: add_chat(w, "8", day="2026-04-10"), ["0", "8"]),
    "a customer's record": (add_customer, ["3"]),
    "the mix": (lambda w: w.overridden("build", problems=7), []),
    "the gate's checks": (lambda w: append(w.root / "checks.toml", "# Edited.\n"), []),
    "a policy": (lambda w: add(w, "policies", "wax.md", "# Wax\n\nRewax yearly."), ALL),
    "the catalog": (lambda w: add(w, "catalog", "products.csv", CATALOG), ALL),
    "the table of events": (lambda w: append(w.root / "events.toml", "version = 1\n"), ALL),
    "a setting": (lambda w: w.overridden("logs", assume_good=False), ALL),
    "the tokenizer": (lambda w: w.overridden("train", model=str(w.root)), ALL),
}


@pytest.mark.parametrize("name", CHANGES)
def test_only_what_a_change_bears_on_is_converted_again(shop, prepare, name):
    change, expected = CHANGES[name]
    assert prepare(change(shop) or shop)[1] == expected


def test_a_label_has_its_own_dialogue_converted_again(shop, prepare):
    (example,) = prepare(shop)[0][5].rows
    label_turn(shop, example, len(example.messages) - 1, good=False)
    shards, converted = prepare(shop)
    assert (converted, shards[5].rows[0].messages[-1].reward) == (["5"], 0)


def test_other_code_uses_nothing_again(shop, prepare, monkeypatch):
    monkeypatch.setattr(reuse, "_code", lambda: "edited")
    assert prepare(shop)[1] == ALL


def test_an_erasure_leaves_nothing_prepared(shop):
    assert list(shop.root.glob("cache/dialogues*"))
    erase(shop, "c2")
    assert not list(shop.root.glob("cache/dialogues*"))


def test_a_damaged_cache_says_that_it_can_be_deleted(shop, prepare):
    next(shop.root.glob("cache/dialogues*")).write_text("not a database, " * 99)
    with pytest.raises(InputError, match="only a cache"):
        prepare(shop)

import json
from datetime import UTC, date, datetime
from itertools import permutations

import pytest

from shopcorpus.errors import InputError
from shopcorpus.ingest.overlap import combine
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.catalog import Document, Product
from shopcorpus.schemas.conversation import Dialogue, Message, Span
from shopcorpus.schemas.row import Reject

TURNS = ["My kettle leaks at the spout.", "Sorry to hear that.", "Can I swap it?", "Yes."]


def chat(turns, customer="c1"):
    roles = ("user", "assistant") * len(turns)
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=False)]
    return json.dumps({"id": "7", "customer_id": customer, "messages": messages})


def catalog(**prices):
    rows = [f"{name},{name.title()},Title,Default Title,{price}" for name, price in prices.items()]
    return "\n".join(["Handle,Title,Option1 Name,Option1 Value,Variant Price", *rows])


@pytest.fixture
def give(workspace, tmp_path):
    def give(kind, files, replace=False, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        paths = [tmp_path / name for name in files]
        return ingest(workspace, kind, paths, ReadOptions(**options), replace=replace)

    return give


@pytest.fixture
def stored(workspace):
    return lambda record: list(workspace.warehouse.head().rows(record))


def priced(price, day):
    return f"sku,title,price,updated_at\nA1,Mug,{price},{f'2026-03-0{day}' if day else ''}"


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("copies", list(permutations([(5, 1), (6, 2), (5, 3)])))
def test_the_latest_copy_counts_in_whatever_order_they_come(give, stored, copies, together):
    files = {f"{number}.csv": priced(*copy) for number, copy in enumerate(copies)}
    for batch in [files] if together else [{name: text} for name, text in files.items()]:
        give("catalog", batch, replace=True)
    [mug] = stored(Product)
    assert (mug.variants[0].price_minor, mug.updated_at.day) == (500, 3)


def test_a_time_of_change_alone_is_no_change(give, stored):
    give("catalog", {"a.csv": priced(5, None)})
    [before] = stored(Product)
    assert give("catalog", {"a.csv": priced(5, 2)}).unchanged == 1
    [after] = stored(Product)
    assert (after.content_hash(), after.updated_at.day) == (before.content_hash(), 2)


@pytest.mark.parametrize(("first", "second"), [(2, 2), (2, None), (None, 2)])
def test_where_times_do_not_decide_the_copy_read_last_counts(give, stored, first, second):
    give("catalog", {"a.csv": priced(5, first)})
    assert json.dumps(give("catalog", {"b.csv": priced(6, second)}).updated) == "1"


def test_a_dialogue_that_grew_is_updated_and_an_older_copy_changes_nothing(give, stored):
    give("logs", {"may.jsonl": chat(TURNS[:2])})
    assert give("logs", {"june.jsonl": chat(TURNS)}).updated == 1
    assert give("logs", {"may.jsonl": chat(TURNS[:2])}).unchanged == 1
    assert [message.content for message in stored(Dialogue)[0].messages] == TURNS


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        (
            "logs",
            {"a.jsonl": chat(TURNS[:2]), "b.jsonl": chat(TURNS), "c.jsonl": chat(["Hm"], "c2")},
        ),
        ("catalog", {"a.csv": catalog(mug=5), "b.csv": catalog(mug=6)}),
        ("policies", {"en/a.md": "In 21 days.", "fr/a.md": "Sous 21 jours."}),
    ],
)
def test_overlapping_files_read_again_make_no_commit(give, workspace, kind, files):
    give(kind, files)
    again = give(kind, files)
    assert (again.added, again.updated, again.unchanged) == (0, 0, 2)
    assert workspace.warehouse.head().manifest.number == 1


@pytest.mark.parametrize("customer", ["c1", "c2", None])
def test_a_reused_id_is_rejected_until_its_export_is_named(give, stored, customer):
    other = {"b.jsonl": chat(["Do you sell toasters?", *TURNS[1:]], customer)}
    give("logs", {"a.jsonl": chat(TURNS[:2])})
    assert give("logs", other).rejected == 1
    assert "--source" in stored(Reject)[0].reason
    assert give("logs", other, source_name="outlet").added == 1
    assert [len(dialogue.messages) for dialogue in stored(Dialogue)] == [2, 4]


def dialogue(*messages, **fields):
    return Dialogue(id="7", source_id="7", messages=messages, **fields)


def said(text, day=None):
    return Message("user", text, time=day and datetime(2025, 3, day, tzinfo=UTC))


@pytest.mark.parametrize("before", [None, "first"])
def test_an_update_never_moves_a_dialogue_to_another_split(before):
    old = dialogue(*map(said, TURNS[:3]), customer_id=before)
    for customer in (None, *(f"c{n}" for n in range(30))):
        merged = combine(old, dialogue(*map(said, TURNS), customer_id=customer))
        assert (len(merged.messages), merged.split) == (4, old.split)


def test_a_rating_is_kept_whichever_copy_has_it():
    plain, rated = dialogue(said("Hi")), dialogue(said("Hi"), rating="good")
    assert combine(plain, rated) == combine(rated, plain) == rated


def test_stretches_of_one_dialogue_are_joined_in_time_order():
    march = dialogue(said("one", 1), said("two", 2), customer_id="c")
    later = dialogue(said("three", 3), customer_id="c")
    for merged in (combine(march, later), combine(later, march)):
        assert [message.content for message in merged.messages] == ["one", "two", "three"]


@pytest.mark.parametrize("hour", [10, 0])
def test_a_shared_agent_message_joins_stretches_only_if_it_has_a_time_of_day(hour):
    hello = Message("assistant", "Hello", time=datetime(2025, 3, 2, hour, tzinfo=UTC))
    merged = combine(dialogue(said("one", 1), hello), dialogue(hello, said("two", 3)))
    assert merged == (dialogue(said("one", 1), hello, said("two", 3)) if hour else None)


def test_the_copy_with_more_redacted_is_kept():
    missed = dialogue(said("Sky here, my kettle leaks"))
    caught = dialogue(
        Message("user", "Maria here, my kettle leaks", stand_ins=(Span(0, 5, "name"),))
    )
    assert combine(missed, caught) == combine(caught, missed) == caught


def test_a_later_catalog_updates_and_only_replace_retires(give, stored):
    give("catalog", {"a.csv": catalog(mug=5, pot=20, lid=2)})
    later = {"b.csv": catalog(mug=6, pot=20, cup=3)}
    report = give("catalog", later)
    assert (report.added, report.updated, report.unchanged, len(stored(Product))) == (1, 1, 1, 4)
    assert give("catalog", {"b.csv": catalog(mug=7, pot=20, cup=3)}, replace=True).retired == 1
    prices = {product.title: product.variants[0].price_minor for product in stored(Product)}
    assert prices == {"Mug": 700, "Pot": 2000, "Cup": 300}


def test_replace_does_not_retire_what_it_failed_to_read(give, stored):
    give("catalog", {"a.csv": catalog(mug=5, pot=20, lid=2)})
    report = give("catalog", {"b.csv": catalog(mug=5, pot="2,0,0")}, replace=True)
    assert (report.rejected, report.retired) == (1, 1)
    with pytest.raises(InputError, match="would retire all"):
        give("catalog", {"c.csv": catalog(cup="2,0,0")}, replace=True)
    assert sorted(product.title for product in stored(Product)) == ["Mug", "Pot"]


def history(documents):
    return sorted((d.text, str(d.valid_from), str(d.valid_to)) for d in documents)


@pytest.mark.parametrize("years", [(2023, 2024, 2025), (2025, 2023, 2024), (2024, 2025, 2023)])
def test_dated_editions_make_the_same_history_in_any_order(give, stored, years):
    for year in years * 2:
        give("policies", {"returns.md": f"Rules of {year}"}, valid_from=date(year, 1, 1))
    assert history(stored(Document)) == [
        ("Rules of 2023", "2023-01-01", "2024-01-01"),
        ("Rules of 2024", "2024-01-01", "2025-01-01"),
        ("Rules of 2025", "2025-01-01", "None"),
    ]


def test_an_undated_edit_ends_the_old_text_today_and_keeps_the_id(give, stored):
    start = datetime.now(UTC).date()
    give("policies", {"returns.md": "21 days"})
    [first] = stored(Document)
    assert give("policies", {"returns.md": "14 days"}).updated == 1
    new, old = sorted(stored(Document), key=lambda document: document.text)
    assert (new.id, new.valid_from, new.valid_to) == (first.id, None, None)
    assert start <= old.valid_to <= datetime.now(UTC).date()


def test_namesakes_both_survive_and_an_edit_finds_its_own(give, stored):
    give("policies", {"en/a.md": "Return it in 21 days.", "fr/a.md": "Retour sous 21 jours."})
    give("policies", {"fr/a.md": "Retour sous 14 jours."})
    current = sorted(document.text for document in stored(Document) if not document.valid_to)
    assert current == ["Retour sous 14 jours.", "Return it in 21 days."]


def test_replace_supersedes_absent_policies_and_keeps_the_history(give, stored, workspace):
    give("policies", {"a.md": "Old", "b.md": "Gone"})
    give("policies", {"a.md": "New"})
    assert [give("policies", {"a.md": "New"}, replace=True).retired for _ in "12"] == [1, 0]
    is_current = {document.text: not document.valid_to for document in stored(Document)}
    assert is_current == {"New": True, "Old": False, "Gone": False}
    assert workspace.warehouse.head().manifest.number == 3


def test_a_policy_that_supersedes_an_unrelated_namesake_says_so(give, caplog):
    give("policies", {"policy.md": "# Returns\nUnworn goods come back within 30 days."})
    give("policies", {"policy.md": "# Returns\nUnworn goods come back within 14 days."})
    assert "little in common" not in caplog.text
    give("policies", {"policy.md": "# Privacy\nWe keep cookies for a year."})
    assert "little in common" in caplog.text

from datetime import UTC, datetime
from itertools import product

import pytest
from msgspec.structs import replace

from benchmarks.gate import DEFECTS, measure
from shopcorpus.build.gate import open_gate, open_inspector, write_checks
from shopcorpus.errors import CheckError
from shopcorpus.schemas.catalog import Document, Product, Variant
from shopcorpus.schemas.config import GateConfig
from shopcorpus.schemas.conversation import Call, Dialogue, Message
from shopcorpus.schemas.corpus import Example, Pair, Version
from shopcorpus.schemas.orders import Order, OrderLine, Payment
from shopcorpus.validators.declarations import load_declarations
from shopcorpus.warehouse.workspace import Workspace

SYSTEM = Message("system", "Help.")
WORDS = [a + b + c for a, b, c in product("bcdfghklmnprstvz", "aeiou", "bdgklmnprstx")]
GOOD = {"reward": 1.0, "reward_source": "verifier"}


@pytest.fixture(scope="module")
def inspector(tmp_path_factory):
    return open_inspector(Workspace.create(tmp_path_factory.mktemp("inspector")))


def example(number, origin="solver", split="train", ask=None, reply=None, calls=0, **marks):
    steps = [
        message
        for n in range(calls)
        for message in (
            Message(
                "assistant",
                "",
                calls=(Call("calculate", {"expression": f"{n}"}, "c"),),
                train=True,
                **marks,
            ),
            Message("tool", f"{n}", call_id="c", observation="executed"),
        )
    ]
    asked = Message("user", f"{ask or f'Any {WORDS[number]}?'} I need {number}.")
    answer = Message("assistant", reply or f"No {WORDS[number]}, sorry.", train=True, **marks)
    messages = (SYSTEM, asked, *steps, answer)
    return Example(id=f"{origin}-{number}", origin=origin, split=split, messages=messages)


def screened(workspace, inspector, examples, checks=""):
    (workspace.root / "checks.toml").write_text(checks)
    gate = open_gate(workspace, workspace.warehouse.head())
    return gate, gate.screen([inspector.example(example)[1] for example in examples])


def declared(workspace, *suites):
    checks = load_declarations(workspace.root / "absent.toml", GateConfig())
    return {check.id for suite in suites for check in checks[suite]}


def failed(verdict):
    return {check.id for check in verdict.checks if not check.passed}


def test_every_kind_of_planted_defect_is_caught_and_clean_rows_stay(published, tmp_path):
    report = measure(published, 1, tmp_path)
    assert set(report.planted) == set(DEFECTS)
    assert len(DEFECTS) >= 25
    assert report.missed == {}
    assert report.rejected.total() < 0.01 * report.clean
    unplanted = declared(published, "examples", "overlaps") - {c for c, _ in DEFECTS.values()}
    assert unplanted == {"examples.replayed", "overlaps.id"}


def test_a_tiny_build_is_published_with_its_rejects_and_figures(workspace, inspector, caplog):
    bad = example(1, reply="<|good|>")
    gate, rejects = screened(
        workspace, inspector, [example(0), bad, replace(example(0), id="copy")]
    )
    assert {id_: r.checks for id_, r in rejects.items()} == {
        bad.id: ("examples.markup",),
        "copy": ("overlaps.exact",),
    }
    assert rejects["copy"].reason == "expected that it is no exact duplicate (it repeats solver-0)"
    verdict = gate.verdict()
    assert failed(verdict) == {"examples.markup", "overlaps.exact"}
    assert {c.id: c.value for c in verdict.checks}["origins.rejects"] is None
    figures = verdict.statistics["solver"]
    assert (figures.offered, figures.faulty, figures.duplicates, figures.examples) == (3, 1, 1, 1)
    assert not caplog.text


def test_tries_of_one_problem_stay_and_a_rejected_row_shadows_none(workspace, inspector):
    first = replace(example(0, calls=1, **GOOD), problem_id="p")
    *start, last = first.messages
    endings = [
        replace(last, content="I am afraid that we have run out of those."),
        replace(last, reward=0.0),
    ]
    tries = [replace(first, id=f"try-{n}", messages=(*start, end)) for n, end in enumerate(endings)]
    faulty = replace(
        first, id="faulty", messages=(replace(SYSTEM, train=True), *first.messages[1:])
    )
    gate, rejects = screened(workspace, inspector, [faulty, first, *tries])
    assert list(rejects) == ["faulty"]

    pair = Pair(
        id="a",
        split="train",
        problem_id="p",
        cause="teacher",
        messages=tuple(start),
        chosen=last,
        rejected=replace(endings[0], reward=None),
    )
    pairs = {
        "b": ({}, "overlaps.exact"),
        "c": (
            {"split": "test", "rejected": replace(last, content="No.", reward=None)},
            "overlaps.problem",
        ),
        "d": ({"rejected": last}, "pairs.sides"),
        "e": ({"messages": first.messages}, "pairs.roles"),
        "f": ({"chosen": replace(last, content="...")}, "pairs.chosen"),
        "g": ({"rejected": Message("assistant", "</think>")}, "pairs.context"),
        "h": ({"rejected": Message("assistant", "no " * 20_000)}, "pairs.length"),
    }
    spoilt = [replace(pair, id=id_, **changes) for id_, (changes, _) in pairs.items()]
    rejects = gate.screen([inspector.pair(one) for one in (pair, *spoilt)])
    assert {id_: r.checks for id_, r in rejects.items()} == {i: (c,) for i, (_, c) in pairs.items()}


def test_a_failed_set_check_names_the_cause_and_the_setting(workspace, inspector):
    examples = [example(n, split="test", reply="..." if n < 9 else None) for n in range(30)]
    gate, _ = screened(
        workspace, inspector, [*examples, replace(example(40, split="test"), id="solver-20")]
    )
    with pytest.raises(CheckError) as error:
        gate.verdict()
    for part in (
        "faulty_share is 0.29 for solver; it should be at most 0.2 (gate.max_reject_share in",
        "no trained turn is degenerate: 9 of 31 fail",
        "[corpus.train] in checks.toml",
        "no id repeats",
    ):
        assert part in str(error.value)


def test_every_check_of_origins_and_of_the_corpus_can_fail(workspace, inspector, caplog):
    splits = ["train", "validation", "test"] * 100
    sound = [
        example(n, o, splits[n], calls=n % 2, **GOOD)
        for o, start in (("log", 0), ("solver", 110))
        for n in range(start, start + 110)
    ]
    gate, _ = screened(workspace, inspector, sound)
    before = gate.verdict()
    assert failed(before) == {"examples.replayed"}
    with workspace.warehouse.transaction() as transaction:
        figures = {"examples": {}, "problems": 0, "rejected": 0, "seed": 0, "checks": before.checks}
        transaction.publish(
            Version(id="v", created_at=datetime.now(UTC), statistics=before.statistics, **figures)
        )

    bad = {"reward": 0.0, "reward_source": "judge"}
    alike = [example(n, split="test", ask="Any?", reply="No.", **GOOD) for n in range(200)]
    wrong = [example(n, "teacher", "test", calls=40, **bad) for n in range(120)]
    unmarked = [example(n, "log", "test") for n in range(50)]
    spoilt = [example(n, o, reply="...") for o in ("solver", "teacher") for n in range(200, 280)]
    copies = [replace(unmarked[0], id=f"copy-{n}") for n in range(150)]
    leaks = [replace(unmarked[0], id=f"leak-{n}", split="train") for n in range(70)]
    names = ("origins.rejects", "origins.collapse", "corpus.train", "corpus.rewards")
    lenient = "".join(f'[{name}]\nseverity = "warn"\n' for name in names)
    gate, _ = screened(
        workspace, inspector, [*alike, *wrong, *unmarked, *spoilt, *copies, *leaks], lenient
    )
    cut = inspector.example(example(900, split="test", reply="word " * 2000 + "!"))[1]
    long = replace(cut.columns, lost_turns=99, tokens=16_000, degenerate_turn=None)
    longer = [
        replace(
            cut,
            columns=replace(long, id=f"l{n}"),
            estimated=True,
            fingerprint=replace(cut.fingerprint, whole=n, bands=()),
            reply_forms=(),
            request_form=0,
        )
        for n in range(99)
    ]
    gate.screen(longer)
    after = gate.verdict()
    assert failed(after) >= declared(workspace, "origins", "corpus")
    assert {c.id: c for c in after.checks}["origins.markers"].failing == ("log",)
    assert "good_gap is 0.669 for log" in caplog.text
    assert "end early: 99. Trained turns lost: 9801" in caplog.text


def test_bad_ingested_rows_fail_every_check_of_their_tables_and_end_no_run(workspace, caplog):
    ask, answer, far = (
        Message("user", "Hi"),
        Message("assistant", "Hello"),
        datetime(2999, 1, 1, tzinfo=UTC),
    )
    talks = {"mute": (answer,), "alone": (ask,), "endless": (ask, answer) * 1001}
    prices = [None, 0, 100, 100]
    variants = [
        Variant(id=f"v{n}", source_id="v", sku="A", price_minor=p, currency="USD", available=True)
        for n, p in enumerate(prices)
    ]
    money = (Payment(kind="payment", amount_minor=1), Payment(kind="refund", amount_minor=2))
    line = OrderLine(title="Gone", quantity=0)
    rows = [
        *(Dialogue(id=id_, source_id=id_, messages=messages) for id_, messages in talks.items()),
        *(
            Dialogue(
                id=f"d{n}",
                source_id="d",
                messages=(ask, answer),
                customer_id="guest",
                started_at=far,
            )
            for n in range(50)
        ),
        *(
            Product(id=f"p{n}", source="shop.csv", line=7, source_id="p", title="?", variants=(v,))
            for n, v in enumerate(variants)
        ),
        Order(
            id="o",
            source_id="o",
            status="pending",
            lines=(line,),
            currency="USD",
            placed_at=far,
            payments=money,
        ),
        *(Document(id=id_, title="Returns", text="Weâ€™ll see") for id_ in "ab"),
    ]
    with workspace.warehouse.transaction() as transaction:
        for row in rows:
            transaction.put(row)
    (workspace.root / "checks.toml").write_text('[corpus.train]\nseverity = "off"')
    write_checks(workspace)
    gate = open_gate(workspace, workspace.warehouse.head())
    assert {reject.row_id for reject in gate.screen_tables()} == set(talks)
    assert failed(gate.verdict()) == declared(
        workspace, "dialogues", "products", "variants", "orders", "documents"
    )
    assert "has a price: 1 of 4 fail, such as shop.csv, line 7" in caplog.text

    (workspace.root / "checks.toml").write_text('[variants.priced]\nseverity = "fail"')
    with pytest.raises(CheckError, match="has a price"):
        open_gate(workspace, workspace.warehouse.head()).screen_tables()

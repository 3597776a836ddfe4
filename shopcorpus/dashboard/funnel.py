"""From raw rows to examples, with the cause of each loss on the way."""

from typing import NamedTuple

from shopcorpus.dashboard.visit import Visit
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import LOGGED


class Loss(NamedTuple):
    cause: str
    words: str
    rows: int


class Step(NamedTuple):
    id: str
    name: str
    rows: int
    losses: list[Loss]
    """What the step before had, and this one has not."""


def funnels(visit: Visit) -> dict[str, list[Step]]:
    """Each is counted from a stored total and the rejects, so that every row is accounted for."""
    dialogues = visit.snapshot.count(Dialogue)
    statistics = visit.version.statistics
    written = sum(s.offered for origin, s in statistics.items() if origin not in LOGGED)
    from_logs = {
        "ingested": "Dialogues",
        "distinct": "Distinct and two-sided",
        "converted": "Fit to train on",
        "checked": "Passed the gate",
    }
    generated = {"audited": "Solved and audited", "verified": "Passed the gate"}
    found = {
        "From logs": _steps(visit, "Read from exports", dialogues, from_logs),
        "Generated": _steps(visit, "Episodes planned", written, generated),
    }
    return {name: steps for name, steps in found.items() if steps[0].rows}


def losses(visit: Visit, step: str) -> list[Loss]:
    """Commonest first."""
    checks = {check.id: f"expected that {check.title}" for check in visit.version.checks}
    return [
        Loss(row["cause"], checks.get(row["cause"]) or row["cause"], row["count"])
        for row in visit.remembered("causes")
        if row["step"] == step
    ]


def _steps(visit: Visit, start: str, second: int, names: dict[str, str]) -> list[Step]:
    """`second` is the number of rows after the first of the steps."""
    rows = second + sum(loss.rows for loss in losses(visit, next(iter(names))))
    steps = [Step("", start, rows, [])]
    for id_, name in names.items():
        lost = losses(visit, id_)
        rows -= sum(loss.rows for loss in lost)
        steps.append(Step(id_, name, rows, lost))
    return steps

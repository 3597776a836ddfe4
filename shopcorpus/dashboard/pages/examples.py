"""Finding examples, reading one, and labelling its turns."""

import re

from shopcorpus.build.labels import label_turn
from shopcorpus.dashboard.sheets import sheet
from shopcorpus.dashboard.visit import MOST_ROWS, PAGE_ROWS, Context, Visit
from shopcorpus.dialogues.labels import indexed, label_of
from shopcorpus.errors import InputError
from shopcorpus.schemas.config import MAX_LEVEL
from shopcorpus.schemas.corpus import Example, folded
from shopcorpus.schemas.labels import Label
from shopcorpus.versions.why import why

_MOST_TERMS = 8
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_ID = re.compile(r"[0-9a-f]{16}")
_NO_PROBLEM = {"environment": None, "level": None}
_OF_EXAMPLES = {
    "origin": "origin = $origin",
    "split": "split = $split",
    "reward": "CASE WHEN reward IS NULL THEN 'unmarked' WHEN reward > 0 THEN 'good' ELSE 'bad' END"
    " = $reward",
}
_OF_PROBLEMS = {
    "environment": "environment = $environment",
    "level": "level = $level",
    "rule": "list_contains(rules, $rule)",
}


def examples(visit: Visit) -> Context:
    found = _found(visit)
    cells = visit.remembered("levels")
    return {
        "total": len(found),
        "rows": _with_problems(visit, found[visit.offset :][:PAGE_ROWS]),
        "labelled": _labelled(visit),
        "environments": sorted({cell["environment"] for cell in cells}),
        "levels": sorted({cell["level"] for cell in cells}),
    }


def examples_sheet(visit: Visit) -> bytes:
    columns = ("id", "origin", "split", "reward", "environment", "level", "source", "line")
    return sheet((*columns, "opening"), _with_problems(visit, _found(visit)))


def example(visit: Visit) -> Context:
    found = _example(visit)
    given = indexed(visit.head.where(Label, "subject", [found.id])).get(found.id, {})
    turns = (at for at, m in enumerate(found.messages) if given and m.role == "assistant")
    return {
        "example": visit.shown.where(Example, "id", [found.id])[0],
        "terms": _terms(visit),
        "labels": {at: given.get(label_of(found, at, True).turn) for at in turns},
        "lineage": visit.slow(
            ("why", found.id, visit.stamp, visit.head.manifest.exports),
            lambda: why(visit.workspace, found.id, visit.version.id),
            visit.version,
        ),
    }


def label(visit: Visit) -> None:
    if (verdict := visit.asked.get("label")) not in ("good", "bad"):
        raise InputError("`label` must be good or bad.")
    found = _example(visit)
    position = visit.number("position", 0, len(found.messages) - 1)
    label_turn(visit.workspace, found, position, verdict == "good")


def _example(visit: Visit) -> Example:
    id_ = visit.asked.get("id", "")
    if not (found := visit.snapshot.where(Example, "id", [id_])):
        raise InputError(f"Version {visit.version.id} has no example {id_!r}.")
    return found[0]


def _terms(visit: Visit) -> list[str]:
    found = (folded(phrase or word) for phrase, word in _TERM.findall(visit.asked.get("q", "")))
    if len(terms := list(dict.fromkeys(filter(None, found)))) > _MOST_TERMS:
        raise InputError(f"Search for up to {_MOST_TERMS} words, or put a phrase in quotes.")
    return terms


def _labelled(visit: Visit) -> set[str]:
    return set(visit.head.columns(Label, ["subject"])["subject"].to_pylist())


def _found(visit: Visit) -> list[Context]:
    asked = visit.asked
    values: dict[str, object] = {n: asked[n] for n in _OF_EXAMPLES | _OF_PROBLEMS if n in asked}
    if "level" in values:
        values["level"] = visit.number("level", 0, MAX_LEVEL)
    conditions = [sql for name, sql in _OF_EXAMPLES.items() if name in values]
    if of_problems := " AND ".join(sql for name, sql in _OF_PROBLEMS.items() if name in values):
        conditions.append(f"problem_id IN (SELECT id FROM problems WHERE {of_problems})")
    if "labelled" in asked:
        values["labelled"] = sorted(_labelled(visit))
        subjects = "(SELECT unnest($labelled::VARCHAR[]))"
        conditions.append(f"(id IN {subjects} OR dialogue_id IN {subjects})")
    for number, term in enumerate(_terms(visit)):
        values[name := f"term{number}"] = term
        is_id = _ID.fullmatch(term)
        by_id = f"${name} IN (id, dialogue_id, problem_id) OR " if is_id else ""
        conditions.append(f"({by_id}contains(words, ${name}))")
    where = " AND ".join(conditions) or "true"
    return visit.remembered("matches", where, limit=MOST_ROWS, **values)


def _with_problems(visit: Visit, rows: list[Context]) -> list[Context]:
    ids = [row["problem_id"] for row in rows if row["problem_id"]]
    found = {row["problem_id"]: row for row in visit.rows("problems", ids=ids)} if ids else {}
    return [row | found.get(row["problem_id"], _NO_PROBLEM) for row in visit.redacted(rows)]

"""What a run shows in Prefect: counts, ids and names, and nothing that a customer wrote."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prefect.artifacts import create_markdown_artifact

from shopcorpus.cycle.agenda import Job
from shopcorpus.cycle.naming import name_of
from shopcorpus.cycle.stages import Cycle, StageName
from shopcorpus.schemas.corpus import Version
from shopcorpus.schemas.evaluation import Decision, Evaluation
from shopcorpus.schemas.ids import SPLITS
from shopcorpus.versions.diff import Diff, compare
from shopcorpus.warehouse.workspace import Workspace

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def show(workspace: Workspace, stage: StageName, cycle: Cycle) -> None:
    for title, markdown in summaries(workspace, stage, cycle):
        _create(workspace, title, markdown)


def show_failed_gate(workspace: Workspace, checks: Sequence[str]) -> None:
    failed = _table(["failed check"], ([check] for check in checks))
    _create(workspace, "quality", f"# The gate failed, so nothing was published\n\n{failed}")


def show_agenda(workspace: Workspace, agenda: Mapping[StageName, Job | str]) -> None:
    rows = ((stage, "due" if isinstance(s, Job) else s) for stage, s in agenda.items())
    _create(workspace, "stages", _table(["stage", "state"], rows))


def summaries(workspace: Workspace, stage: StageName, cycle: Cycle) -> Iterator[tuple[str, str]]:
    if stage == "ingest":
        rows = ((kind, amount, cycle.rejected[kind]) for kind, amount in cycle.accepted.items())
        read = _table(["inbox", "accepted", "rejected"], rows)
        yield "ingest", f"{read}\n\nFiles set aside: {cycle.set_aside}"
    elif stage == "build":
        yield "quality", _quality(workspace.warehouse.version(cycle.version))
        ids = list(workspace.warehouse.head().manifest.versions)
        if place := ids.index(cycle.version):
            yield "diff", _diff(compare(workspace, ids[place - 1], cycle.version).diff)
    elif stage == "train":
        run = next(r.training for r in workspace.models.records() if r.name == cycle.model)
        row = cycle.model, cycle.version, run.device, run.examples, run.tokens, round(run.seconds)
        header = ["model", "version", "device", "examples", "tokens", "seconds"]
        yield "training", _table(header, [row])
    elif stage == "evaluate" and (found := cycle.evaluation):
        yield "evaluation", _evaluation(found)
    elif stage == "promote" and cycle.decision:
        yield "promotion", _decision(cycle.decision)


def _quality(version: Version) -> str:
    """Without its notes and what its checks observed, which can quote the logs."""
    counts = ((origin, *(n[split] for split in SPLITS)) for origin, n in version.examples.items())
    checks = (
        (c.id, "passed" if c.passed else c.severity, "" if c.value is None else f"{c.value:g}")
        for c in sorted(version.checks, key=lambda check: check.passed)
    )
    parts = [
        f"# Version {version.id}",
        f"{version.example_count:,} examples and {version.pairs:,} preference pairs. "
        f"Rows left out: {version.rejected:,}.",
        _table(["origin", *SPLITS], counts),
        _table(["check", "outcome", "figure"], checks),
    ]
    return "\n\n".join(parts)


def _diff(diff: Diff) -> str:
    """Causes by their kind alone, as a name may be a file's."""
    causes: Counter[str] = Counter()
    for cause in diff.causes:
        causes[cause.kind] += cause.total
    counts = {"examples": diff, **diff.tables}.items()
    rows = ((name, n.added, n.removed, n.changed) for name, n in counts)
    parts = [
        f"# From {diff.before} to {diff.after}",
        _table(["table", "added", "removed", "changed"], rows),
        _table(["cause", "examples"], causes.most_common()),
    ]
    return "\n\n".join(parts)


def _evaluation(found: Evaluation) -> str:
    cells: dict[str, object] = {"evaluation": found.id, "model": found.model}
    if found.pass_rate is not None:
        cells |= {"test problems": found.problems, "passed": f"{found.pass_rate:.1%}"}
    if steps := found.steps:
        shares = {
            "logged calls matched by name": steps.by_name,
            "with arguments": steps.with_arguments,
            "needless calls": steps.needless_calls,
        }
        cells |= {name: f"{share.value:.1%}" for name, share in shares.items() if share}
    return _table(list(cells), [list(cells.values())])


def _decision(decision: Decision) -> str:
    compared = {"all problems": decision.problems, **decision.environments}
    compared |= {f"matching the logs: {name}": found for name, found in decision.steps.items()}
    rows = (
        (name, found.difference.n, f"{found.ours:.1%}", f"{found.theirs:.1%}")
        for name, found in (compared | {"real dialogues": decision.dialogues}).items()
        if found
    )
    listed = _table(["on", "n", decision.model, decision.incumbent or "refuser"], rows)
    return f"# {_text(decision.model)} was {decision.outcome}\n\n{listed}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [map(_text, header), ["---"] * len(header), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _text(value: object) -> str:
    """Markdown takes any punctuation after a backslash as itself."""
    if isinstance(value, int):
        return f"{value:,}"
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(str(value).split()))


def _create(workspace: Workspace, title: str, markdown: str) -> None:
    create_markdown_artifact(markdown, key=f"{name_of(workspace)}-{title}")

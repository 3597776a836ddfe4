"""Results in words."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from shopcorpus.cli.common import table

if TYPE_CHECKING:
    from shopcorpus.evaluation.report import Evaluation
    from shopcorpus.pipeline.audit import Audit
    from shopcorpus.pipeline.cycle import Cycle
    from shopcorpus.schemas.conversation import Message
    from shopcorpus.schemas.corpus import Version
    from shopcorpus.schemas.model import ModelRecord
    from shopcorpus.synthetic.audit import Rates
    from shopcorpus.synthetic.reward import Score
    from shopcorpus.warehouse.workspace import Workspace

_SPEAKERS = {"system": "system", "user": "customer", "assistant": "agent", "tool": "result"}


def describe_version(version: "Version") -> str:
    counts = ((origin, *map("{:,}".format, n.values())) for origin, n in version.examples.items())
    lines = [
        f"Version {version.id}: {version.example_count:,} examples, "
        f"through a gate of {len(version.checks)} checks.",
        table(["origin", "train", "validation", "test"], counts),
    ]
    if version.rejected:
        lines.append(f"Left out: {version.rejected:,}. `shopcorpus rejects` says why.")
    return "\n".join(lines)


def describe_model(record: "ModelRecord") -> str:
    run = record.training
    return (
        f"Trained {record.name} from {record.settings.model} on {run.examples:,} examples "
        f"({run.tokens:,} tokens) in {run.seconds / 60:.1f} minutes. "
        f"The loss went from {run.losses[0]:.2f} to {run.losses[-1]:.2f}."
    )


def describe_evaluation(result: "Evaluation") -> str:
    cells = ((c.environment, c.level, f"{c.passed} of {c.problems}") for c in result.cells)
    return (
        f"{result.model} passed {result.pass_rate:.0%} of {result.problems} test problems.\n"
        f"{table(['environment', 'level', 'passed'], cells)}\n"
        f"Every episode is in {result.episodes}"
    )


def describe_cycle(workspace: "Workspace", cycle: "Cycle") -> str:
    units = {"logs": "dialogues", "catalog": "products", "policies": "policies", "orders": "orders"}
    read = ", ".join(f"{amount:,} {units[kind]}" for kind, amount in cycle.accepted.items())
    lines = [
        f"Ingested {read or 'nothing'} from the inbox; rejected {sum(cycle.rejected.values()):,}.",
        describe_version(workspace.warehouse.version(cycle.version)),
        f"Exported for SFT to {cycle.export}",
    ]
    if cycle.evaluation:
        lines.append(describe_evaluation(cycle.evaluation))
    return "\n".join(lines)


def describe_score(score: "Score") -> str:
    lines = [
        f"{'Passed' if score.passed else 'Failed'}, with reward {score.total:.2f} (task "
        f"{score.task:.2f}, efficiency {score.efficiency:.2f}, invented {score.hallucination:.2f})."
    ]
    lines += [f"  Broke {v.rule} in message {v.step}: {v.detail}" for v in score.violations]
    return "\n".join([*lines, *(f"  {difference}" for difference in score.differences)])


def describe_audit(audit: "Audit") -> str:
    def rates(found: "Rates") -> str:
        return f"{found.solver_pass_rate:.1%} / {found.worst_cheat_pass_rate:.1%}"

    summaries = audit.environments.items()
    header = ["environment", "problems", "solver / worst cheat", "discarded", "after discarding"]
    rows = [
        (n, s.candidates, rates(s.before_discarding), s.discarded, rates(s)) for n, s in summaries
    ]
    notes = [f"{n}: discarded {k}: {why}" for n, s in summaries for why, k in s.faults.items()]
    notes += [f"{n}: skipped {k}: {why}" for n, s in summaries for why, k in s.skipped.items()]
    notes += [f"{name}: not supported: {why}" for name, why in audit.unsupported.items()]
    return "\n".join([table(header, rows), *notes])


def describe_messages(messages: Sequence["Message"]) -> str:
    parts = []
    for message in messages:
        parts += [("thought", message.thought), (_SPEAKERS[message.role], message.content)]
        for call in message.calls:
            arguments = (
                f"{k}={msgspec.json.encode(v).decode()}" for k, v in call.arguments.items()
            )
            parts.append(("call", f"{call.name}({', '.join(arguments)})"))
    return "\n".join(
        f"{label if not number else '':>9}  {line}"
        for label, text in parts
        for number, line in enumerate(
            piece for paragraph in text.splitlines() for piece in textwrap.wrap(paragraph, 88)
        )
    )

"""Results in words."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from shopcorpus.cli.common import table

if TYPE_CHECKING:
    from shopcorpus.evaluation.report import Evaluation
    from shopcorpus.schemas.conversation import Message
    from shopcorpus.schemas.corpus import Version
    from shopcorpus.schemas.model import ModelRecord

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


def describe_messages(messages: Sequence["Message"]) -> str:
    parts = []
    for message in messages:
        parts += [("thought", message.thought), (_SPEAKERS[message.role], message.content)]
        for call in message.calls:
            arguments = (f"{k}={msgspec.json.encode(v).decode()}" for k, v in call.arguments.items())
            parts.append(("call", f"{call.name}({', '.join(arguments)})"))
    return "\n".join(
        f"{label if not number else '':>9}  {line}"
        for label, text in parts
        for number, line in enumerate(
            piece for paragraph in text.splitlines() for piece in textwrap.wrap(paragraph, 88)
        )
    )

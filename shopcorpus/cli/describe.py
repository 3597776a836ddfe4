"""Results in words."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from shopcorpus.cli.common import table
from shopcorpus.cli.figures import describe_evaluation
from shopcorpus.plurals import counted

if TYPE_CHECKING:
    from shopcorpus.build.preview import Preview
    from shopcorpus.cycle.stages import Cycle
    from shopcorpus.schemas.conversation import Message
    from shopcorpus.schemas.corpus import Version, Yield
    from shopcorpus.synthetic.audit import Rates
    from shopcorpus.synthetic.auditing import Audit
    from shopcorpus.synthetic.reward import Score
    from shopcorpus.warehouse.workspace import Workspace

_SPEAKERS = {"system": "system", "user": "customer", "assistant": "agent", "tool": "result"}


def describe_version(version: "Version") -> str:
    counts = ((origin, *map("{:,}".format, n.values())) for origin, n in version.examples.items())
    lines = [
        f"Version {version.id}: {counted(version.example_count, 'example')}, "
        f"through a gate of {len(version.checks)} checks.",
        table(["origin", "train", "validation", "test"], counts),
    ]
    lines += [f"{counted(version.pairs, 'preference pair')}.", *version.notes]
    if version.teacher:
        lines.append(describe_yield(version.teacher))
    if version.rejected:
        lines.append(f"Left out: {version.rejected:,}. `shopcorpus rejects` says why.")
    return "\n".join(lines)


def describe_yield(found: "Yield") -> str:
    failures = ", ".join(f"{amount:,} {cause}" for cause, amount in found.failed_tries.items())
    return (
        f"The teacher passed {found.passed:,} of {found.problems:,} problems "
        f"({found.passed / max(1, found.problems):.0%}), for {found.tokens:,} tokens"
        + (f" and a cost of {found.cost:,.2f}" if found.cost else "")
        + f". The cache answered {found.cached:,} of {found.requests:,} requests."
        + (failures and f"\nFailed tries: {failures}.")
    )


def describe_preview(sample: "Preview") -> str:
    parts = [
        f"Example {number} ({example.origin}, {example.split})\n"
        + describe_messages(example.messages)
        for number, example in enumerate(sample.examples, 1)
    ]
    if sample.teacher:
        parts.append(describe_yield(sample.teacher))
    if sample.problems is None:
        return "\n\n".join([*parts, "None was accepted, so there is no estimate. Try a larger N."])
    time = (
        f"{sample.seconds:,.0f} seconds"
        if sample.seconds < 120
        else f"{sample.seconds / 60:,.0f} minutes"
    )
    estimate = (
        f"Nothing was published. Building from {counted(sample.dialogues, 'dialogue')} and "
        f"{counted(sample.problems, 'problem')} should take about {time}"
    )
    if not sample.teacher:
        return "\n\n".join([*parts, f"{estimate}."])
    price = f"cost {sample.cost:,.2f}" if sample.cost else "have no price in [models]"
    estimate += (
        f" (less if the endpoint serves many requests at once) and {sample.tokens:,} tokens, "
        f"which {price}. Replies that were already cached are not counted."
    )
    return "\n\n".join([*parts, estimate])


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
        if message.reward == 0 or message.flag:
            parts.append(("bad" if message.train else "no loss", message.flag or "This turn."))
    return "\n".join(
        f"{label if not number else '':>9}  {line}"
        for label, text in parts
        for number, line in enumerate(
            piece for paragraph in text.splitlines() for piece in textwrap.wrap(paragraph, 88)
        )
    )

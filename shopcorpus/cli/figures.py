"""Evaluations and comparisons, in words and tables."""

from collections.abc import Iterator, Mapping

from shopcorpus.cli.common import table
from shopcorpus.plurals import counted
from shopcorpus.schemas.evaluation import (
    Comparison,
    Dialogues,
    Estimate,
    Evaluation,
    Figures,
    RealSteps,
)

_RULES_SHOWN = 5
_REFERENCES = {"label": "human labels", "verifier": "the verifier"}


def percent(found: Estimate) -> str:
    return f"{found.value:.0%}{_interval(found, '.0f', 100)}"


def points(found: Estimate) -> str:
    return f"{100 * found.value:+.1f}{_interval(found, '+.1f', 100)}"


def describe_evaluation(result: Evaluation) -> str:
    found, split, id_ = result.figures, result.problem_set.split, result.id[:8]
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    if found:
        trials = f", in {result.trials} trials each" if result.trials > 1 else ""
        parts = [
            f"{result.model} passed {percent(found.pass_k[1])} of "
            f"{counted(result.problems, f'{split} problem')}{trials}.\n{_setting(result)}",
            *warnings,
            _grid(found),
            table(["figure", "value", ""], _scores(result, found)),
        ]
        if found.causes:
            parts.append(table(["why it failed", "of all episodes"], _causes(found)))
        hints = [f"To read the episodes: shopcorpus episodes {id_}" + " --all" * (not found.causes)]
    else:
        title = f"{result.model} on the real dialogues of version {result.version}."
        parts, hints = [f"{title} In brackets: 95% intervals.", *warnings], []
    if result.steps:
        parts += _steps(result.steps, split)
        hints.append(f"To read the missed steps: shopcorpus episodes {id_} --steps")
    if result.subject.agent and (found or result.dialogues):
        parts.append(_real(result.dialogues))
    return "\n\n".join([*parts, "\n".join(hints)])


def matched(found: RealSteps | None) -> str:
    """The three figures in a line."""
    shares = (f"{each.value:.0%} {name}" for name, each, _ in _shares(found)) if found else ()
    return ", ".join(shares)


def describe_comparisons(rows: Mapping[str, Comparison], ours: str, theirs: str) -> str:
    cells = (
        (name, c.difference.n, f"{c.ours:.0%}", f"{c.theirs:.0%}", points(c.difference))
        for name, c in rows.items()
    )
    return table(["", "cases", ours, theirs, "difference (95%)"], cells)


def _interval(found: Estimate, style: str, scale: float = 1) -> str:
    if found.low is None or found.high is None:
        return ""
    return f" ({scale * found.low:{style}} to {scale * found.high:{style}})"


def _number(found: Estimate, style: str) -> str:
    return f"{found.value:{style}}{_interval(found, style)}"


def _setting(result: Evaluation) -> str:
    problems, subject = result.problem_set, result.subject
    shop = f"Version {result.version}" + (problems.workspace and f" of {problems.workspace}")
    parts = [shop, "its own rules" if problems.rules == "version" else "today's rules"]
    parts += [f"strategy {subject.agent.strategy}"] if subject.agent else []
    parts += [f"the {subject.marker} marker"] if subject.marker else []
    return f"{', '.join(parts)}. In brackets: 95% intervals."


def _grid(found: Figures) -> str:
    levels = list(found.levels) if len(found.levels) > 1 else []
    cells = {(c.environment, c.level): f"{c.pass_rate.value:.0%}" for c in found.cells}
    rows = [
        [name, rate.n, percent(rate), *(cells.get((name, level)) for level in levels)]
        for name, rate in found.environments.items()
    ]
    rows += [[]] * bool(levels)
    rows += ([f"level {n}", found.levels[n].n, percent(found.levels[n])] for n in levels)
    return table(["environment", "problems", "passed", *(f"L{level}" for level in levels)], rows)


def _steps(found: RealSteps, split: str) -> list[str]:
    rows = [(name, percent(share), of) for name, share, of in _shares(found)]
    misses = ", ".join(f"{n} {name}" for name, n in found.outcomes.items() if name != "match")
    return [
        f"Real steps of {counted(found.dialogues, f'{split} dialogue')}. This is {found.measures}.",
        table(["figure", "value", ""], rows) + (misses and f"\nMisses: {misses}."),
    ]


def _shares(found: RealSteps) -> Iterator[tuple[str, Estimate, str]]:
    calls = f"of {counted(found.calls, 'logged call')}"
    if found.by_name and found.with_arguments:
        yield "by name", found.by_name, f"{calls}: it called the same tools"
        yield "with arguments", found.with_arguments, "and gave the same arguments"
    if found.needless_calls:
        replies = f"of {found.replies:,} logged {'reply' if found.replies == 1 else 'replies'}"
        yield "needless calls", found.needless_calls, f"{replies}: it called a tool"


def _scores(result: Evaluation, found: Figures) -> Iterator[tuple[str, str, str]]:
    for k, rate in found.pass_k.items():
        if k > 1:
            yield f"pass^{k}", percent(rate), f"all of {k} trials pass"
    yield "Key Answer", percent(found.key_answer), "said all that it had to"
    yield "Database", percent(found.database), "left the shop in the right state"
    yield "Combined", percent(found.combined), "both"
    yield "hallucination", percent(found.hallucination), "made something up"
    yield "AI contribution", percent(found.contribution), "by the verifier"
    yield "reward", _number(found.reward, ".2f"), ""
    yield "turns", _number(found.turns, ".1f"), "the customer's messages"
    yield "extra calls", _number(found.extra_calls, ".1f"), "beyond the solver's"
    if result.subject.agent is None:
        return
    yield "tokens read", _number(found.prompt_tokens, ",.0f"), "in an episode"
    yield "tokens written", _number(found.completion_tokens, ",.0f"), ""
    if latency := found.latency:
        part = f"; {latency.n} uncached problems" * (latency.n < result.problems)
        load = f"seconds a turn, {counted(result.chats_at_once, 'chat')} at once{part}"
        yield "latency", _number(latency, ".2f"), load
    else:
        yield "latency", "unknown", "the cache answered; try --no-cache"


def _causes(found: Figures) -> Iterator[tuple[str, str]]:
    for cause, rate in found.causes.items():
        yield cause, percent(rate)
        if cause == "broken rule":
            rules = list(found.rules.items())
            yield from ((f"  {rule}", percent(each)) for rule, each in rules[:_RULES_SHOWN])
            if more := rules[_RULES_SHOWN:]:
                yield f"  and {len(more)} more", ""


def _real(found: Dialogues | None) -> str:
    if not found or not found.judge or not found.contribution:
        return (
            "AI contribution on real dialogues: not measured. It takes a judge (--judge MODEL, or "
            "logs.judge) and held-out logs."
        )
    agreements = [
        f"kappa {_number(kappa, '.2f')} with {_REFERENCES[source]} on {kappa.n} turns"
        for source, kappa in found.judge.kappa.items()
    ]
    return (
        f"AI contribution on {found.contribution.n} held-out real dialogues: "
        f"{percent(found.contribution)}, by {found.judge.model}.\n"
        f"That judge's agreement: {'; '.join(agreements) or 'unmeasured'}."
        + " Do not rely on its figure."
        * (not found.judge.trusted)
    )

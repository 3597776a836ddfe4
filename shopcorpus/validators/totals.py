"""The figures of each origin and of the whole corpus, gathered in constant memory."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping

from shopcorpus.schemas.checks import Statistics
from shopcorpus.schemas.row import Record
from shopcorpus.validators.columns import ExampleColumns, Measures
from shopcorpus.validators.overlaps import key

_SAMPLE = 2000
"""Diversity is measured on this many examples, or it would fall as a corpus grows."""
_SUMMED = ("tokens", "trained_turns", "good_turns", "bad_turns", "call_turns", "lost_turns")
_COUNTED = ("offered", "faulty", "duplicates", "leaks", "examples", "shortened")
_COMPARABLE = 50


class OriginColumns(Record, kw_only=True, frozen=True):
    id: str
    origin: str
    offered: int
    examples: int
    faulty_share: float | None
    duplicate_share: float | None
    leak_share: float | None
    lost_share: float | None
    good_share: float | None
    bad_share: float | None
    call_share: float | None
    good_gap: float | None
    """How far its share of good markers, among the turns that are not bad, is below the highest."""
    distinct_requests: float | None
    top_reply_share: float | None
    previous_examples: int
    shrinkage: float | None = None
    length_drift: float | None = None
    tool_drift: float | None = None
    reward_drift: float | None = None
    reject_drift: float | None = None


class CorpusColumns(Record, kw_only=True, frozen=True):
    id: str = "corpus"
    examples: int
    train_examples: int
    held_out_share: float | None
    """Of the smaller held-out split."""
    calls: int
    bad_share: float | None
    call_share: float | None
    top_tool_share: float | None
    estimated_share: float | None


class _Origin:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.tools: Counter[str] = Counter()
        self.lengths: Counter[int] = Counter()
        self.sample: list[tuple[int, int, tuple[int, ...]]] = []

    def statistics(self) -> Statistics:
        counts = {name: self.counts[name] for name in (*_SUMMED, *_COUNTED)}
        tools, lengths = dict(sorted(self.tools.items())), dict(sorted(self.lengths.items()))
        return Statistics(tools=tools, lengths=lengths, **counts)


class Totals:
    def __init__(self) -> None:
        self._origins: dict[str, _Origin] = defaultdict(_Origin)

    def add(self, measures: Measures, fate: str) -> None:
        """`fate` is `examples` if it is kept, or else `faulty`, `duplicates` or `leaks`."""
        row = measures.columns
        if not isinstance(row, ExampleColumns):
            return
        origin = self._origins[row.origin]
        origin.counts.update({"offered": 1, fate: 1, "estimated": measures.estimated})
        if fate != "examples":
            return
        origin.counts.update({name: getattr(row, name) for name in _SUMMED})
        origin.counts.update({row.split: 1, "shortened": int(row.lost_turns > 0)})
        origin.tools.update(row.tools.split())
        origin.lengths[1 << (row.tokens - 1).bit_length()] += 1
        push = heapq.heappush if len(origin.sample) < _SAMPLE else heapq.heappushpop
        push(origin.sample, (key(row.id), measures.request_form, measures.reply_forms))

    def statistics(self) -> dict[str, Statistics]:
        return {name: origin.statistics() for name, origin in sorted(self._origins.items())}

    def origins(self, previous: Mapping[str, Statistics]) -> list[OriginColumns]:
        """With those that only the previous version had."""
        origins = {
            n: self._origins.get(n) or _Origin() for n in sorted({*self._origins, *previous})
        }
        figures = {name: origin.statistics() for name, origin in origins.items()}
        best = max((_marked(s) for s in figures.values() if s.examples >= _COMPARABLE), default=0)
        return [_columns(n, o, figures[n], previous.get(n), best) for n, o in origins.items()]

    def corpus(self) -> CorpusColumns:
        counts = sum((origin.counts for origin in self._origins.values()), Counter[str]())
        tools = sum((origin.tools for origin in self._origins.values()), Counter[str]())
        return CorpusColumns(
            examples=counts["examples"],
            train_examples=counts["train"],
            held_out_share=_share(min(counts["validation"], counts["test"]), counts["examples"]),
            calls=tools.total(),
            bad_share=_share(counts["bad_turns"], counts["trained_turns"]),
            call_share=_share(counts["call_turns"], counts["trained_turns"]),
            top_tool_share=_share(max(tools.values(), default=0), tools.total()),
            estimated_share=_share(counts["estimated"], counts["offered"]),
        )


def _columns(
    name: str, origin: _Origin, now: Statistics, before: Statistics | None, best: float
) -> OriginColumns:
    replies = Counter(reply for _, _, replies in origin.sample for reply in replies)
    return OriginColumns(
        id=name,
        origin=name,
        offered=now.offered,
        examples=now.examples,
        faulty_share=_share(now.faulty, now.offered),
        duplicate_share=_share(now.duplicates, now.offered),
        leak_share=_share(now.leaks, now.offered),
        lost_share=_share(now.lost_turns, now.trained_turns + now.lost_turns),
        good_share=_share(now.good_turns, now.trained_turns),
        bad_share=_share(now.bad_turns, now.trained_turns),
        call_share=_share(now.call_turns, now.trained_turns),
        good_gap=max(0, best - _marked(now)) if now.trained_turns > now.bad_turns else None,
        distinct_requests=_share(len({entry[1] for entry in origin.sample}), len(origin.sample)),
        top_reply_share=_share(max(replies.values(), default=0), replies.total()),
        previous_examples=before.examples if before else 0,
        **(_drift(now, before) if before and before.examples else {}),
    )


def _drift(now: Statistics, before: Statistics) -> dict[str, float]:
    drift = {"shrinkage": max(0, 1 - now.examples / before.examples)}
    if not (now.trained_turns and before.trained_turns):
        return drift
    growth = now.tokens / now.examples / (before.tokens / before.examples)
    acts = (s.tools | {"": s.trained_turns - s.call_turns} for s in (now, before))
    marks = (
        {"good": s.good_turns, "bad": s.bad_turns, "": s.trained_turns - s.good_turns - s.bad_turns}
        for s in (now, before)
    )
    return drift | {
        "length_drift": max(growth, 1 / growth),
        "tool_drift": _distance(*acts),
        "reward_drift": _distance(*marks),
        "reject_drift": now.faulty / now.offered - before.faulty / before.offered,
    }


def _distance(one: Mapping[str, int], other: Mapping[str, int]) -> float:
    """Total variation: the share of the one that would have to change to make it the other."""
    ones, others = sum(one.values()), sum(other.values())
    return sum(max(0, one[name] / ones - other.get(name, 0) / others) for name in one)


def _marked(figures: Statistics) -> float:
    return _share(figures.good_turns, figures.trained_turns - figures.bad_turns) or 0


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

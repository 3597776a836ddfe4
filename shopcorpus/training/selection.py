"""Which of a version's rows a run trains on."""

import heapq
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.progress import progress
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Example, Pair, Problem
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.categories import Category
from shopcorpus.training.rows import Row
from shopcorpus.warehouse.snapshot import Snapshot

log = logging.getLogger(__name__)

Source = TypeVar("Source", Example, Pair)
Shape = Callable[[Source], Iterable[Row]]


@dataclass(frozen=True)
class Item:
    """A row that was sampled."""

    source: Example | Pair
    row: Row
    tokens: int


def select(snapshot: Snapshot, kind: type[Source], config: TrainConfig) -> list[list[Source]]:
    """The train split's, in a stable order: a list for each environment, and one for the logs."""
    environments: dict[str | None, str] = {
        problem.id: problem.environment
        for problem in snapshot.rows(Problem)
        if problem.environment in (config.environments or [problem.environment])
        and problem.level in (config.levels or [problem.level])
        and is_learnable(problem, config)
    }
    if not config.environments and not config.levels:
        environments[None] = ""
    chosen = [
        source
        for source in snapshot.rows(kind)
        if source.split == "train"
        and source.problem_id in environments
        and (isinstance(source, Pair) or source.origin in (config.origins or [source.origin]))
    ]
    if config.without_category:
        category = Category(snapshot.rows(Product), config.without_category)
        shown = category.shown_in(map(_messages, chosen))
        log.info("Left out %d of %d for showing that category.", sum(shown), len(shown))
        chosen = [source for source, shows in zip(chosen, shown, strict=True) if not shows]
    if not chosen:
        raise InputError(
            f"No train {kind.__name__.lower()} of this version has such an origin, environment "
            "and level. Ask for less, or build more problems."
        )
    groups = defaultdict(list)
    for source in sorted(chosen, key=lambda source: stable_id("sample", config.seed, source.id)):
        groups[environments[source.problem_id]].append(source)
    return [groups[name] for name in sorted(groups)]


def is_learnable(problem: Problem, config: TrainConfig) -> bool:
    """Without its rules in the prompt, a problem would teach a model to invent their values."""
    return config.knowledge or not problem.rules


def without_tools(example: Example) -> Example:
    """As a plain dialogue: only what the customer would have read."""
    messages = tuple(
        replace(message, calls=(), thought="")
        for message in example.messages
        if message.role != "tool" and (message.content or not message.calls)
    )
    return replace(example, messages=messages, segments=())


def sample(
    groups: Sequence[Sequence[Source]],
    shapes: Sequence[Shape[Source]],
    measure: Callable[[Row], int],
    config: TrainConfig,
) -> list[Item]:
    """Whole rows, with as many tokens from each group and shape as from any other that lasts.

    A larger budget only adds to a smaller one.
    """
    too_long = 0

    def fitting(group: Sequence[Source], shape: Shape[Source]) -> Iterator[Item]:
        nonlocal too_long
        for source in group:
            for row in shape(source):
                if (tokens := measure(row)) > config.max_length:
                    too_long += 1
                else:
                    yield Item(source, row, tokens)

    items, total = [], 0
    for item in progress("Sampling", _evenly([fitting(g, s) for g in groups for s in shapes])):
        if 0 < config.max_tokens < (total := total + item.tokens):
            break
        items.append(item)
    if too_long:
        log.warning("Left out %d rows of more than train.max_length tokens.", too_long)
    if not items:
        raise InputError("No row fits in train.max_tokens and train.max_length. Raise them.")
    return items


def _evenly(streams: Sequence[Iterator[Item]]) -> Iterator[Item]:
    spent = [(0, number) for number in range(len(streams))]
    while spent:
        tokens, number = heapq.heappop(spent)
        if item := next(streams[number], None):
            yield item
            heapq.heappush(spent, (tokens + item.tokens, number))


def _messages(source: Example | Pair) -> Sequence[Message]:
    if isinstance(source, Pair):
        return [*source.messages, source.chosen, source.rejected]
    return source.messages

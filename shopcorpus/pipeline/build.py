"""The build: ingested tables in, a checked and published version out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from shopcorpus.errors import InputError
from shopcorpus.knowledge_base.index import KnowledgeBase
from shopcorpus.pipeline.arena import Arena
from shopcorpus.pipeline.rules import require_fresh
from shopcorpus.pipeline.world import environment_names
from shopcorpus.progress import progress
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import BuildConfig
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Example, Problem, Version
from shopcorpus.schemas.ids import SPLITS, Split, stable_id
from shopcorpus.schemas.row import BuildReject, Row
from shopcorpus.synthetic.attempt import solver_policy
from shopcorpus.synthetic.logs import log_examples
from shopcorpus.synthetic.scenario import spread
from shopcorpus.synthetic.traces import drawn, solved
from shopcorpus.validators.duplicates import find_duplicates
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import BUILT
from shopcorpus.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from shopcorpus.validators.gate import Gate

T = TypeVar("T")

_BATCH = 2000
_PROBLEM_BATCH = 200


def build(workspace: Workspace, config: BuildConfig) -> Version:
    shop, names = workspace.config.shop.name, environment_names(workspace, config.environments)
    with workspace.warehouse.transaction() as transaction:
        base = transaction.base
        if not base.count(Dialogue) and not base.count(Product):
            raise InputError(
                f"{workspace.root} has no logs and no catalog to build from. "
                "Add some with `shopcorpus ingest logs PATH` or `shopcorpus ingest catalog PATH`."
            )
        arena = Arena(workspace, base)
        require_fresh(arena.world.rulebook, base)
        from shopcorpus.validators.gate import Gate  # Slow to import, so after the refusals.

        gate = Gate(workspace.config.gate, workspace.config.privacy.keep)
        tally = _Tally()
        for record in BUILT:
            transaction.replace(record)
        rows = chain(_from_logs(base, shop, arena.knowledge), _from_problems(arena, config, names))
        for row in _screened(rows, gate):
            transaction.put(row)
            tally.add(row)
        version = Version(
            id=stable_id(transaction.hashes(Example), transaction.hashes(Problem)),
            created_at=datetime.now(UTC),
            seed=config.seed,
            examples=dict(tally.examples),
            problems=tally.rows[Problem],
            rejected=tally.rows[BuildReject],
            checks=gate.verdict(),
        )
        transaction.publish(version)
    return workspace.warehouse.version(version.id)


def _from_logs(base: Snapshot, shop: str, knowledge: KnowledgeBase) -> Iterator[Row]:
    total = base.count(Dialogue)
    dropped = set()
    for reject in find_duplicates(progress("Deduplicating", base.rows(Dialogue), total=total)):
        dropped.add(reject.row_id)
        yield reject
    dialogues = progress("Preparing logs", base.rows(Dialogue), total=total, unit="dialogues")
    for batch in _batches(dialogue for dialogue in dialogues if dialogue.id not in dropped):
        yield from log_examples(batch, shop, knowledge)


def _from_problems(arena: Arena, config: BuildConfig, names: list[str]) -> Iterator[Row]:
    held_out = config.problems // 10
    sizes: dict[Split, int] = dict.fromkeys(SPLITS, held_out)
    sizes["train"] = config.problems - 2 * held_out
    plan = (at for s in SPLITS for at in spread(sizes[s], config.seed, s, names, config.levels))
    with progress("Solving and auditing", plan, total=config.problems, unit="problems") as counted:
        for batch in _batches(drawn(arena.world, counted), _PROBLEM_BATCH):
            yield from (made for made in batch if isinstance(made, BuildReject))
            sound = [made for made in batch if not isinstance(made, BuildReject)]
            for attempt in arena.play(sound, solver_policy()):
                yield from solved(attempt)


def _screened(rows: Iterable[Row], gate: "Gate") -> Iterator[Row]:
    for batch in _batches(rows):
        yield from (row for row in batch if not isinstance(row, Example))
        yield from gate.screen([row for row in batch if isinstance(row, Example)])


def _batches(items: Iterable[T], size: int = _BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class _Tally:
    def __init__(self) -> None:
        self.rows: Counter[type[Row]] = Counter()
        self.examples: dict[str, dict[str, int]] = defaultdict(lambda: dict.fromkeys(SPLITS, 0))

    def add(self, row: Row) -> None:
        self.rows[type(row)] += 1
        if isinstance(row, Example):
            self.examples[row.origin][row.split] += 1

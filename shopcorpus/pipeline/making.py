"""Where a build's shards come from: the dialogues, and the problems that it plans."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from shopcorpus.pipeline.engines import open_engine
from shopcorpus.pipeline.logs import open_judging
from shopcorpus.pipeline.study import Study
from shopcorpus.pipeline.workers import Workers, cores
from shopcorpus.pipeline.workshop import Shard, Workshop
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.ids import in_share
from shopcorpus.synthetic.logs.judging import Judging
from shopcorpus.synthetic.scenario import Coordinates
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from shopcorpus.pipeline.teaching import Teaching

T = TypeVar("T")

_DIALOGUES_IN_A_SHARD = 500
_PROBLEMS_IN_A_SHARD = 100
WORTH_WORKERS = 1500
"""Rows. A worker takes some seconds to start."""


class Making:
    """Models and workers are started at first use, and stopped with `stack`."""

    def __init__(
        self, workspace: Workspace, snapshot: Snapshot, study: Study, stack: ExitStack
    ) -> None:
        self._start = partial(Workshop, workspace, snapshot, study)
        self.workshop = self._start()
        self._workspace = workspace
        self._config = workspace.config.build
        self._study = study
        self._stack = stack

    @cached_property
    def teaching(self) -> "Teaching | None":
        if not (config := self._workspace.config.teacher).model:
            return None
        from shopcorpus.pipeline.teaching import open_teaching

        return self._stack.enter_context(open_teaching(self._workspace, self.workshop, config))

    @cached_property
    def judging(self) -> Judging | None:
        if not (model := self._workspace.config.logs.judge):
            return None
        engine = self._stack.enter_context(open_engine(self._workspace, model))
        return open_judging(self._workspace, engine)

    def plan(self) -> Iterator[Coordinates]:
        return self._study.mix.plan(self._workspace, self.workshop.arena.world)

    def uses(self, dialogue: Dialogue) -> bool:
        return in_share(self._config.dialogues, "dialogues", dialogue.id)

    def from_dialogues(self, dialogues: Iterable[Dialogue], amount: int) -> Iterator[Shard]:
        shards = _batches(dialogues, _DIALOGUES_IN_A_SHARD)
        if self.judging:
            return (self.workshop.from_dialogues(each, self.judging.label) for each in shards)
        return self._spread(Workshop.from_dialogues, shards, amount)

    def from_problems(self, plan: Collection[Coordinates]) -> Iterator[Shard]:
        if plan and self.teaching:
            return self.teaching.shards(list(plan), fall_back=not self._config.examples)
        shards = _batches(plan, _PROBLEMS_IN_A_SHARD)
        # A model that rewords the customer is loaded once, here.
        alone = self._workspace.config.environments.customer_model
        return self._spread(Workshop.from_problems, shards, 0 if alone else len(plan))

    def processes(self, rows: int) -> int:
        """How many would share this much work."""
        return (self._config.workers or cores()) if rows >= WORTH_WORKERS else 1

    @cached_property
    def _workers(self) -> Workers[Workshop]:
        return self._stack.enter_context(Workers(self.processes(WORTH_WORKERS), self._start))

    def _spread(
        self, work: Callable[[Workshop, list[T]], Shard], shards: Iterable[list[T]], rows: int
    ) -> Iterator[Shard]:
        if self.processes(rows) > 1:
            return self._workers.map(work, shards)
        return (work(self.workshop, shard) for shard in shards)


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch

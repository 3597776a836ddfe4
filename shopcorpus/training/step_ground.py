"""RL on the train split's real dialogues: one step is an episode, and no back end is needed."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.corpus import Example
from shopcorpus.schemas.ids import seeded, stable_id
from shopcorpus.training.matching import REWARDS
from shopcorpus.training.real_steps import RealStep, real_steps, standards
from shopcorpus.training.rl import Marked
from shopcorpus.training.rows import Rows
from shopcorpus.training.runs import Progress
from shopcorpus.training.selection import select
from shopcorpus.training.tapes import Recorder
from shopcorpus.warehouse.models import seen_keys
from shopcorpus.warehouse.snapshot import Snapshot

_TRIES = 200


class StepGround:
    def __init__(
        self, snapshot: Snapshot, rows: Rows, config: TrainConfig, seed: int, message_tokens: int
    ) -> None:
        self.message_tokens, self._rows, self._seed = message_tokens, rows, seed
        pools = select(snapshot, Example, replace(config, environments=(), levels=()))
        examples = (e for pool in pools for _, group in pool.groups for e in group)
        self._examples = [e for e in examples if e.is_logged and standards(e.messages)]
        if not any(e.messages[at].calls for e in self._examples for at in standards(e.messages)):
            raise InputError(
                "No real dialogue of the train split has a tool call to learn from, so RL has "
                "nothing to reward. Ingest logs with calls, or use `shopcorpus train sft`."
            )
        self._weights = list(accumulate(len(standards(e.messages)) for e in self._examples))
        self.fingerprint = stable_id([e.content_hash() for e in self._examples], message_tokens)

    def begin(self, progress: Progress) -> None:
        self._progress = progress

    def draw(self, number: int, recorder: Recorder) -> RealStep:
        """Each step is as likely as another, so the model meets calls as often as its bot did."""
        rng = seeded(self._seed, number)
        for example in rng.choices(self._examples, cum_weights=self._weights, k=_TRIES):
            steps = list(real_steps(example, self._rows))
            if steps and recorder.fits((step := rng.choice(steps)).request(self.message_tokens)):
                return step
        raise InputError("Hardly any real step fits in train.max_length. Raise it.")

    def play(
        self, tasks: Sequence[RealStep], seeds: Sequence[int], recorder: Recorder
    ) -> list[Marked]:
        asked = zip(tasks, seeds, strict=True)
        replies = recorder.complete([s.request(self.message_tokens, seed=n) for s, n in asked])
        found = (step.outcome(reply.message) for step, reply in zip(tasks, replies, strict=True))
        return [Marked(REWARDS[outcome], outcome == "match") for outcome in found]

    def key(self, task: RealStep, number: int) -> object:
        return task.id, number

    def record(self, task: RealStep, passes: Sequence[bool]) -> None:
        self._progress.seen |= seen_keys([task.example.id], [task.example.customer_id])

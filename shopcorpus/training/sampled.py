"""What the methods that train on a version's rows share: how the rows go through the model."""

import logging
from collections.abc import Sequence
from math import ceil
from typing import Any

from shopcorpus.plurals import counted
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.costs import Load
from shopcorpus.training.learner import Learner
from shopcorpus.training.runs import Progress
from shopcorpus.training.selection import Item
from shopcorpus.warehouse.models import seen_keys

log = logging.getLogger(__name__)

_WARMUP = 0.05
_TRIED = 256
"""Rows that the estimates are made from."""
_WORK = {"sft": 1, "dpo": 4 / 3, "kto": 2}
"""Against SFT's: a reference reads each row too, and in KTO both models read a second one."""


class Sampled:
    def __init__(self, items: Sequence[Item], learner: Learner, at_once: int = 1) -> None:
        """A pass through the model takes a multiple of `at_once` rows."""
        self.items, self._learner = items, learner
        self.fingerprint = stable_id(learner.template, [stable_id(item.row) for item in items])
        some = sorted(items[:_TRIED], key=lambda item: item.source.id)  # Ids are hashes.
        self._longest = sorted(items, key=lambda item: -item.tokens)[:_TRIED]
        self._mixed = some
        own = self._load(some).tokens / len(some)
        learner.suit(len(items), sum(item.tokens for item in some) / len(some) / own - 1)
        batch = int(learner.config.batch_size)
        self._rows = at_once * learner.machine.share(batch, "train.batch_size", at_once)
        most = at_once if learner.processor else min(self._rows, _TRIED)
        self._choices = [n for n in range(at_once, most + 1, at_once) if self._rows % n == 0]

    def begin(self, progress: Progress) -> dict[str, Any]:
        """Count what it will see, say the plan, and give the trainer's settings for it."""
        learner, config = self._learner, self._learner.config
        sources = {item.source.id: item.source for item in self.items}.values()
        epochs, tokens = int(config.epochs), sum(item.tokens for item in self.items)
        progress.examples, progress.tokens = len(sources), tokens * epochs
        ids = (id_ for source in sources for id_ in (source.id, source.problem_id) if id_)
        progress.seen = seen_keys(ids, (source.customer_id for source in sources))

        passes = learner.costs.passes(self._choices, self._heaviest, learner.held)
        steps = epochs * ceil(len(self.items) / int(config.batch_size))
        loads = self._loads(self._mixed, passes.rows)
        usual = Load(*(sum(each) // len(loads) for each in zip(*loads, strict=True)))
        step = learner.costs.seconds(usual, passes) * self._rows / passes.rows
        minutes = ceil((steps - progress.steps) * step * _WORK[learner.method] / 60)
        log.info("%s.", learner.describe(passes.recompute))
        log.info(
            "%s of %s (%s tokens), in %s of %s: about %s.",
            counted(epochs, "epoch"),
            counted(len(self.items), "row"),
            f"{tokens:,}",
            counted(steps, "step"),
            counted(int(config.batch_size), "row"),
            counted(minutes, "minute"),
        )
        return {
            "num_train_epochs": epochs,
            "per_device_train_batch_size": passes.rows,
            "gradient_accumulation_steps": self._rows // passes.rows,
            "activation_checkpointing": passes.recompute,
            # Rounded down, since the first step of a warm-up changes nothing.
            "warmup_steps": int(_WARMUP * steps),
            "max_length": None,  # TRL would cut at 1,024 tokens, trained ones included.
        }

    def _heaviest(self, rows: int) -> Load:
        """The longest rows may well share more than others do, so both kinds are tried."""
        return max([self._load(self._longest[:rows]), *self._loads(self._mixed, rows)])

    def _loads(self, items: Sequence[Item], rows: int) -> list[Load]:
        return [self._load(items[start : start + rows]) for start in range(0, len(items), rows)]

    def _load(self, items: Sequence[Item]) -> Load:
        return self._learner.costs.load([side for item in items for side in item.encoded.sides])

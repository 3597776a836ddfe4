"""GRPO with DAPO's settings, on episodes that a `Ground` draws, plays and rewards."""

import logging
import os
from collections.abc import Sequence
from itertools import count
from statistics import fmean
from typing import Any, NamedTuple, Protocol, TypeVar

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer
from trl.rewards import get_soft_overlong_punishment

from shopcorpus.errors import InputError
from shopcorpus.plurals import counted
from shopcorpus.schemas.ids import stable_id
from shopcorpus.training.learner import Learner
from shopcorpus.training.packing import IGNORED
from shopcorpus.training.runs import Progress
from shopcorpus.training.samplers import sampler, uses_vllm
from shopcorpus.training.tapes import Recorder, Tape

log = logging.getLogger(__name__)

Task = TypeVar("Task")

_INVALID = -1.0
_SOFT_SHARE = 0.2
"""The last part of a message's token limit, over which DAPO's penalty for length grows."""


class Marked(NamedTuple):
    reward: float
    passed: bool


class Ground(Protocol[Task]):
    """Where episodes are played. All its state is in the `Progress`, which a checkpoint holds."""

    fingerprint: str
    message_tokens: int

    def begin(self, progress: Progress) -> None: ...

    def draw(self, number: int, recorder: Recorder) -> Task:
        """No two draws of a run have one number."""

    def key(self, task: Task, number: int) -> object:
        """What tells that draw from every other, for the seeds of its episodes."""

    def play(self, tasks: Sequence[Task], seeds: Sequence[int], recorder: Recorder) -> list[Marked]:
        """An episode on each task, with a seed for each."""

    def record(self, task: Task, passes: Sequence[bool]) -> None: ...


class Rollout(NamedTuple):
    tape: Tape
    reward: float
    passed: bool


class Rl:
    curves = {"entropy": "entropy"}

    def __init__(self, learner: Learner, ground: Ground[Any]) -> None:
        self.fingerprint = ground.fingerprint
        self._learner, self._ground, self._config = learner, ground, learner.config.rl
        self._groups = learner.machine.share(self._config.problems, "train.rl.problems")
        limit = ground.message_tokens
        self._overlong = get_soft_overlong_punishment(limit, int(_SOFT_SHARE * limit))

    def trainer(self, learner: Learner, arguments: dict[str, Any], progress: Progress) -> Any:
        config = self._config
        self._progress = progress
        self._ground.begin(progress)
        machine, costs, longest = learner.machine, learner.costs, int(learner.config.max_length)
        episodes, share = self._groups * config.rollouts, _vllm_share(learner)
        passes = costs.passes(
            [rows for rows in range(1, episodes + 1) if episodes % rows == 0],
            lambda rows: costs.unshared(rows, longest),
            learner.held,
            int(share * machine.memory()),
        )
        log.info("%s.", learner.describe(passes.recompute))
        log.info("%s of %s.", counted(config.steps, "step"), counted(episodes, "episode"))
        own = {
            "max_steps": config.steps,
            "learning_rate": config.learning_rate,
            "lr_scheduler_type": "constant",
            "num_generations": config.rollouts,
            "per_device_train_batch_size": passes.rows,
            "gradient_accumulation_steps": episodes // passes.rows,
            "activation_checkpointing": passes.recompute,
            "temperature": config.temperature,
            "max_completion_length": self._ground.message_tokens,
            "loss_type": "dapo",
            "beta": 0.0,
            "epsilon_high": 0.28,
            "use_vllm": bool(share),
            "vllm_gpu_memory_utilization": share,
            "vllm_mode": "colocate",
            "vllm_max_model_length": longest,
            # Over a whole episode, vLLM's small differences would add up and mask most of them.
            "vllm_importance_sampling_mode": "token_truncate",
        }
        os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
        return _Trainer(
            args=learner.arguments(GRPOConfig, arguments | own),
            # These only count the steps. The ground chooses each problem when it is needed.
            train_dataset=Dataset.from_dict({"prompt": [""] * config.problems * config.steps}),
            rollout_func=self.rollouts,
            reward_funcs=_reward,
            **learner.parts(),
        )

    def rollouts(self, prompts: list[str], trainer: Any) -> dict[str, list[Any]]:
        with sampler(trainer) as sample:
            groups = self._step(Recorder(self._learner, sample))
        # TRL shuffles the rollouts, and must do so alike whether or not the run was resumed.
        torch.manual_seed(self._progress.steps)
        rows = [_row(each, group, trainer.eos_token_ids[0]) for group in groups for each in group]
        return {column: [row[column] for row in rows] for column in rows[0]}

    def _step(self, recorder: Recorder) -> list[list[Rollout]]:
        """This process's groups. Every process draws all the problems and hears every result."""
        machine, progress = self._learner.machine, self._progress
        kept: dict[int, list[Rollout]] = {}
        played: list[Rollout] = []
        places = list(range(self._config.problems))
        for _ in range(1 + self._config.redraws):
            numbers = dict(zip(places, count(progress.examples + len(played))))
            drawn = {place: (self._ground.draw(n, recorder), n) for place, n in numbers.items()}
            mine = {p: s for p, s in drawn.items() if p % machine.processes == machine.rank}
            groups = dict(gather_object(list(self._play(mine, recorder).items())))
            for place, (task, _) in drawn.items():
                self._ground.record(task, [each.passed for each in groups[place]])
                played += groups[place]
            kept |= groups
            if not (places := [place for place in places if _alike(groups[place])]):
                break
        self._note(played, useful=1 - len(places) / len(kept))
        return [kept[place] for place in range(machine.rank, len(kept), machine.processes)]

    def _play(
        self, drawn: dict[int, tuple[Any, int]], recorder: Recorder
    ) -> dict[int, list[Rollout]]:
        tries = [(place, n) for place in drawn for n in range(self._config.rollouts)]
        seeds = [int(stable_id(self._ground.key(*drawn[place]), n), 16) for place, n in tries]
        marked = self._ground.play([drawn[place][0] for place, _ in tries], seeds, recorder)
        groups: dict[int, list[Rollout]] = {place: [] for place in drawn}
        for (place, _), seed, marks in zip(tries, seeds, marked, strict=True):
            tape = recorder.tapes.pop(seed)
            penalty = min(self._overlong(tape.turns), default=0.0)
            # Nothing ranks below invalid output, which would otherwise gain by comparison.
            groups[place].append(Rollout(tape, max(_INVALID, marks.reward + penalty), marks.passed))
        return groups

    def _note(self, played: Sequence[Rollout], useful: float) -> None:
        if not any(each.tape.turns for each in played):
            raise InputError("No episode's opening fits in train.max_length. Raise it.")
        progress = self._progress
        progress.examples += len(played)
        progress.tokens += sum(len(each.tape.tokens) for each in played)
        progress.plot(
            reward=fmean(each.reward for each in played),
            pass_rate=fmean(each.passed for each in played),
            useful=useful,
        )
        for name, standing in progress.standings.items():
            levels = progress.levels.setdefault(name, [])
            if levels and standing.top > levels[-1]:
                log.info("Step %d: %s is now at level %d.", len(levels) + 1, name, standing.top)
            levels.append(standing.top)


def _vllm_share(learner: Learner) -> float:
    """Of the GPU's memory: for the weights in 16 bits, and for what episodes have read."""
    if not uses_vllm(learner.machine):
        return 0.0
    return round(2 * learner.costs.weights / learner.machine.memory() + 0.15, 2)


def _alike(group: Sequence[Rollout]) -> bool:
    return len({each.reward for each in group}) == 1


def _row(rollout: Rollout, group: Sequence[Rollout], end: int) -> dict[str, Any]:
    """One that takes no loss is given as two tokens, which saves a pass through the model.

    Those are DAPO's two filters: an episode that was cut off, and a group with nothing to compare.
    """
    tape, start = rollout.tape, 1
    if tape.cut_off or _alike(group):
        tape = Tape([end, end], [False, False], [0.0, 0.0])
    else:
        start = tape.own.index(True)
    return {
        "prompt_ids": tape.tokens[:start],
        "completion_ids": tape.tokens[start:],
        "env_mask": list(map(int, tape.own[start:])),
        "logprobs": tape.logprobs[start:],
        "reward": rollout.reward,
    }


def _reward(reward: list[float], **_: object) -> list[float]:
    return reward


class _Trainer(GRPOTrainer):  # type: ignore[misc]
    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        """The same loss, without reading padding or scoring tokens that the model did not write."""
        real = inputs["prompt_mask"].any(0).bool()
        trimmed = {name: inputs[name][:, real] for name in ("prompt_ids", "prompt_mask")}
        heard = inputs["tool_mask"] == 0

        def scoring_its_own(labels: torch.Tensor, **others: Any) -> Any:
            labels[:, -heard.shape[1] :].masked_fill_(heard, IGNORED)
            return model(labels=labels, **others)

        return super()._compute_loss(scoring_its_own, inputs | trimmed)

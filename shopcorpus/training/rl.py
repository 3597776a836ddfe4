"""GRPO with DAPO's settings, on whole episodes with the simulated customer and the real tools."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer
from trl.rewards import get_soft_overlong_punishment

from shopcorpus.errors import InputError
from shopcorpus.llm.request import Engine
from shopcorpus.plurals import counted
from shopcorpus.schemas.ids import seeded, stable_id
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.curriculum import Standing
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import Scenario, World
from shopcorpus.training.learner import Learner
from shopcorpus.training.packing import IGNORED
from shopcorpus.training.problems import Problems
from shopcorpus.training.runs import Progress
from shopcorpus.training.samplers import sampler, uses_vllm
from shopcorpus.training.tapes import Recorder, Tape
from shopcorpus.warehouse.models import seen_keys

log = logging.getLogger(__name__)

_INVALID = -1.0
_SOFT_SHARE = 0.2
"""The last part of a message's token limit, over which DAPO's penalty for length grows."""


class Ground(NamedTuple):
    """Where episodes are played."""

    world: World
    fingerprint: str
    environments: Mapping[str, int]
    """With the level that the curriculum starts at."""
    seed: int
    message_tokens: int
    play: Callable[[Sequence[Scenario], Sequence[int], Engine], list[Attempt]]
    """An episode on each problem, with a seed for each."""


class Rollout(NamedTuple):
    tape: Tape
    reward: float
    passed: bool


class Rl:
    curves = {"entropy": "entropy"}

    def __init__(self, learner: Learner, ground: Ground) -> None:
        self.fingerprint = ground.fingerprint
        self._learner, self._ground, self._config = learner, ground, learner.config.rl
        self._groups = learner.machine.share(self._config.problems, "train.rl.problems")
        self._problems = Problems(ground.world, learner.config, ground.seed, {})
        self._names = list(filter(self._problems.usable, ground.environments))
        if lacking := ", ".join(name for name in ground.environments if name not in self._names):
            log.warning("This shop and these settings leave no problems of: %s.", lacking)
        if not self._names:
            raise InputError("There is nothing to play. `shopcorpus env audit` may say why.")
        limit = ground.message_tokens
        self._overlong = get_soft_overlong_punishment(limit, int(_SOFT_SHARE * limit))

    def trainer(self, learner: Learner, arguments: dict[str, Any], progress: Progress) -> Any:
        config = self._config
        for name in self._names:
            progress.standings.setdefault(name, Standing(self._ground.environments[name]))
        self._progress, self._problems.curriculum.standings = progress, progress.standings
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
            # These only count the steps. The curriculum chooses each problem when it is needed.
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
            drawn = {place: self._draw() for place in places}
            mine = {p: s for p, s in drawn.items() if p % machine.processes == machine.rank}
            groups = dict(gather_object(list(self._play(mine, recorder).items())))
            for place, scenario in drawn.items():
                self._problems.record(scenario, [each.passed for each in groups[place]])
                progress.seen |= seen_keys([scenario.problem.id], [scenario.problem.customer_id])
                played += groups[place]
            kept |= groups
            if not (places := [place for place in places if _alike(groups[place])]):
                break
        self._note(played, useful=1 - len(places) / len(kept))
        return [kept[place] for place in range(machine.rank, len(kept), machine.processes)]

    def _draw(self) -> Scenario:
        """Each environment is as likely as another."""
        drawn = sum(standing.drawn for standing in self._progress.standings.values())
        return self._problems.next(seeded(self._ground.seed, drawn).choice(self._names))

    def _play(self, drawn: dict[int, Scenario], recorder: Recorder) -> dict[int, list[Rollout]]:
        tries = [(p, s, n) for p, s in drawn.items() for n in range(self._config.rollouts)]
        seeds = [int(stable_id(scenario.at, number), 16) for _, scenario, number in tries]
        attempts = self._ground.play([scenario for _, scenario, _ in tries], seeds, recorder)
        groups: dict[int, list[Rollout]] = {place: [] for place in drawn}
        for (place, _, _), attempt in zip(tries, attempts, strict=True):
            tape, marks = recorder.tapes.pop(attempt.seed), score(attempt)
            penalty = min(self._overlong(tape.turns), default=0.0)
            # Nothing ranks below invalid output, which would otherwise gain by comparison.
            groups[place].append(Rollout(tape, max(_INVALID, marks.total + penalty), marks.passed))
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

"""Ablations: models trained on equal budgets, or agents set up apart, on the same problems."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from shopcorpus.errors import CheckError, InputError
from shopcorpus.evaluation.arms import NO_MEMORY, REFERENCE, TRANSFER, Arm, chosen
from shopcorpus.evaluation.comparison import compare, holm, passes, two_sided
from shopcorpus.evaluation.evaluating import Entrant, Exam, pinned_exam, sit
from shopcorpus.evaluation.policies import BASELINES
from shopcorpus.llm.gpus import gpus
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.config import TrainConfig
from shopcorpus.schemas.config.train import CPU_TOKENS
from shopcorpus.schemas.evaluation import Comparison, Estimate, Evaluation
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Record
from shopcorpus.training import stage as training
from shopcorpus.training.categories import Category
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

_WHOLE = {"tools": True, "marker": "after-state", "without_category": ""}
# SmolLM2-135M on two cores, for an estimate before this workspace has timed anything.
_TOKENS_A_SECOND, _SECONDS_AN_EPISODE = 100, 5


class Forecast(Record, kw_only=True, frozen=True, omit_defaults=False):
    arms: tuple[str, ...]
    budget: int
    """The tokens that each model is trained on, in an epoch."""
    models: int
    """This and what follows count only what is still to do."""
    episodes: int
    seconds: float
    is_measured: bool
    """Whether the speeds are this workspace's own."""


class ArmResult(Record, kw_only=True, frozen=True, omit_defaults=False):
    arm: str
    model: str
    tokens: int | None
    evaluation: str
    pass_rate: Estimate
    contribution: Estimate
    comparison: Comparison | None = None
    """With the reference, on this arm's problems."""
    p_value: float | None = None
    """Two-sided, and adjusted for the number of arms."""


class Ablated(Record, kw_only=True, frozen=True, omit_defaults=False):
    version: str
    arms: tuple[ArmResult, ...]
    notes: tuple[str, ...]


class Ablation:
    """Models and evaluations that are finished are kept, so running it again resumes it."""

    def __init__(
        self,
        workspace: Workspace,
        names: Sequence[str] = (),
        version: str = "latest",
        *,
        model: str | None = None,
        category: str = "",
    ) -> None:
        """`model` is the reference, in place of one that is trained for it."""
        self._workspace, self._store = workspace, workspace.evaluations
        self._config = replace(workspace.config.eval, dialogues=0, steps=0)
        self._model = model and workspace.promotions.resolve(model)
        names = names or ["agent" if model else "mindflow"]
        self._notes = [NO_MEMORY] if "agent" in names else []
        self._arms = [Arm(REFERENCE, ""), *chosen(names, workspace.config.agent, category)]
        self._check_model()
        self._exam = pinned_exam(workspace, version, self._config)
        if not self._exam.solved:
            raise InputError(f"Version {self._exam.version} has no problems for arms to play.")
        self._transfer = self._showing(category) if category else None
        self._trainings = {} if model else self._at_equal_budgets()

    def forecast(self) -> Forecast:
        records, done = self._workspace.models.records(), self._store.records()
        finished = {record.name for record in records}
        left = [c for arm, c in self._trainings.items() if self._name(arm) not in finished]
        sittings = [(arm, self._exam_of(arm)) for arm in self._arms]
        sittings += [(self._arms[0], self._transfer)] if self._transfer else []
        episodes = self._config.trials * sum(
            len(exam.solved) for arm, exam in sittings if not self._has_sat(arm, exam, done)
        )
        kin = [r for r in records if r.settings.model == self._workspace.config.train.model]
        speeds = [r.training.tokens / r.training.seconds for r in kin if r.method == "sft"]
        alike = {self._model} if self._model else {record.name for record in kin}
        paces = [
            e.seconds / (e.problems * e.trials)
            for e in done
            if e.model in alike
            and e.figures
            and e.figures.latency
            and e.figures.latency.n == e.problems
        ]
        tokens = sum(int(config.max_tokens) * int(config.epochs) for config in left)
        speed, pace = [_TOKENS_A_SECOND, *speeds][-1], [_SECONDS_AN_EPISODE, *paces][-1]
        return Forecast(
            arms=tuple(arm.name for arm in self._arms),
            budget=max((int(c.max_tokens) for c in self._trainings.values()), default=0),
            models=len(left),
            episodes=episodes,
            seconds=round(tokens / speed + episodes * pace),
            is_measured=bool(paces and (speeds or not left)),
        )

    def run(self) -> Ablated:
        reference, *others = self._arms
        baselines = {
            e.record.id: self._sit(reference, e) for e in (self._exam, self._transfer) if e
        }
        results, notes = [self._result(reference, baselines[self._exam.record.id])], [*self._notes]
        for arm in others:
            ours = self._sit(arm, self._exam_of(arm))
            theirs = baselines[ours.problem_set.id]
            played = [list(self._store.episodes(each.id)) for each in (ours, theirs)]
            comparison = compare(*map(passes, played))
            results.append(replace(self._result(arm, ours), comparison=comparison))
            if [e.messages for e in played[0]] == [e.messages for e in played[1]]:
                notes.append(f"{arm.name} changed no episode, so these problems may not test it.")
            notes += (f"{arm.name}: {w}" for w in ours.warnings if w not in theirs.warnings)
        notes += dict.fromkeys(w for each in baselines.values() for w in each.warnings)
        adjusted = holm([two_sided(r.comparison) if r.comparison else 1.0 for r in results[1:]])
        results[1:] = (replace(r, p_value=p) for r, p in zip(results[1:], adjusted, strict=True))
        return Ablated(version=self._exam.version, arms=tuple(results), notes=tuple(notes))

    def _check_model(self) -> None:
        if self._model in BASELINES:
            raise InputError(f"`{self._model}` is built in and has no switches. Name a model.")
        if self._model and (trained := [arm.name for arm in self._arms if arm.training]):
            raise InputError(
                f"`{trained[0]}` trains a model, and its reference must be trained alike. "
                "Leave out --model; the base is train.model."
            )

    def _showing(self, name: str) -> Exam:
        category = Category(self._exam.snapshot.rows(Product), name)
        self._notes.append(
            f"{TRANSFER} is compared with {REFERENCE} on problems that show a product of {name}."
        )
        return pinned_exam(
            self._workspace,
            self._exam.version,
            self._config,
            wanted=lambda solved: category.shown_in([solved.messages])[0],
        )

    def _at_equal_budgets(self) -> dict[str, TrainConfig]:
        """The budget is the most that every arm has the data for."""
        workspace, version = self._workspace, self._exam.version
        whole = replace(workspace.config.train, **_WHOLE)
        whole = replace(whole, model=workspace.promotions.resolve(whole.model))
        if any(arm.group == "mindflow" for arm in self._arms):
            whole = replace(whole, knowledge=True)
        own = (arm for arm in self._arms if arm.training or arm.name == REFERENCE)
        configs = {arm.name: replace(whole, **arm.training) for arm in own}
        supply = {a: training.available_tokens(workspace, version, c) for a, c in configs.items()}
        scarcest = min(supply, key=supply.__getitem__)
        most = (0 if gpus() else CPU_TOKENS) if whole.max_tokens == "auto" else whole.max_tokens
        if not (budget := min(supply[scarcest], most or supply[scarcest])):
            raise InputError(f"Version {version} has no example that {scarcest} can train on.")
        if budget < most:
            self._notes.append(f"The budget is {budget:,} tokens, since {scarcest} has no more.")
        epochs = 1 if whole.epochs == "auto" else whole.epochs  # Every arm gets the same tokens.
        return {
            arm: replace(config, max_tokens=budget, epochs=epochs)
            for arm, config in configs.items()
        }

    def _name(self, arm: str) -> str:
        arm = arm if arm in self._trainings else REFERENCE
        return self._model or f"{arm}-{stable_id(self._exam.version, self._trainings[arm])[:8]}"

    def _exam_of(self, arm: Arm) -> Exam:
        return self._transfer if self._transfer and arm.name == TRANSFER else self._exam

    def _has_sat(self, arm: Arm, exam: Exam, done: Sequence[Evaluation]) -> bool:
        agent = arm.agent or self._workspace.config.agent
        asked = self._name(arm.name), agent, arm.marker, exam.record.id, self._config.trials
        return any(
            (e.model, e.subject.agent, e.subject.marker, e.problem_set.id, e.trials) == asked
            for e in done
        )

    def _sit(self, arm: Arm, exam: Exam) -> Evaluation:
        workspace, name = self._workspace, self._name(arm.name)
        if (config := self._trainings.get(arm.name)) and workspace.models.locate(name) == name:
            log.info("Training %s.", name)
            # As flags, these also hold against what a base model of ours would hand down.
            flags: Mapping[str, Any] = {"marker": config.marker, "knowledge": config.knowledge}
            training.train(workspace, exam.version, config, name, **flags)
        log.info("Evaluating %s.", arm.name)
        result = sit(
            workspace, Entrant(name, arm.agent, arm.marker), exam, self._config, "ablation"
        )
        if not result.reliable:
            raise CheckError(f"{arm.name}: {' '.join(result.warnings)} Run it again to resume.")
        return result

    def _result(self, arm: Arm, found: Evaluation) -> ArmResult:
        assert found.figures
        records = {record.name: record for record in self._workspace.models.records()}
        return ArmResult(
            arm=arm.name,
            model=found.model,
            tokens=records[found.model].training.tokens if found.model in records else None,
            evaluation=found.id,
            pass_rate=found.figures.pass_k[1],
            contribution=found.figures.contribution,
        )

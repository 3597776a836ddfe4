"""Fitting the agent's confidence to the verifier's verdicts."""

import logging
from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from shopcorpus.agent.agent import Agent
from shopcorpus.agent.calibration import Calibration, Quality, Trial
from shopcorpus.agent.decision import Doubts
from shopcorpus.errors import CheckError
from shopcorpus.pipeline.agents import calibration_file, open_agent
from shopcorpus.pipeline.arena import Arena
from shopcorpus.pipeline.world import environment_names
from shopcorpus.schemas.config import EvalConfig
from shopcorpus.schemas.ids import Split
from shopcorpus.schemas.row import Record
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import spread
from shopcorpus.synthetic.traces import scenarios
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

_FEWEST = 3
"""Passes, and failures, that a fit needs."""
_THRESHOLDS = (0.1, 0.3, 0.5, 0.7)


class Cut(Record, frozen=True):
    """What a threshold would have done to the held-out episodes."""

    threshold: float
    handed_off: float
    pass_rate_of_the_rest: float | None


class Calibrated(Record, kw_only=True, frozen=True):
    model: str
    fitted_on: int
    held_out: int
    pass_rate: float
    """This and all that follows are of the held-out episodes."""
    before: Quality
    after: Quality
    constant: Quality
    """Of always forecasting the pass rate of the episodes that it was fitted on."""
    thresholds: tuple[Cut, ...]


def calibrate(workspace: Workspace, model: str, version: str, config: EvalConfig) -> Calibrated:
    """Fit on validation problems, store the fit, and judge it on as many test problems."""
    found = workspace.warehouse.version(version)
    arena = Arena(workspace, workspace.warehouse.at(found))
    names = environment_names(workspace, config.environments)
    settings = workspace.config.agent
    settings = replace(settings, steps=(*settings.steps, "decision"), threshold=0.0)

    def trials(agent: Agent, split: Split) -> list[Trial]:
        plan = spread(config.problems, found.seed, split, names, config.levels)
        played = arena.play(list(scenarios(arena.world, plan)), agent.policy)
        judged = [attempt for attempt in played if attempt.ending != "endpoint error"]
        if failed := [attempt.endpoint_error for attempt in played if attempt.endpoint_error]:
            log.warning("Left out %d episodes that the endpoint ended: %s", len(failed), failed[0])
        if not judged:
            raise CheckError(f"{model} finished no {split} problem, so nothing was calibrated.")
        return [Trial(a.scratch[Doubts].trail, score(a).passed) for a in judged]

    with open_agent(workspace, model, settings) as agent:
        fitting = trials(agent, "validation")
        passes = sum(trial.passed for trial in fitting)
        if min(passes, len(fitting) - passes) < _FEWEST:
            raise CheckError(
                f"{model} passed {passes} of {len(fitting)} problems, and a calibration needs "
                f"{_FEWEST} passes and {_FEWEST} failures. Give more --problems, or choose a mix "
                "with --environment and --level."
            )
        held_out = trials(agent, "test")
        calibration = Calibration.fit(fitting)
        calibration.write(calibration_file(workspace, agent.engine, agent.prompt, settings))
    passed = [trial.passed for trial in held_out]
    chances = [list(map(calibration.chance, trial.trail)) for trial in held_out]
    return Calibrated(
        model=model,
        fitted_on=len(fitting),
        held_out=len(held_out),
        pass_rate=fmean(passed),
        before=Quality.of([[e.score for e in trial.trail] for trial in held_out], passed),
        after=Quality.of(chances, passed),
        constant=Quality.of([[passes / len(fitting)]] * len(passed), passed),
        thresholds=tuple(_cut(threshold, chances, passed) for threshold in _THRESHOLDS),
    )


def _cut(threshold: float, chances: Sequence[Sequence[float]], passed: Sequence[bool]) -> Cut:
    rest = [ok for steps, ok in zip(chances, passed, strict=True) if min(steps) >= threshold]
    return Cut(threshold, 1 - len(rest) / len(passed), fmean(rest) if rest else None)

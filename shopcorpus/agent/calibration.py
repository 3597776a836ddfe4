"""Turning evidence into the chance that a conversation passes, and judging such forecasts."""

from collections.abc import Sequence
from math import log, tanh
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

import msgspec

from shopcorpus.agent.evidence import Evidence
from shopcorpus.errors import InputError
from shopcorpus.schemas.row import Record

FORMAT = 1
_RIDGE = 1.0
_BINS = 10


class Trial(NamedTuple):
    """An episode's evidence at each step, and the verifier's verdict."""

    trail: Sequence[Evidence]
    passed: bool


class Calibration(Record, frozen=True):
    """A logistic regression on the parts of the evidence."""

    format: int
    bias: float
    weights: tuple[float, ...]

    def chance(self, evidence: Evidence) -> float:
        terms = zip(self.weights, _features(evidence), strict=True)
        return (1 + tanh((self.bias + sum(w * x for w, x in terms)) / 2)) / 2

    def write(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{uuid4().hex}")
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        if not path.is_file():
            return None
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it, and calibrate.") from error
        if stored.format != FORMAT or len(stored.weights) != len(Evidence().parts):
            raise InputError(f"{path} is from another release. Delete it, and calibrate.")
        return stored

    @classmethod
    def fit(cls, trials: Sequence[Trial]) -> Self:
        """By Newton's method. An episode counts once, however many steps it has."""
        import numpy as np

        rows = [(_features(e), t.passed, 1 / len(t.trail)) for t in trials for e in t.trail]
        features, passed, share = (np.array(c, dtype=float) for c in zip(*rows, strict=True))
        centre, spread = features.mean(axis=0), features.std(axis=0).clip(min=1e-3)
        x = np.column_stack([np.ones(len(rows)), (features - centre) / spread])
        ridge, beta = np.diag([1e-3] + [_RIDGE] * len(centre)), np.zeros(x.shape[1])
        for _ in range(25):
            chance = (1 + np.tanh(x @ beta / 2)) / 2
            curvature = (x.T * share * chance * (1 - chance)) @ x + ridge
            beta += np.linalg.solve(curvature, x.T @ (share * (passed - chance)) - ridge @ beta)
        weights = beta[1:] / spread
        return cls(FORMAT, float(beta[0] - weights @ centre), tuple(weights.tolist()))


def _features(evidence: Evidence) -> list[float]:
    """Log-odds, since a trained model's evidence crowds just under 1."""
    return [log((part + 0.01) / (1.01 - part)) for part in evidence.parts]


class Quality(Record, frozen=True):
    """How good forecasts are. Each step is one, and an episode's steps together weigh 1."""

    calibration_error: float
    """The mean gap between forecast and pass rate, in ten bins of equal width."""
    brier: float
    auroc: float | None
    """The chance that a step of a passed episode ranks above one of a failed episode."""

    @classmethod
    def of(cls, forecasts: Sequence[Sequence[float]], passed: Sequence[bool]) -> Self:
        import numpy as np

        lengths = np.array([len(steps) for steps in forecasts])
        chance, outcome = np.concatenate(forecasts), np.repeat(passed, lengths)
        share = np.repeat(1 / lengths / len(lengths), lengths)
        gaps = np.bincount(
            (chance * _BINS).astype(int).clip(max=_BINS - 1), share * (chance - outcome)
        )
        rank = np.unique(chance, return_inverse=True)[1]
        good, bad = np.bincount(rank, share * outcome), np.bincount(rank, share * ~outcome)
        pairs = good.sum() * bad.sum()
        return cls(
            calibration_error=float(abs(gaps).sum()),
            brier=float(share @ (chance - outcome) ** 2),
            auroc=float(good @ (bad.cumsum() - bad / 2) / pairs) if pairs else None,
        )

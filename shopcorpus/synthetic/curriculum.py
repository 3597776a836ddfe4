"""Ecom-RLVE's adaptive curriculum: each environment's levels follow the model's success."""

import os
from pathlib import Path

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.config import MAX_LEVEL
from shopcorpus.schemas.ids import seeded

FORMAT = 1
WINDOW = 5
EPISODES = 32
PASS_RATE = 0.9


class Standing(msgspec.Struct):
    top: int = 0
    drawn: int = 0
    results: list[bool] = []
    """At the top level, since it was last judged."""


class _Saved(msgspec.Struct):
    format: int
    environments: dict[str, Standing]


class Curriculum:
    """With a path, it resumes from that file and keeps it up to date."""

    def __init__(self, seed: int = 0, path: Path | None = None) -> None:
        self._seed = seed
        self._path = path
        self.standings = _read(path) if path and path.exists() else {}

    def draw(self, environment: str) -> tuple[int, int]:
        """A level from the window, and an index that has not been drawn before."""
        standing = self.standings.setdefault(environment, Standing())
        index, standing.drawn = standing.drawn, standing.drawn + 1
        self._save()
        rng = seeded(self._seed, "curriculum", environment, index)
        return rng.randint(max(0, standing.top - WINDOW + 1), standing.top), index

    def record(self, environment: str, level: int, passed: bool) -> None:
        standing = self.standings.setdefault(environment, Standing())
        if level != standing.top:
            return
        standing.results.append(passed)
        if len(standing.results) == EPISODES:
            if sum(standing.results) >= PASS_RATE * EPISODES:
                standing.top = min(MAX_LEVEL, standing.top + 1)
            standing.results.clear()
        self._save()

    def _save(self) -> None:
        if self._path:
            draft = self._path.with_name(f".{self._path.name}.{os.getpid()}")
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(_Saved(FORMAT, self.standings)))
            draft.replace(self._path)


def _read(path: Path) -> dict[str, Standing]:
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a saved curriculum ({error}). Name another.") from error
    if saved.format > FORMAT:
        raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
    return saved.environments

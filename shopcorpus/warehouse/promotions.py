"""The log of the gate's decisions, from which follows which model is the promoted one."""

import os
import tempfile
from pathlib import Path

import msgspec

from shopcorpus.errors import CheckError, InputError
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.warehouse.evaluations import decoded
from shopcorpus.warehouse.files import write_durably

PROMOTED = "promoted"
"""Stands for the promoted model wherever a model is named."""


class Promotions:
    def __init__(self, workspace_root: Path) -> None:
        self._folder = workspace_root / "promotions"

    def decisions(self) -> list[Decision]:
        """Oldest first."""
        paths = sorted(self._folder.glob("[0-9]*.json"))
        return [decoded(path.read_bytes(), Decision, path) for path in paths]

    def standing(self) -> list[Decision]:
        """The promotions that no rollback has undone. The last is in force."""
        found = []
        for decision in self.decisions():
            if decision.outcome == "promoted":
                found.append(decision)
            elif decision.outcome == "rolled back":
                del found[-1:]
        return found

    def promoted(self) -> str | None:
        return standing[-1].model if (standing := self.standing()) else None

    def resolve(self, model: str) -> str:
        """The name as it is, or for `promoted` the model that it stands for."""
        if model != PROMOTED:
            return model
        if (promoted := self.promoted()) is None:
            raise InputError("No model has been promoted yet. Run `shopcorpus promote MODEL`.")
        return promoted

    def next_number(self) -> int:
        return max((decision.number for decision in self.decisions()), default=0) + 1

    def add(self, decision: Decision) -> None:
        """It fails if another has taken its number, since the incumbent may then be another."""
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".") as scratch:
            draft = Path(scratch, f"{decision.number:06}.json")
            write_durably(draft, msgspec.json.format(msgspec.json.encode(decision)))
            try:
                os.link(draft, self._folder / draft.name)
            except FileExistsError:
                raise CheckError(
                    "Another decision was made meanwhile, so this one is void. Run it again."
                ) from None

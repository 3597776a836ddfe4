"""The log of the gate's decisions, from which follows which model is the promoted one."""

import msgspec

from shopcorpus.errors import CheckError, InputError
from shopcorpus.schemas.evaluation import Decision
from shopcorpus.warehouse.evaluations import decoded
from shopcorpus.warehouse.files import Files

PROMOTED = "promoted"
"""Stands for the promoted model wherever a model is named."""


class Promotions:
    def __init__(self, files: Files) -> None:
        self._files = files

    def decisions(self) -> list[Decision]:
        """Oldest first."""
        paths = self._files.find("[0-9]*.json")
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
        data = msgspec.json.format(msgspec.json.encode(decision))
        if not self._files.claim(f"{decision.number:06}.json", data):
            raise CheckError(
                "Another decision was made meanwhile, so this one is void. Run it again."
            )

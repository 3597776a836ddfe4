"""How each stage's last try went, kept with the warehouse so that every host sees it."""

from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from shopcorpus.cycle.stages import StageName
from shopcorpus.schemas.row import Record
from shopcorpus.warehouse.evaluations import decoded
from shopcorpus.warehouse.workspace import Workspace

FORMAT = 1
_FOLDER = "loop"

State = Literal["started", "done", "failed", "gate failed"]


class Note(Record, kw_only=True, frozen=True, omit_defaults=False):
    format: int = FORMAT
    state: State
    """A try that was killed stays `started`."""
    at: datetime
    key: str
    """A hash of what was tried."""
    tries: int = 1
    version: str = ""
    model: str | None = None
    gated: bool = False
    """Whether a build has failed the gate since one last passed it."""


class Notes:
    def __init__(self, workspace: Workspace) -> None:
        self._files = workspace.warehouse.log.files

    def last(self, stage: StageName) -> Note | None:
        if not (numbers := self._numbers(stage)):
            return None
        name = _name(stage, numbers[-1])
        return decoded(self._files.read(name), Note, Path(name))

    def add(self, stage: StageName, note: Note) -> None:
        while True:
            numbers = self._numbers(stage)
            name = _name(stage, max(numbers, default=0) + 1)
            if self._files.claim(name, msgspec.json.encode(note)):
                break
        for number in numbers[:-2]:  # A reader may just have listed the later ones.
            self._files.delete(_name(stage, number))

    def _numbers(self, stage: StageName) -> list[int]:
        prefix = f"{_FOLDER}/{stage}-"
        names = (name.removesuffix(".json") for name in self._files.names(_FOLDER))
        found = (name.removeprefix(prefix) for name in names if name.startswith(prefix))
        return sorted(map(int, filter(str.isdecimal, found)))


def _name(stage: StageName, number: int) -> str:
    return f"{_FOLDER}/{stage}-{number:08}.json"

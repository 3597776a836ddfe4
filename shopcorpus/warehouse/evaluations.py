"""Stored evaluations: a folder each, with a summary and every episode, real step and turn."""

import glob
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas.evaluation import FORMAT, EpisodeRecord, Evaluation, StepRecord, TurnRecord
from shopcorpus.warehouse.files import Files, write_durably

T = TypeVar("T")

_FOLDER, _SUMMARY = "evaluations", "summary.json"
_EPISODES, _STEPS, _TURNS = "episodes.jsonl", "steps.jsonl", "turns.jsonl"


class _Header(msgspec.Struct):
    format: int


class _Owned(_Header):
    customer_id: str


class Evaluations:
    def __init__(self, files: Files) -> None:
        self._files = files

    def records(self, model: str | None = None) -> list[Evaluation]:
        """Oldest first."""
        paths = self._files.find(f"[!.]*/{_SUMMARY}")
        found = (decoded(path.read_bytes(), Evaluation, path) for path in paths)
        wanted = (record for record in found if model in (None, record.model))
        return sorted(wanted, key=lambda record: record.created_at)

    def find(self, name: str = "latest") -> Evaluation:
        """By its id or the start of it, as a model's newest, or as `latest`."""
        if not (records := self.records()):
            raise InputError("Nothing has been evaluated yet. Run `shopcorpus eval MODEL`.")
        if named := [record for record in records if name in ("latest", record.model)]:
            return named[-1]
        found = [record for record in records if record.id.startswith(name)]
        if len(found) != 1:
            amount = "More than one" if found else "No"
            raise InputError(f"{amount} evaluation is {name!r}. See `shopcorpus evaluations`.")
        return found[0]

    def episodes(self, evaluation: str) -> Iterator[EpisodeRecord]:
        return self._read(f"{evaluation}/{_EPISODES}", EpisodeRecord)

    def steps(self, evaluation: Evaluation) -> Iterator[StepRecord]:
        return self._read(f"{evaluation.id}/{_STEPS}", StepRecord) if evaluation.steps else iter(())

    def turns(self, evaluation: str) -> Iterator[TurnRecord]:
        return self._read(f"{evaluation}/{_TURNS}", TurnRecord)

    def size(self, evaluation: str) -> int:
        """Of its episodes, in bytes. An erasure changes it."""
        return self._files.size(f"{evaluation}/{_EPISODES}")

    @staticmethod
    def episodes_file(evaluation: str) -> str:
        return f"{_FOLDER}/{evaluation}/{_EPISODES}"

    def add(
        self,
        summary: Evaluation,
        episodes: Iterable[EpisodeRecord],
        turns: Iterable[TurnRecord],
        steps: Iterable[StepRecord] = (),
    ) -> None:
        """The folder gets its name only once it is complete."""
        lines = msgspec.json.Encoder().encode_lines
        with self._files.drafting() as scratch:
            (draft := scratch / summary.id).mkdir()
            write_durably(draft / _EPISODES, lines(episodes))
            write_durably(draft / _STEPS, lines(steps))
            write_durably(draft / _TURNS, lines(turns))
            write_durably(draft / _SUMMARY, msgspec.json.format(msgspec.json.encode(summary)))
            if not self._files.add_folder(summary.id, draft, _SUMMARY):
                raise InputError(f"{self._files.where(summary.id)} exists. Evaluate again.")

    def erase(
        self,
        customers: Collection[str],
        also: Callable[[bytes], bool] = lambda _: False,
        *,
        preview: bool = False,
    ) -> int:
        """Remove these customers' episodes, steps and turns, and count them. The figures stay."""
        erased = 0
        for draft in () if preview else self._files.root.rglob("*.draft"):
            draft.unlink()
        for path in (*self._files.find("*/*.jsonl"), *self._files.find("*/*/*.jsonl")):
            lines = path.read_bytes().splitlines(keepends=True)
            # A killed writer's last line may be cut short.
            whole = (line for line in lines if line.endswith(b"\n") and not also(line))
            kept = [x for x in whole if decoded(x, _Owned, path).customer_id not in customers]
            erased += len(lines) - len(kept)
            if len(kept) < len(lines) and not preview:
                self._files.rewrite(path.relative_to(self._files.root).as_posix(), b"".join(kept))
        return erased

    def _read(self, name: str, kind: type[T]) -> Iterator[T]:
        if not (found := self._files.find(glob.escape(name))):
            raise InputError(f"{self._files.where(name)} is missing. Restore it from a backup.")
        with found[0].open("rb") as file:
            yield from (decoded(line, kind, found[0]) for line in file)


def decoded(data: bytes, kind: type[T], path: Path) -> T:
    try:
        if msgspec.json.decode(data, type=_Header).format > FORMAT:
            raise InputError(f"{path} is from a newer release. Upgrade shopcorpus.")
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from error

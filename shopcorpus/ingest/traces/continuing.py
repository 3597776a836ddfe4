"""Gives a dialogue the id of the stored one that it carries on, so that the two are merged."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.screening import FILTER_STAGE
from shopcorpus.ingest.traces.marks import INHERITED, SIZE, is_feedback
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.snapshot import Snapshot

_TRIED = 200
"""Stored dialogues with the same ending that a new one is compared with."""
_LOOKED_BACK = 4
_LATE = "feedback on a trace that is neither in this export nor stored"


def continued(rows: Iterable[Row], stored: Snapshot, key: bytes) -> Iterator[Row]:
    known, secret = _Stored(stored), blake2b(key, person=b"marks").digest()
    # Rows wait in batches, in which one prompt and one list of tools then serve for all.
    tools = lru_cache(64)(lambda encoded: tuple(msgspec.json.decode(encoded)))
    prompts = lru_cache(64)(lambda message: message)
    for row in rows:
        if isinstance(row, Dialogue) and row.tools:
            row = replace(row, tools=tools(msgspec.json.encode(row.tools, enc_hook=str)))
        if isinstance(row, Dialogue) and row.messages and row.messages[0].role == "system":
            row = replace(row, messages=(prompts(row.messages[0]), *row.messages[1:]))
        if isinstance(row, Dialogue) and row.origins:
            row = replace(row, marks=tuple(_keyed(mark, secret) for mark in row.marks))
            if id_ := known.find(row):
                # Redaction would key the id again if it found a detail in the source's id.
                row = row if id_ == row.id else replace(row, id=id_, source_id="")
            elif is_feedback(row):
                row = Reject.of(FILTER_STAGE, _LATE, row.source, row.line, row_id=row.id)
        yield row


def _keyed(mark: str, secret: bytes) -> str:
    """A plain hash of a message would confirm a guess at it."""
    plain = mark.removesuffix(INHERITED)
    return blake2b(plain.encode(), key=secret, digest_size=SIZE).hexdigest() + mark[len(plain) :]


class _Stored:
    def __init__(self, stored: Snapshot) -> None:
        self._stored = stored
        self._ids: set[str] = set()
        self._endings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._openings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._rows: dict[str, Sequence[str]] = {}
        self._taken: set[str] = set()

    @cached_property
    def _origins(self) -> dict[str, str]:
        """Also fills the other indexes. Marks are kept end to end, as one text."""
        origins = {}
        for batch in self._stored.columns(Dialogue, ["origins", "marks"]).to_batches(2000):
            for id_, own, marks in zip(*batch.to_pydict().values(), strict=True):
                self._ids.add(id_)
                origins.update(dict.fromkeys(own or (), id_))
                if marks:
                    self._rows[id_] = own
                    self._endings[_key(said := _joined(marks))].append((id_, said))
                    for history in _histories(marks):
                        self._openings[_key(history)].append((id_, history))
        return origins

    def find(self, new: Dialogue) -> str | None:
        found = next((self._origins[own] for own in new.origins if own in self._origins), None)
        is_row = bool(new.marks) and not any(message.origins for message in new.messages)
        if is_row and set(new.origins).isdisjoint(self._rows.setdefault(new.id, new.origins)):
            return found or stable_id(new.origins)  # Another answer to its prompt has that id.
        if new.id in self._ids and (is_row or not found):
            return new.id  # A row may be stored by itself, and in a longer one too.
        if found or not self._ids:
            return found
        wanted = [(history, self._endings) for history in _histories(new.marks)]
        for said, index in (*wanted, (_joined(new.marks), self._openings)):
            for id_, other in index.get(_key(said), [])[: -_TRIED - 1 : -1]:
                short, long = sorted((said, other), key=len)
                is_enough = short == long or len(short) > (1 if new.customer_id else 2) * 2 * SIZE
                if id_ not in self._taken and is_enough and long.endswith(short):
                    self._taken.add(id_)
                    return id_
        return None


def _joined(marks: Sequence[str]) -> str:
    return "".join(marks).replace(INHERITED, "")


def _key(said: str) -> str:
    return said[-4 * SIZE :]


def _histories(marks: Sequence[str]) -> list[str]:
    """What was said up to each of the last replies whose own request was not seen."""
    ends = [at + 1 for at, mark in enumerate(marks) if mark.endswith(INHERITED)]
    return [_joined(marks[:end]) for end in ends[::-1][:_LOOKED_BACK]]

"""Policies over time: which stored one an incoming one edits, and what becomes of the old text."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import product

from msgspec.structs import replace

from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.ids import stable_id

log = logging.getLogger(__name__)

_UNRELATED = 0.35


class Editions:
    def __init__(self, stored: Iterable[Document], today: date) -> None:
        documents = list(stored)
        self.current = {d.id: d for d in documents if d.valid_to is None}
        self.superseded = [d for d in documents if d.valid_to is not None]
        self._today = today

    def identify(self, incoming: Sequence[Document]) -> Iterator[Document]:
        """Files that share a name get an id each: that of the stored policy most like them.

        Folders play no part, so the id survives moving a file or ingesting it alone.
        """
        namesakes = defaultdict(list)
        for document in incoming:
            namesakes[document.id].append(document)
        for first_id, documents in namesakes.items():
            spare = len(documents) + sum(
                stored.source == documents[0].source for stored in self.current.values()
            )
            ids = [first_id, *(stable_id(first_id, number) for number in range(1, spare))]
            chosen = _match(documents, [self.current[id_] for id_ in ids if id_ in self.current])
            free = (id_ for id_ in ids if id_ not in self.current)
            for index, document in enumerate(documents):
                yield replace(document, id=chosen.get(index) or next(free))

    def add(self, new: Document) -> Document:
        """The row to store for `new`, which is a superseded one if a later edition is known."""
        old = self.current.get(new.id)
        if old and old.text == new.text:
            new = replace(new, valid_from=new.valid_from or old.valid_from)
        elif old and old.valid_from and new.valid_from and new.valid_from < old.valid_from:
            return self._add_earlier(new, new.valid_from, old.valid_from)
        elif old:
            if _likeness(new, old) < _UNRELATED:
                log.warning(
                    "%s supersedes a policy of that name with which it has little in common. "
                    "To keep both, ingest the earlier file again under another name.",
                    new.source,
                )
            self.retire(old, new.valid_from)
        self.current[new.id] = new
        return new

    def retire(self, document: Document, day: date | None = None) -> Document:
        day = max(day or self._today, document.valid_from or date.min)
        id_ = stable_id(document.id, document.text, document.valid_from, day)
        self.superseded.append(replace(document, id=id_, valid_to=day))
        if self.current.get(document.id) is document:
            del self.current[document.id]
        return self.superseded[-1]

    def _add_earlier(self, new: Document, start: date, end: date) -> Document:
        for index, known in enumerate(self.superseded):
            if (known.source, known.title) != (new.source, new.title) or not known.valid_from:
                continue
            if (known.text, known.valid_from) == (new.text, start):
                return known
            if known.valid_from > start:
                end = min(end, known.valid_from)
            elif known.valid_to and known.valid_to > start:
                self.superseded[index] = replace(known, valid_to=start)
        return self.retire(new, end)


def _match(incoming: Sequence[Document], stored: Sequence[Document]) -> dict[int, str]:
    """Each incoming position's stored id, the most alike pairs first."""
    chosen: dict[int, str] = {}
    pairs = product(enumerate(incoming), stored)
    for (index, _), old in sorted(pairs, key=lambda pair: -_likeness(pair[0][1], pair[1])):
        if index not in chosen and old.id not in chosen.values():
            chosen[index] = old.id
    return chosen


def _likeness(new: Document, old: Document) -> float:
    if new.text == old.text:
        return 3
    ours, theirs = (set(zip(d.text, d.text[1:], d.text[2:], strict=False)) for d in (new, old))
    return (new.title == old.title) + len(ours & theirs) / (len(ours | theirs) or 1)

"""A table in which each message names the one that it answers, as on social media."""

import logging
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.logs import table
from shopcorpus.ingest.readers.logs.message_rows import Cells, MessageRows
from shopcorpus.ingest.readers.logs.spelling import identifier, required_id
from shopcorpus.ingest.readers.logs.threads import Piece, dialogue, open_threads
from shopcorpus.ingest.readers.logs.words import CHAIN_COLUMNS, COLUMNS
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Row

log = logging.getLogger(__name__)

_COLUMNS = Columns(
    CHAIN_COLUMNS | {field: names for field, names in COLUMNS.items() if field != "dialogue"},
    required=("id", "parent", "role", "text"),
    with_addresses=True,
)


class _Trees:
    """Where each message hangs. Ids are held as hashes in arrays, so that millions fit."""

    def __init__(self, files: Sequence[MessageRows]) -> None:
        hashes = array("q")
        for item in (item for rows in files for item in rows.items() if not item.error):
            id, parent = identifier(item.value["id"]), identifier(item.value["parent"])
            if id:
                hashes.extend((hash(id), hash(id if parent in ("", "0", "-1") else parent)))
        ids, parents = np.frombuffer(hashes, np.int64).reshape(-1, 2).T
        # A parent that the export lacks still holds its replies together.
        self._nodes = np.union1d(ids, parents)
        self.missing = len(self._nodes) - len(np.unique(ids))
        itself = np.arange(len(self._nodes), dtype=np.int32)
        above, least = itself.copy(), itself
        above[self._nodes.searchsorted(ids)] = self._nodes.searchsorted(parents)
        self._depth = (above != itself).astype(np.int64)
        # Each round doubles the distance climbed. A loop has no top, so its least node stands in.
        for _ in range(len(self._nodes).bit_length()):
            self._depth += self._depth[above]
            least, above = np.minimum(least, least[above]), above[above]
        self._root = least[above]

    def place(self, id: str) -> tuple[int, int]:
        """The message's tree, and its depth there."""
        node = self._nodes.searchsorted(hash(id))
        return int(self._root[node]), int(self._depth[node])


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    def keep(row: Cells, piece: Piece) -> None:
        id = required_id(row["id"], "message")
        if not piece.posts:
            raise ValueError("the message is empty")
        piece.posts[0].id = id
        tree, piece.posts[0].position = trees.place(id)
        threads.add(str(tree), piece)

    files = [MessageRows(source, file, _COLUMNS, options) for file, source in enumerate(sources)]
    trees = _Trees(files)
    if trees.missing:
        log.warning("%d message(s) that others answer are not in the export.", trees.missing)
    with open_threads() as threads:
        for rows in files:
            yield from rows.read(keep)
        for _, whole in threads.joined():
            yield dialogue("reply_chain", whole.posts[0].id, whole, options)


def _detect(source: Source) -> bool:
    return _COLUMNS.fit(source) and not table.READER.detect(source)


READER = Reader(name="reply_chain", detect=_detect, read=_read, columns=_COLUMNS)

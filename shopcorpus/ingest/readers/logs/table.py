"""Any table, or JSON records, with one message per row and a column that names its dialogue."""

from collections.abc import Iterator, Sequence
from functools import partial

from shopcorpus.ingest.columns import Columns
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.logs.message_rows import Cells, MessageRows
from shopcorpus.ingest.readers.logs.spelling import required_id
from shopcorpus.ingest.readers.logs.threads import Piece, dialogue, open_threads
from shopcorpus.ingest.readers.logs.words import COLUMNS
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.row import Row


def table_reader(name: str, columns: Columns) -> Reader:
    return Reader(name=name, detect=columns.fit, read=partial(_read, columns), columns=columns)


def _read(columns: Columns, sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    def keep(row: Cells, piece: Piece) -> None:
        threads.add(required_id(row["dialogue"], "dialogue"), piece)

    with open_threads() as threads:
        for file, source in enumerate(sources):
            yield from MessageRows(source, file, columns, options).read(keep)
        for key, whole in threads.joined():
            yield dialogue("table", key, whole, options)


_REQUIRED = ("dialogue", "role", "text")
READER = table_reader("table", Columns(COLUMNS, _REQUIRED, parent="dialogue", with_addresses=True))

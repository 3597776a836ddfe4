"""A policy as a Markdown file."""

import re
from collections.abc import Iterator, Sequence

from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Row


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    for source in sources:
        if not (text := source.text().strip()):
            yield reject(source, 1, "the file is empty")
            continue
        heading = re.match(r"#+ +(.+)", text)
        title = heading[1].strip() if heading else source.path.stem
        yield Document(
            id=stable_id(source.name), source=source.name, line=1, title=title, text=text
        )


READER = Reader(name="markdown", detect=lambda source: source.suffix == ".md", read=_read)

"""A Google Merchant Center feed: RSS or Atom XML, or a table with Google's attribute names."""

import io
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.catalog.listings import read_listings
from shopcorpus.ingest.readers.layouts import layouts
from shopcorpus.ingest.readers.values import Cells, bare
from shopcorpus.ingest.source import Item, Source
from shopcorpus.schemas.row import Row

_LAYOUT = layouts("catalog")["google-merchant"]
_REPEATED = {"producttype", "additionalimagelink"}
_GOOGLE = "base.google.com/ns/1.0"
_BLANK = "\ufeff \t\r\n"
_CHUNK = 2**16
_LONGEST_ENTRY = 2**24
_DEEPEST = 100


def _detect(source: Source) -> bool:
    if source.form != "text":
        return _LAYOUT.detect(source)
    with io.TextIOWrapper(source.open(), source.charset, "replace") as file:
        start = file.read(_CHUNK)
    return start.lstrip(_BLANK).startswith("<") and _GOOGLE in start


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    return read_listings(sources, _listings, options, _LAYOUT.platform)


def _listings(source: Source) -> Iterator[Item]:
    readers = lru_cache(256)(lambda names: _LAYOUT.readers(dict, names).items())
    for line, row, error in _LAYOUT.records_of(source) if source.header() else _entries(source):
        yield Item(line, row if error else {f: read(row) for f, read in readers(tuple(row))}, error)


def _events(source: Source) -> Iterator[tuple[int, int, str, Element]]:
    """Each start and end of an element, with its line and the characters read so far."""
    parser: Any = XMLPullParser(("start", "end"))
    line, size, prolog, has_root = 1, 0, "", False
    try:
        with io.TextIOWrapper(source.open(), source.charset) as file:
            for piece in iter(partial(file.readline, _CHUNK), ""):
                if not has_root and "<!ENTITY" in (prolog := prolog[-8:] + piece):
                    raise InputError(f"{source} declares XML entities. Remove its DOCTYPE.")
                # Plug-ins often print blank lines before the XML declaration.
                parser.feed(text := piece if size else piece.lstrip(_BLANK))
                size += len(text)
                for event, element in parser.read_events():
                    has_root = True
                    yield line, size, event, element
                line += piece.endswith("\n")
        parser.close()
    except (ParseError, UnicodeError) as error:
        raise InputError(f"{source} is not valid XML: {error}. Export the feed again.") from error
    yield from ((line, size, event, element) for event, element in parser.read_events())


def _entries(source: Source) -> Iterator[Item]:
    path: list[Element] = []
    entry, first_line, start = None, 0, 0
    for line, size, event, element in _events(source):
        if event == "start":
            path.append(element)
            if len(path) > _DEEPEST:
                raise InputError(f"{source} is nested over {_DEEPEST} deep. Is it a product feed?")
            if entry is None and element.tag.rpartition("}")[2].lower() in ("item", "entry"):
                entry, first_line, start = element, line, size
        elif path.pop() is entry:
            if size - start > _LONGEST_ENTRY:
                yield Item(first_line, "", "the entry has over 16 million characters")
            else:
                yield Item(first_line, _cells(element))
            entry = None
            for parent in path[-1:]:
                parent.remove(element)


def _cells(entry: Element) -> Cells:
    """An Atom entry has an `id` of its own, and `g:id` must win over it."""
    found: dict[str, list[str]] = {}
    for child in sorted(entry, key=lambda child: _GOOGLE not in child.tag):
        text = "".join(child.itertext()).strip()
        found.setdefault(bare(child.tag.rpartition("}")[2]), []).append(text)
    return {
        n: msgspec.json.encode(t).decode() if n in _REPEATED else t[0] for n, t in found.items()
    }


READER = Reader(name=_LAYOUT.name, detect=_detect, read=_read)

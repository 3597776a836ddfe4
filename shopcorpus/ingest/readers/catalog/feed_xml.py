"""The entries of an RSS or Atom product feed, streamed, with no entity ever expanded."""

import io
from collections.abc import Iterator
from functools import partial
from xml.parsers import expat

from shopcorpus.errors import InputError
from shopcorpus.ingest.source import Item, Source

_GOOGLE = "base.google.com/ns/1.0"
_BLANK = "\ufeff \t\r\n"
_CHUNK = 2**16
_LONGEST_ENTRY = 2**24
_DEEPEST = 100


def is_feed(source: Source) -> bool:
    if source.form != "text":
        return False
    with io.TextIOWrapper(source.open(), source.charset, "replace") as file:
        start = file.read(_CHUNK)
    return start.lstrip(_BLANK).startswith("<") and _GOOGLE in start


def feed_entries(source: Source) -> Iterator[Item]:
    """Each entry as a list of (name, text) for its own children, Google's namespace first."""
    feed = _Feed(source)
    try:
        with io.TextIOWrapper(source.open(), source.charset) as file:
            for chunk in iter(partial(file.read, _CHUNK), ""):
                feed.parse(chunk)
                yield from feed.done
                feed.done.clear()
        feed.parser.Parse("", True)
    except (expat.ExpatError, UnicodeError) as error:
        raise InputError(f"{source} is not valid XML: {error}. Export the feed again.") from error
    yield from feed.done


class _Feed:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.started = False
        self.done: list[Item] = []
        self.depth = self.entry_depth = self.line = self.size = 0
        self.fields: list[tuple[bool, str, str]] = []
        self.text: list[str] = []
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.buffer_text = True
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._characters

    def parse(self, chunk: str) -> None:
        if not self.started:  # Plug-ins often print blank lines before the XML declaration.
            chunk, self.started = chunk.lstrip(_BLANK), True
        self.parser.Parse(chunk, False)

    def _refuse_entity(self, *_: object) -> None:
        raise InputError(
            f"{self.source} declares XML entities, which are never expanded. Remove its DOCTYPE."
        )

    def _start(self, tag: str, _: object) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise InputError(f"{self.source} is nested over {_DEEPEST} deep. Is it a product feed?")
        if not self.entry_depth and tag.rpartition(" ")[2].lower() in ("item", "entry"):
            self.entry_depth, self.line, self.size = self.depth, self.parser.CurrentLineNumber, 0
        elif self.depth == self.entry_depth + 1:
            self.text.clear()

    def _characters(self, text: str) -> None:
        self.size += len(text)
        if self.entry_depth and self.size <= _LONGEST_ENTRY:
            self.text.append(text)

    def _end(self, tag: str) -> None:
        if self.depth == self.entry_depth:
            # An Atom entry has an `id` of its own, and `g:id` must win over it.
            fields = [field[1:] for field in sorted(self.fields, key=lambda field: not field[0])]
            if self.size > _LONGEST_ENTRY:
                self.done.append(Item(self.line, "", "the entry has over 16 million characters"))
            else:
                self.done.append(Item(self.line, fields))
            self.entry_depth, self.fields = 0, []
        elif self.entry_depth and self.depth == self.entry_depth + 1:
            namespace, _, name = tag.rpartition(" ")
            self.fields.append((_GOOGLE in namespace, name, "".join(self.text).strip()))
        self.depth -= 1

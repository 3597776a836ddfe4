"""The records of JSON Lines, of a JSON array or of a run of objects, one at a time.

A streaming parser such as ijson stops for good at the first fault, and knows no line numbers. Here
msgspec or the standard decoder reads one record from a sliding window, and after a fault the
layout shows where the next record starts.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, Literal
from unicodedata import is_normalized, normalize

import msgspec

from shopcorpus.ingest.containers.item import (
    BAD,
    MAX_DEPTH,
    MAX_DOCUMENT,
    MAX_RECORD,
    Item,
    excerpt,
    too_long,
)
from shopcorpus.ingest.containers.window import MARGIN, Window

_Place = Literal["file", "array", "object"]

_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
_CUT_SHORT = "the file ends before its array does; it may be cut short"
_DEEPEST_LIST = 8
"""From this depth on, a value that is too long is rejected, not cut into pages."""

# Python writes NaN for a missing value, and hand-made files have raw tabs in their strings.
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode

_FILLER = r"(?:[\s\ufeff\x00\x1a]+|(?://|```).*)*+"
_GAP = re.compile(_FILLER)
_GAP_INSIDE = re.compile(rf"{_FILLER}(?:,{_FILLER})*+")
_END = re.compile(r"[ \t]*(?:,?[ \t\x00]*(?:\n|\Z)|\ufeff?\{)")
_END_IN_ARRAY = re.compile(r"\s*(?:[,\]{]|\Z)")
_ENDS = {"file": _END, "array": _END_IN_ARRAY, "object": re.compile(r"\s*(?:[,}]|\Z)")}
_ARRAY = re.compile(rf"{_FILLER}(?=\[(?:\s*[{{\[\]]|[ \t]*\n))")
_LOOKS_LIKE_JSON = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', re.MULTILINE)
_SPANS_LINES = re.compile(r'[{\[].*\n[ \t]+["{\[]|\{\n"[^"\n]*":')
_FIRST_KEY = re.compile(r'\{\s*("[^"\n]{0,100}")')
_KEY = re.compile(r'("(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*+")\s*:\s*')
_NOTHING = re.compile(r"\Z.")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def looks_like_json(head: str) -> bool:
    return bool(_LOOKS_LIKE_JSON.search("\n".join(head.lstrip().split("\n", 5)[:5])))


def records(file: IO[str], by_line: bool, bad_bytes: str, whole: bool = False) -> Iterator[Item]:
    """`by_line` says that the file is named as JSON Lines. `bad_bytes` is the reason for those."""
    parser = _Parser(file, bad_bytes)
    has_arrays = _is_array(parser.text, by_line)
    is_document = not by_line and not has_arrays
    depth = 0 if is_document and not whole else _DEEPEST_LIST
    limit = MAX_DOCUMENT if is_document and whole else MAX_RECORD
    while character := parser.next_character(_GAP):
        if has_arrays and character == "[":
            yield from parser.elements(depth)
        else:
            yield from parser.values("file", depth, limit)
            yield from () if has_arrays else parser.whole_lines()


def _is_array(head: str, by_line: bool) -> bool:
    if not (match := _ARRAY.match(head)):
        return False
    first, _, rest = head[match.end() :].partition("\n")
    if not by_line:
        return not (first.rstrip().endswith("]") and rest.lstrip().startswith("{"))
    # Arrays do get named as JSON Lines, but so do files whose first line is broken.
    if not rest.strip():
        return not first.startswith("[[")
    return first.rstrip().endswith("},") or bool(re.match(r"[ \t]|.*,[ \t]*\n|.*\n\]", rest))


class _Parser(Window):
    def __init__(self, file: IO[str], bad_bytes: str) -> None:
        super().__init__(file)
        self._bad_bytes = bad_bytes
        self._is_lost = False
        """Whether the last value was broken. What was skipped after it may have closed an array."""

    def whole_lines(self) -> Iterator[Item]:
        """The sound lines ahead, at half the cost. The first doubtful one is left to `values`."""
        while self.text.startswith("\n", self.at) and (
            0 < (end := self.text.find("\n", self.at + 1)) <= self.at + MAX_RECORD
        ):
            raw = self.text[self.at : end]
            try:
                item = self._checked(self.line + 1, msgspec.json.decode(raw), raw)
            except (ValueError, RecursionError):
                return
            self.at, self.line = end, self.line + 1
            yield item

    def values(self, place: _Place, depth: int, limit: int) -> Iterator[Item]:
        """The next value or, if it is too long, pages that each hold one element of its list."""
        line = self.line
        try:
            parsed = self._parse(limit, place)
        except (ValueError, RecursionError) as fault:
            cause = self._cause(fault)
            raw = self._skip(place)
            yield Item(line, raw, self._bad_bytes if BAD in raw else cause)
            return
        if parsed:
            raw, self._is_lost = self.text[self.at : parsed[1]], False
            self.advance(parsed[1] + self.text.startswith(",", parsed[1]))
            yield self._checked(line, parsed[0], raw)
        elif depth >= _DEEPEST_LIST or self.text[self.at] not in "[{":
            yield too_long(line, self._skip(place), limit)
        elif self.text[self.at] == "{":
            yield from self._pages(depth + 1)
        else:
            items = self.elements(depth + 1)
            yield from (item if item.error else Item(line, [item.value]) for item in items)

    def elements(self, depth: int) -> Iterator[Item]:
        self.advance(self.at + 1)
        while (character := self.next_character(_GAP_INSIDE)) not in ("]", ""):
            yield from self.values("array", depth, MAX_RECORD)
        self.advance(self.at + len(character))
        if not character and not self._is_lost:
            self._is_lost = True
            yield Item(self.line, "", _CUT_SHORT)

    def _pages(self, depth: int) -> Iterator[Item]:
        """What stands before the long list is on every page, unless it is a list itself."""
        line, start, long_keys = self.line, self.position, set()
        page: dict[str, Any] = {}
        self.advance(self.at + 1)
        while self.next_character(_GAP_INSIDE) and (match := _KEY.match(self.text, self.at)):
            self.advance(match.end())
            key, is_first = _decode(match[1])[0], True
            for item in self.values("object", depth, MAX_RECORD):
                if item.error:
                    yield item
                    continue
                if not is_first:
                    yield Item(line, page)
                    long_keys.add(key)
                    kept = (k for k in page if k not in long_keys and type(page[k]) is not list)
                    page, start = {k: page[k] for k in kept}, self.position
                page[key], is_first = item.value, False
            if self.position - start > MAX_DOCUMENT:
                yield too_long(line, self._skip("object"), MAX_DOCUMENT)
                return
        yield Item(line, page)
        if self.text.startswith("}", self.at):
            self.advance(self.at + 1)
        elif not self._is_lost:
            yield Item(self.line, self._skip("object"), "malformed JSON: the object is not closed")

    def _parse(self, limit: int, place: _Place) -> tuple[Any, int] | None:
        """The next value and its end, or None if it does not end within the limit."""
        while True:
            try:
                value, end = _decode(self.text, self.at)
                if not self.near_end(end):
                    if not _ENDS[place].match(self.text, end):
                        raise json.JSONDecodeError("Text after the end of the record", "", end)
                    return (value, end) if end - self.at <= limit else None
            except json.JSONDecodeError as fault:
                is_open = fault.msg.startswith("Unterminated")
                if not self.near_end(len(self.text) if is_open else fault.pos):
                    raise
            if len(self.text) - self.at > limit + MARGIN:
                return None
            self.extend(limit)

    def _cause(self, fault: Exception) -> str:
        if not isinstance(fault, json.JSONDecodeError):
            is_deep = isinstance(fault, RecursionError)
            return _TOO_DEEP if is_deep else "malformed JSON: a number is too long"
        cause = fault.msg[0].lower() + fault.msg[1:].removesuffix(" starting at")
        below = self.text.count("\n", self.at, fault.pos)
        return f"malformed JSON: {cause}" + (f" on line {self.line + below}" if below > 2 else "")

    def _skip(self, place: _Place) -> str:
        """To a line that is indented no further than this record, or one that starts as it does."""
        self._is_lost = True
        if place == "object":  # Nothing shows which object a later key belongs to.
            self.skip_to(_NOTHING)
            return ""
        if place == "file" and not _SPANS_LINES.match(self.text, self.at):
            return self.skip_to(re.compile(r"\n"))
        before = self.text[max(0, self.at - MARGIN) : self.at].rpartition("\n")[2]
        marker = rf'\n[ \t]{{0,{len(before) if before.isspace() else 0}}}[^\s\]}}"]'
        if place == "array" and before.strip():
            key = _FIRST_KEY.match(self.text, self.at)
            marker += rf"|,\s*\{{\s*{re.escape(key[1]) if key else ''}"
        return self.skip_to(re.compile(marker))

    def _checked(self, line: int, value: Any, raw: str) -> Item:
        if error := self._bad_bytes if BAD in raw else _unusable(value, raw):
            return Item(line, excerpt(raw), error)
        has_loose_accents = not is_normalized("NFC", raw) or ("\\" in raw and "\\u03" in raw)
        return Item(line, _composed(value) if has_loose_accents else value)


def _unusable(value: Any, raw: str) -> str:
    if raw.count("[") + raw.count("{") > MAX_DEPTH and _is_too_deep(value):
        return _TOO_DEEP
    if "\\" in raw and _SURROGATE.search(raw):
        try:
            msgspec.json.encode(value)
        except UnicodeEncodeError:
            return "the text holds half of a surrogate pair, which is not a character"
    return ""


def _composed(value: Any) -> Any:
    """macOS stores an accent apart from its letter, and a name then matches no other spelling."""
    if isinstance(value, dict):
        return {key: _composed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_composed(item) for item in value]
    return normalize("NFC", value) if isinstance(value, str) else value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for some in children for child in some if isinstance(child, dict | list)]
        if not level:
            return False
    return True

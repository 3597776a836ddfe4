"""The records of JSON Lines, of a JSON array or of a run of objects, one at a time.

A streaming parser stops for good at the first fault. Here the standard decoder reads one record
from a sliding window, and after a fault the layout shows where the next record starts.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any
from unicodedata import is_normalized, normalize

import msgspec

from shopcorpus.ingest.containers.encoding import BAD
from shopcorpus.ingest.containers.item import (
    MAX_DEPTH,
    MAX_DOCUMENT,
    MAX_RECORD,
    Item,
    excerpt,
    too_long,
)

_WINDOW = 2**17
_MARGIN = 256
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"

# Python writes NaN for a missing value, and hand-made files have raw tabs in their strings.
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode

_FILLER = r"(?:[\s\ufeff\x00\x1a]+|(?://|```).*)*+"
_GAP = re.compile(_FILLER)
_GAP_IN_ARRAY = re.compile(rf"{_FILLER}(?:,{_FILLER})*+")
_END = re.compile(r"[ \t]*(?:,?[ \t\x00]*(?:\n|\Z)|\ufeff?\{)")
_END_IN_ARRAY = re.compile(r"\s*(?:[,\]{]|\Z)")
_ARRAY = re.compile(rf"{_FILLER}(?=\[(?:\s*[{{\[\]]|[ \t]*\n))")
_LOOKS_LIKE_JSON = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', re.MULTILINE)
_SPANS_LINES = re.compile(r'[{\[].*\n[ \t]+["{\[]|\{\n"[^"\n]*":')
_FIRST_KEY = re.compile(r'\{\s*("[^"\n]{0,100}")')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def looks_like_json(head: str) -> bool:
    return bool(_LOOKS_LIKE_JSON.search("\n".join(head.lstrip().split("\n", 5)[:5])))


def records(file: IO[str], by_line: bool, bad_bytes: str) -> Iterator[Item]:
    """`by_line` says that the file is named as JSON Lines. `bad_bytes` is the reason for those."""
    window = _Window(file)
    unwrap = _is_array(window.text, by_line)
    limit = MAX_RECORD if by_line or unwrap else MAX_DOCUMENT
    inside, error = False, ""
    while character := window.next_character(_GAP_IN_ARRAY if inside else _GAP):
        if unwrap and character == ("]" if inside else "["):
            inside = not inside
            window.advance(window.at + 1)
            continue
        item = _record(window, limit, inside, bad_bytes)
        limit, error = MAX_RECORD, item.error
        yield item
        if not unwrap and window.text.startswith("\n", window.at):
            yield from _whole_lines(window)
    if inside and not error:
        yield Item(window.line, "", "the file ends before its array does; it may be cut short")


class _Window:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.text, self.at, self.line, self.ended = "", 0, 1, False
        self.extend()

    def extend(self) -> None:
        """Double what lies ahead, keeping a little of what lies behind to show the indentation."""
        more = self._file.read(max(_WINDOW, len(self.text) - self.at))
        behind = min(self.at, _MARGIN)
        self.text, self.at, self.ended = self.text[self.at - behind :] + more, behind, not more

    def advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def near_end(self, position: int) -> bool:
        return not self.ended and position + _MARGIN > len(self.text)

    def next_character(self, gap: re.Pattern[str]) -> str:
        while self.near_end(end := _end_of(gap, self.text, self.at)):
            # Stop at a line's start, so that a comment is still one after the window has moved.
            self.advance(max(self.at, self.text.rfind("\n", self.at, end), end - MAX_RECORD))
            self.extend()
        self.advance(end)
        return self.text[end : end + 1]

    def skip_to(self, marker: re.Pattern[str]) -> str:
        """Move to the next match, and return the start of what was passed over."""
        passed = ""
        while not (match := marker.search(self.text, self.at + 1)) and not self.ended:
            end = max(self.at, len(self.text) - _MARGIN)
            passed = (passed + self.text[self.at : end])[:_WINDOW]
            self.advance(end)
            self.extend()
        end = match.start() if match else len(self.text)
        passed = (passed + self.text[self.at : end])[:_WINDOW]
        self.advance(end)
        return passed.strip()


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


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


def _whole_lines(window: _Window) -> Iterator[Item]:
    """The sound lines ahead, at half the cost. The first doubtful one is left to `_record`."""
    while 0 < (end := window.text.find("\n", window.at + 1)) <= window.at + MAX_RECORD:
        raw = window.text[window.at : end]
        try:
            value = msgspec.json.decode(raw)
        except (ValueError, RecursionError):
            return
        if _unusable(value, raw):
            return
        window.at, window.line = end, window.line + 1
        yield Item(window.line, _composed(value) if _has_loose_accents(raw) else value)


def _record(window: _Window, limit: int, inside: bool, bad_bytes: str) -> Item:
    line = window.line
    try:
        parsed = _parse(window, limit, inside)
    except RecursionError:
        return Item(line, window.skip_to(_next_record(window, inside)), _TOO_DEEP)
    except ValueError as fault:
        cause = "a number is too long"
        if isinstance(fault, json.JSONDecodeError):
            cause = fault.msg[0].lower() + fault.msg[1:].removesuffix(" starting at")
            below = window.text.count("\n", window.at, fault.pos)
            cause += f" on line {line + below}" if below > 2 else ""
        raw = window.skip_to(_next_record(window, inside))
        return Item(line, raw, bad_bytes if BAD in raw else f"malformed JSON: {cause}")
    if parsed is None:
        return too_long(line, window.skip_to(_next_record(window, inside)), limit)
    value, end = parsed
    raw = window.text[window.at : end]
    window.advance(end + (not inside and window.text.startswith(",", end)))
    if len(raw) > limit:
        return too_long(line, raw, limit)
    if error := bad_bytes if BAD in raw else _unusable(value, raw):
        return Item(line, excerpt(raw), error)
    return Item(line, _composed(value) if _has_loose_accents(raw) else value)


def _parse(window: _Window, limit: int, inside: bool) -> tuple[Any, int] | None:
    """The next value and its end, or None if it does not end within the limit."""
    while True:
        try:
            value, end = _decode(window.text, window.at)
            if not window.near_end(end):
                if (_END_IN_ARRAY if inside else _END).match(window.text, end):
                    return value, end
                raise json.JSONDecodeError("Text after the end of the record", window.text, end)
        except json.JSONDecodeError as fault:
            is_open = fault.msg.startswith("Unterminated")
            if not window.near_end(len(window.text) if is_open else fault.pos):
                raise
        if len(window.text) - window.at > limit + _MARGIN:
            return None
        window.extend()


def _next_record(window: _Window, inside: bool) -> re.Pattern[str]:
    """A line that is indented no further than this record, or one that starts as it does."""
    if not inside and not _SPANS_LINES.match(window.text, window.at):
        return re.compile(r"\n")
    before = window.text[max(0, window.at - _MARGIN) : window.at].rpartition("\n")[2]
    next_line = rf'\n[ \t]{{0,{len(before) if before.isspace() else 0}}}[^\s\]}}"]'
    if not inside or not before.strip():
        return re.compile(next_line)
    key = _FIRST_KEY.match(window.text, window.at)
    return re.compile(rf"{next_line}|,\s*\{{\s*{re.escape(key[1]) if key else ''}")


def _unusable(value: Any, raw: str) -> str:
    if raw.count("[") + raw.count("{") > MAX_DEPTH and _is_too_deep(value):
        return _TOO_DEEP
    if "\\" in raw and _SURROGATE.search(raw):
        try:
            msgspec.json.encode(value)
        except UnicodeEncodeError:
            return "the text holds half of a surrogate pair, which is not a character"
    return ""


def _has_loose_accents(raw: str) -> bool:
    return not is_normalized("NFC", raw) or ("\\" in raw and "\\u03" in raw)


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

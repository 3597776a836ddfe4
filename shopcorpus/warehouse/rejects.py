"""What a reject may say of its row: the cause and the shape, and none of the values.

A record that cannot be read cannot be redacted, nor its private notes told from the rest. Earlier
releases stored such records, so this applies both before a reject is stored and when it is shown.
"""

import re
from itertools import islice
from pathlib import Path

from shopcorpus.schemas.checks import as_checked

HIDDEN = "…"

_READING_STAGES = ("ingest", "labels")
_SHAPE_TOKENS = 150
_FIELD_WORDS = frozenset(Path(__file__).with_name("field_words.txt").read_text("utf-8").split())
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[^_ .-]")
_TOKEN = re.compile(
    r'"(?P<string>(?:[^"\\]|\\.?)*+)(?P<end>" *:|"|\Z)|(?P<mark>[][{}:,;|\t])|[^]["{}:,;|\t]+',
    re.DOTALL,
)
_NUMBER = re.compile(r"-?\d[\d.]*")
_SHORT_ID = re.compile(r"id [A-Za-z]{0,2}[#-]?\d{1,8}")
"""All that there is of a row which was put together from several records."""
_QUOTED = re.compile(r"""(?<!\w)b?['"](?:.*['"](?!\w|.*(?:…|(?<!\w)b?['"]))|.*)""", re.DOTALL)
"""To the last closing quote, since a value may hold quotes too, or to the end if it was cut."""
_LONG_NUMBER = re.compile(r"(?<!line )(?<!record )\b\d[\d.,]{4,}\d(?:[eE]\+\d+)?")
_DELIMITER = re.compile(r"(?<=^malformed JSON: expecting )'([,:])'")
_COLUMN = re.compile(r"(?<=\d `)[^`]*(?=`)")


def shown_reason(stage: str, reason: str) -> str:
    """Our own messages, and those of parsers, put quotes around what they repeat."""
    if stage in _READING_STAGES:
        reason = _DELIMITER.sub(r"`\1`", reason)
        reason = _COLUMN.sub(lambda name: _key(name[0]), _LONG_NUMBER.sub(HIDDEN, reason))
    return _QUOTED.sub(f"'{HIDDEN}'", as_checked(reason))


def shown_text(stage: str, text: str) -> str:
    """The record's punctuation and common keys, with `…` for a text and 0 for a number."""
    if stage not in _READING_STAGES:
        return ""
    if _SHORT_ID.fullmatch(text):
        return text
    tokens = (token for token in _TOKEN.finditer(text) if token["mark"] or token[0].strip())
    return "".join(map(_emptied, islice(tokens, _SHAPE_TOKENS)))


def _emptied(token: re.Match[str]) -> str:
    if (string := token["string"]) is not None:
        if token["end"].endswith(":"):
            return f'"{_key(string)}":'
        return f'"{string and HIDDEN}{token["end"]}'
    if (bare := token[0].strip()) in ("true", "false", "null"):
        return bare
    return token["mark"] or ("0" if _NUMBER.fullmatch(bare) else HIDDEN)


def _key(name: str) -> str:
    """A key may be a person's name or id, or a piece of a text with a stray quote."""
    words = _WORD.findall(name)
    is_common = len(words) <= 4 and all(word.lower() in _FIELD_WORDS for word in words)
    return name if is_common else HIDDEN

"""Text as a program would take it, however it was encoded or spelled out."""

import base64
import html
import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote

_ESCAPE = re.compile(r"\\u00([2-7][0-9a-fA-F])|\\n")
_BASE64 = re.compile(r"(?<![A-Za-z0-9])(?=[a-z]*+[A-Z0-9])[A-Za-z0-9]{16,400}+")
_NUMERALS = re.compile(r"[〇零一二三四五六七八九幺](?:[ ー-]?[〇零一二三四五六七八九幺]){3,}")
_DIGITS = str.maketrans("〇零一二三四五六七八九幺", "001234567891")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_DASH = re.compile(r"(?<=\d)[ー‐‑–—−](?=\d)")


def decoded(text: str) -> str:
    if "%" in text:
        text = unquote(unquote(text))
    if "&" in text:
        text = re.sub(r"&#?\w{2,8};", lambda entity: html.unescape(entity[0]), text)
    if "\\" in text:
        text = _ESCAPE.sub(lambda code: chr(int(code[1] or "a", 16)), text)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        text = _DASH.sub("-", _NUMERALS.sub(lambda run: run[0].translate(_DIGITS), text))
    return _BASE64.sub(_address_in, text)


def _address_in(token: re.Match[str]) -> str:
    with suppress(ValueError):
        plain = base64.b64decode(token[0] + "==").decode("ascii")
        if "@" in plain and plain.isprintable():
            return f" {plain} "
    return token[0]


def squeezed(text: str) -> str:
    """Only its letters and digits, so that two spellings of one value agree."""
    return re.sub(r"[\W_]+", "", text).casefold()

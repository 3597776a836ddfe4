"""Cuts a message down to what its author wrote this time.

Each rule needs firm evidence: a signature left in costs little, and a sentence lost costs the
meaning. No rule may empty a message.
"""

import re
import unicodedata

from shopcorpus.ingest.markup import html_to_text
from shopcorpus.ingest.readers.logs.words import MAIL


def _any_of(name: str, frame: str = "{}") -> re.Pattern[str]:
    return re.compile(frame.format("|".join(MAIL[name])), re.IGNORECASE | re.MULTILINE)


_HISTORY = _any_of("history", "^(?:{})$")
_ATTRIBUTION = _any_of("attributions", "^(?:> ?)?(?:{})$")
_STAMPED = re.compile(r"\d:\d\d|\b20\d\d|\d/\d\d?/\d\d|\w@\w")
_FORWARDED = _any_of("forwarded")
_FOOTER = _any_of("footers")
_SIGN_OFF = _any_of("sign_offs", "(?:{})[ ,.!，！。]*")
_SUBSTANCE = _any_of("substance")
_SELECTORS = {max(re.split(r"[^\w-]", css), key=len): css for css in MAIL["selectors"]}
# Most replies are one plain paragraph, and parsing them was a third of the cost of reading.
_PARAGRAPH = re.compile(r'(?:<(?:p|div)(?: dir="\w+"| class="zd-comment")*>)+([^<&]+)(?:</\w+>)+')
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")

_POSTSCRIPT = re.compile(r"^(?:p\.?s\b|又及|附言)", re.IGNORECASE | re.MULTILINE)
_POINTS_DOWN = re.compile(r"\b(?:below|following)\b|如下|以下|下面|[:：]$", re.IGNORECASE)
_CONTACT = re.compile(r"\w@\w|https?://|www\.|\w\.com\b|^\D{0,12}\d[\d ().-]{7,}\d$")
_CONNECTIVES = frozenset({"and", "at", "of", "from", "for", "the", "team", "de", "van", "von"})
_SIGNATURE_LINES = 8


def clean(text: str) -> str:
    """`text` without HTML, quoted history or signature. Most chat lines come back untouched."""
    if "<" in text and (wrapped := _PARAGRAPH.fullmatch(text)):
        text = " ".join(wrapped[1].split())
    elif "<" in text or "&" in text:
        drop = "" if _FORWARDED.search(text) else _selectors(text)
        text = html_to_text(text, drop) or html_to_text(text)
    if "](mention:" in text:  # Chatwoot's link to a colleague.
        text = re.sub(r"\[(@[^\]\n]{1,100})\]\(mention://[^)\s]*\)", r"\1", text)
    if text.isascii() and text.isprintable():
        return text
    text = unicodedata.normalize("NFC", _CONTROLS.sub("", text)).replace("\xa0", " ")
    if "\n" not in text:
        return text
    text = "\n".join(line.rstrip() for line in text.replace("\r\n", "\n").split("\n")).strip()
    # A forwarded mail is what the customer wants read.
    if _FORWARDED.search(text):
        return text
    text = _without_history(text) or text
    postscript = _POSTSCRIPT.search(text)
    end = postscript.start() if postscript else len(text)
    return f"{_without_signature(text[:end])}\n\n{text[end:]}".strip()


def _selectors(html: str) -> str:
    """Only those whose name occurs, since each costs a walk over the whole tree."""
    return ", ".join(css for name, css in _SELECTORS.items() if name in html)


def _without_history(text: str) -> str:
    if match := _HISTORY.search(text):
        text = text[: match.start()]
    for match in _ATTRIBUTION.finditer(text):
        if _STAMPED.search(match[0]):
            below = text[match.end() :].lstrip()
            # Where ">" marks the quotation, the lines between and after are new.
            lines = below.split("\n") if below.startswith(">") else []
            new = "\n".join(line for line in lines if not line.startswith(">"))
            return re.sub(r"\n{3,}", "\n\n", text[: match.start()] + new).strip()
    lines = text.rstrip().split("\n")
    end = len(lines)
    while end and lines[end - 1].startswith(">"):
        end -= 1
    above = "\n".join(lines[:end]).rstrip()
    is_history = len(lines) - end > 1 and not above.endswith((":", "："))
    return above if is_history else text.strip()


def _without_signature(text: str) -> str:
    lines = text.strip().split("\n")
    while len(lines) > 1 and (not lines[-1] or _FOOTER.fullmatch(lines[-1].strip())):
        lines.pop()
    filled = [number for number, line in enumerate(lines) if line]
    for number in filled[1:][-_SIGNATURE_LINES - 1 :]:
        below = [line.strip() for line in lines[number + 1 :] if line]
        if _opens_signature(lines[number].strip(), below):
            body = "\n".join(lines[:number]).rstrip()
            if not _POINTS_DOWN.search(body.rpartition("\n")[2]):
                return body
    return "\n".join(lines)


def _opens_signature(line: str, below: list[str]) -> bool:
    if line == "--":
        return not any(_SUBSTANCE.search(other) and not _CONTACT.search(other) for other in below)
    if not below or not _SIGN_OFF.fullmatch(line):
        return False
    rest = [other for other in below if other not in ("--", "敬礼")]
    # A number right after "Thanks" is more likely an order's than a phone's.
    named = bool(rest) and not re.search(r"[\d@]", rest[0])
    return named and all(_CONTACT.search(other) or _is_name_or_title(other) for other in rest)


def _is_name_or_title(line: str) -> bool:
    words = [word for word in re.findall(r"[^\W\d_][\w'’.]*", line) if word not in _CONNECTIVES]
    if not words or _SUBSTANCE.search(line) or len(words) > 8 or max(map(len, words)) > 20:
        return False
    return not any(word[0].islower() for word in words)

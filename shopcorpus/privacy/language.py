"""Which language a text is in, and whether redaction has been measured on it.

CLD2 names the language. It is easily misled by a few words, above all by names, so a language
that would keep a dialogue out must also show in the words themselves.
"""

import re
from collections.abc import Iterable

import pycld2

from shopcorpus.privacy.words import CJK, HAN, KANA, has_frequencies, zipf
from shopcorpus.schemas.conversation import Message

ALPHABETIC = ("en", "de", "es", "fr", "pt")
MEASURED = (*ALPHABETIC, "zh", "ja")
UNKNOWN = "und"

_CODES = {"zh-Hant": "zh", "iw": "he", "no": "nb", "nn": "nb", "tl": "fil", "un": ""}
_UNREADABLE = re.compile("[^\t\n -~\xa0-\ud7ff\ue000-\ufdcf\ufdf0-\ufffd]")
_NOT_PROSE = re.compile(r"(?<!\S)[!-~]*[\d@/_][!-~]*")
_WORD = re.compile(rf"(?:[^\W\d_{CJK}]|[\u0900-\u0eff])+")
_OTHER_SCRIPT = re.compile(rf"[^\W\d_{CJK}\0-\u036f\u1e00-\u1eff\u2100-\u24ff\uff00-\uffff]")
_HAS_KANA, _HAS_HAN = re.compile(f"[{KANA}]{{2}}"), re.compile(f"[{HAN}]{{2}}")
_FAMILIAR = 3.3
"""On the Zipf scale: twice in a million words."""
_SAMPLE = 300


def language_of(messages: Iterable[Message]) -> str:
    """The ISO 639 code of what people mostly say in a dialogue; English if nothing tells."""
    text = "\n".join([m.content for m in messages if m.role in ("user", "assistant")])
    text = _NOT_PROSE.sub(" ", text[: 3 * _SAMPLE]) if "://" in text else text
    return _checked(_identified(text[:_SAMPLE], guess=True), text[:_SAMPLE])


def language_of_text(text: str, usual: str) -> str:
    """`usual` is the dialogue's language, which holds unless the text is plainly in another."""
    code = _identified(text, guess=False)
    return usual if not code or code == usual else _checked(code, text, usual)


def unmeasured_language(messages: Iterable[Message]) -> str:
    """The code of a language in the dialogue that redaction has not been measured on, if any."""
    said = [(m.role, _without_stand_ins(m)) for m in messages if m.role in ("user", "assistant")]
    sides = [
        "\n".join(text for role, text in said if role == side) for side in ("user", "assistant")
    ]
    for text in (*sides, *(text for _, text in said)):
        code = _identified(text, guess=text in sides or not text.isascii())
        if code and code not in MEASURED and _shows(code, text):
            return code
    # CLD2 knows no Hindi or Arabic in Latin letters, for one.
    return UNKNOWN if _shows(UNKNOWN, sides[0]) else ""


def name_of(code: str) -> str:
    names = {_CODES.get(code, code): name for name, code in reversed(pycld2.LANGUAGES)}
    return "an unknown language" if code == UNKNOWN else str(names.get(code, code)).title()


def _without_stand_ins(message: Message) -> str:
    text = message.content
    for span in reversed(message.stand_ins):
        text = text[: span.start] + text[span.end :]
    return text


def _identified(text: str, guess: bool) -> str:
    readable = text if text.isprintable() else _UNREADABLE.sub(" ", text)
    code: str = pycld2.detect(readable, isPlainText=True, bestEffort=guess)[2][0][1]
    return _CODES.get(code, code)


def _checked(code: str, text: str, usual: str = "") -> str:
    if not text.isascii() and _HAS_KANA.search(text):
        return "ja"
    if code == "ja":  # With no kana, CLD2 takes short Chinese texts for it.
        return usual if usual == "ja" else "zh"
    if code == "zh" and usual == "ja":
        return usual
    if code in ALPHABETIC[1:] and not usual:  # Names alone can sway it.
        return _likeliest((code, "en"), text[:120])
    if code in MEASURED or (code and _shows(code, text)):
        return code
    if usual or _HAS_HAN.search(text):
        return usual or "zh"
    return _likeliest(ALPHABETIC, text)


def _likeliest(languages: Iterable[str], text: str) -> str:
    """By how common its words are in each. English wins what is close."""
    words = _words(text)
    return max(languages, key=lambda code: sum(zipf(w, code) for w in words) + (code == "en"))


def _words(text: str) -> list[str]:
    return _WORD.findall(_NOT_PROSE.sub(" ", text[:2000]))


def _shows(code: str, text: str) -> bool:
    """Whether enough of the text is foreign to every measured language."""
    if not text.isascii():
        letters = sum(map(str.isalpha, text))
        if len(_OTHER_SCRIPT.findall(text)) > max(3, letters / 2):
            return True
    # What has a capital is more likely a name, a street or a town.
    everything = _words(text)
    words = {word.lower() for word in everything[:1] + [w for w in everything if not w.istitle()]}
    if code != UNKNOWN and has_frequencies(code):
        own = [word for word in words if zipf(word, code) > max(4.3, 1 + _familiarity(word))]
        return sum(len(word) > 2 for word in own) > 0 and len(own) >= max(2, len(everything) / 6)
    strange = [word for word in words if zipf(word, "en") < _FAMILIAR > _familiarity(word)]
    return len(strange) >= max(4, len(set(everything)) * 0.55)


def _familiarity(word: str) -> float:
    return max(zipf(word, language) for language in ALPHABETIC)

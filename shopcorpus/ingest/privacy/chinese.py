"""Chinese names and street addresses, which no spaces or capital letters mark."""

import re
from collections.abc import Iterator

from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, any_of, lexicon
from shopcorpus.ingest.privacy.text import Find

_LISTS = {name: any_of(words) for name, words in WORDS["chinese"].items()}
_SINGLE = "".join(sorted(name for name in WORDS["chinese"]["surnames"] if len(name) == 1))
_DOUBLE = any_of(frozenset(name for name in WORDS["chinese"]["surnames"] if len(name) == 2))
_PARTS = _LISTS | {
    "han": f"[{HAN}]",
    "surname": f"(?!{_LISTS['not_names']})(?:{_DOUBLE}|[{_SINGLE}])",
    "given": f"(?:(?![{''.join(sorted(WORDS['chinese']['not_in_names']))}]|小姐)[{HAN}])",
    "count": r"(?:[A-Za-z]?\d{1,5}(?:-\d{1,4}){0,2}|[A-Za-z]|[一二三四五六七八九十]{1,3})",
}
_PARTS["place"] = "(?: ?{count} ?{units})".format_map(_PARTS)


def _compile(*forms: str) -> re.Pattern[str]:
    return re.compile("|".join(forms).format_map(_PARTS))


_NAME = _compile(
    r"{name_labels}{fillers}{{0,2}}[:： ]{{0,3}}({surname}{given}{{1,2}})",
    r"(?:姓名|收货人|收件人|联系人)[:：] ?({given}{{2,4}})(?!{han})",
    r"{weak_labels}[，, ]?({surname}{given}{{1,2}})(?!{given})",
    r"(?:我姓|免贵姓?|[他她]姓)({surname})",
    r"(?:我是|我叫|客服)([小阿]{given})(?!{given})",
    r"({surname}{given}{{0,2}}?)(?={titles})",
    # The customary order of a delivery note: name, phone, address.
    r"(?<!{han})({surname}{given}{{1,2}})(?=收(?!{han})|[ ，,、]{{0,2}}(?:\0|电话|手机))",
    r"(?<=\0)[ ，,、]{{0,2}}({surname}{given}{{1,2}})收?(?!{han})",
)
_ALONE = _compile(r"(?:(?<!{han})|(?<=[是叫]))({surname}{given}{{1,2}})(?!{given})")
_ANYWHERE = _compile(r"(?=({surname})({given}{{2}}))")

_STREET = _compile(
    r"{han}{{2}}[东西南北中]?{roads}{place}{{1,6}}",
    r"{han}{{2}}{estates}{{1,2}}(?:[东西南北]区)?{place}{{1,6}}",
    r"(?:\d{{1,4}} ?(?:号楼|单元|栋|幢|室)|[A-Z][座栋]){place}{{0,4}}",
)
_STREET_IN_CONTEXT = _compile(
    r"{given}{{2}}[东西南北中]?(?:大道|大街|胡同|路|街|小区|大厦|公寓)(?![上由])"
)
_ROOM = re.compile(r"\d{1,4}(?:-\d{1,4}){0,2}(?!\d)")
_ONLY_HAN = re.compile(f"[{HAN}·]+")
_REGION = re.compile("[省市区县镇]")
STREET_NAME = _compile(r"{han}{{2}}(?=[东西南北中]?{roads}|{estates})")
STREET_WORD = _compile("{units}|{roads}|{estates}")


def is_chinese(value: str) -> bool:
    return bool(_ONLY_HAN.fullmatch(value))


def split_name(name: str) -> tuple[str, str]:
    """A surname, which is empty for a name like 小梅, and the rest."""
    surnames = WORDS["chinese"]["surnames"]
    size = 2 if name[:2] in surnames else 1 if name[0] in surnames or len(name) > 2 else 0
    return name[:size], name[size:]


def names(text: str, asked: bool) -> list[Find]:
    spans = [match.span(match.lastindex or 0) for match in _NAME.finditer(text)]
    if asked:
        spans += (match.span(1) for match in _ALONE.finditer(text))
    given = lexicon().given
    spans += ((m.start(), m.end(2)) for m in _ANYWHERE.finditer(text) if m[2] in given)
    return [(start, end, "name") for start, end in sorted(spans, key=lambda s: (s[0], -s[1]))]


def addresses(text: str) -> Iterator[Find]:
    for match in _STREET.finditer(text):
        room = _ROOM.match(text, match.end())
        yield match.start(), room.end() if room else match.end(), "address"


def streets(text: str) -> Iterator[Find]:
    """Streets and estates without a number, which count only after a district or an address."""
    for match in _STREET_IN_CONTEXT.finditer(text):
        before = text[max(0, match.start() - 4) : match.start()]
        if _REGION.search(before) or "\0" in before:
            room = _ROOM.match(text, match.end())
            yield match.start(), room.end() if room else match.end(), "address"

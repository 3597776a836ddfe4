"""Street addresses in alphabetic scripts, found by a small grammar over sorts of tokens.

The street, its numbers and the postal code are details. The town, region and country are kept,
because shipping rules depend on them.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from shopcorpus.ingest.privacy.lexicon import WORDS, Memo, lexicon
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import KEEP, SORTS, Find, Tokens

_STREETS = WORDS["streets"]
_ENDINGS = tuple(_STREETS["endings"])
_HOUSE_NUMBER = re.compile(r"\d{1,5}[A-Za-z]?(?:-\d{1,4}[A-Za-z]?)?|[A-Za-z]\d{1,4}")
_POSTAL_CODE = re.compile(r"\d{5}(?:-\d{3,4})?|\d{6}")
_ORDINAL = re.compile(r"\d{1,3}(?:st|nd|rd|th)")
_LISTED = {
    "suffixes": "S",
    "prefixes": "P",
    "units": "U",
    "weak_units": "u",
    "post": "O",
    "links": "l",
    "measures": "f",
}


def _sort(token: str) -> str:
    """A token's sort. Where there is a pair, the capital letter is the capitalised word.

    N  a number      Z  a number like a postal code      o  an ordinal     i  a letter
    S  `street`      Kk `way`, `park`      P  `rue`      V  `Via`          F  `utca`
    C  `Hauptstraße` U  `suite`            l  `de`       R  a region code  f  in no address
    u  `room`        O  `PO`               Ww a word      Xx a name or an unknown word
    """
    if token.isdecimal():
        return "N" if len(token) < 5 else "Z" if len(token) < 7 else "f"
    word = token.lower()
    if not token[0].isalnum():
        return (
            token
            if token in ",.\n#/"
            else "f"
            if token[0] in "\0!;:$"
            else "i"
            if word == "'s"
            else "-"
        )
    if not word.isalpha() and SORTS[token] == "0":
        forms = ((_POSTAL_CODE, "Z"), (_HOUSE_NUMBER, "N"), (_ORDINAL, "o"))
        return next((sort for form, sort in forms if form.fullmatch(word)), "f")
    if token.isupper() and word in _STREETS["regions"] and word != "id":
        return "R"
    for name, sort in _LISTED.items():
        if word in _STREETS[name]:
            return sort
    if word in _STREETS["weak_prefixes"] and token.istitle() and word not in ("place", "plaza"):
        return "V"
    if word in _STREETS["infixes"] and word != "gate":
        return "F"
    return _word_sort(token, word)


def _word_sort(token: str, word: str) -> str:
    name_sort = SORTS[token].lower()
    if len(word) == 1 and token != "I" and token != "a":
        return "i"
    if word in _STREETS["weak_suffixes"]:
        sort = "k"
    elif name_sort in "fc,":
        return "f"
    elif name_sort in "nut":
        sort = "c" if len(word) > 6 and word.endswith(_ENDINGS) else "x"
    else:
        sort = "w"
    return sort.upper() if token[0].isupper() or sort == "c" else sort


_SORTS: Memo[str, str] = Memo(_sort)

_PARTS = {
    "lead": r"(?:[NZ](?:/N)?,?){1,2}",
    "number": r"\.?,?\#?[NZ](?:/N)?",
    "word": r"(?:[iR]\.?|[WwXxKkClo])",
    "capital": r"(?:[iR]\.?|[WXKClo])",
    "unit": r"(?:\.?[-,\n]{0,4}(?:[Uu]\.?\#?[NZi]|\#N|ou))",
}
_SURE = r"""
      {lead}(?:S\.?)?(?:{word}|[PVF]){{1,4}}S(?:\.?i(?=[,.\nU]))?
    | {lead}{capital}{{1,3}}[KV]
    | (?:{lead})?[PV]\.?l{{0,2}}[WXKCo](?:{capital}|x){{0,4}}{number}
    | (?:{lead})?P\.?{word}{{1,4}}{number}
    | {lead}[PSV]\.?l{{0,2}}[WXx](?:{capital}|x){{0,3}}
    | (?:{lead})?(?:X{{0,2}}C|[WXx]{{1,3}}F){number}
    | {lead}C
    | (?:{lead})?(?:(?:i\.?i\.?|O)u|U)\.?\#?[NZ]
""".format_map(_PARTS)
_LIKELY = r"""
      {lead}{word}{{1,3}}[kK]
    | (?:{lead})?{capital}{{0,2}}[Xx](?:{capital}|x){{0,2}}k?[NZ](?:/N)?
    | {lead}{capital}{{1,4}}
    | [WXo]{{1,2}}S
    | u\.?\#?[NZ]
""".format_map(_PARTS)
# Every form soon comes to a number or to `street`, so one look ahead rules out most places.
_STREET = re.compile(
    f"(?=[^fNZS]{{0,20}}+[NZS])(?:(?P<sure>{_SURE})|{_LIKELY})(?P<units>{_PARTS['unit']}{{0,3}})",
    re.VERBOSE,
)

# A postal code may come well after the street. A short one stands right before or after the town.
_POSTAL = re.compile(
    r"f?[^fNZ]{0,20}?f?[,\n]?(?:Z|(?<=R)N)|[,\n]{1,2}N(?=[WX])"
    r"|(?:,[WXK]{1,3}){1,2}(?:,|(?<=X))(?P<short>N)"
)
_TOWN = re.compile(r"(?:[WXKS]\.?){1,3},?R|(?<=[,\n])[WXKS]{1,2}(?=,?Z)")
_TOWN_AND_REGION = re.compile(r"\b(?:[A-Z][a-z]+ )?[A-Z][A-Za-z]+,? [A-Z]{2},? ?\Z")
_REGIONS = _STREETS["regions"] - {"id"}
_FIVE_DIGITS = re.compile(r"(?<=[ ,])\d{5}(?:-\d{4})?(?![\w%-]|[.,]\d)")
_WORDS_BEFORE = re.compile(r"\b(?:[^\W\d_]{1,20}(?:, ?| )){1,4}\Z")
_WORD_AFTER = re.compile(r" ([A-Za-z]+)")
_LABEL_WORDS = frozenset().union(*WORDS["labels"].values(), WORDS["english"]["id_words"])


def addresses(text: str, expected: bool, shop: Shop) -> Iterator[Find]:
    """`expected` says that the talk is of an address, which admits less certain forms."""
    tokens = Tokens(text, _SORTS)
    shape, position = tokens.shape, 0
    while street := _STREET.search(shape, position):
        first, stop = street.span()
        postal = _POSTAL.match(shape, stop)
        if postal and postal["short"] and len(tokens.words[postal.end() - 1]) != 4:
            postal = None
        position = first + 1
        if not _is_address(street, tokens, expected or bool(postal), shop):
            continue
        yield tokens.find(first, stop, "address")
        position = stop
        second = postal and _STREET.search(shape, stop, postal.end() + 6)
        if postal and second and second["sure"] and second.start() < postal.end():
            continue
        town = _TOWN.search(shape, stop, postal.end() if postal else stop + 6)
        if town:
            yield tokens.find(*town.span(), KEEP)
        if postal:
            position = postal.end()
            yield tokens.find(position - 1, position, "postal_code")


def town_codes(text: str) -> Iterator[Find]:
    """Postal codes after a town or a region, with no street: `I moved to Austin, 78701`."""
    for code in _FIVE_DIGITS.finditer(text):
        before = _WORDS_BEFORE.search(text, max(0, code.start() - 60), code.start())
        after = _WORD_AFTER.match(text, code.end())
        if not before or (after and after[1].lower() in _STREETS["measures"]):
            continue
        words = before[0].replace(",", " ").split()
        town = _TOWN_AND_REGION.search(before[0])
        if town and words[-1].lower() in _REGIONS and words[-2].lower() not in _LABEL_WORDS:
            yield before.start() + town.start(), code.start(), KEEP
            yield *code.span(), "postal_code"
        elif _ends_in_a_town(words):
            yield *code.span(), "postal_code"


def _ends_in_a_town(words: list[str]) -> bool:
    lower, places = [word.lower() for word in words], lexicon().places
    # `in`, `or` and `me` are regions too, so one in lower case counts by the town before it.
    place = lower[:-1] if lower[-1] in _REGIONS and len(lower) > 1 else lower
    if place[-1] in places or " ".join(place[-2:]) in places:
        return True
    capitals = len(list(takewhile(str.istitle, reversed(words))))
    led = 0 < capitals < len(words) and lower[-capitals - 1] in _STREETS["before_towns"]
    return led and lower[-1] not in _LABEL_WORDS


def _is_address(street: re.Match[str], tokens: Tokens, expected: bool, shop: Shop) -> bool:
    first, stop = street.span()
    shape, before = street[0], tokens.words[first - 1].lower()
    if before in ("$", "€", "£", "order"):
        return False
    # The end of a price, a time or an order number.
    if tokens.touches_previous(first) and (before == "#" or tokens.shape[first - 2] in "NZ"):
        return False
    if "S" not in shape and shop.sells([word.lower() for word in tokens.words[first:stop]]):
        return False
    if street["sure"] or street["units"] or (shape[0] in "NZ" and shape[-1] in "NZ"):
        return True
    if shape[0] in "NZ" and shape[-1] not in "kK" and "X" not in shape:
        return False
    placed = before == "at" and shape[0] in "NZ"
    return expected or placed or tokens.shape[stop] == "S"

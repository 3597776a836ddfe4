"""Realistic replacements for details: each a function of the key, the value and its language."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from functools import partial
from importlib import resources
from string import ascii_lowercase

from stdnum import iban, luhn
from stdnum.cn import ric

from shopcorpus.privacy import birth_dates, cjk
from shopcorpus.privacy.memo import Memo
from shopcorpus.privacy.scrambling import Scrambler, refilled
from shopcorpus.privacy.spelling import in_digits, plain_email
from shopcorpus.privacy.words import CJK, HAN, WORDS, any_of, fold, names

_FILE = tomllib.loads(resources.files(__package__).joinpath("stand_ins.toml").read_text("utf-8"))
_POOLS = {name: text.split() for name, text in _FILE.items() if isinstance(text, str)}
_OWN_POOLS = {
    language: {name: text.split() for name, text in pools.items()}
    for language, pools in _FILE.items()
    if isinstance(pools, dict)
}
_JAPANESE = _OWN_POOLS["ja"]
_COUNTRIES = {c: language for language, pools in _OWN_POOLS.items() for c in pools.pop("countries")}
_SCRIPTS = {"CYRILLIC": _POOLS["cyrillic"], "GREEK": _POOLS["greek"]}
_LANGUAGE_OF = {
    word if cjk.is_cjk(word) else fold(word): language
    for language, pools in (*_OWN_POOLS.items(), ("en", _POOLS))
    for pool in pools.values()
    for word in pool
}
LANGUAGES = ("en", *_OWN_POOLS)
"""Those with stand-ins of their own. Chinese is known by its script, and goes with English."""

_JAPANESE_NAME = re.compile(
    any_of(
        frozenset().union(
            *(_JAPANESE[p] for p in ("surnames", "given_names", "hiragana", "katakana"))
        )
    )
)
_STREET_WORDS = frozenset().union(*WORDS["streets"].values()) - {"broadway"}
_STREET_TYPES = WORDS["streets"]["suffixes"] | WORDS["streets"]["weak_suffixes"]
_ENDINGS = sorted(WORDS["streets"]["endings"], key=len, reverse=True)

_LETTER = rf"(?:[^\W\d_{CJK}]|[\u0300-\u036f])"
NAME_WORD = re.compile(rf"[{CJK}]+|{_LETTER}+(?:['’]{_LETTER}{{2,}})?")
ADDRESS_PART = re.compile(rf"(\d+)((?i:st|nd|rd|th)\b)?|[{CJK}]+|{_LETTER}+(?:['’]{_LETTER}+)?")
_CJK_REGION = re.compile(
    rf"(?:[{HAN}]{{1,6}}?(?:[省市县縣県府都镇鎮]|(?<![小社园東东西南北])[区區]))*"
)
_CJK_STREET_WORD = any_of(WORDS["chinese"]["address"])
_CJK_STREET_PART = re.compile(
    rf"(?P<kept>[东西南北中]?{_CJK_STREET_WORD}|の)"
    rf"|(?P<count>[一二三四五六七八九十]+(?={_CJK_STREET_WORD}))"
    rf"|[{HAN}](?:(?!{_CJK_STREET_WORD})[{HAN}](?:(?![东西南北中]?{_CJK_STREET_WORD})[{HAN}])*)?"
    rf"|(?:(?!{_CJK_STREET_WORD})[^{HAN}])+"
)
_NEXT_WORD = re.compile(r" ([A-Za-z]+)")
_NOT_DIGIT = re.compile(r"\D")
EXTENSION = re.compile(r"(?i)(?<=\d) ?(?:x|ext)")
_COUNTRY_CODE = re.compile(r"\(?\+(\d{1,3})\D")
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_OUR_HANDLE = re.compile(r"[a-z._-]+\d{10}(?:@example\.(?:com|net|org))?")
_DOMAINS = ("example.com", "example.net", "example.org")
_TAIL_DIGITS = 10


class StandIns:
    def __init__(self, key: bytes) -> None:
        self._keyed = keyed = Scrambler(key)
        self._words = {lang: Memo(partial(self._name_word, language=lang)) for lang in LANGUAGES}
        self._worded: dict[str, Callable[[str, str], str]] = {
            "name": self._name,
            "address": self._address,
            "birth_date": partial(birth_dates.stand_in, scrambler=keyed),
        }
        self._makers: dict[str, Callable[[str], str]] = {
            "email": self._email,
            "username": self._handle,
            "phone": lambda phone: self._phone(self._dictated(phone)),
            "postal_code": lambda code: self._postal_code(in_digits(code)),
            "card": lambda card: self._card(self._dictated(card)),
            "iban": self._iban,
            "bank_account": lambda account: keyed.characters(in_digits(account)),
            "national_id": lambda number: self._national_id(in_digits(number)),
            "ip": self._ip,
            "secret": keyed.characters,
        }
        self._made: Memo[tuple[str, str, str], str] = Memo(self._make, size=20_000)

    def of(self, kind: str, value: str, language: str = "en") -> str:
        return self._made[kind, value, language]

    def word(self, word: str, language: str = "en") -> str:
        """The stand-in for one word of a name."""
        return self._words.get(language, self._words["en"])[word]

    def _make(self, key: tuple[str, str, str]) -> str:
        kind, value, language = key
        worded = self._worded.get(kind)
        return worded(value, language) if worded else self._makers[kind](value)

    def _name(self, name: str, language: str) -> str:
        return NAME_WORD.sub(lambda match: self.word(match[0], language), name)

    def _name_word(self, word: str, language: str) -> str:
        pick = self._keyed.pick
        if cjk.is_cjk(word) and (language == "ja" or cjk.has_kana(word)):
            return "".join(map(self._japanese_name, japanese_parts(word)))
        if cjk.is_cjk(word):
            surname, given = cjk.split_name(word)
            new = pick(_POOLS["chinese_surnames"], surname) if surname else ""
            return new + "".join(pick(_POOLS["chinese_given"], char) for char in given)
        folded, pool = fold(word), _POOLS["names"]
        if own := _OWN_POOLS.get(language):
            sorts = [listing.split()[0] for listing in names().get(folded, ())]
            pool = own["women" if sorts.count("female") > sorts.count("last") else "names"]
        pool = _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0], pool)
        if len(folded) == 1:
            pool = sorted({name[0] for name in pool})
        name = pick(pool, folded)
        return name.lower() if word.islower() else name.upper() if word.isupper() else name

    def _japanese_name(self, part: str) -> str:
        if not re.search(f"[{HAN}]", part):
            pool = "hiragana" if part[0] < "\u30a0" else "katakana"
        else:
            pool = "surnames" if "姓" in cjk.words(part, "ja")[0][1] else "given_names"
        new = self._keyed.pick(_JAPANESE[pool], part)
        return new if part not in new else self._keyed.pick(_JAPANESE[pool], new)

    def _handle(self, handle: str, domain: str = "") -> str:
        """Names for its words, then ten digits that stand for all of it.

        Handles that differ only in their last digits cannot collide, since those are permuted.
        """
        handle = handle.strip().lower()
        if handle.isdecimal() and not domain:
            return self._keyed.number[handle]
        stem = handle[:-9] + handle[-9:].rstrip("0123456789")
        context = f"{stem}@{domain}"
        tail = self._keyed.padded(("1" + handle[len(stem) :]).zfill(_TAIL_DIGITS), context)
        words = [self.word(word) for word in NAME_WORD.findall(stem)[:2]]
        if len(words) < 2:
            words.insert(0, self._keyed.pick(ascii_lowercase, context))
            return "".join(words) + tail
        separator = next((mark for mark in "_.-" if mark in stem), "")
        return separator.join(words) + (separator if stem.endswith(separator) else "") + tail

    def _email(self, email: str) -> str:
        local, at, domain = plain_email(email).lower().rpartition("@")
        local = self._handle(local if at else domain, domain)
        if not local.isascii():
            local = self._keyed.pick(_POOLS["names"], local).lower() + local[-_TAIL_DIGITS:]
        return f"{local}@{_DOMAINS[self._keyed.hash(domain) % len(_DOMAINS)]}"

    def _dictated(self, number: str) -> str:
        """In digits. A word such as `twenty` would otherwise stay."""
        return _LONG_WORD.sub(lambda m: str(10 + self._keyed.hash(m[0]) % 90), in_digits(number))

    def _phone(self, phone: str) -> str:
        """The last nine digits change, so a number agrees with and without its country code."""
        if extension := EXTENSION.search(phone):
            cut = extension.start()
            return self._phone(phone[:cut]) + self._keyed.numbers(phone[cut:])
        digits = _NOT_DIGIT.sub("", phone)
        if len(digits) < 7:
            return self._keyed.numbers(phone)
        code = _COUNTRY_CODE.match(phone)
        fixed = max(len(digits) - 9, len(code[1]) if code else 1)
        if len(digits) > 15:  # Two numbers, one after the other.
            return _with_digits(phone, self._keyed.number[digits])
        tail, middle = self._keyed.number[digits[-7:]], digits[fixed:-7]
        if middle:
            shifts = divmod(self._keyed.hash(tail) % 100, 10)[-len(middle) :]
            middle = "".join(str((int(d) + s) % 10) for d, s in zip(middle, shifts, strict=True))
        return _with_digits(phone, digits[: len(digits) - 7 - len(middle)] + middle + tail)

    def _address(self, address: str, language: str) -> str:
        """Part by part, so that it does not matter how an address is cut into lines."""
        language = "ja" if cjk.has_kana(address) else language
        return ADDRESS_PART.sub(partial(self._address_part, language=language), address)

    def _address_part(self, match: re.Match[str], language: str) -> str:
        part, word = match[0], match[0].lower()
        if match[1]:
            number = self._keyed.number[match[1]]
            return number + birth_dates.ordinal_suffix(int(number[-2:])) if match[2] else number
        if cjk.is_cjk(part):
            region = _CJK_REGION.match(part) if not match.start() else None
            cut = region.end() if region and region.end() < len(part) else 0
            street = partial(self._cjk_street_part, language=language)
            return part[:cut] + _CJK_STREET_PART.sub(street, part[cut:])
        if word in WORDS["streets"]["weak_suffixes"]:
            # In `Park Avenue`, `Park` is the street's name.
            following = _NEXT_WORD.match(match.string, match.end())
            if following and following[1].lower() in _STREET_TYPES:
                return self.word(part, language)
        if len(word) == 1 or word in _STREET_WORDS:
            return part
        ending = next((e for e in _ENDINGS if word.endswith(e) and len(word) > len(e) + 3), "")
        stem = part[: len(part) - len(ending)]
        return self.word(stem, language) + part[len(stem) :]

    def _cjk_street_part(self, match: re.Match[str], language: str) -> str:
        part, pick = match[0], self._keyed.pick
        if match["kept"]:
            return part
        if match["count"]:
            return "".join(pick("一二三四五六七八九", char) for char in part)
        if cjk.has_kana(part):
            return pick(_JAPANESE["buildings"], part)
        pool = _JAPANESE["streets"] if language == "ja" else _POOLS["chinese_streets"]
        pairs = (part[max(0, end - 2) : end] for end in range(2 - len(part) % 2, len(part) + 1, 2))
        return "".join(pick(pool, pair)[: len(pair)] for pair in pairs)

    def _postal_code(self, code: str) -> str:
        return (self._keyed.characters if any(map(str.isalpha, code)) else self._keyed.numbers)(
            code
        )

    def _card(self, card: str) -> str:
        digits = _NOT_DIGIT.sub("", card)
        if not 12 <= len(digits) <= 19:
            return self._keyed.numbers(card)
        body = digits[:2] + self._keyed.padded(digits[2:-1])
        return _with_digits(card, body + luhn.calc_check_digit(body))

    def _iban(self, value: str) -> str:
        compact = "".join(filter(str.isalnum, value))
        if not re.match("[A-Za-z]{2}[0-9]{2}.", compact):
            return self._keyed.characters(value)
        account = self._keyed.characters(compact[4:])
        check = iban.calc_check_digits(f"{compact[:2]}00{account}")
        return refilled(compact[:2] + check + account, value)

    def _national_id(self, value: str) -> str:
        if not re.fullmatch(r"\d{17}[\dXx]", value):
            return self._keyed.characters(value)
        seed = self._keyed.hash(value.upper())
        born = f"{1960 + seed % 43}{1 + seed // 43 % 12:02}{1 + seed // 516 % 28:02}"
        body = f"{value[:2]}010{1 + seed // 14_448 % 9}{born}{self._keyed.padded(value[14:17])}"
        return f"{body}{ric.calc_check_digit(body + '0')}"

    def _ip(self, address: str) -> str:
        """In the ranges set aside for documentation and benchmarks, so it is nobody's."""
        seed = self._keyed.hash(address.lower())
        if ":" in address:
            return f"2001:db8:{seed & 0xFFFF:x}:{seed >> 16 & 0xFFFF:x}::{seed >> 32 & 0xFFFF:x}"
        new = f"198.{18 + seed % 2}.{seed >> 8 & 255}.{1 + (seed >> 16) % 254}"
        return "192.0.2.1" if new == address else new


def japanese_parts(name: str, made: bool = False) -> list[str]:
    """Its surname and given name. `made` says that it is a stand-in, which the pools divide."""
    if made:
        return _JAPANESE_NAME.findall(name)
    return [part for word in NAME_WORD.findall(name) for part in cjk.split_name(word, "ja") if part]


def language_of_country(country: str) -> str:
    return _COUNTRIES.get(country.strip().lower(), "en")


def language_of_stand_in(name: str) -> str:
    """The language whose pools a stored name was taken from."""
    word = next(iter(NAME_WORD.findall(name)), "")
    word = (word if cjk.has_kana(word) else word[:2]) if cjk.is_cjk(word) else fold(word)
    return _LANGUAGE_OF.get(word, "en")


def is_stand_in_word(word: str) -> bool:
    """Whether a folded word is one that names and streets are replaced with."""
    stems = (word, *(word.removesuffix(ending) for ending in _ENDINGS))
    return not cjk.is_cjk(word) and any(stem in _LANGUAGE_OF for stem in stems)


def is_stand_in(kind: str, value: str) -> bool:
    """Whether a value looks like one of ours, which only names and handles can."""
    if kind == "name":
        return all(
            len(word) == 1 or is_stand_in_word(fold(word)) for word in NAME_WORD.findall(value)
        ) and not cjk.is_cjk(value)
    return (
        kind in ("email", "username")
        and bool(_OUR_HANDLE.fullmatch(value))
        and ("@" in value or is_stand_in_word(NAME_WORD.findall(value)[0]))
    )


def _with_digits(layout: str, digits: str) -> str:
    new = iter(digits)
    return "".join([next(new) if char.isdecimal() else char for char in layout])

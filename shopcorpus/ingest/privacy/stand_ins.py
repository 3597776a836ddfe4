"""Realistic replacements for details: each a function of the key and the value, and no more."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Sequence
from hashlib import blake2b
from importlib import resources
from string import ascii_lowercase

from shopcorpus.ingest.privacy import chinese
from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, Memo
from shopcorpus.ingest.privacy.patterns import chinese_id_check, iban_remainder, luhn_digit

_POOLS = {
    name: text.split()
    for name, text in tomllib.loads(
        resources.files(__package__).joinpath("stand_ins.toml").read_text("utf-8")
    ).items()
}
_SCRIPTS = {"CYRILLIC": _POOLS["cyrillic"], "GREEK": _POOLS["greek"]}
_POOLED = frozenset(
    word.lower() for pool in ("names", "cyrillic", "greek") for word in _POOLS[pool]
)
_STREET_WORDS = frozenset().union(
    *(
        words
        for name, words in WORDS["streets"].items()
        if name not in ("measures", "regions", "before_towns")
    )
) - {"broadway"}
_STREET_TYPES = WORDS["streets"]["suffixes"] | WORDS["streets"]["weak_suffixes"]
_ENDINGS = sorted(WORDS["streets"]["endings"], key=len, reverse=True)

_LETTER = rf"(?:[^\W\d_{HAN}]|[\u0300-\u036f])"
NAME_WORD = re.compile(rf"[{HAN}]+|{_LETTER}+(?:['’]{_LETTER}{{2,}})?")
ADDRESS_PART = re.compile(rf"(\d+)((?i:st|nd|rd|th)\b)?|[{HAN}]+|{_LETTER}+(?:['’]{_LETTER}+)?")
_NEXT_WORD = re.compile(r" ([A-Za-z]+)")
_DIGITS = re.compile(r"\d+")
_NOT_DIGIT = re.compile(r"\D")
EXTENSION = re.compile(r"(?i)(?<=\d) ?(?:x|ext)")
_COUNTRY_CODE = re.compile(r"\(?\+(\d{1,3})\D")
_SPELLED = re.compile(r" ?[(\[ ](at|dot)[)\] ] ?")
_DOMAINS = ("example.com", "example.net", "example.org")
_TAIL_DIGITS = 10


class StandIns:
    def __init__(self, key: bytes) -> None:
        self._keyed = blake2b(key=blake2b(key).digest(), digest_size=16)
        self._word: Memo[str, str] = Memo(self._name_word)
        self._street_word: Memo[str, str] = Memo(self._street_name)
        self._number: Memo[str, str] = Memo(self._digits)
        makers: dict[str, Callable[[str], str]] = {
            "name": self._name,
            "email": self._email,
            "username": self._handle,
            "phone": self._phone,
            "address": self._address,
            "postal_code": self._postal_code,
            "card": self._card,
            "iban": self._iban,
            "national_id": self._national_id,
            "ip": self._ip,
            "secret": self._scramble,
        }
        self._made = {kind: Memo(make, size=20_000) for kind, make in makers.items()}

    def of(self, kind: str, value: str) -> str:
        return self._made[kind][value]

    def word(self, word: str) -> str:
        """The stand-in for one word of a name."""
        return self._word[word]

    def _hash(self, text: str) -> int:
        hasher = self._keyed.copy()
        hasher.update(text.encode(errors="replace"))
        return int.from_bytes(hasher.digest())

    def _pick(self, pool: Sequence[str], value: str) -> str:
        index = self._hash(value) % len(pool)
        return pool[index - 1] if fold(pool[index]) == value else pool[index]

    def _permute(self, number: int, rows: int, columns: int, context: str) -> int:
        """A keyed permutation of `range(rows * columns)` that moves every number.

        It is a Feistel network of three rounds, whose middle round never adds zero.
        """
        row, column = divmod(number, columns)
        column = (column + self._hash(f"1 {row} {context}")) % columns
        row = (row + 1 + self._hash(f"2 {column} {context}") % (rows - 1)) % rows
        return row * columns + (column + self._hash(f"3 {row} {context}")) % columns

    def _digits(self, digits: str) -> str:
        """As many other digits, one to one. There is a leading zero only if there was one."""
        if len(digits) > 24:
            return "".join(self._number[digits[i : i + 24]] for i in range(0, len(digits), 24))
        size = len(digits)
        if not int(digits[0]):
            return digits if size == 1 else "0" + self._padded(digits[1:])
        low, columns = 10 ** (size - 1), 10 ** (size // 2)
        return str(low + self._permute(int(digits) - low, 9 * low // columns, columns, str(size)))

    def _padded(self, digits: str, context: str = "") -> str:
        size = len(digits)
        columns = 10 ** (size // 2)
        return f"{self._permute(int(digits), 10**size // columns, columns, context):0{size}}"

    def _name(self, name: str) -> str:
        return NAME_WORD.sub(lambda match: self._word[match[0]], name)

    def _name_word(self, word: str) -> str:
        if chinese.is_chinese(word):
            return self._chinese_name(word)
        folded = fold(word)
        pool = _SCRIPTS.get(unicodedata.name(word[0], "").partition(" ")[0], _POOLS["names"])
        if len(folded) == 1:
            pool = sorted({name[0] for name in pool})
        name = self._pick(pool, folded)
        return name.lower() if word.islower() else name.upper() if word.isupper() else name

    def _chinese_name(self, name: str) -> str:
        surname, given = chinese.split_name(name)
        new = self._pick(_POOLS["chinese_surnames"], surname) if surname else ""
        return new + "".join(self._pick(_POOLS["chinese_given"], char) for char in given)

    def _handle(self, handle: str, domain: str = "") -> str:
        """Names for its words, then ten digits that stand for all of it.

        Handles that differ only in their last digits cannot collide, since those are permuted.
        """
        handle = handle.strip().lower()
        if handle.isdecimal() and not domain:
            return self._number[handle]
        stem = handle[:-9] + handle[-9:].rstrip("0123456789")
        context = f"{stem}@{domain}"
        tail = self._padded(("1" + handle[len(stem) :]).zfill(_TAIL_DIGITS), context)
        words = [self._word[word] for word in NAME_WORD.findall(stem)[:2]]
        if len(words) < 2:
            words.insert(0, self._pick(ascii_lowercase, context))
            return "".join(words) + tail
        separator = next((mark for mark in "_.-" if mark in stem), "")
        return separator.join(words) + (separator if stem.endswith(separator) else "") + tail

    def _email(self, email: str) -> str:
        local, _, domain = plain_email(email.lower()).rpartition("@")
        local = self._handle(local, domain)
        if not local.isascii():
            local = self._pick(_POOLS["names"], local).lower() + local[-_TAIL_DIGITS:]
        return f"{local}@{_DOMAINS[self._hash(domain) % len(_DOMAINS)]}"

    def _phone(self, phone: str) -> str:
        """The last nine digits change, so a number agrees with and without its country code."""
        if extension := EXTENSION.search(phone):
            cut = extension.start()
            return self._phone(phone[:cut]) + self._numbers(phone[cut:])
        digits = _NOT_DIGIT.sub("", phone)
        if len(digits) < 7:
            return self._numbers(phone)
        code = _COUNTRY_CODE.match(phone)
        fixed = max(len(digits) - 9, len(code[1]) if code else 1)
        tail, middle = self._number[digits[-7:]], digits[fixed:-7]
        if middle:
            shifts = divmod(self._hash(tail) % 100, 10)[-len(middle) :]
            middle = "".join(str((int(d) + s) % 10) for d, s in zip(middle, shifts, strict=True))
        return _refill(phone, digits[: len(digits) - 7 - len(middle)] + middle + tail)

    def _numbers(self, text: str) -> str:
        if text.isdecimal():
            return self._number[text]
        return _DIGITS.sub(lambda match: self._number[match[0]], text)

    def _address(self, address: str) -> str:
        """Part by part, so that it does not matter how an address is cut into lines."""
        return ADDRESS_PART.sub(self._address_part, address)

    def _address_part(self, match: re.Match[str]) -> str:
        part = match[0]
        if match[1]:
            number = self._number[match[1]]
            return number + _ordinal_suffix(int(number[-2:])) if match[2] else number
        if chinese.is_chinese(part):
            return self._chinese_street(part, whole=part == match.string)
        if part.lower() in WORDS["streets"]["weak_suffixes"]:
            # In `Park Avenue`, `Park` is the street's name.
            following = _NEXT_WORD.match(match.string, match.end())
            if following and following[1].lower() in _STREET_TYPES:
                return self._word[part]
        return self._street_word[part]

    def _street_name(self, part: str) -> str:
        word = part.lower()
        if len(word) == 1 or word in _STREET_WORDS:
            return part
        ending = next((e for e in _ENDINGS if word.endswith(e) and len(word) > len(e) + 3), "")
        stem = part[: len(part) - len(ending)]
        return self._word[stem] + part[len(stem) :]

    def _chinese_street(self, text: str, whole: bool) -> str:
        pool = _POOLS["chinese_streets"]
        if whole and not chinese.STREET_NAME.search(text):
            return self._pick(pool, text) + "路"
        return chinese.STREET_NAME.sub(
            lambda m: m[0] if chinese.STREET_WORD.fullmatch(m[0]) else self._pick(pool, m[0]), text
        )

    def _postal_code(self, code: str) -> str:
        return self._scramble(code) if any(map(str.isalpha, code)) else self._numbers(code)

    def _card(self, card: str) -> str:
        digits = _NOT_DIGIT.sub("", card)
        if not 12 <= len(digits) <= 19:
            return self._numbers(card)
        body = digits[:2] + self._padded(digits[2:-1])
        return _refill(card, body + luhn_digit(body))

    def _iban(self, iban: str) -> str:
        account = self._scramble(iban[4:])
        return f"{iban[:2]}{98 - iban_remainder(f'{iban[:2]}00{account}'):02}{account}"

    def _national_id(self, value: str) -> str:
        if not re.fullmatch(r"\d{17}[\dXx]", value):
            return self._scramble(value)
        seed = self._hash(value.upper())
        born = f"{1960 + seed % 43}{1 + seed // 43 % 12:02}{1 + seed // 516 % 28:02}"
        body = f"{value[:2]}010{1 + seed // 14_448 % 9}{born}{self._padded(value[14:17])}"
        return body + chinese_id_check(body)

    def _ip(self, address: str) -> str:
        """In the ranges set aside for documentation and benchmarks, so it is nobody's."""
        seed = self._hash(address.lower())
        if ":" in address:
            return f"2001:db8:{seed & 0xFFFF:x}:{seed >> 16 & 0xFFFF:x}::{seed >> 32 & 0xFFFF:x}"
        new = f"198.{18 + seed % 2}.{seed >> 8 & 255}.{1 + (seed >> 16) % 254}"
        return "192.0.2.1" if new == address else new

    def _scramble(self, value: str) -> str:
        """Other letters and digits in the same places, whatever the spacing and letter case."""
        plain = "".join(filter(str.isalnum, value)).lower()
        seed, new = self._hash(plain), []
        for place, char in enumerate(plain):
            shift = self._hash(f"{seed} {place}")
            if char.isdecimal():
                # The first digit stays non-zero, so that a JSON number remains one.
                low = int(place == 0 and char != "0")
                new.append(str(low + (int(char) - low + 1 + shift % (9 - low)) % (10 - low)))
            else:
                new.append(ascii_lowercase[(ord(char) - ord("a") + 1 + shift % 25) % 26])
        chars = iter(new)
        return "".join(
            (next(chars).upper() if char.isupper() else next(chars)) if char.isalnum() else char
            for char in value
        )


def plain_email(email: str) -> str:
    """As a program takes it, however it was spelled out."""
    email = email.strip().replace("%40", "@").replace("＠", "@")
    if "@" not in email:
        email = _SPELLED.sub(lambda match: "@" if match[1] == "at" else ".", email)
    return email.replace(" ", "")


def is_stand_in_word(word: str) -> bool:
    """Whether a folded word is one that names and streets are replaced with."""
    return word in _POOLED or any(word.removesuffix(ending) in _POOLED for ending in _ENDINGS)


def fold(word: str) -> str:
    """Without case or accents, since `Müller` is also typed `muller`."""
    if word.isascii():
        return word.lower().replace("'", "")
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold())))


def _refill(layout: str, digits: str) -> str:
    new = iter(digits)
    return "".join([next(new) if char.isdecimal() else char for char in layout])


def _ordinal_suffix(number: int) -> str:
    return "th" if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")

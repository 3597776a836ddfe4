"""Finds one conversation's stand-ins in a model's words, however the model has reshaped them.

Names and addresses are replaced word by word, so they are put back word by word. Two words can
share a stand-in, and a stand-in can be a town or a product: the words beside it decide.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from shopcorpus.privacy import birth_dates, cjk
from shopcorpus.privacy.scrambling import refilled
from shopcorpus.privacy.spelling import in_digits, plain_email
from shopcorpus.privacy.stand_ins import ADDRESS_PART, EXTENSION, NAME_WORD, japanese_parts
from shopcorpus.privacy.text import KEEP, MASK
from shopcorpus.privacy.words import CJK, WORDS, fold

FIRST_NAME, LAST_NAME, DIGITS = "first_name", "last_name", "digits"
"""Kinds of field besides the kinds of detail. The last holds part of a phone or card number."""

_TOKEN = re.compile(rf"\d+(?:(?i:st|nd|rd|th)\b)?|[{CJK}#{MASK}]|[^\W\d_{CJK}]+")
_UNITS = WORDS["streets"]["units"] | WORDS["streets"]["weak_units"] | {"#"}
_TITLES = tuple(WORDS["chinese"]["titles"])
_CODES = ("phone", "card", "iban", "bank_account", "national_id", "postal_code", "secret")
_START, _END = r"(?<![A-Za-z0-9#$€£¥])", r"(?![A-Za-z0-9]|\.\d\d\b)"
_LAST_FOUR = (
    r"(?:end(?:s|ing)(?: in| with)?|last (?:4|four)(?: digits)?(?: are| of)?|[*•x]{2}|尾号)"
)


class Pair(NamedTuple):
    kind: str
    real: str
    stand_in: str
    language: str = "en"


class Mention(NamedTuple):
    start: int
    end: int
    kind: str
    real: str
    certain: bool = True
    """False if it stands for two different values and nothing says which."""


class _Word(NamedTuple):
    """A word or number of a name or an address."""

    pair: Pair
    before: str
    after: frozenset[str]
    """What may follow it in the same detail."""


class _Pattern(NamedTuple):
    """A stand-in that is found as a whole, as the first group of `regex`."""

    kind: str
    letters: str
    """What a text must hold, once squashed, for the regex to be worth compiling."""
    regex: str
    real: Callable[[str], str]


def keys(text: str) -> list[str]:
    """The text's words and numbers, as they are compared."""
    return [_key(token) for token in _TOKEN.findall(text)]


def squashed(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class Restorer:
    def __init__(
        self, pairs: Sequence[Pair], plain: Iterable[str], sells: Callable[[str, str], bool]
    ) -> None:
        """`plain` is what the model was shown, with its stand-ins masked."""
        self._pairs, self._sells = pairs, sells
        self._plain = set(pairwise(["", *keys(MASK.join(plain)), ""]))
        self._plain_words = {word for word, _ in self._plain}
        self._patterns: list[_Pattern] = []
        self.words: dict[str, list[_Word]] = defaultdict(list)
        # The latest spelling comes first: a back end's is better than what the customer typed.
        for pair in reversed(pairs):
            self._patterns += _patterns(pair)
            for word in _words(pair):
                self.words[_key(word.pair.stand_in)].append(word)

    def restore(self, text: str, field: str = "") -> str:
        return rewritten(text, self.mentions(text, field))

    def mentions(self, text: str, field: str = "") -> list[Mention]:
        """In order. `field` is what the text's key says that it holds, if it is an argument."""
        held = squashed(text).lower()
        found = [
            Mention(*match.span(1), kind, real(match[1]))
            for kind, letters, regex, real in self._patterns
            if letters in held
            for match in re.finditer(regex, text, re.IGNORECASE)
        ]
        found = [m for m in found if m.kind != "birth_date" or m.real != text[m.start : m.end]]
        found += self._word_mentions(text, field)
        if field == DIGITS and not found:
            found += self._piece(text)
        taken: list[Mention] = []
        for mention in sorted(found, key=lambda m: (m.start, -m.end)):
            if not taken or mention.start >= taken[-1].end:
                taken.append(mention)
        return taken

    def _piece(self, text: str) -> Iterator[Mention]:
        """An area code or the last four digits, in a field of their own."""
        for kind, real, stand_in, _ in self._pairs if len(digits := squashed(text)) > 2 else ():
            if kind in ("phone", "card") and (at := squashed(stand_in).find(digits)) >= 0:
                yield Mention(0, len(text), kind, refilled(squashed(real)[at:], text))

    def _word_mentions(self, text: str, field: str) -> Iterator[Mention]:
        tokens = list(_TOKEN.finditer(text))
        padded = ["", *(_key(token[0]) for token in tokens), ""]
        for token, before, key, after in zip(tokens, padded, padded[1:], padded[2:], strict=False):
            if not (words := self.words.get(key)):
                continue
            ranks = [_rank(word, before, after, field) for word in words]
            in_place, fits_field, _ = top = max(ranks)
            best = [word.pair for word, rank in zip(words, ranks, strict=True) if rank == top]
            if in_place or (
                (fits_field or _stands_alone(token, field))
                and not self._is_plain(before, key, after, field, fits_field)
            ):
                pair = next((pair for pair in best if pair.stand_in == token[0]), best[0])
                certain = len({_key(pair.real) for pair in best}) == 1
                yield Mention(*token.span(), pair.kind, _cased(pair, token[0]), certain)

    def _is_plain(self, before: str, key: str, after: str, field: str, fits_field: bool) -> bool:
        """Whether a word only looks like a stand-in: it is also a town, a product or a count."""
        if key in self._plain_words and field and not fits_field:
            return True
        beside = [pair for pair in ((before, key), (key, after)) if all(pair)]
        return any(pair in self._plain or self._sells(*pair) for pair in beside)


def rewritten(text: str, mentions: Iterable[Mention]) -> str:
    parts, done = [], 0
    for mention in mentions:
        parts += [text[done : mention.start], mention.real]
        done = mention.end
    return "".join(parts) + text[done:]


def _key(token: str) -> str:
    key = fold(token) if token[0].isalpha() else token.lower()
    return "#" if key in _UNITS else key


def _rank(word: _Word, before: str, after: str, field: str) -> tuple[int, bool, bool]:
    in_place = ("" != before == word.before) + (after in word.after)
    fits_field = word.pair.kind == ("name" if field in (FIRST_NAME, LAST_NAME) else field)
    at_its_end = not word.before if field == FIRST_NAME else field == LAST_NAME and not word.after
    return in_place, fits_field, at_its_end


def _stands_alone(token: re.Match[str], field: str) -> bool:
    """Whether it is unusual enough to be the stand-in wherever it is. `3` and `J` are not."""
    word, text = token[0], token.string
    if word[0].isdecimal():
        start = max(0, token.start() - 1)
        whole = re.compile(f"{_START}(?<![.,:/-]){word}{_END}(?![,:/-]\\d|%)")
        return len(word) > 2 and field != KEEP and bool(whole.search(text, start, token.end() + 4))
    return len(word) > 1 or (cjk.is_cjk(word) and text.startswith(_TITLES, token.end()))


def _cased(pair: Pair, written: str) -> str:
    """The real word in the letter case that the model gave its stand-in."""
    if written == pair.stand_in or not written[0].isalpha():
        return pair.real
    if written.isupper() or written.islower():
        return pair.real.upper() if written.isupper() else pair.real.lower()
    return pair.real.title()


def _words(pair: Pair) -> Iterator[_Word]:
    aligned = _aligned(pair)
    names = ["", *(_key(stand_in) for _, stand_in in aligned)]
    changed = {_key(new) for real, new in aligned if real != new and new.isalpha()}
    for place, (real, stand_in) in enumerate(aligned):
        if real != stand_in:
            after = set(names[place + 2 : place + 3])
            if stand_in[0].isdecimal():  # `3 North Abbott St` may lose its `North`.
                after |= changed
            kind = pair.kind if pair.kind in ("address", "postal_code") else "name"
            yield _Word(Pair(kind, real, stand_in), names[place], frozenset(after))


def _aligned(pair: Pair) -> list[tuple[str, str]]:
    """Each part of the real value with the part that stands for it."""
    kind, real, stand_in, language = pair
    if kind == "name" and language == "ja" and not real.isascii():
        return []  # Its parts change their lengths, so each is found as a whole.
    if kind in ("email", "username"):
        # They are made of the stand-ins of the owner's names, by which a model may greet them.
        values = (plain_email(real).lower(), stand_in)
        old, new = (NAME_WORD.findall(value.partition("@")[0])[:2] for value in values)
    elif kind in ("name", "address") or (kind == "postal_code" and squashed(real).isdecimal()):
        old, new = _parts(real, kind), _parts(stand_in, kind)
    else:
        return []
    return list(zip(old, new, strict=True)) if len(old) == len(new) else []


def _parts(value: str, kind: str) -> list[str]:
    parts: list[str] = []
    for match in (NAME_WORD if kind == "name" else ADDRESS_PART).finditer(value):
        if value[match.start() - 1 : match.start()] == "#":
            parts.append("#")
        if not cjk.is_cjk(part := match[0]):
            parts.append(part)
        else:
            surname, rest = cjk.split_name(part) if kind == "name" else ("", part)
            parts += filter(None, [surname, *rest])
    return parts


def _patterns(pair: Pair) -> Iterator[_Pattern]:
    kind, real, stand_in, language = pair
    if kind == "birth_date":
        yield _literal(kind, real, stand_in)
        yield from _any_layout(pair)
    elif kind == "name" and language == "ja" and not real.isascii():
        yield _literal(kind, real, stand_in)
        old, new = japanese_parts(real), japanese_parts(stand_in, made=True)
        yield from (
            _literal(kind, *part) for part in zip(old, new, strict=False) if len(old) == len(new)
        )
    elif kind == "email":
        real = plain_email(real)
        yield _literal(kind, real, stand_in)
        yield _literal(kind, real.partition("@")[0], stand_in.partition("@")[0])
    elif kind in _CODES and len(squashed(real)) > 2:
        yield _literal(kind, real, stand_in)
        yield from _regrouped(pair if kind == "secret" else pair._replace(real=in_digits(real)))
    elif kind in ("username", "ip") or (kind in ("name", "address") and not _aligned(pair)):
        yield _literal(kind, real.strip(), stand_in.strip())


def _literal(kind: str, real: str, stand_in: str) -> _Pattern:
    regex = f"{_START}({re.escape(stand_in)}){_END}"
    return _Pattern(kind, squashed(stand_in).lower(), regex, lambda _: real)


def _regrouped(pair: Pair) -> Iterator[_Pattern]:
    """The same letters and digits with other spacing, and the end of a phone or a card."""
    kind = pair.kind
    real, new = (squashed(EXTENSION.split(v)[0] if kind == "phone" else v) for v in pair[1:3])
    gap = r"[ ()./\u00a0\u2010-\u2015-]{0,3}" if kind in ("phone", "national_id") else "[ -]?"
    forms = [(_START, len(new))]
    if kind == "phone":
        # Only the last nine digits were changed, so any country code may come before them.
        forms += [("", min(9, len(new) - 1))] * (len(new) > 7) + [(_START, 7)]
    if kind in ("phone", "card", "iban"):
        forms.append((_LAST_FOUR + r"\W{0,3}", 4))
    for start, size in forms:
        regex = f"{start}({gap.join(new[-size:])})(?![0-9])"
        yield _Pattern(kind, new[-size:].lower(), regex, partial(refilled, real[-size:]))


def _any_layout(pair: Pair) -> Iterator[_Pattern]:
    """A date of birth that the model has put into a tool's layout, or into words."""
    old, new = birth_dates.parts(pair.real), birth_dates.parts(pair.stand_in)
    back = dict(zip(new, old, strict=False))
    back |= {
        century + n: century + o for n, o in back.items() if 31 < n < 100 for century in [1900]
    }

    def real(date: str) -> str:
        parts = birth_dates.parts(date)
        is_theirs = len(parts) == 3 and all(part in back for part in parts)
        return birth_dates.changed(date, back.__getitem__, pair.language) if is_theirs else date

    if len(old) == len(new) == 3:
        yield _Pattern(
            pair.kind, f"{max(new) % 100:02}", f"{_START}({birth_dates.ANY_LAYOUT})", real
        )

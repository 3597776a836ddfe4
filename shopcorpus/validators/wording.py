"""Whether two similar dialogues say the same thing. The word lists are in `wording.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from importlib.resources import files

import msgspec
from rapidfuzz.distance import OSA, Indel

from shopcorpus.schemas.conversation import Message

Sides = tuple[str, str, str]
"""What the customer, the shop and the tools said, without stand-ins."""

_SIDE = {"user": 0, "assistant": 1, "tool": 2}
# So many words buy one typo and one other changed word.
_WORDS_PER_EDIT = 25

_LISTS = tomllib.loads(files(__package__).joinpath("wording.toml").read_text(encoding="utf-8"))
_ENDINGS = _LISTS["negative_endings"].split()
_NEGATIONS = frozenset(_LISTS["negations"].split() + _ENDINGS)
_PREFIXES = _LISTS["negative_prefixes"].split()
_ENGLISH = frozenset(_LISTS["english"].split())
_FACTS = _NEGATIONS.union(*(words.split() for words in _LISTS["facts"].values()))
_COURTESIES = frozenset(_LISTS["courtesies"].split())
_IDIOMS = re.compile("|".join(_LISTS["idioms"]))
_ENDING = re.compile("|".join(_ENDINGS))

_HAN = "\u3400-\u9fff"
_CHINESE_WORDS = sorted(
    (word for word in _FACTS | _COURTESIES if len(word) > 1 and not word.isascii()),
    key=lambda word: (-len(word), word),
)
_WORD = re.compile(
    rf"[^\W\d_{_HAN}]+|(?:(?<!\S)-)?\d+(?:[.,:/]\d+)*|[$€£¥%]|{'|'.join(_CHINESE_WORDS)}|[{_HAN}]"
)


def sides_of(messages: Sequence[Message]) -> Sides:
    """Notes and system messages are left out: no example is trained on them."""
    sides: tuple[list[str], ...] = ([], [], [], [])
    for message in messages:
        side = sides[_SIDE.get(message.role, 3)]
        side.append(_without_stand_ins(message) if message.stand_ins else message.content)
        if message.calls:
            sides[2].append(_calls(message, messages))
        if message.media:
            side.extend(media.name for media in message.media)
    return "\n".join(sides[0]), "\n".join(sides[1]), "\n".join(sides[2])


def _without_stand_ins(message: Message) -> str:
    pieces, start = [], 0
    for span in message.stand_ins:
        pieces.append(message.content[start : span.start])
        start = span.end
    return " ".join([*pieces, message.content[start:]])


def _calls(message: Message, messages: Sequence[Message]) -> str:
    calls = [(call.name, call.arguments) for call in message.calls]
    text = msgspec.json.encode(calls, order="sorted").decode()
    # Arguments have no spans of their own, but repeat the stand-ins of the messages.
    known = {m.content[span.start : span.end] for m in messages for span in m.stand_ins}
    for stand_in in sorted(known, key=lambda value: (-len(value), value)):
        for form in (stand_in, *(f'"{part}"' for part in stand_in.split())):
            text = text.replace(form, "")
    return text


class Wording:
    def __init__(self, sides: Sides) -> None:
        self._sides = [_words(side) for side in sides]

    @cached_property
    def facts(self) -> bytes:
        """A hash of its numbers and of its words for amounts, dates and outcomes."""
        facts = (w for side in self._sides for w in side if w in _FACTS or w[-1].isdigit())
        return blake2b(" ".join(facts).encode(), digest_size=8).digest()

    @cached_property
    def _is_english(self) -> bool:
        words = self._sides[0] + self._sides[1]
        return sum(word in _ENGLISH for word in words) * 12 >= len(words)

    def repeats(self, other: "Wording") -> bool:
        """Whether they differ in no fact, and apart from courtesies in few words."""
        both = (self, other)
        allowed = min(sum(map(len, wording._sides)) for wording in both) // _WORDS_PER_EDIT
        typos = changed = 0
        for side, pair in enumerate(zip(self._sides, other._sides, strict=True)):
            for gap in _gaps(*pair):
                ours, theirs = (
                    [word for word in words if word not in _COURTESIES] for words in gap
                )
                if any(word[-1].isdigit() for word in ours + theirs) or _negates(ours, theirs):
                    return False
                if ours == theirs or "".join(gap[0]) == "".join(gap[1]):
                    continue
                is_english = "".join(ours + theirs).isascii() and all(w._is_english for w in both)
                if _is_typo(*gap) or _is_typo(ours, theirs):
                    typos += 1
                elif _changes_a_fact(ours, theirs, may_swap=not side or is_english):
                    return False
                else:
                    changed += max(len(ours), len(theirs))
        return changed <= allowed and typos <= allowed + 1


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    text = _ENDING.sub(r" \g<0> ", re.sub(r"\bn'", "ne ", text)).replace("'", "")
    return _WORD.findall(_IDIOMS.sub(" ", " ".join(text.split())))


def _gaps(ours: list[str], theirs: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The stretches in which two lists of words differ."""
    here = there = 0
    for block in Indel.editops(ours, theirs).as_matching_blocks():
        if (block.a, block.b) != (here, there):
            yield ours[here : block.a], theirs[there : block.b]
        here, there = block.a + block.size, block.b + block.size


def _is_typo(ours: list[str], theirs: list[str]) -> bool:
    one, other = "".join(ours), "".join(theirs)
    if not (one and other) or OSA.distance(one, other, score_cutoff=1) > 1:
        return False
    facts = [word for word in ours + theirs if word in _FACTS]
    if not facts:
        return True
    if not _FACTS.isdisjoint(ours) and not _FACTS.isdisjoint(theirs):
        return False
    # One letter off a short word or a negation is often another word: not, got; never, ever.
    return sorted(one) == sorted(other) or all(len(w) > 3 and w not in _NEGATIONS for w in facts)


def _negates(ours: list[str], theirs: list[str]) -> bool:
    """Whether one has a word that the other has behind a prefix: `legal` and `ilegal`."""
    pairs = ((ours, set(theirs)), (theirs, set(ours)))
    return any(p + w in other for one, other in pairs for w in one if w[3:] for p in _PREFIXES)


def _changes_a_fact(ours: list[str], theirs: list[str], *, may_swap: bool) -> bool:
    words = ours + theirs
    return (
        not _FACTS.isdisjoint(words)
        # No list has every outcome, but English tells one in the past tense. For the other
        # languages no such mark is known, so there the shop may not swap any words.
        or any(word.endswith("ed") and word != "need" for word in words)
        or (bool(ours and theirs) and not may_swap)
    )

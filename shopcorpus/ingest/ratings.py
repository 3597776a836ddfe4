"""What ratings and other scores mean: the scale that each is on, worked out from its file."""

import pickle
import re
import shlex
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from shopcorpus.errors import RefusedError
from shopcorpus.privacy.seal import Sealed
from shopcorpus.schemas.conversation import Dialogue, Score
from shopcorpus.schemas.row import Row

RATING = "rating"

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_WORDS = {word: kind == "good" for kind, words in _TABLES["words"].items() for word in words}
_NUMBER = re.compile(
    r"([+-]?\d+(?:[.,]\d+)?(?:e-\d+)?) ?(?:(?:/|out of|of) ?([1-9]\d*)|(%))?(?: ?stars?|星|分)?"
)
_unpacked = msgspec.msgpack.Decoder(Dialogue).decode
_STRAYS = 0.02
"""The share of values that may be off a scale, as a slip or a code for "not rated" is."""
_ENOUGH = 20
"""So many ratings would have shown the top of a longer scale."""


class Scale(NamedTuple):
    worst: float
    best: float

    def __str__(self) -> str:
        return f"{self.worst:g}..{self.best:g}"

    def liked(self, value: float) -> bool | None:
        """The top fifth is good, and the lowest two fifths are bad."""
        low, high = sorted(self)
        if not low <= value <= high:
            return None
        value, start = (value if self.best == high else low + high - value), min(low, 0)
        share = (value - start) / (high - start)
        return False if share <= 0.4 or value == low else True if share >= 0.8 else None


_UNIT, _FIVE = Scale(0, 1), Scale(1, 5)
_USUAL = (_UNIT, Scale(-1, 1), _FIVE, Scale(0, 10), Scale(0, 100))


def liked(value: str, best: int) -> bool | None:
    """What one value means, where the top of its scale is known."""
    verdict, number = _read(value)
    return verdict if number is None else Scale(0, best).liked(number)


class Ratings:
    """Fills in `Score.liked`. `given` has the scales that the user named."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {name.lower(): _parsed(scale) for name, scale in given.items()}
        self._seen: dict[str, dict[str, Counter[float]]] = defaultdict(lambda: defaultdict(Counter))
        self._found: dict[tuple[str, str], Scale] = {}
        self._meanings: dict[str, set[str]] = defaultdict(set)

    def scales(self) -> dict[str, str]:
        """How the scores of each name were read."""
        return {name: " or ".join(sorted(ways)) for name, ways in self._meanings.items()}

    def judged(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The same rows. From the first bare number on, they wait on disk for the last one."""
        rows = iter(rows)
        for row in rows:
            judged = _with_scores(row, self._liked)
            if self._seen:
                break
            yield judged
        else:
            return
        # They are not yet redacted, so the file has no name and cannot outlive us.
        with tempfile.TemporaryFile() as waiting:
            pickle.dump(_packed(row), waiting)
            for row in rows:
                _with_scores(row, self._liked)
                pickle.dump(_packed(row), waiting)
            self._settle()
            end = waiting.tell()
            waiting.seek(0)
            while waiting.tell() < end:
                row = _unpacked(kept) if isinstance(kept := pickle.load(waiting), bytes) else kept
                yield _with_scores(row, self._liked)

    def _liked(self, file: str, score: Score) -> bool | None:
        """Until its scale is settled, a bare number is only counted."""
        name, about = score.name, _subject(score.name)
        said, number = _read(score.value)
        if name.lower() in self._given:
            scale = self._given[name.lower()]
            self._meanings[name].add(str(scale or "no verdict"))
            if scale and number is None and said is not None:
                return said == (scale.best > scale.worst)
            return scale and (score.liked if number is None else scale.liked(number))
        if about == "measure" or (not about and score.liked is None):
            self._meanings[name].add("no verdict")
            return None
        if score.liked is not None or number is None:
            self._meanings[name].add("high is bad" if about == "harm" else "as written")
            return _verdict(about, said if score.liked is None else score.liked)
        if scale := self._found.get((name, file)):
            return _verdict(about, scale.liked(number))
        self._seen[name][file][round(number, 3)] += 1  # A judge's fractions are all different.
        return None

    def _settle(self) -> None:
        for name, files in self._seen.items():
            about = _subject(name)
            own = {file: _scale_of(values, about) for file, values in files.items()}
            shown = set(own.values()) - {None}
            for file, values in files.items():
                scale = own[file]
                if scale is None and len(shown) == 1:  # A quiet day's file, among fuller ones.
                    scale = next((s for s in shown if s and _holds(s, values)), None)
                elif scale == _FIVE and values.total() < _ENOUGH and Scale(0, 10) in shown:
                    scale = None
                if scale is None:
                    raise RefusedError(_question(file, name, values), [file])
                self._found[name, file] = scale
                self._meanings[name].add(f"{scale}, high is bad" if about == "harm" else str(scale))


def _packed(row: Row) -> bytes | Row:
    """Several times quicker than pickle, which takes the rows that it cannot hold."""
    try:
        return msgspec.msgpack.encode(row) if type(row) is Dialogue else row
    except (UnicodeEncodeError, OverflowError):
        return row


def _with_scores(row: Row, look: Callable[[str, Score], bool | None]) -> Row:
    def judged(scores: tuple[Score, ...]) -> tuple[Score, ...]:
        return tuple(Score(s.name, s.value, look(row.source, s)) for s in scores)

    # A served chat is sealed against any change, and its rating is always out of five.
    if not isinstance(row, Dialogue) or isinstance(row, Sealed):
        return row
    if any(message.scores for message in row.messages):
        messages = (replace(m, scores=judged(m.scores)) if m.scores else m for m in row.messages)
        row = replace(row, messages=tuple(messages))
    if not (row.rating or row.scores):
        return row
    # A reader that gives the rating a score of its own knows the help desk's scale.
    known = tuple(score for score in row.scores if row.rating and score.name == RATING)
    rating = known or judged((Score(RATING, row.rating),) if row.rating else ())
    return replace(row, scores=rating + judged(tuple(s for s in row.scores if s not in known)))


def _verdict(about: str, is_high: bool | None) -> bool | None:
    return is_high if about != "harm" else False if is_high else None


def _parsed(scale: str) -> Scale | None:
    return None if scale == "none" else Scale(*map(float, scale.split("..")))


@lru_cache(maxsize=1024)
def _subject(name: str) -> str:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((kind for kind, found in _TABLES["names"].items() if re.search(found, words)), "")


@lru_cache(maxsize=1024)
def _read(value: str) -> tuple[bool | None, float | None]:
    """The verdict of a value that needs no scale, such as `good` or `4/5`; or else its number."""
    text = " ".join(value.lower().replace("_", " ").split())
    if text in _WORDS or not (match := _NUMBER.fullmatch(text)):
        return _WORDS.get(text), None
    number = float(match[1].replace(",", "."))
    if match[2] or match[3]:
        return Scale(0, int(match[2] or 100)).liked(number), None
    if 101 <= abs(number) <= 103:  # Freshdesk's codes, whichever way they were exported.
        return number > 0, None
    return None, number


def _holds(scale: Scale, values: Counter[float]) -> bool:
    """Beside stars, 0 and -1 stand for "not rated"."""
    low = -1 if scale.best > 1 else scale.worst
    strays = sum(count for value, count in values.items() if not low <= value <= scale.best)
    return strays <= _STRAYS * values.total()


def _scale_of(values: Counter[float], about: str) -> Scale | None:
    """The shortest usual scale that holds the values, unless they could be the foot of another."""
    scale = next((scale for scale in _USUAL if _holds(scale, values)), None)
    if scale == _UNIT and about == "grade" and values.keys() in ({0}, {1}):
        return None  # Thumbs up or one star? Thumbs down or not rated?
    return scale if scale and (scale.best == 1 or any(map(scale.liked, values))) else None


def _question(file: str, name: str, values: Counter[float]) -> str:
    low, high = min(values), max(values)
    seen = f"is always {low:g}" if low == high else f"runs from {low:g} to {high:g}"
    ends = [scale for scale in _USUAL if scale.worst <= low and high <= scale.best][:2]
    ends += [Scale(low, high)] if low < high else [] if ends else [Scale(0, high)]
    prefix = "" if name == RATING else f"{name}="
    options = [f"--scale {shlex.quote(f'{prefix}{end}')}" for end in ends]
    return (
        f"{file}: cannot tell the scale of `{name}`, which {seen}. Give its worst and best values, "
        f"as in {' or '.join(options)}, or --scale {shlex.quote(f'{prefix}none')} if it is no "
        "verdict. logs.scales in shopcorpus.toml says so for good."
    )

"""Turns acts into words, from the files in `phrasings/`.

A key is `file.name`. Each file has a `customer` and an `agent` table per language, whose
entries are lists of templates. Every fifth customer template is kept for the test split.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from random import Random

from shopcorpus.schemas.ids import Split
from shopcorpus.schemas.row import Record

FOLDER = Path(__file__).with_name("phrasings")

_RESERVED_EVERY = 5
_SLOT_OR_WORD = re.compile(r"\{\w+\}|[a-z]{4,}")


class Line(Record, frozen=True):
    """One act of the customer. Each fact appears in its wording exactly as it is here."""

    key: str
    facts: dict[str, str] = {}


@cache
def phrasings(file: str) -> dict[str, dict[str, dict[str, list[str]]]]:
    return tomllib.loads((FOLDER / f"{file}.toml").read_text(encoding="utf-8"))


class Voice:
    def __init__(self, rng: Random, language: str, split: Split, typos: float = 0) -> None:
        self._rng = rng
        self._language = language
        self._split = split
        self._typos = typos

    def customer(self, line: Line) -> str:
        templates = self._templates("customer", line.key)
        reserved = templates[_RESERVED_EVERY - 1 :: _RESERVED_EVERY]
        usual = [template for template in templates if template not in reserved]
        template = self._rng.choice(reserved if reserved and self._split == "test" else usual)
        return _SLOT_OR_WORD.sub(self._mistype, template).format_map(line.facts)

    def agent(self, key: str, **facts: object) -> str:
        return self._rng.choice(self._templates("agent", key)).format_map(facts)

    def _templates(self, speaker: str, key: str) -> list[str]:
        file, name = key.split(".")
        return phrasings(file)[self._language][speaker][name]

    def _mistype(self, match: re.Match[str]) -> str:
        word = match[0]
        if word[0] == "{" or self._rng.random() >= self._typos * len(word):
            return word
        at = self._rng.randrange(1, len(word) - 1)
        slip = self._rng.choice(
            [word[at + 1] + word[at], word[at + 1], word[at] + word[at : at + 2]]
        )
        return word[:at] + slip + word[at + 2 :]

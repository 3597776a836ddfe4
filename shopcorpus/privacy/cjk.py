"""Chinese and Japanese, where no spaces or capital letters mark a word or a name."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from shopcorpus.privacy.words import CJK, HAN, KANA, WORDS, listed, names

_ONLY_CJK = re.compile(f"[{CJK}·・]+")
_KANA = re.compile(f"[{KANA}]")
_SCRIPTS = re.compile(f"[{HAN}ヶケノ]+(?<![ケノ])|[\u3041-\u309f][\u3041-\u309fー]*|[{KANA}]+")
_KATAKANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
_LONGEST = 4000
"""Characters. Sudachi refuses a much longer text."""
_IN_USE = threading.Lock()


def is_cjk(text: str) -> bool:
    return bool(_ONLY_CJK.fullmatch(text))


def has_kana(text: str) -> bool:
    return bool(_KANA.search(text))


def words(run: str, language: str) -> list[tuple[str, str]]:
    """The words of a run of characters, each with its part of speech, by jieba or Sudachi."""
    if language != "ja":
        import rjieba

        tagged: list[tuple[str, str]] = rjieba.tag(run)
        return tagged
    pieces = (run[at : at + _LONGEST] for at in range(0, len(run), _LONGEST))
    with _IN_USE:  # One tokenizer serves one thread at a time.
        return [
            (word.raw_surface(), " ".join(word.part_of_speech()[:4]) + " ?" * word.is_oov())
            for piece in pieces
            for word in _sudachi().tokenize(piece)
        ]


def roles(char: str, language: str) -> Iterator[str]:
    """A character's script, and the parts of names that it is known from."""
    script = "hiragana" if char < "\u30a0" else "katakana"
    yield script if has_kana(char) else "han"
    if language == "zh" and char in WORDS["chinese"]["surnames"]:
        yield "surname"
    if language == "zh" and char in listed("zh_given"):
        yield "list given"
    yield from (
        f"{language} in {part}" for part, chars in _name_characters().items() if char in chars
    )


def listed_stretches(run: str, language: str) -> list[tuple[str, ...]]:
    """For each character, the lists that have a stretch of the run with it, and where in that."""
    found: list[tuple[str, ...]] = [()] * len(run)
    entries = _entries(language)
    for start in range(len(run) - 1):
        for entry, name in entries.get(run[start : start + 2], ()):
            if run.startswith(entry, start):
                for at in range(len(entry)):
                    place = f"{at == 0:d}{at == len(entry) - 1:d}{len(entry) > 2:d}"
                    found[start + at] += (f"{name} {place}",)
    return found


def split_name(name: str, language: str = "zh") -> tuple[str, str]:
    """A surname, which is empty for a name like 小梅, and the rest."""
    if language != "ja":
        surnames = WORDS["chinese"]["surnames"]
        size = 2 if name[:2] in surnames else 1 if name[0] in surnames or len(name) > 2 else 0
    elif len(scripts := _SCRIPTS.findall(name)) > 1:
        size = len(scripts[0])
    else:
        first, sort = words(name, language)[0]
        is_long = len(name) > (5 if has_kana(name) else 3)
        size = len(first) if "人名" in sort else len(name) // 2 if is_long else len(name)
        size = 0 if first == name and sort.endswith(" 名") else size
    return name[:size], name[size:]


@cache
def _entries(language: str) -> dict[str, list[tuple[str, str]]]:
    """By their first two characters."""
    own = ("ja_surnames", "ja_given", "ja_kana") if language == "ja" else ()
    found: dict[str, list[tuple[str, str]]] = {}
    for name in ("brands_cjk", *own):
        spellings = listed(name) | {entry.translate(_KATAKANA) for entry in listed(name)}
        for entry in sorted(spellings):
            found.setdefault(entry[:2], []).append((entry, name))
    return found


@cache
def _sudachi() -> Any:
    from sudachipy import Dictionary

    return Dictionary(dict="small").tokenizer()


@cache
def _name_characters() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name, listings in names().items():
        for listing in listings if is_cjk(name) and not has_kana(name) else ():
            found.setdefault(listing.replace("female", "first"), set()).update(name)
    for name, listing in (("ja_surnames", "last ja"), ("ja_given", "first ja")):
        found[listing].update(*(entry for entry in listed(name) if not has_kana(entry)))
    return dict(sorted(found.items()))

"""What the tagger is told about a token. After any change here, train it again."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from shopcorpus.privacy import cjk, cues
from shopcorpus.privacy.language import ALPHABETIC
from shopcorpus.privacy.spelling import month_of
from shopcorpus.privacy.tokens import Character
from shopcorpus.privacy.words import (
    dictionary,
    fold,
    has_frequencies,
    is_typo,
    lists,
    names,
    zipf,
)

# A token's signals are its topics and these. A text has those of all its tokens.
DOUBT = cues.ANY_TOPIC + 1
"""It could be a detail whatever stands around it."""
LONG_NUMBER = DOUBT << 1
"""It could be part of a phone, a card or an id."""
FOREIGN = DOUBT << 2
"""It is an everyday word only in another language."""
CAPITALISED = DOUBT << 3

Described = tuple[list[str], int]
"""Features and signals."""

_CODE = re.compile(r"[\d_]")
_RUNS = re.compile(r"(.)\1+")
_YEAR = re.compile(r"(?<!\d)(?:19[2-9]\d|20[0-3]\d)(?=(?:[01]\d[0-3]\d)?(?!\d))")
_SHAPES = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "0" * 10 + "a" * 26 + "A" * 26
)
_NAME_LISTS = frozenset(("first_names", "word_names"))


def of_word(word: str, language: str) -> Described:
    """A word, a code or a mark."""
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word).replace("’", "'").replace("\u2010", "-")
    # Chinese and Japanese chats take their alphabetic words from English.
    language = language if language not in ("zh", "ja") and has_frequencies(language) else "en"
    if _CODE.search(word):
        return _code(word, language)
    if word[0].isalpha():
        return _word(word, language)
    classes = cues.classes(word) if word == "〒" else []
    return [f"mark {word[: 1 + (word[0] == chr(39))]}", *_named(classes)], cues.topics(classes)


def of_edges(edges: int, word: str) -> str:
    return f"edges {edges} {word[0].isalnum()}"


def of_character(token: Character) -> Described:
    word, sort, at, language, stretches = token
    char, classes, level = word[at], cues.classes(word), int(zipf(word, language))
    place = f"{at == 0:d}{at == len(word) - 1:d}"
    features = [
        f"word {word}",
        f"char {char}",
        f"{language} {sort}",
        f"{language} {sort} {place}",
        f"{language} {sort} zipf {level // 2}",
        f"{language} zipf {level} {len(word) > 1}",
        f"{language} char zipf {int(zipf(char, language))}",
        f"{language} place {place} {min(len(word), 4)} {level > 0}",
        *_named(classes),
        *cjk.roles(char, language),
        *(f"list {stretch}" for stretch in stretches),
    ]
    return features, cues.topics(classes) | DOUBT


def of_context(role: str, language: str, size: int, signals: int, **topics: int) -> list[str]:
    """What every token of a message is told: who wrote it, and which topics are in the air."""
    features = [f"role {role}", f"language {language}", f"tokens {min(size.bit_length(), 6)}"]
    features.append(f"capitals {bool(signals & CAPITALISED)}")
    for source, bits in (topics | {"has": signals}).items():
        features += _topics(source, bits)
    return features


@lru_cache(4096)
def _topics(source: str, bits: int) -> list[str]:
    return [f"{source} {name}" for name, bit in cues.TOPICS.items() if bits & bit]


def _named(classes: list[str]) -> list[str]:
    return [f"cue {name}" for name in classes]


def _word(word: str, language: str) -> Described:
    lower, folded = word.lower(), fold(word) or word
    case = "lower" if word == lower else "title" if word[1:] == lower[1:] else "mixed"
    case = "upper" if word.isupper() else case
    often, count = zipf(lower, language, rare=True), dictionary(language).get(lower, 0)
    level, classes, listed = int(often), cues.classes(lower), _listings(lower, folded, language)
    elsewhere = [zipf(lower, other) for other in ALPHABETIC if other != language]
    features = [
        f"word {folded}",
        f"start {folded[:3]}",
        *(f"end {folded[-size:]}" for size in (2, 3, 4) if len(folded) > size),
        f"case {case}",
        f"case {case} {language == 'de'} {level}",
        f"letters {min(len(word), 14)}",
        f"zipf {int(often * 2)}",
        # A name is about as common in every language, while a word belongs to one.
        f"abroad {sum(map(bool, elsewhere))} {level}",
        f"dictionary {language} {count.bit_length() // 2} {level}",
        f"dictionary {count > 0} {case}",
        *(f"list {name}" for name in listed),
        f"list {listed[0] if listed else 'none'} {level} {count > 0}",
        *_named(classes),
        *(_forms(lower, language, often) if often else _unknown(lower, language)),
    ]
    if language != "en":
        features.append(f"english {int(zipf(lower, 'en'))} {level}")
    if month_of(folded):
        features.append("month")
    if word[0] > "\u024f":
        features.append("other script")
    if case == "lower" or language == "de":
        is_plain = often > 3.2 and count > 0 and _NAME_LISTS.isdisjoint(listed)
        is_plain &= "own first" not in listed and (case == "lower" or "own last" not in listed)
    else:
        is_plain = often > 4.2 and _NAME_LISTS.isdisjoint(listed) and "own" not in "".join(listed)
    is_plain = (is_plain or (often > 5.7 and "word_names" not in listed)) and (
        "digit" not in classes or often > 6
    )
    signals = cues.topics(classes) | DOUBT * (not is_plain) | CAPITALISED * (case == "title")
    return features, signals | FOREIGN * (max(elsewhere) > max(5.5, often + 1.2))


def _listings(word: str, folded: str, language: str) -> list[str]:
    listings = names().get(word) or names().get(folded) or ()
    found = {
        f"{'own' if where == language else 'some'} {'last' if sort == 'last' else 'first'}"
        for sort, where in map(str.split, listings)
    }
    ours = lists().get(folded, ()) or [
        n for n in lists().get(folded.removesuffix("s"), ()) if n == "goods"
    ]
    return [*ours, *sorted(found), *["many"] * (len(listings) > 4)]


def _forms(word: str, language: str, often: float) -> Iterator[str]:
    """Only words are inflected, and only names have a possessive nearly as common as themselves."""
    stem = word.removesuffix("e")
    forms = {"s": word + "s", "'s": word + "'s", "n": word + "n", "ing": stem + "ing"}
    for ending, form in (forms | {"ed": stem + "ed", "cut": word[:-1]}).items():
        if other := zipf(form, language, rare=True):
            yield f"form {ending} {max(-3, min(1, round(other - often)))}"


def _unknown(word: str, language: str) -> Iterator[str]:
    if is_typo(word, language):
        yield "typo"
    for cut in range(1, min(len(word) - 2, 20)):
        left, right = word[:cut], word[cut:]
        if len(right) > 3 and right in names() and (cut == 1 or left in names()):
            yield "names joined"
            return
        if cut > 3 and zipf(right, language) and zipf(left.removesuffix("s"), language):
            yield f"words joined {'goods' in lists().get(fold(right), ())}"
            return


def _code(code: str, language: str) -> Described:
    """A token with a digit or an underscore."""
    shape = code.translate(_SHAPES)
    digits = shape.count("0")
    features = [
        f"shape {shape[:20]}",
        f"outline {_RUNS.sub(lambda run: run[1], shape)[:7]}",
        f"marks {''.join(sorted(set(shape)))[:5]}",
        f"digits {min(digits, 20)} {code.isdigit()}",
        f"size {min(len(code), 24) // 2}",
    ]
    if code[0].isdigit():
        features += (f"first {code[0]}", f"first {code[0]} {min(digits, 20)} {language}")
        if len(code) < 3 and code.isdecimal():
            features.append(f"small {(int(code) > 12) + (int(code) > 31)}")
    if year := _YEAR.search(code):
        features.append(f"year {(year[0] > '2009') + (year[0] > '2019')}")
    for part in [] if code.isdigit() else cues.PARTS.findall(code)[:4]:
        features.append(f"part {(lower := part.lower())}")
        if len(part) > 2:
            level = int(zipf(lower, language) or zipf(lower, "en"))
            features.append(f"inside {lower in names()} {level} {part.isupper()}")
            features += _unknown(lower, "en") if not level and not part.isupper() else ()
            features += (
                f"inside {name}" for name in (*cues.classes(lower), *lists().get(lower, ()))
            )
    return features, DOUBT | LONG_NUMBER * (digits > 1)

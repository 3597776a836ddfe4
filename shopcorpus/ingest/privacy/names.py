"""People's names in alphabetic scripts, from what a word is and what stands around it.

The letters in this file are the sorts of tokens that `text._sort` explains.
"""

import re
from collections.abc import Iterator

from shopcorpus.ingest.privacy.lexicon import WORDS, lexicon
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import KEEP, SORTS, Find, Tokens

_NONE, _WEAK, _STRONG = range(3)
_CUES = dict.fromkeys(WORDS["cues"]["weak"], _WEAK) | dict.fromkeys(
    WORDS["cues"]["strong"], _STRONG
)
_AFTER, _THINGS = WORDS["cues"]["after"], WORDS["cues"]["things"]
_NOT_A_PERSONS = WORDS["labels"]["order"] | {"brand", "company", "file", "store", "street", "user"}
_COLOURS, _PARTICLES = WORDS["english"]["colours"], WORDS["english"]["particles"]
_BRANDS, _TOWN_PREFIXES = WORDS["english"]["brands"], WORDS["english"]["town_prefixes"]

# Weak sorts can start a name only in an answer, after a cue, or before more of a name.
_ANY_START = re.compile("[NnAaBbUuTtMmW]")
_START = re.compile(r"[NnAUT]|(?:(?<=c)|(?<=c[,.]))[aBbutMW]|[aBuM](?=[Iip.NnUu])|W(?=I)")
_ALONE = re.compile(r"(?:[NnAaBbUuTtMmW][NnAaBbUuTtMmWIip]{1,3}|[NnAau]w)[,.\n0]")
_UNTELLING = re.compile(r"[nut]|(?<![^.,\n])[UT](?![NUT])")
_ACTION = re.compile("[UT]W[WB]")
_LINK = re.compile(r"(?:I\.?|i\.?|p){0,3}")
_CLAUSE_END = ".,\n0"
_MAX_WORDS = 5
_SHORT_ANSWER = 20


def names(text: str, asked: bool, shop: Shop) -> Iterator[Find]:
    """`asked` says that the text answers a request for a name."""
    tokens = Tokens(text, SORTS)
    unknown = tokens.shape.count("u") + tokens.shape.count("t")
    if unknown > 2 and 4 * unknown > len(tokens.shape) and not asked:
        # In another language every word is unknown, so only capitals inside a sentence tell.
        tokens.shape = _UNTELLING.sub("w", tokens.shape)
    shape, position = tokens.shape, 0
    search = (_ANY_START if asked else _START).search
    while start := search(shape, position):
        first = start.start()
        position = first + 1
        cue = _cue(tokens, first, asked)
        if not cue and shape[first] in "Wbt" and shape[position] != "I":
            continue
        # An answer such as `Grace Hill` outranks the catalog, but `Air Purifier` does not.
        doubtful = cue < _STRONG or shape[first] in "WB"
        if doubtful and (size := _known_thing(tokens, first, shop)):
            position = first + size
            if size > 1:
                yield tokens.find(first, position, KEEP)
            continue
        stop, size = _extent(tokens, first, cue)
        if not cue and _is_action(tokens, first):
            position = first + 3
        elif not cue and (shape[stop] in "gG" or shop.sells(_lower(tokens, first, stop))):
            position = stop
        elif _is_name(tokens, first, stop, size, cue):
            if shape[first - 2 : first] == "I." and first > 1:
                first -= 2
            yield tokens.find(first, stop, "name")
            position = stop


def is_whole_name(text: str, shop: Shop) -> bool:
    """Whether a field that may hold the name of a person or of a thing holds a person's."""
    tokens = Tokens(text, SORTS)
    shape = tokens.shape.lower()
    fits = re.fullmatch(r"[namu][nabmutpi.]{0,5}\n", shape) and shape != "u\n"
    return bool(fits) and not shop.sells(_lower(tokens, 0, len(shape) - 1))


def _lower(tokens: Tokens, first: int, stop: int) -> list[str]:
    return [word.lower() for word in tokens.words[first:stop]]


def _cue(tokens: Tokens, first: int, asked: bool) -> int:
    words, shape = tokens.words, tokens.shape
    last = first - 1
    if last > 0 and shape[last] in ",.":
        # A full stop ends the cue's sentence, unless it ends a title.
        last -= shape[last] == "," or len(words[last - 1]) <= 4
    cue = _NONE
    if last >= 0 and shape[last] in "cabAB":
        word, earlier = words[last].lower().replace("’", "'"), words[last - 1].lower()
        cue = _CUES.get(f"{earlier} {word}") or _CUES.get(word, _NONE)
        if cue == _STRONG and not _NOT_A_PERSONS.isdisjoint(_lower(tokens, max(0, last - 2), last)):
            return _NONE
        if word == "name" and words[first - 1] == "," and shape[first] in "WB":
            return _NONE  # A table's header.
        if word in ("miss", "name", "names") and shape[first].islower() and last == first - 1:
            cue = _WEAK
        if cue == _WEAK and shape[first - 1] == ".":
            cue = _NONE
    # A long message is about much else, so only a likely name in it is taken for the answer.
    answers = asked and (len(shape) <= _SHORT_ANSWER or shape[first] in "NnUu")
    if answers and cue < _STRONG and (cue or shape[first - 1] in ",.\n0fc"):
        # Two to four words that make up a whole clause are the answer, whatever they are.
        alone = _ALONE.match(shape, first) and (cue or shape[first - 1] not in "fc")
        return _STRONG if alone else _WEAK
    return cue


def _known_thing(tokens: Tokens, first: int, shop: Shop) -> int:
    """How many words from `first` on are a brand, a place or part of a product's title."""
    word, following = tokens.words[first].lower(), tokens.words[first + 1].lower()
    pair, places = f"{word} {following}", lexicon().places
    if pair in _BRANDS or pair in places or shop.has_pair(word, following):
        return 2
    if word in _TOWN_PREFIXES and tokens.shape[first + 1] in "NnAUuT":
        return 2
    if tokens.shape[first + 1] in "NnUI":
        return 0
    thing = word in _BRANDS or word + following in _BRANDS or word in places
    return int(thing or shop.has_pair(tokens.words[first - 1].lower(), word))


def _is_action(tokens: Tokens, first: int) -> bool:
    """An app, a verb and its object in title case, such as `Asana Create Task`."""
    titled = _ACTION.match(tokens.shape, first)
    return bool(titled) and lexicon().is_verb(tokens.words[first + 1].lower())


def _extent(tokens: Tokens, first: int, cue: int) -> tuple[int, int]:
    """Where a name that began at `first` would stop, and how many words it would have."""
    shape, stop, size = tokens.shape, first + 1, 1
    while size < _MAX_WORDS:
        link = _LINK.match(shape, stop)
        index = link.end() if link else stop
        if not _continues(tokens, first, index, size, cue):
            break
        stop, size = index + 1, size + 1
    if shape[stop] == "I" and shape[stop + 1] in _CLAUSE_END:
        stop += 1
    return stop, size


def _continues(tokens: Tokens, first: int, index: int, size: int, cue: int) -> bool:
    shape = tokens.shape
    sort = shape[index]
    if sort in "NnUT":
        return True
    if sort in "ABMW":
        return (
            size == 1
            or tokens.words[index - 1].lower() in _PARTICLES
            or (sort != "W" and shape[index - 1] != ".")
        )
    if sort not in "abutwm" or shape[index - 1] == ".":
        return sort == "u"
    word, ends = tokens.words[index].lower(), shape[index + 1] in _CLAUSE_END
    if sort == "w" and tokens.words[index].isupper() and not tokens.words[first].isupper():
        return False  # An acronym.
    if size > 1:
        return sort == "u" and shape[first].islower()
    if cue == _STRONG and ends:
        return sort != "w" or not lexicon().is_everyday(word)
    if shape[first].isupper():
        return sort == "u" and ends
    if sort in "wm":
        return bool(cue or ends) and lexicon().is_rare(word)
    return sort == "u" or ends or (bool(cue) and not lexicon().is_everyday(word))


def _is_name(tokens: Tokens, first: int, stop: int, size: int, cue: int) -> bool:
    shape, word = tokens.shape, tokens.words[first].lower()
    sort, rest = shape[first], shape[first + 1 : stop]
    ends = shape[stop] in _CLAUSE_END or tokens.words[stop].lower() in _AFTER
    backed = not set(rest).isdisjoint("NnUu")
    if cue == _STRONG:
        return sort in "NnAUTMBWu" or ends or size > 1 or lexicon().is_rare(word)
    if sort in "WBb":
        return (backed and (sort == "B" or "I" in rest)) or (sort == "B" and cue > 0 and size > 1)
    if sort in "Mmt":
        return (backed and (sort == "M" or cue > 0)) or (sort == "M" and cue > 0 and ends)
    if sort == "a":
        everyday = lexicon().is_everyday(word)
        if cue:
            return backed or (ends and (size > 1 or not everyday))
        return backed and not everyday
    if cue:
        return sort in "NnUT" or size > 1 or ends or (sort == "A" and shape[first - 1] != ",")
    return _is_name_unprompted(tokens, first, stop, size)


def _is_name_unprompted(tokens: Tokens, first: int, stop: int, size: int) -> bool:
    shape, word, known = tokens.shape, tokens.words[first].lower(), lexicon()
    sort, rest = shape[first], shape[first + 1 : stop]
    if tokens.touches_previous(first) and shape[first - 1] in "./" and sort.islower():
        return False
    if sort == "u":
        return "n" in rest or "N" in rest
    if size > 1 and (sort in "Nn" or rest != "W"):
        return True
    before, after = tokens.words[first - 1].lower(), tokens.words[stop].lower()
    if before == ":":
        before = tokens.words[first - 2].lower()
    if before in _THINGS and not (sort == "N" and after == "'s"):
        return False
    if sort == "n":
        familiar = word in known.english_names or word not in known.counts
        return (
            familiar and len(word) > 3 and (word in known.english_names or not known.is_typo(word))
        )
    if sort == "N":
        return True
    opens = shape[first - 1] in ".\n" or tokens.words[first - 1] in '!?:"“*-•'
    if sort == "U":
        return len(word) > 2 and shape[first - 1] != "W"
    if word in _COLOURS and after not in _AFTER:
        return False
    if not opens:
        return shape[first - 1] != "W" and shape[stop] != "W" and (sort == "T" or size == 1)
    subject = size > 1 or after in ("is", "was", "has", "had", "and", ",")
    return sort == "A" and (after in _AFTER or (subject and not known.is_everyday(word)))

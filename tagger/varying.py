"""Makes new chats of the labelled ones, so that the tagger learns contexts and not values."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from string import ascii_lowercase, ascii_uppercase

from faker import Faker
from labelled import Chat, Piece, Turn
from layouts import Layouts
from wordfreq import top_n_list

from shopcorpus.privacy import cjk
from shopcorpus.privacy.cjk import has_kana, is_cjk
from shopcorpus.privacy.cues import classes
from shopcorpus.privacy.fields import looks_like_json
from shopcorpus.privacy.language import ALPHABETIC
from shopcorpus.privacy.words import dictionary, fold, listed, lists, names, zipf

_OWN_LOCALES = {
    "en": ["en_US", "en_GB", "en_IE", "en_IN", "en_CA", "en_AU", "en_NZ"],
    "de": ["de_DE", "de_AT", "de_CH"],
    "es": ["es_ES", "es_MX", "es_AR", "es_CO", "es_CL"],
    "fr": ["fr_FR", "fr_CA", "fr_CH"],
    "pt": ["pt_BR", "pt_PT"],
    "zh": ["zh_CN", "zh_CN", "zh_TW"],
    "ja": ["ja_JP"],
}
_OTHER_LOCALES = [
    *("it_IT", "nl_NL", "pl_PL", "cs_CZ", "hu_HU", "fi_FI", "sv_SE", "no_NO", "da_DK", "tr_TR"),
    *("hr_HR", "sl_SI", "ro_RO", "id_ID", "et_EE", "is_IS", "sk_SK", "de_DE", "es_ES", "fr_FR"),
    *("pt_PT", "ru_RU", "el_GR"),
]
_SWAPPED = {"name": 0.7, "thing": 0.5, "place": 0.5, "address": 0.5, "reference": 0.4}
_LISTS = (
    *("first_names", "last_names", "word_names", "brands", "towns", "brands_cjk"),
    *("zh_given", "ja_surnames", "ja_given", "ja_kana"),
)
_CODES = ("secret", "reference", "phone", "bank_account", "card", "national_id", "postal_code")
_ENDINGS = ("s", "y", "ed", "ing", "ish", "able", "less")
_LAID_OUT = 0.25
"""The share of chats that get a turn in a bot's layout."""
_WORD = re.compile(r"[^\W\d_]{4,}")


class Varier:
    def __init__(self, chats: Sequence[Chat], seed: int) -> None:
        self._rng = Random(seed)
        Faker.seed(seed)
        locales = {*_OTHER_LOCALES, *(name for own in _OWN_LOCALES.values() for name in own)}
        self._fakers = {locale: Faker(locale, use_weighting=False) for locale in sorted(locales)}
        self._values: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for chat in chats:
            for piece in (piece for turn in chat.turns for piece in turn.pieces):
                if piece.kind != "other":
                    self._values[chat.language, piece.kind, _form(piece)].append(piece.text)
        self._asides: dict[str, list[Turn]] = defaultdict(list)
        for chat in chats:
            for turn in chat.turns:
                is_plain = [piece.kind for piece in turn.pieces] == ["other"]
                if turn.role == "user" and is_plain and not re.search(r"\d|.{40}", turn.text):
                    self._asides[chat.language].append(turn)
        self._lists = {name: sorted(listed(name)) for name in _LISTS}
        self._rare = {
            language: [
                word
                for word in dictionary(language)
                if 1.5 < zipf(word, language, rare=True) < 4.2 and word not in names()
            ]
            for language in _OWN_LOCALES
        }
        self._ordinary = {language: _ordinary_words(language, chats) for language in _OWN_LOCALES}
        self._coined = {language: _coinages(language) for language in ALPHABETIC}
        self._layouts = Layouts(chats, self._rng, self._ordinary_word, self._coined)

    def vary(self, chat: Chat) -> Chat:
        turns = []
        for turn in chat.turns:
            # Not every question is answered at once.
            if turn.role == "user" and turns and self._rng.random() < 0.15:
                turns.append(self._rng.choice(self._asides[chat.language] or [turn]))
            turns.append(turn)
        if self._rng.random() < _LAID_OUT:
            turns.append(self._layouts.turn(chat))
        return Chat(chat.language, [self._turn(turn, chat.language) for turn in turns])

    def _turn(self, turn: Turn, language: str) -> Turn:
        pieces = [piece._replace(text=self._text(piece, language)) for piece in turn.pieces]
        if looks_like_json(turn.text):
            return Turn(turn.role, pieces)
        if self._rng.random() < 0.15:
            pieces = self._with_intruder(pieces, language)
        if self._rng.random() < 0.04:
            pieces = self._layouts.with_aside(pieces, language)
        hurried = 1.0 if turn.role == "user" else 0.4
        for change, chance in ((str.lower, 0.2), (str.upper, 0.02), (_unaccented, 0.12)):
            if self._rng.random() < chance * hurried and language not in ("zh", "ja"):
                pieces = [piece._replace(text=change(piece.text)) for piece in pieces]
        if self._rng.random() < 0.12 * hurried:
            pieces = [_unpunctuated(piece) for piece in pieces]
        return Turn(turn.role, pieces)

    def _with_intruder(self, pieces: list[Piece], language: str) -> list[Piece]:
        """What can only be a name is one wherever it stands, and a brand or a cry never is."""
        rng, at = self._rng, self._rng.randrange(len(pieces))
        text, gap = pieces[at].text, "" if language in ("zh", "ja") else " "
        if gap:
            cuts = [match.end() for match in re.finditer(" ", text)] + [0] * (at == 0) * 2
            new = self._intruder(language)
        else:
            cuts = [match.end() for match in re.finditer("[，。、？！给让找和跟のはと]", text)]
            name = rng.choice(self._values[language, "name", "c3"])
            new = Piece(self._cjk_name(name, language) or name, "name")
        if pieces[at].kind != "other" or not cuts or not new.text:
            return pieces
        cut = rng.choice(cuts)
        return [*pieces[:at], Piece(text[:cut]), new, Piece(gap + text[cut:]), *pieces[at + 1 :]]

    def _intruder(self, language: str) -> Piece:
        rng = self._rng
        if (chance := rng.random()) < 0.2:
            return Piece(self._invented(Piece("Brand", "thing"), language), "thing")
        if chance < 0.35:
            word = rng.choice(self._asides[language]).text.split()[0].strip(",.!?")
            return Piece(rng.choice([word, word + word[-1:] * 2, rng.choice(self._rare[language])]))
        fake = self._fakers[rng.choice(_OWN_LOCALES[language])]
        first = rng.choice([fake.first_name(), self._listed("first_names").title()])
        if rng.random() < 0.4:
            return Piece(f"{first} {fake.last_name()}", "name")
        is_more = {"word_names", "brands", "towns", "goods"} & set(lists().get(fold(first), ()))
        often = zipf(first.lower(), language) - zipf(
            first.lower(), "de" if language == "en" else "en"
        )
        return Piece(
            "" if is_more or (often > 1.2 and first.lower() in dictionary(language)) else first,
            "name",
        )

    def _text(self, piece: Piece, language: str) -> str:
        rng, (text, kind) = self._rng, piece
        if kind == "other":
            text = re.sub(
                r"\b\d{4}\b(?<!19..|20..)", lambda _: str(rng.randrange(1000, 10**4)), text
            )
            return _WORD.sub(lambda match: self._word(match[0], language), text)
        if rng.random() < _SWAPPED.get(kind, 0.35):
            invented = rng.random() < 0.5 and self._invented(piece, language)
            text = invented or self._borrowed(piece, language)
        if kind in _CODES and rng.random() < 0.6:
            if text.isupper() and text.isalnum() and kind != "postal_code":
                text = text[:2] + re.sub("[A-Z]", lambda _: rng.choice(ascii_uppercase), text[2:])
            text = text[:1] + re.sub(r"\d", lambda _: str(rng.randrange(10)), text[1:])
        return text

    def _borrowed(self, piece: Piece, language: str) -> str:
        """Names and brands travel between the languages that share an alphabet."""
        if piece.kind in ("name", "thing", "username") and piece.text.isascii():
            language = self._rng.choice([language, language, "en", "de", "es", "fr", "pt"])
        return self._rng.choice(self._values[language, piece.kind, _form(piece)] or [piece.text])

    def _invented(self, piece: Piece, language: str) -> str:
        rng, (text, kind) = self._rng, piece
        if kind == "reference" and text.lstrip("#").isdigit():
            return rng.choice(["", "#"]) + str(rng.randrange(1000, 10 ** rng.randint(4, 6)))
        if language not in ("zh", "ja"):
            return self._alphabetic(piece, language)
        if kind == "thing":
            return self._listed("brands_cjk")
        return self._cjk_name(text, language) if kind == "name" and is_cjk(text) else ""

    def _alphabetic(self, piece: Piece, language: str) -> str:
        rng, (text, kind) = self._rng, piece
        is_foreign = rng.random() < (0.4 if kind == "name" or language == "en" else 0.1)
        fake = self._fakers[rng.choice(_OTHER_LOCALES if is_foreign else _OWN_LOCALES[language])]
        if kind == "name":
            middle = [rng.choice(ascii_lowercase).upper() + rng.choice([".", ""])] * (
                rng.random() < 0.1
            )
            first = rng.choice([fake.first_name(), self._listed("first_names").title()])
            last = rng.choice([fake.last_name(), self._listed("last_names").title()])
            if rng.random() < 0.1:
                last = rng.choice([self._listed("word_names"), _made_up(rng, first, last)]).title()
            new = " ".join([first, *middle, last]) if " " in text else rng.choice([first, last])
        elif kind == "address" and rng.random() < 0.4:
            # Faker names its streets after people, but any word can name one.
            new = _WORD.sub(lambda match: self._street_word(match[0], language), text)
        elif kind == "address" and _form(piece) == "a0 ":
            new = fake.street_address()
        elif kind == "card":
            return str(fake.credit_card_number())
        elif kind == "phone":
            return str(fake.phone_number())
        elif kind == "secret" and _form(piece) == "a ":
            return " ".join(rng.choices(self._rare[language], k=rng.randint(2, 5)))
        elif kind == "secret" and _form(piece) == "a":
            new = rng.choice(self._rare[language]).title()
        elif kind == "place":
            region = getattr(fake, "administrative_unit", fake.city)()
            new = rng.choice([fake.city(), region, *[self._listed("towns").title()] * 2])
        elif kind == "thing":
            new = self._thing(text, language)
        else:
            return ""
        return new.lower() if text.islower() else new

    def _thing(self, text: str, language: str) -> str:
        rng = self._rng
        if rng.random() < 0.3:
            return " ".join(self._ordinary_word(language) for _ in range(2)).title()
        brand = self._listed("brands")
        if brand in names():
            return ""  # In doubt, a name is to be taken for a person's.
        words = rng.sample([brand, brand, *rng.choices(self._rare[language], k=1)], 2)
        gap = rng.choices([" ", "", "_"], [20, 2, 1])[0]
        return gap.join(
            dict.fromkeys(word.title() for word in words[: len(text.split()) + (gap != " ")])
        )

    def _listed(self, name: str) -> str:
        return self._rng.choice(self._lists[name])

    def _ordinary_word(self, language: str) -> str:
        return self._rng.choice(self._rng.choice(self._ordinary[language]))

    def _street_word(self, word: str, language: str) -> str:
        if classes(word.lower()) or zipf(word.lower(), language) > 5.5:
            return word
        return self._rng.choice([self._ordinary_word(language), self._listed("towns")]).title()

    def _cjk_name(self, name: str, language: str) -> str:
        fake = self._fakers[self._rng.choice(_OWN_LOCALES[language])]
        if language == "zh" and name[0] in "小阿老":
            return name[0] + self._rng.choice([fake.last_name(), fake.first_name()[-1]])
        if language == "zh":
            given = self._rng.choice(self._values[language, "name", "c3"])[1:]
            made = self._listed("zh_given") + self._listed("zh_given") * (len(name) > 2)
            given = self._rng.choice([given, fake.first_name(), made])
            return str(fake.last_name() + given * (len(name) > 1))
        if has_kana(name[0]):
            return self._listed("ja_kana") if name[0] < "\u30a0" else ""
        surname, given = self._listed("ja_surnames"), self._listed("ja_given")
        return surname + given if len(name) > 3 else self._rng.choice([surname, surname, given])

    def _word(self, word: str, language: str) -> str:
        """A word that nobody knows is more often a slip or a rare thing than a name."""
        rng, chance = self._rng, self._rng.random()
        if not self._rare[language] or chance > 0.05:
            return word
        if chance < 0.02:
            at = rng.randrange(1, len(word) - 1)
            slip = rng.choice(["", word[at] * 2, rng.choice(ascii_lowercase)])
            return word[:at] + slip + word[at + 1 :]
        if chance < 0.025:
            return word.title()
        if zipf(word.lower(), language) > 5:
            return word
        if word.istitle():
            return rng.choice(self._rare[language]).title()
        coined = self._coined[language] if rng.random() < 0.1 else []
        return rng.choice(coined or self._rare[language])


def _ordinary_words(language: str, chats: Sequence[Chat]) -> list[list[str]]:
    """The common ones, those of the chats, all, and goods. None is mainly a name."""
    if language in ("zh", "ja"):
        common = top_n_list(language, 8000)[300:]
        return [[w for w in common if len(w) > 1 and is_cjk(w) and _is_a_common_noun(w, language)]]
    said, named = Counter[str](), Counter[str]()
    for text, kind in (
        p for c in chats if c.language == language for t in c.turns for p in t.pieces
    ):
        if kind in ("other", "name"):
            (named if kind == "name" else said).update(re.findall(r"\w+", text.lower()))
    words = [
        word
        for word in dictionary(language)
        if len(word) > 2 and word.isalpha() and 2 < zipf(word, language, rare=True) < 5.7
        if said[word] > 4 * named[word] + 1 or not (named[word] or _is_listed_name(word))
    ]
    common = [word for word in words if zipf(word, language) > 4]
    goods = [word for word in words if "goods" in lists().get(fold(word), ())]
    return [group for group in (common, [w for w in words if said[w]], words, goods) if group]


def _is_a_common_noun(word: str, language: str) -> bool:
    return all(sort == "n" or "普通名詞" in sort for _, sort in cjk.words(word, language))


def _is_listed_name(word: str) -> bool:
    return word in names() or "names" in "".join(lists().get(fold(word), ()))


def _coinages(language: str) -> list[str]:
    """Words that the dictionary lacks, but that are made of its own: `squeezy`, `unboxing`."""
    known = dictionary(language)
    return [
        word
        for word in top_n_list(language, 200_000)
        if len(word) > 5 and word not in known and not _is_listed_name(word)
        for stem in {word.removesuffix(ending) for ending in _ENDINGS}
        if stem in known and not _is_listed_name(stem)
    ]


def _form(piece: Piece) -> str:
    """Values of one form can take each other's places."""
    text = piece.text
    if not text.isascii() and is_cjk(text[0]):
        return (
            f"c{min(len(text), 3)}" if piece.kind == "name" else f"c{any(map(str.isdigit, text))}"
        )
    letters, digits = any(map(str.isalpha, text)), any(map(str.isdigit, text))
    is_short = digits and not letters and len(text) < 7
    return "a" * letters + "0" * digits + " " * (" " in text) + "s" * is_short


def _made_up(rng: Random, first: str, last: str) -> str:
    """A name that is in no list."""
    return first[: rng.randint(3, 5)].strip() + last[-rng.randint(3, 5) :].strip().lower()


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


def _unpunctuated(piece: Piece) -> Piece:
    if piece.kind != "other":
        return piece
    return piece._replace(text=re.sub(r"[，。！？、]|[,.!?:](?= |$)", "", piece.text))

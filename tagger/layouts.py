"""Lays a chat's details out as a bot would, among ordinary words, measures and ids.

Such text is full of capitals and numbers, which in people's messages mostly mean a detail.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random
from string import ascii_uppercase

from labelled import DETAILS, Chat, Piece, Turn

from shopcorpus.privacy.cues import TOPICS, topics_of
from shopcorpus.privacy.fields import looks_like_json

# What opens it, each field, what parts the fields, and what closes it.
_TEXTS = (
    *(("", f"{bullet}KEY: VALUE", "\n", "") for bullet in ("", "- ", "- ", "  - ", "• ", "N. ")),
    *(("", field, "\n", "") for field in ("- **KEY:** VALUE", "**KEY**: VALUE", "N) KEY — VALUE")),
    *(("", field, "\n", "") for field in ("- VALUE", "• VALUE", "N. **VALUE**", "- KEY (VALUE)")),
    ("", "- KEY VALUE", "\n", ""),
    ("", "## KEY\nVALUE", "\n\n", ""),
    ("|---|---|\n", "| KEY | VALUE |", "\n", ""),
    ("", "KEY: VALUE", "; ", "."),
    ("", "KEY VALUE", ", ", "."),
)
_RECORDS = (
    *[("{", '"KEY": "VALUE"', ", ", "}")] * 3,
    ("```json\n{\n", '  "KEY": "VALUE"', ",\n", "\n}\n```"),
    ("{", "'KEY': 'VALUE'", ", ", "}"),
    ("", "KEY=VALUE", " ", ""),
)
_KEYS = {
    "name": "name full_name last_name customer owner signed_by contact author requested_by",
    "username": "user handle account_name user_id",
    "email": "email contact_email reply_to",
    "phone": "phone callback contact_number sms_to",
    "address": "address address1 street ship_to destination delivery_address",
    "postal_code": "zip postcode postal_code",
    "birth_date": "dob born date_of_birth",
    "secret": "password pin passcode door_code gift_code otp security_answer",
    "bank_account": "bank_account account_number routing",
    "card": "card card_number",
    "national_id": "passport ssn tax_id plate",
    "reference": "id order_id item_id product_id variant sku tracking new_item_ids",
    "place": "city state region country",
    "date": "date created_at delivered expected",
    "thing": "title product brand model",
}
_UNITS = "mm cm in inch ft L ml oz g kg lb W V Hz GB TB MP mAh px p K x h day week pack piece speed"
_UNITS = _UNITS.split()
_AMOUNTS = ("${:,.2f}", "${:,.2f}", "{:.2f}", "-{:.2f}", "+${:.2f}", "{:.2f} €", "£{:.0f}")
_JOINS = (", ", ", ", ", ", " — ", " / ", "/", " → ", " - ")
_LABEL = re.compile(r"(?:^|[\n*|•-] ?)([^\W\d_]+(?: [^\W\d_]+){0,2}) ?\**[:：]\** ?\Z")
_SHOPS = TOPICS["order"] | TOPICS["promo"] | TOPICS["number"]


class Layouts:
    def __init__(
        self,
        chats: Sequence[Chat],
        rng: Random,
        word: Callable[[str], str],
        coined: dict[str, list[str]],
    ) -> None:
        """`word` draws an ordinary word of a language. `coined` are words in no dictionary."""
        self._rng, self._word, self._coined = rng, word, coined
        self._labels: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._kept: dict[str, list[Piece]] = defaultdict(list)
        self._lines: dict[str, list[list[Piece]]] = defaultdict(list)
        for language, turns in chats:
            for turn in turns:
                self._learn(turn, language)

    def _learn(self, turn: Turn, language: str) -> None:
        for before, piece in zip(turn.pieces, turn.pieces[1:], strict=False):
            if label := _LABEL.search(before.text):
                self._labels[language, piece.kind].append(label[1])
            if piece.kind in ("thing", "place", "reference", "date"):
                self._kept[language].append(piece)
        if turn.role != "user" and "\n" in turn.text and not looks_like_json(turn.text):
            self._lines[language] += _lines(turn)

    def turn(self, chat: Chat) -> Turn:
        """A reply, a result or a note that could follow the chat."""
        rng, language = self._rng, chat.language
        is_record = rng.random() < 0.3
        opening, form, gap, closing = rng.choice(_RECORDS if is_record else _TEXTS)
        fields = [self._plain(language, is_record) for _ in range(rng.randint(1, 4))]
        details = {p.kind: p for t in chat.turns for p in t.pieces if p.kind in _KEYS}
        for kind in rng.sample(sorted(details), min(len(details), 3)):
            # With no label, only a name or a street shows what it is.
            if "KEY" in form or kind in ("name", "address") or kind not in DETAILS.values():
                fields.append(self._detail(kind, details, language, is_record))
        rng.shuffle(fields)
        pieces = [] if is_record else self._borrowed(language)
        for number, (label, value) in enumerate(fields, 1):
            before, after = form.replace("N", str(number)).replace("KEY", label).split("VALUE")
            pieces += (Piece((gap if number > 1 else opening) + before), *value, Piece(after))
        pieces += [Piece(closing), *([] if is_record else [Piece("\n"), *self._borrowed(language)])]
        [role] = rng.choices(["tool", "assistant", "user"], [6, 3, 0] if is_record else [3, 5, 1])
        return Turn(role, [piece for piece in pieces if piece.text])

    def with_aside(self, pieces: list[Piece], language: str) -> list[Piece]:
        """With options or an id in brackets after one of its words: `the lamp (brass, 40W)`."""
        at = self._rng.randrange(len(pieces))
        text, kind = pieces[at]
        cuts = [match.end() for match in re.finditer(r"\w{4}(?= )", text)]
        if kind != "other" or not cuts:
            return pieces
        cut, count = self._rng.choice(cuts), self._rng.randint(1, 4)
        values = [p for _ in range(count) for p in (Piece(", "), self._value(language))][1:]
        new = Piece(text[:cut] + " ("), *values, Piece(")" + text[cut:])
        return [*pieces[:at], *new, *pieces[at + 1 :]]

    def _borrowed(self, language: str) -> list[Piece]:
        """Lines of the chats' own long replies, which are too few to be met only once in a pass."""
        lines = self._lines[language]
        chosen = self._rng.choices(lines, k=self._rng.randint(0, 2)) if lines else []
        return [piece for line in chosen for piece in (*line, Piece("\n"))]

    def _detail(
        self, kind: str, details: dict[str, Piece], language: str, is_record: bool
    ) -> tuple[str, list[Piece]]:
        rng, value = self._rng, [details[kind]]
        if kind == "address":
            for piece in filter(None, map(details.get, ("place", "postal_code"))):
                value += (Piece(rng.choice([", ", ", ", " "])), piece)
        key, labels = rng.choice(_KEYS[kind].split()), self._labels[language, kind]
        if is_record:
            return key, value
        # A label such as `Old` says too little, away from its own chat.
        telling = [label for label in labels if kind == "name" or topics_of(label)]
        return rng.choice([*telling, key.replace("_", " ").capitalize()]), value

    def _plain(self, language: str, is_record: bool) -> tuple[str, list[Piece]]:
        rng = self._rng
        words = [self._word("en" if is_record else language) for _ in range(rng.choice([1, 1, 2]))]
        label = "_".join(words) if is_record else " ".join(words).capitalize()
        if topics_of(label) & ~_SHOPS:
            return self._plain(language, is_record)
        if is_record and rng.random() < 0.6:
            return label, [self._value(language, may_be_id=False)]
        value, join = [self._value(language)], rng.choice(_JOINS)
        more = [p for _ in range(rng.randint(0, 3)) for p in (Piece(join), self._value(language))]
        if more and rng.random() < 0.4:
            more = [Piece(" ("), *more[1:], Piece(")")]
        return label, value + more

    def _value(self, language: str, may_be_id: bool = True) -> Piece:
        rng = self._rng
        number = rng.randrange(1, 10 ** rng.choice([1, 2, 2, 3, 4]))
        capitals = "".join(rng.choices(ascii_uppercase, k=rng.randint(2, 3)))
        words = [self._word(language) for _ in range(rng.choice([1, 1, 2]))]
        measure = f"{number}{rng.choice(['', '', ' ', '-'])}{rng.choice(_UNITS)}"
        code = rng.choice(
            [capitals, f"{capitals}{number % 100}", f"{capitals[0].lower()}{number % 10}"]
        )
        identifier = str(rng.randrange(10**6, 10 ** rng.choice([8, 10, 10, 10, 12])))
        choices = (
            (5, Piece(rng.choice("  -").join(words))),
            (5, Piece(rng.choice("    -").join(words).title())),
            (2, Piece(rng.choice(self._coined.get(language) or words))),
            (3, Piece(measure)),
            (2, Piece(rng.choice(_AMOUNTS).format(rng.random() * 10 ** rng.randint(1, 4)))),
            (2, Piece(code)),
            (1, Piece("_".join(self._word("en") for _ in range(rng.randint(2, 4))))),
            (3 * may_be_id, Piece(identifier, "reference")),
            (2, rng.choice(self._kept[language] or [Piece(measure)])),
        )
        weights, pieces = zip(*choices, strict=True)
        return rng.choices(pieces, weights)[0]


def _lines(turn: Turn) -> list[list[Piece]]:
    lines: list[list[Piece]] = [[]]
    for text, kind in turn.pieces:
        first, *others = text.split("\n")
        lines[-1].append(Piece(first, kind))
        lines += ([Piece(other, kind)] for other in others)
    return [line for line in lines if any(piece.text for piece in line)]

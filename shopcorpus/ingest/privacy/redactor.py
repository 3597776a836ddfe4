"""Replaces the personal details in rows with stand-ins derived from the workspace's key."""

import re
from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.privacy.fields import Field, escape, fields, looks_like_json
from shopcorpus.ingest.privacy.finder import Finder
from shopcorpus.ingest.privacy.ner import NameModel
from shopcorpus.ingest.privacy.rules import Rules, holds_detail, id_kind
from shopcorpus.ingest.privacy.seal import Sealed
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.stand_ins import StandIns
from shopcorpus.ingest.privacy.text import KEEP, Text
from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Dialogue, Message, Person, Span
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.orders import Address, Customer, Order
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.snapshot import Snapshot

_PERSON_FIELDS = ("name", "email", "phone", "username")
_ADDRESS_FIELDS = {
    "name": "name",
    "line1": "address",
    "line2": "address",
    "postal_code": "postal_code",
    "phone": "phone",
}
_WORD = re.compile(r"[^\W\d_]+")
# JSON inside a JSON string is common, as in a rejected record that holds a tool call.
_MAX_NESTING = 3
_JSON_STARTS = "{[ \t\r\n"


class _Json(NamedTuple):
    original: str
    parts: list[tuple[Field, "Text | _Json"]]


class Redactor:
    def __init__(self, key: bytes, config: PrivacyConfig, stored: Snapshot) -> None:
        self._stand_ins = StandIns(key)
        self.shop = Shop(stored, self._stand_ins)
        self.key, self._keep = key, config.keep
        self._model = NameModel(config.ner_model) if config.ner_model else None
        self._rules = Rules(self.shop, config.keep)

    def rows(self, rows: Sequence[Row]) -> list[Row]:
        """The same rows in the same order, fit to be stored."""
        return [self._row(row) for row in rows]

    def customer_id(self, identifier: str) -> str:
        """What is stored for a customer's id or e-mail address, as an export spells it."""
        kind = id_kind(identifier)
        return self._stand_ins.of(kind, identifier) if kind else identifier

    def private(self, stand_ins: StandIns) -> "Redactor":
        """A redactor with caches of its own, so that what it has read goes when it does."""
        twin = copy(self)
        twin._stand_ins, twin.shop = stand_ins, self.shop.using(StandIns(self.key))
        twin._rules = Rules(twin.shop, self._keep)
        return twin

    def finder(self) -> Finder:
        return Finder(self._rules)

    def messages(
        self, finder: Finder, given: Sequence[Message], customer_id: str | None
    ) -> list[Message]:
        """Messages with their stand-ins. `finder` knows what the dialogue showed before them."""
        contents = [
            self._read(finder, m.content, m.role)
            if m.content[:1] in _JSON_STARTS
            else finder.message(m.content, m.role)
            for m in given
        ]
        extras = {
            index: self._read_other_texts(finder, message)
            for index, message in enumerate(given)
            if message.thought or message.calls or message.media
        }
        if customer_id and (name := self.shop.name_of(customer_id)):
            self._recognise(finder, name)
        self._finish(finder)

        messages = list(given)
        for index, text in enumerate(contents):
            if isinstance(text, _Json) or text.finds:
                content, spans = self._write(text)
                messages[index] = replace(messages[index], content=content, stand_ins=tuple(spans))
        for index, texts in extras.items():
            messages[index] = _with_other_texts(messages[index], [self._write(t)[0] for t in texts])
        return messages

    def _row(self, row: Row) -> Row:
        if isinstance(row, Sealed):
            dialogue = row.opened()
            return dialogue if row.is_intact(self.key) else self._dialogue(dialogue)
        if isinstance(row, Dialogue):
            return self._dialogue(row)
        if isinstance(row, Customer):
            source_id = self.customer_id(row.source_id)
            return replace(
                row,
                id=_keyed_id(row, source_id),
                source_id=source_id,
                name=self._value("name", row.name),
                email=self._value("email", row.email),
                phone=self._value("phone", row.phone),
                address=self._address(row.address),
            )
        if isinstance(row, Order):
            customer_id = row.customer_id and self.customer_id(row.customer_id)
            return replace(row, customer_id=customer_id, address=self._address(row.address))
        if isinstance(row, Reject):
            finder = Finder(self._rules)
            text, reason = (self._read(finder, part, "any") for part in (row.text, row.reason))
            self._finish(finder)
            return replace(row, text=self._write(text)[0], reason=self._write(reason)[0])
        return row

    def _value(self, kind: str, value: str) -> str:
        return value and self._write(self._rules.field(value, kind))[0]

    def _address(self, address: Address | None) -> Address | None:
        if address is None:
            return None
        new = {f: self._value(kind, getattr(address, f)) for f, kind in _ADDRESS_FIELDS.items()}
        return replace(address, **new)

    def _dialogue(self, row: Dialogue) -> Dialogue:
        finder = Finder(self._rules)
        customer_id = row.customer_id and self.customer_id(row.customer_id)
        private_id = row.customer_id if customer_id != row.customer_id else None
        if private_id:
            finder.known.add(private_id, id_kind(private_id))
        people = [self._read_person(finder, person) for person in row.people]
        messages = self.messages(finder, row.messages, customer_id)
        source_id = self._source_id(row, private_id)
        return replace(
            row,
            id=_keyed_id(row, source_id),
            source_id=source_id,
            customer_id=customer_id,
            messages=tuple(messages),
            people=tuple(
                replace(person, **{name: self._write(text)[0] for name, text in texts.items()})
                for person, texts in zip(row.people, people, strict=True)
            ),
        )

    def _read_other_texts(self, finder: Finder, message: Message) -> list[Text | _Json]:
        texts: list[Text | _Json] = [finder.message(message.thought, "note")]
        for call in message.calls:
            texts.append(self._read(finder, msgspec.json.encode(call.arguments).decode(), "tool"))
        for media in message.media:
            texts += (finder.file_name(media.name), finder.file_name(unquote(media.url)))
        return texts

    def _read_person(self, finder: Finder, person: Person) -> dict[str, Text]:
        kinds = (*_PERSON_FIELDS, "address")
        return {k: finder.field(value, k) for k in kinds if (value := getattr(person, k))}

    def _source_id(self, row: Dialogue, private_id: str | None) -> str:
        """It never depends on the messages, or a dialogue that grew would become another one."""
        source_id = row.source_id
        if source_id.isdigit():
            return source_id
        details = [part for p in row.people for part in (*p.name.split(), p.username, p.phone)]
        if private_id:
            details.append(private_id)
        if holds_detail(source_id) or any(
            len(detail) > 2 and detail.lower() in source_id.lower() for detail in details
        ):
            return self._stand_ins.of("username", source_id)
        return source_id

    def _recognise(self, finder: Finder, stored_name: str) -> None:
        """Find a stored customer's real name: the pair of words with that stand-in."""
        parts = _WORD.findall(stored_name.lower())
        wanted = parts[:1] + parts[1:][-1:]
        for text in finder.texts:
            words = _WORD.findall(text.original.lower())
            new = [self._stand_ins.word(word) for word in words]
            for index, pair in enumerate(pairwise(new)):
                if list(pair) == wanted:
                    finder.known.add(" ".join(words[index : index + 2]), "name")

    def _read(self, finder: Finder, content: str, role: str, depth: int = 0) -> Text | _Json:
        if depth > _MAX_NESTING or not looks_like_json(content):
            return finder.message(content, role)
        return _Json(
            content,
            [
                (field, finder.field(field.value, field.kind))
                if field.kind and not looks_like_json(field.value)
                else (field, self._read(finder, field.value, role, depth + 1))
                for field in fields(content)
            ],
        )

    def _finish(self, finder: Finder) -> None:
        if self._model:
            self._model.examine(finder.texts, self.shop)
        finder.spread()

    def _write(self, text: Text | _Json) -> tuple[str, list[Span]]:
        """The text with its stand-ins, and where they are."""
        if isinstance(text, _Json):
            return self._write_json(text)
        original, done, length = text.original, 0, 0
        parts: list[str] = []
        spans = []
        for start, end, kind in sorted(text.finds):
            if kind != KEEP:
                new = self._stand_ins.of(kind, original[start:end])
                parts += (original[done:start], new)
                length += start - done + len(new)
                spans.append(Span(length - len(new), length, kind))
                done = end
        return "".join(parts) + original[done:], spans

    def _write_json(self, text: _Json) -> tuple[str, list[Span]]:
        parts: list[tuple[str, str]] = []
        done = 0
        for field, inner in text.parts:
            if isinstance(inner, Text) and not inner.finds:
                continue
            value, inner_spans = self._write(inner)
            if inner_spans:
                spell = escape if field.quoted else str
                parts.append((text.original[done : field.start], ""))
                done = 0
                for span in inner_spans:
                    parts.append((spell(value[done : span.start]), ""))
                    parts.append((spell(value[span.start : span.end]), span.kind))
                    done = span.end
                parts.append((spell(value[done:]), ""))
                done = field.end
        spans, length = [], 0
        for part, kind in parts:
            if kind:
                spans.append(Span(length, length + len(part), kind))
            length += len(part)
        return "".join(part for part, _ in parts) + text.original[done:], spans


def _keyed_id(row: Dialogue | Customer, source_id: str) -> str:
    """A plain hash of an e-mail address would confirm a guess, so the stand-in is mixed in."""
    return row.id if source_id == row.source_id else stable_id(row.id, source_id)


def _with_other_texts(message: Message, texts: list[str]) -> Message:
    new = iter(texts)
    thought = next(new)
    calls = tuple(
        replace(call, arguments=msgspec.json.decode(next(new), type=dict[str, Any]))
        for call in message.calls
    )
    media = []
    for item in message.media:
        name, url = next(new), next(new)
        url = item.url if url == unquote(item.url) else quote(url, safe=":/?&=#@+,;")
        media.append(replace(item, name=name, url=url))
    return replace(message, thought=thought, calls=calls, media=tuple(media))

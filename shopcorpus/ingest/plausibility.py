"""Whether what a reader made of a file can be true, whichever reader it was.

Each sign of a misreading is counted over all records, so a few odd ones refuse nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from shopcorpus.ingest.columns import DoubtError, Fix
from shopcorpus.ingest.reader import Reader
from shopcorpus.schemas.catalog import Product
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.orders import Order
from shopcorpus.schemas.row import Row

# A build takes the words out of a bot's `{"message": "..."}`.
_WRAPPED = r'\{\s*"(?:message|text|reply|response|answer)":\s*"(?:[^"\\]|\\.)*+"\s*\}'
_JSON = re.compile(rf"""(?!{_WRAPPED})[\[{{][\s\[{{]*["'].*[\]}}]\s*""", re.DOTALL)
_CODE = re.compile(r"(?=\D{0,50}\d)(?:[\d\W_TZAPM]{1,50}|(?a:[\w:#-]{1,50}))")
_CUSTOMER_WORDS = (" my ", " i ordered", " i want", " i need", " mein", "我的")
_SHOP_WORDS = (" your ", "sorry", " help you", " assist you", " ihre ", "您")
_SIZES = re.compile(r"[^\d ] ?[,;|]|, |[;|]|,.*,")
_OPTION_NAMES = {"color", "colour", "size"}


class Sign(NamedTuple):
    cause: str
    share: float
    """Of the records that could show it, more than this is no accident."""
    fields: tuple[str, ...] = ()
    """Those whose columns may be the wrong ones."""
    fixes: tuple[Fix, ...] = ()
    least: tuple[int, int] = (1, 1)
    """How many must show it where columns were guessed, and in a format with its own reader."""


# By the names that `--allow` knows them by.
SIGNS = {
    "json-text": Sign("messages are JSON, not words", 0.3, ("text", "question", "answer")),
    "code-text": Sign(
        "dialogues have ids, dates, numbers or one label as all of one side's messages",
        0.9,
        ("text", "question", "answer"),
        least=(1, 10),
    ),
    "one-side": Sign(
        "dialogues have only one side",
        0.9,
        ("role", "dialogue"),
        (("--agent-role", "user"), ("--agent-role", "system")),
    ),
    "unanswered": Sign(
        "dialogues have only one side, the customer's", 0.9, ("dialogue",), least=(2, 10)
    ),
    "swapped-sides": Sign(
        'phrases such as "my order" and "sorry" come from the wrong side',
        0.8,
        ("role",),
        least=(6, 6),
    ),
    "code-titles": Sign("titles are JSON, ids or numbers", 0.9, ("title",), least=(1, 10)),
    "option-lists": Sign(
        "products with options have a list of them, or its name, as one", 0.3, least=(1, 10)
    ),
    "no-prices": Sign("products have no price", 0.8, ("price",), least=(1, 3)),
    "no-lines": Sign("orders have no lines", 0.8, ("title",), least=(1, 3)),
    "json-titles": Sign("orders have JSON as a line's title", 0.3, ("title",)),
    "json-address": Sign("addresses are JSON", 0.3, ("address",)),
    "line-totals": Sign(
        "orders of several units add up only if the price is a whole line's",
        0.8,
        ("line_total",),
        least=(2, 10),
    ),
}


class Tally:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.seen: Counter[tuple[str, bool]] = Counter()
        self.records = 0

    def add(self, row: Row) -> None:
        self.records += isinstance(row, Dialogue | Product | Order)
        if isinstance(row, Dialogue):
            self.seen.update(_of_dialogue(row, is_guessed=bool(self._reader.columns)))
        elif isinstance(row, Product):
            self.seen.update(_of_product(row))
        elif isinstance(row, Order):
            self.seen.update(_of_order(row))

    def check(self, name: str, allowed: tuple[str, ...]) -> None:
        for kind in sorted({kind for kind, _ in self.seen}, key=_order):
            sign, odd = SIGNS[allow := kind.split()[0]], self.seen[kind, True]
            total = odd + self.seen[kind, False]
            is_clear = odd >= sign.least[not self._reader.columns] and odd > sign.share * total
            if is_clear and allow not in (*allowed, *self._reader.allowed):
                said = f"{name}: {odd:,} of {total:,} {sign.cause}."
                raise DoubtError(said, fields=sign.fields, fixes=sign.fixes, allow=allow)


def _order(kind: str) -> int:
    return list(SIGNS).index(kind.split()[0])


def _of_dialogue(dialogue: Dialogue, *, is_guessed: bool) -> list[tuple[str, bool]]:
    if not dialogue.messages:
        return []  # It becomes a reject.
    asked = [message.content for message in dialogue.messages if message.role == "user"]
    answered = [message.content for message in dialogue.messages if message.role == "assistant"]
    seen = [("json-text", t[0] in "[{" and bool(_JSON.fullmatch(t))) for t in asked + answered if t]
    # Where the format names the sides, a customer may well write twice before anyone answers.
    later = f" {' '.join(asked[1:])}".lower() if not answered else ""
    is_open = bool(asked) and not (
        answered or (is_guessed and dialogue.messages[1:]) or any(w in later for w in _SHOP_WORDS)
    )
    # Open tickets count for neither side of this, so that they hide no misreading of the rest.
    seen += [("unanswered", is_open)] + [("one-side", not (asked and answered))] * (not is_open)
    is_label = is_guessed and bool(asked and answered) and len({*asked, *answered}) == 1
    for kind, texts in (("code-text asked", asked), ("code-text answered", answered)):
        if any(texts):
            seen.append((kind, is_label or all(_CODE.fullmatch(text) for text in texts if text)))
            said, is_shop = f" {' '.join(texts)[:1000].lower()}", texts is answered
            seen += [("swapped-sides", is_shop) for word in _CUSTOMER_WORDS if word in said]
            seen += [("swapped-sides", not is_shop) for word in _SHOP_WORDS if word in said]
    return seen


def _of_product(product: Product) -> Iterator[tuple[str, bool]]:
    yield "no-prices", not any(variant.price_minor for variant in product.variants)
    yield "code-titles", product.title.isdecimal() or bool(_JSON.fullmatch(product.title))
    if values := [value for variant in product.variants for value in variant.options.values()]:
        is_odd = any(value.lower() in _OPTION_NAMES or _JSON.fullmatch(value) for value in values)
        sizes = product.variants[0].options.get("size", "") if len(product.variants) == 1 else ""
        yield "option-lists", is_odd or bool(_SIZES.search(sizes))


def _of_order(order: Order) -> Iterator[tuple[str, bool]]:
    yield "no-lines", not order.lines
    yield from (("json-titles", bool(_JSON.fullmatch(line.title))) for line in order.lines[:1])
    if order.address:
        yield "json-address", order.address.line1.startswith(('{"', '[{"'))
    if order.payments and any(line.quantity > 1 and line.price_minor for line in order.lines):
        once, paid = sum(line.price_minor or 0 for line in order.lines), order.payments[0]
        yield "line-totals", paid.amount_minor in (once, once + order.shipping_minor)

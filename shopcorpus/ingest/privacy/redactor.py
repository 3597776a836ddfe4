"""Replaces the personal details in rows with stand-ins derived from the workspace's key."""

import re
from collections.abc import Sequence
from hashlib import blake2b

from msgspec.structs import replace

from shopcorpus.schemas.config import PrivacyConfig
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.row import Reject, Row
from shopcorpus.warehouse.snapshot import Snapshot

_DETAIL = re.compile(
    r"(?P<email>[\w.+-]+@[\w-]+(?:\.[\w-]+)+)"
    r"|\b(?:\d{4}[ -]?){3}\d{4}\b"
    r"|\(?\b\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4}\b"
)


class Redactor:
    def __init__(self, key: bytes, config: PrivacyConfig, stored: Snapshot) -> None:
        self._key = blake2b(key).digest()

    def rows(self, rows: Sequence[Row]) -> list[Row]:
        """The same rows in the same order, fit to be stored."""
        return [self._row(row) for row in rows]

    def _row(self, row: Row) -> Row:
        if isinstance(row, Dialogue):
            messages = (replace(m, content=self._text(m.content)) for m in row.messages)
            return replace(row, messages=tuple(messages))
        if isinstance(row, Reject):
            return replace(row, text=self._text(row.text), reason=self._text(row.reason))
        return row

    def _text(self, text: str) -> str:
        return _DETAIL.sub(self._stand_in, text)

    def _stand_in(self, match: re.Match[str]) -> str:
        digest = blake2b(match[0].lower().encode(), key=self._key).digest()
        digits = iter(str(int.from_bytes(digest))[1:])
        if match["email"]:
            return f"customer{digest[:3].hex()}@example.com"
        return re.sub(r"\d", lambda _: next(digits), match[0])

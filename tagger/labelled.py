"""Reads labelled chats. README.md in this folder has the format."""

import re
from pathlib import Path
from typing import NamedTuple

ROLES = {"c": "user", "a": "assistant", "t": "tool"}
DETAILS = {
    "name": "name",
    "user": "username",
    "email": "email",
    "phone": "phone",
    "street": "address",
    "postal": "postal_code",
    "birth": "birth_date",
    "secret": "secret",
    "bank": "bank_account",
    "card": "card",
    "id": "national_id",
    "ip": "ip",
}
KINDS = DETAILS | {"thing": "thing", "place": "place", "ref": "reference", "date": "date"}
_MARK = re.compile(r"\{(" + "|".join(KINDS) + r") ([^{}]+)\}")


class Piece(NamedTuple):
    text: str
    kind: str = "other"


class Turn(NamedTuple):
    role: str
    pieces: list[Piece]

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


class Chat(NamedTuple):
    language: str
    turns: list[Turn]


def read(path: Path) -> list[Chat]:
    chats: list[Chat] = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("# "):
            chats.append(Chat(line[2:].strip(), []))
        elif line[:1] in ROLES and line[1:3] == ": " and chats:
            parts = _MARK.split(line[3:].replace("\\n", "\n"))
            pieces = [Piece(parts[0])]
            for mark, value, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
                pieces += (Piece(value, KINDS[mark]), Piece(after))
            chats[-1].turns.append(Turn(ROLES[line[0]], [piece for piece in pieces if piece.text]))
        elif line.strip():
            raise ValueError(f"{path}, line {number}: neither `# LANG` nor a message")
    return chats

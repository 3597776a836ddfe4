"""The e-mail addresses that a record has and its dialogue does not, such as a signature's.

Readers drop signatures, quoted mail and headers. A keyed hash of each address in those stays with
the dialogue, so that an erasure still finds it.
"""

import html
import re
from functools import lru_cache
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from shopcorpus.privacy.prompts import DESK
from shopcorpus.privacy.stand_ins import StandIns
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.warehouse.erasures import keyed

_ADDRESS = re.compile(
    r"(?<![\w.+'-])[\w.+'-]{1,64}+(?:@|%40|＠)[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+", re.ASCII
)
_SIGNS = ("@", "%40", "＠")
_AT = re.compile("|".join(_SIGNS))
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")


def addresses_in(text: str) -> set[str]:
    """In lower case, from plain text, HTML or raw JSON."""
    if "&" in text and ("&#" in text or "&commat;" in text):
        text = html.unescape(text)
    # Most texts have none, and `in` finds that out many times faster than a pattern.
    if not ("@" in text or "＠" in text or ("%" in text and "%40" in text)):
        return set()
    found: set[str] = set()
    for sign in _SIGNS:
        for before, after in pairwise(text.split(sign)):
            word = before[-64:].rpartition(" ")[2] + sign + after[:128].partition(" ")[0]
            found.update(_ADDRESS.findall(unescaped(word)))
    return {address.lstrip("'.").lower() for address in found}


def addresses_of(record: object) -> tuple[str, ...]:
    """What a reader gives as `Dialogue.known_by`."""
    return tuple(addresses_in(msgspec.json.encode(record, enc_hook=str).decode()))


def unescaped(text: str) -> str:
    """Raw JSON, with its letters as letters."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)


def mention(stand_in: str, *, desk: bool = False) -> str:
    """What is hashed. It tells a business's address from a person's, which a stand-in cannot."""
    return f"{'desk' if desk else 'mention'} {stand_in.lower()}"


def with_hashes(dialogue: Dialogue, key: bytes) -> Dialogue:
    """Hashes take the place of a reader's addresses. Those in its text will have stand-ins."""
    if not (addresses := set(filter(_AT.search, dialogue.known_by))):
        return dialogue
    hashes = set(dialogue.known_by) - addresses
    for address in addresses.difference(
        addresses_of((dialogue.messages, dialogue.people, dialogue.tools))
    ):
        stand_in = _stand_ins(key).of("email", address)
        hashes.add(keyed(key, mention(stand_in, desk=bool(DESK.match(address)))))
    return replace(dialogue, known_by=tuple(sorted(hashes)))


_stand_ins = lru_cache(maxsize=1)(StandIns)

"""Dialogues that were redacted as they happened, and must not be redacted again."""

import hmac

import msgspec
from msgspec.structs import asdict, replace

from shopcorpus.schemas.conversation import Dialogue


class Sealed(Dialogue, kw_only=True, frozen=True):
    """Any file can claim to be redacted, so the claim counts only if the key made it."""

    seal: str

    def opened(self) -> Dialogue:
        fields = asdict(self)
        del fields["seal"]
        return Dialogue(**fields)

    def is_intact(self, key: bytes) -> bool:
        return hmac.compare_digest(self.seal.encode(), seal(self.opened(), key).encode())


def seal(dialogue: Dialogue, key: bytes) -> str:
    """Covers all that the dialogue says, and not where it was found."""
    said = msgspec.json.encode(replace(dialogue, id="", source="", line=None), order="sorted")
    return hmac.new(key, b"seal " + said, "sha256").hexdigest()[:32]

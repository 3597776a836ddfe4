"""A text under examination, and what has been found in it."""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct

Find = tuple[int, int, str]
"""A start, an end and a kind of detail."""

KEEP = "keep"
"""The kind of text that only looks like a detail, and is claimed so that nothing replaces it."""

MASK = "\0"


class Text(Struct, gc=False):
    """What finders read. Whatever one has claimed is masked in `rest`, so finds never overlap."""

    original: str
    rest: str
    finds: tuple[Find, ...] = ()

    @classmethod
    def of(cls, original: str) -> Self:
        return cls(original, original.replace(MASK, " "))

    def claim(self, finds: Iterable[Find]) -> None:
        """Take finds in order of position, dropping any that overlaps an earlier one."""
        rest, done, taken = self.rest, 0, []
        parts: list[str] = []
        for find in finds:
            start, end, _ = find
            if start >= done and MASK not in rest[start:end]:
                parts += (rest[done:start], MASK * (end - start))
                taken.append(find)
                done = end
        if taken:
            self.rest = "".join(parts) + rest[done:]
            self.finds = (*self.finds, *taken)

    def claim_rest(self, finds: Iterable[Find]) -> None:
        """Take what is left of each, where parts of it may have been claimed already."""
        pieces: list[Find] = []
        for find in finds:
            is_plain = self.rest[find[0] : find[1]].isalnum()
            pieces += [find] if is_plain else self._unclaimed(*find)
        self.claim(pieces)

    def _unclaimed(self, start: int, end: int, kind: str) -> Iterable[Find]:
        for piece in self.rest[start:end].split(MASK):
            if any(map(str.isalnum, piece)):
                first = start + len(piece) - len(piece.lstrip())
                yield first, start + len(piece.rstrip()), kind
            start += len(piece) + 1

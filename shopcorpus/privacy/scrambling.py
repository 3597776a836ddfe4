"""Keyed replacements for digits and letters, which keep a value's layout."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from string import ascii_lowercase

from shopcorpus.privacy.memo import Memo
from shopcorpus.privacy.words import fold

_DIGITS = re.compile(r"\d+")


class Scrambler:
    def __init__(self, key: bytes) -> None:
        self._keyed = blake2b(key=blake2b(key).digest(), digest_size=16)
        self.number: Memo[str, str] = Memo(self._number)
        """As many other digits, one to one. There is a leading zero only if there was one."""

    def hash(self, text: str) -> int:
        hasher = self._keyed.copy()
        hasher.update(text.encode(errors="replace"))
        return int.from_bytes(hasher.digest())

    def pick(self, pool: Sequence[str], value: str) -> str:
        """Never the value itself."""
        index = self.hash(value) % len(pool)
        return pool[index - 1] if fold(pool[index]) == value else pool[index]

    def permute(self, number: int, rows: int, columns: int, context: str) -> int:
        """A keyed permutation of `range(rows * columns)` that moves every number.

        It is a Feistel network of three rounds, whose middle round never adds zero.
        """
        row, column = divmod(number, columns)
        column = (column + self.hash(f"1 {row} {context}")) % columns
        row = (row + 1 + self.hash(f"2 {column} {context}") % (rows - 1)) % rows
        return row * columns + (column + self.hash(f"3 {row} {context}")) % columns

    def padded(self, digits: str, context: str = "") -> str:
        """As many other digits, of which any may be a zero."""
        size = len(digits)
        columns = 10 ** (size // 2)
        return f"{self.permute(int(digits), 10**size // columns, columns, context):0{size}}"

    def numbers(self, text: str) -> str:
        if text.isdecimal():
            return self.number[text]
        return _DIGITS.sub(lambda match: self.number[match[0]], text)

    def characters(self, value: str) -> str:
        """Other letters and digits in the same places, whatever the spacing and letter case."""
        plain = "".join(char.lower()[0] for char in value if char.isalnum())
        seed, new = self.hash(plain), []
        for place, char in enumerate(plain):
            shift = self.hash(f"{seed} {place}")
            if char.isdecimal():
                # The first digit stays non-zero, so that a JSON number remains one.
                low = int(place == 0 and char != "0")
                new.append(str(low + (int(char) - low + 1 + shift % (9 - low)) % (10 - low)))
            else:
                new.append(ascii_lowercase[(ord(char) - ord("a") + 1 + shift % 25) % 26])
        chars = iter(new)
        return "".join(
            (next(chars).upper() if char.isupper() else next(chars)) if char.isalnum() else char
            for char in value
        )

    def _number(self, digits: str) -> str:
        if len(digits) > 24:
            return "".join(self.number[digits[i : i + 24]] for i in range(0, len(digits), 24))
        size = len(digits)
        if not int(digits[0]):
            return digits if size == 1 else "0" + self.padded(digits[1:])
        low, columns = 10 ** (size - 1), 10 ** (size // 2)
        return str(low + self.permute(int(digits) - low, 9 * low // columns, columns, str(size)))


def refilled(characters: str, layout: str) -> str:
    """The layout with these in place of its letters and digits."""
    new = iter(characters)
    return "".join([next(new, "") if char.isalnum() else char for char in layout])

"""Erasures that have been confirmed, and have not yet cleared the stores.

Each is a file, written before anything is looked for, so a kill at any later moment leaves it.
Its name is a keyed hash of the customer as they were given.
"""

import re
from contextlib import suppress

from shopcorpus.errors import InputError
from shopcorpus.warehouse.files import Files, Hold

_FOLDER = "erasing"
_NAME = re.compile(rf"{_FOLDER}/([0-9a-f]+)")


class ErasingError(InputError):
    """The stores may still hold a customer who must not be used."""


class Erasing:
    def __init__(self, files: Files) -> None:
        self._files = files

    def begin(self, hashed: str) -> Hold:
        """Keep the hold while at work: it tells a running erasure from one that was killed."""
        while True:
            self._files.claim(name := f"{_FOLDER}/{hashed}", b"\n")
            with suppress(FileNotFoundError):  # Another run for that customer has just ended.
                return self._files.hold(name)

    def end(self, hashed: str) -> None:
        self._files.delete(f"{_FOLDER}/{hashed}")

    def pending(self) -> list[str]:
        return [match[1] for match in map(_NAME.fullmatch, self._files.names(_FOLDER)) if match]

    def stopped(self) -> list[str]:
        """Those that no process is at work on."""
        found = []
        for hashed in self.pending():
            with (
                suppress(FileNotFoundError),
                self._files.unless_held(f"{_FOLDER}/{hashed}") as free,
            ):
                found += [hashed] if free else []
        return found

    def refusal(self, hashed: str) -> ErasingError:
        return ErasingError(
            "An erasure is not finished, so the data cannot be used. Unless it is still running, "
            "run the same `shopcorpus erase` again. If it was for nobody, as after a typing "
            f"error, delete {self._files.where(f'{_FOLDER}/{hashed}')}."
        )

"""The two failures that a user sees as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache


class InputError(Exception):
    """Bad usage or input (exit status 2). The message names the file, the cause and the fix."""


class RefusedError(InputError):
    """Files were read, but what came of them cannot be trusted."""

    def __init__(self, message: str, files: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.files = tuple(files)
        """Their names, without folders."""


class CheckError(Exception):
    """The input was read, but a check on it failed (exit status 1)."""


class GateError(CheckError):
    """A build failed the gate, as it will again on the same inputs."""

    def __init__(self, message: str, checks: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.checks = tuple(checks)
        """Their ids. Unlike the message, they quote nothing."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """The valid spelling closest to `word`, for "did you mean" messages."""
    return _nearest(word, tuple(valid))


# A build makes the same few slips in tool names thousands of times, to show how to recover.
@lru_cache(maxsize=256)
def _nearest(word: str, valid: tuple[str, ...]) -> str:
    return get_close_matches(word, valid, n=1, cutoff=0)[0]

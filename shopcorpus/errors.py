"""The two failures that a user sees as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage or input (exit status 2). The message names the file, the cause and the fix."""


class CheckError(Exception):
    """The input was read, but a check on it failed (exit status 1)."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """The valid spelling closest to `word`, for "did you mean" messages."""
    return get_close_matches(word, list(valid), n=1, cutoff=0)[0]

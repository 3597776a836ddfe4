"""A stretch of a file's text that slides along it, counting lines."""

import re
from typing import IO

from shopcorpus.ingest.containers.item import MAX_RECORD

MARGIN = 256
_SIZE = 2**17


class Window:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.text, self.at, self.line, self.ended = "", 0, 1, False
        self.position = 0
        """In the file, as `at` is in `text`."""
        self.extend()

    def extend(self, limit: int = 0) -> None:
        """Double what lies ahead, up to `limit`. A little stays behind, to show indentation."""
        ahead, behind = len(self.text) - self.at, min(self.at, MARGIN)
        more = self._file.read(max(_SIZE, min(ahead, limit - ahead)))
        self.text, self.at, self.ended = self.text[self.at - behind :] + more, behind, not more

    def advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at, self.position = to, self.position + to - self.at

    def near_end(self, position: int) -> bool:
        return not self.ended and position + MARGIN > len(self.text)

    def next_character(self, gap: re.Pattern[str]) -> str:
        while self.near_end(end := match.end() if (match := gap.match(self.text, self.at)) else 0):
            # Stop at a line's start, so that a comment is still one after the window has moved.
            self.advance(max(self.at, self.text.rfind("\n", self.at, end), end - MAX_RECORD))
            self.extend(2 * MAX_RECORD)
        self.advance(end)
        return self.text[end : end + 1]

    def skip_to(self, marker: re.Pattern[str]) -> str:
        """Move to the next match, and return the start of what was passed over."""
        passed = ""
        while True:
            match = marker.search(self.text, self.at + 1)
            last = len(self.text) if self.ended else max(self.at, len(self.text) - MARGIN)
            end = match.start() if match else last
            passed = (passed + self.text[self.at : end])[:_SIZE]
            self.advance(end)
            if match or self.ended:
                return passed.strip()
            self.extend()

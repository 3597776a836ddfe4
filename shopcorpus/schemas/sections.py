"""A document's text, cut at its headings. The knowledge base and the shop both search these."""

import re
from collections.abc import Iterator

from shopcorpus.schemas.catalog import Document

_HEADING = re.compile(r"^(#{1,6}) +(.+?)[ #]*$", re.MULTILINE)


def sections(document: Document, limit: int) -> Iterator[tuple[str, str]]:
    """Texts of at most `limit` characters, each after a title made of the headings above it."""
    preamble, *parts = _HEADING.split(document.text)
    found = [(document.title, preamble)]
    path = {0: document.title}
    for marks, heading, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = {depth: name for depth, name in path.items() if depth < len(marks)}
        path[len(marks)] = heading
        found.append((" > ".join(dict.fromkeys(filter(None, path.values()))), body))
    return ((title, text) for title, body in found for text in pieces(body.strip(), limit))


def pieces(text: str, limit: int) -> Iterator[str]:
    """Cut at the last paragraph, line or sentence end that fills half the limit or more."""
    while len(text) > limit:
        ends = (text.rfind(mark, limit // 2, limit) for mark in ("\n\n", "\n", ". ", "。", " "))
        cut = next((end + 1 for end in ends if end > 0), limit)
        yield text[:cut].rstrip()
        text = text[cut:].lstrip("\n")
    if text.strip():
        yield text

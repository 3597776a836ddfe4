"""What the policy readers share: a file's Markdown as a `Document`, with its title and date."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import PurePath
from typing import NamedTuple
from unicodedata import normalize

from shopcorpus.errors import InputError
from shopcorpus.ingest.dates import AmbiguousDateError, parse_time
from shopcorpus.ingest.reader import Reader, ReadOptions, reject
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.catalog import Document
from shopcorpus.schemas.row import Row

_TITLE = re.compile(r"\A#{1,6} +(.+)|^# +(.+)", re.MULTILINE)
_DAY = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4} ?年 ?\d{1,2} ?月 ?\d{1,2} ?日"
    r"|[a-z]{3,9}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4}"
    r"|\d{1,2}(?:st|nd|rd|th)?(?: of)?[ -][a-z]{3,9}\.?,?[ -]\d{4}"
)
# The line must be about the whole policy: "Effective 1 May, shipping is free" dates one rule.
_EFFECTIVE = re.compile(
    r"(?:^[#>*_(\- ]*|\(|\. |this [\w ]{1,30}? (?:is|are|becomes?) )"
    r"(?:effective|valid from|in effect|in force|生效日期|生效时间)"
    rf"(?: date| from| as of| on| since)?[:：*_ ]*({_DAY})(?![\w,])(?! \w)"
    rf"|本\w{{1,8}}[自于] ?({_DAY}) ?起?(?:正式)?(?:生效|施行|实施|执行)",
    re.IGNORECASE | re.MULTILINE,
)


class Page(NamedTuple):
    text: str
    title: str = ""
    valid_from: str = ""


def file_reader(
    name: str, detect: Callable[[Source], bool], load: Callable[[Source], Page]
) -> Reader:
    """A reader for which each file is one policy."""

    def read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
        for source in sources:
            try:
                yield document(source, load(source), options)
            except (InputError, ValueError) as fault:
                yield reject(source, None, str(fault).replace(str(source), "the file"))

    return Reader(name=name, detect=detect, read=read)


def document(
    source: Source, page: Page, options: ReadOptions, key: str = "", line: int = 1
) -> Document:
    """`key` tells apart the pages of a file that has several."""
    text = _tidy(page.text)
    if not any(map(str.isalnum, text)):
        raise ValueError("the policy has no text")
    heading = _TITLE.search(text)
    stem = PurePath(source.name).stem
    return Document(
        id=options.row_id("policy", normalize("NFC", source.name).casefold(), key),
        source=source.name,
        line=line,
        title=page.title or ((heading[1] or heading[2]).strip("#*_ ") if heading else stem),
        text=text,
        valid_from=_valid_from(page.valid_from, text, options) or options.valid_from,
    )


def _tidy(text: str) -> str:
    """Without the differences that only an editor or an operating system made."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\ufeff]", "", normalize("NFC", text)).replace("\xa0", " ")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()


def _valid_from(stated: str, text: str, options: ReadOptions) -> date | None:
    match = None if stated else _EFFECTIVE.search(text)
    try:
        time = parse_time((match[1] or match[2]) if match else stated, options.date_order)
    except ValueError as fault:
        if stated or (isinstance(fault, AmbiguousDateError) and not options.valid_from):
            raise
        return None
    return time.date() if time else None

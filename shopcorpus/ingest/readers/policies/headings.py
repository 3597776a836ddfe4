"""Finding the headings in text that has no markup for them."""

import re

_UNDERLINED = re.compile(
    r"(?:\A|(?<=\n\n))([^\s#|>*-].{0,99})\n(?:(=){3,}|-{3,})[ \t]*$", re.MULTILINE
)
_NUMBERED = re.compile(
    r"(?P<number>\d{1,2}(?:\.\d{1,2})*)[.)、]? ?(?=\D)|[IVX]+\. |(?:section|article|part) \w+"
    r"|[一二三四五六七八九十]+、|第\w{1,4}[章节条]|【.+】$",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"(?:Q\d*|Question|问)\s*[:：.]\s*(.+)")
_NOT_A_HEADING = re.compile(r"^[-*•>|]|[.,;!。，；！]$|[:：]\s*\S|@|://|\t|\d{4}|[$€£¥]")
_LONGEST = 70


def has_headings(text: str, deepest: int = 6) -> bool:
    return bool(re.search(rf"^#{{1,{deepest}}} \S", text, re.MULTILINE))


def underlined_headings(text: str) -> str:
    return _UNDERLINED.sub(lambda match: f"{'#' if match[2] else '##'} {match[1].strip()}", text)


def guess_headings(text: str) -> str:
    """Mark the short lines that stand above a body: the title, and then the sections."""
    lines = text.strip().split("\n")
    marked = list(lines)
    for index, line in enumerate(map(str.strip, lines[:-1])):
        if question := _QUESTION.fullmatch(line):
            marked[index] = f"## {question[1]}"
        elif _is_heading(lines, index):
            number = _NUMBERED.match(line)
            depth = 2 + (number["number"] or "").count(".") if number else 2 if index else 1
            marked[index] = f"{'#' * min(depth, 6)} {line.rstrip(':：')}"
    return "\n".join(marked)


def _is_heading(lines: list[str], index: int) -> bool:
    line, below = lines[index].strip(), lines[index + 1].strip()
    above = lines[index - 1].strip() if index else ""
    if not _is_short_label(line):
        return False
    if _NUMBERED.match(line):
        # In a list of steps, a numbered line has another next to it.
        nearby = (above, below or next(filter(str.strip, lines[index + 1 : index + 4]), ""))
        steps = [other for other in nearby if other[:1].isdigit() and _same_depth(line, other)]
        return not steps and (not above or not above[-1].isalnum() or index == 1)
    if line.isupper() and (not above or not below.isupper()):
        return True
    if above and above[-1] not in "。！":
        return False
    if line[-1] in ":：":
        return len(line.split()) <= 3
    # The first line of a wrapped paragraph is as long as the next, or runs on into it.
    return (not index and not below[:1].islower()) or not below or _starts_body(line, below)


def _is_short_label(line: str) -> bool:
    width = len(line) if line.isascii() else len(line.encode("gb18030"))
    is_worded = any(map(str.isalpha, line)) and not line[0].islower()
    return is_worded and width <= _LONGEST and not _NOT_A_HEADING.search(line)


def _starts_body(line: str, below: str) -> bool:
    is_body = below[0] in "-*•" or not _is_short_label(below) or len(below) > 1.5 * len(line)
    return is_body and not below[0].islower() and (len(line) <= 45 or line[-1] in "?？")


def _same_depth(line: str, other: str) -> bool:
    ours, theirs = _NUMBERED.match(line), _NUMBERED.match(other)
    if not (ours and theirs and ours["number"] and theirs["number"]):
        return False
    return ours["number"].count(".") == theirs["number"].count(".")

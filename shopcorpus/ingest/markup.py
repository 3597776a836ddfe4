"""HTML as text or Markdown. Text that only looks a little like HTML ("a < b") is left alone."""

import re
from collections import defaultdict
from dataclasses import dataclass
from html import unescape
from itertools import accumulate, count, product

from selectolax.lexbor import LexborHTMLParser, LexborNode

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_PARAGRAPHS = frozenset({"p", "blockquote", "pre", "table", "ul", "ol", "dl", "hr", *_HEADINGS})
_LINES = frozenset(
    {"div", "li", "tr", "td", "th", "dt", "dd", "address", "article", "aside", "caption", "center"}
    | {"details", "figcaption", "figure", "footer", "form", "header", "main", "nav", "section"}
)
_HIDDEN = "head, script, style, template, noscript, svg, iframe, object, [hidden]"
_INVISIBLE = '[style*="display:none" i], [style*="display: none" i]'
_MAX_DEPTH = 150
_MAX_PARSED_DEPTH = 2000
# Tags that never close, or need not, do not nest.
_NESTING = re.compile(
    r"<(/?)(?!(?:br|hr|img|input|meta|p|li|td|th|tr|option)\b)[a-z]", re.IGNORECASE
)

_ATTRIBUTE = r"""\s+[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)"""
_KNOWN = "|".join(sorted(_PARAGRAPHS | _LINES)) + "|a|b|i|u|s|em|strong|span|font|code|sub|sup"
_MARKUP = re.compile(
    rf"</(?:{_KNOWN}|html|body|script|style|small|big|mark|o:p)\s*>|<!doctype html"
    rf"|<(?:br|hr|p|div|li|img|span|html|body)(?:{_ATTRIBUTE})*+\s*/?>",
    re.IGNORECASE,
)
# The parser would take <ann@example.com> and <https://example.com> for tags, and drop them.
_NOT_A_TAG = re.compile(r"<(?=[^\s<>@\"'=]++@|https?://)")
_ENTITY = re.compile(r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][\dA-Fa-f]{1,6});")
_SPACES = re.compile(r"[ \t\r\n\f\xa0]+")

# Adjacent blocks share one break, so breaks stay marks until the end. The parser emits no NUL.
_LINE, _PARAGRAPH, _INDENT = "\0l", "\0p", "\0i"
_BREAKS = re.compile(r"(?:\n *)?(?:\0[lp] *)+")


def is_html(text: str) -> bool:
    return "<" in text and _MARKUP.search(text) is not None


def html_to_markdown(html: str) -> str:
    """Like `html_to_text`, with headings, lists, tables and links in Markdown."""
    return html_to_text(html, markdown=True)


def html_to_text(html: str, drop: str = "", *, markdown: bool = False) -> str:
    """What a reader would see, without the elements that the CSS selector `drop` matches."""
    if not is_html(html):
        # Only whole entities: `unescape` alone would turn "?a=1&copy=2" into "?a=1©=2".
        return _ENTITY.sub(lambda match: unescape(match[0]), html) if "&" in html else html
    if _is_too_deep(html):
        return " ".join(unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", html)).split())
    tree = LexborHTMLParser(_NOT_A_TAG.sub("&lt;", html))
    for node in reversed(tree.css(", ".join(filter(None, (_HIDDEN, _INVISIBLE, drop))))):
        node.decompose(recursive=False)
    text = _settle(_Renderer(markdown).children(tree.body, 0)) if tree.body else ""
    return text.replace(_INDENT, "  ")


def _is_too_deep(html: str) -> bool:
    """Parsing takes time in the square of the depth, and no real page comes near this one."""
    steps = (-1 if match[1] else 1 for match in _NESTING.finditer(html))
    return html.count("<") > _MAX_PARSED_DEPTH and any(
        depth > _MAX_PARSED_DEPTH for depth in accumulate(steps, lambda a, b: max(a + b, 0))
    )


def _settle(text: str) -> str:
    text = _BREAKS.sub(lambda match: "\n\n" if _PARAGRAPH in match[0] else "\n", text)
    lines = (_SPACES.sub(" ", line).strip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


@dataclass(frozen=True)
class _Renderer:
    markdown: bool

    def children(self, node: LexborNode, depth: int) -> str:
        if depth > _MAX_DEPTH:
            return node.text(separator=" ")
        return "".join([self._node(child, depth + 1) for child in node.iter(include_text=True)])

    def _node(self, node: LexborNode, depth: int) -> str:
        tag = node.tag
        if tag == "-text":
            return _SPACES.sub(" ", node.text_content or "")
        if tag == "br":
            return "\n"
        if tag == "a":
            return self._link(node, depth)
        if tag in ("ul", "ol"):
            return self._list(node, depth)
        if tag in _PARAGRAPHS:
            return _PARAGRAPH + self._paragraph(node, depth) + _PARAGRAPH
        text = self.children(node, depth)
        if tag == "sup" and self.markdown and text.isdecimal():  # A note's mark on $5 is no 51.
            return text.translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
        if tag in _LINES:
            # Mail programs write an empty line as <div><br></div>.
            return _PARAGRAPH if text.strip(" ") == "\n" else _LINE + text + _LINE
        return text

    def _paragraph(self, node: LexborNode, depth: int) -> str:
        if node.tag == "pre":
            return node.text()
        # A table that holds another is page layout, not data.
        if node.tag == "table" and len(node.css("table")) == 1:
            return self._table(node, depth)
        text = self.children(node, depth)
        if self.markdown and node.tag in _HEADINGS and (title := _one_line(text)):
            return f"{'#' * int(node.tag[1])} {title}"
        return text

    def _link(self, node: LexborNode, depth: int) -> str:
        text, url = self.children(node, depth), node.attributes.get("href") or ""
        label = _one_line(text)
        if not label or not url.startswith(("http://", "https://")) or label.rstrip("/") in url:
            return text
        before, after = " " * text.startswith(" "), " " * text.endswith(" ")
        return before + (f"[{label}]({url})" if self.markdown else f"{label} ({url})") + after

    def _list(self, node: LexborNode, depth: int) -> str:
        items = (_settle(self._node(item, depth + 1)) for item in node.iter(include_text=True))
        lines = []
        for number, item in enumerate(filter(None, items), 1):
            marker = f"{number}." if node.tag == "ol" else "-"
            lines.append(f"{marker} " + re.sub(r"\n+", "\n" + _INDENT, item))
        return _PARAGRAPH + "\n".join(lines) + _PARAGRAPH

    def _table(self, node: LexborNode, depth: int) -> str:
        # In Markdown a merged cell is repeated, or those beside it would be in the wrong column.
        grid: dict[int, dict[int, str]] = defaultdict(dict)
        for y, row in enumerate(table := node.css("tr")):
            x = 0
            for cell in (cell for cell in row.iter() if cell.tag in ("td", "th")):
                x = next(free for free in count(x) if free not in grid[y])
                text = self.children(cell, depth + 2)
                for down, across in product(self._span(cell, "row"), self._span(cell, "col")):
                    grid[y + down][x + across] = text
        rows = [[grid[y][x] for x in sorted(grid[y])] for y in range(len(table))]
        caption = [_one_line(element.text()) for element in node.css("caption")]
        width = max(map(len, rows), default=0)
        if width < 2:
            return _LINE.join([*caption, *(cell for row in rows for cell in row)])
        rows = [list(map(_one_line, row)) for row in rows]
        if not self.markdown:
            return "\n".join([*caption, *(" | ".join(filter(None, row)) for row in rows)])
        rows.insert(1, ["---"] * width)
        rows[0] += [""] * (width - len(rows[0]))
        lines = ("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)
        return _PARAGRAPH.join([*caption, "\n".join(lines)])

    def _span(self, cell: LexborNode, way: str) -> range:
        span = (cell.attributes.get(f"{way}span") or "") if self.markdown else ""
        return range(int(span) if re.fullmatch("[1-9][0-9]?", span) else 1)


def _one_line(text: str) -> str:
    return " ".join(_settle(text).replace(_INDENT, "").split())

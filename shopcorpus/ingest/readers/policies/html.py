"""A policy as a saved web page, without the site around it."""

import re

from selectolax.lexbor import LexborHTMLParser

from shopcorpus.ingest.markup import html_to_markdown
from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import has_headings

_SUFFIXES = (".html", ".htm", ".xhtml")
_SITE = (
    "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo], "
    "[role=dialog], select, input"
)
_LONGEST_HEADING = 100


def load(html: str, bold: bool = False) -> Page:
    """`bold` takes bold lines for headings even where there are real ones."""
    tree = LexborHTMLParser(html)
    title = "".join(node.text() for node in tree.css("head > title"))
    for node in reversed(tree.css(_SITE)):
        # Some themes put the page's own title in the site's header.
        if node.tag != "header" or not node.css("h1") or tree.css("main, article"):
            node.decompose(recursive=False)
    articles = tree.css("article")
    body = tree.css_first("main, [role=main]") or (articles[0] if len(articles) == 1 else tree.body)
    # Editors without heading styles leave a line in bold, and FAQ pages fold their answers.
    level = max(map(int, re.findall("<h([1-5])", (body and body.html) or "")), default=1)
    lines = ", p:has(b, strong):not(td p, th p, li p)" * (bold or level == 1)
    for node in reversed(body.css(f"summary, dt{lines}") if body else []):
        label = node.text().strip()
        strong = "".join(part.text() for part in node.css("b, strong")).strip()
        is_label = node.tag != "p" or (strong == label and not label.endswith((".", "!", "。")))
        if is_label and 0 < len(label) <= _LONGEST_HEADING and not node.css("h1, h2, h3, h4"):
            heading = tree.create_node("h3" if node.tag != "p" else f"h{level + 1}")
            heading.insert_child(label.rstrip(":："))
            node.replace_with(heading)
    text = html_to_markdown(f"<div>{body.html if body else ''}</div>")
    return Page(text, "" if has_headings(text, deepest=1) else " ".join(title.split()))


READER = file_reader("html", lambda s: s.suffix in _SUFFIXES, lambda s: load(s.text()))

"""A policy as a saved web page, without the site around it."""

import re

from selectolax.lexbor import LexborHTMLParser

from shopcorpus.ingest.markup import html_to_markdown
from shopcorpus.ingest.readers.policies.document import Page, file_reader
from shopcorpus.ingest.readers.policies.headings import has_headings
from shopcorpus.ingest.source import Source

_SITE = (
    "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo], "
    "[role=dialog], select, input"
)
_LONGEST_HEADING = 100


def load(html: str) -> Page:
    tree = LexborHTMLParser(html)
    title = "".join(node.text() for node in tree.css("head > title"))
    for node in reversed(tree.css(_SITE)):
        # Some themes put the page's own title in the site's header.
        if node.tag != "header" or not node.css("h1") or tree.css("main, article"):
            node.decompose(recursive=False)
    articles = tree.css("article")
    body = tree.css_first("main, [role=main]") or (articles[0] if len(articles) == 1 else tree.body)
    markup = (body.html or "") if body else ""
    # Editors without heading styles leave a line in bold, and FAQ pages fold their answers.
    labels = "summary, dt" if re.search("<h[2-6]", markup) else "summary, dt, p:has(b, strong)"
    for node in reversed(body.css(labels) if body else []):
        label = node.text().strip()
        bold = "".join(part.text() for part in node.css("b, strong")).strip()
        is_label = node.tag != "p" or (bold == label and not label.endswith((".", "!", "。")))
        if is_label and 0 < len(label) <= _LONGEST_HEADING and not node.css("h1, h2, h3, h4"):
            heading = tree.create_node("h3" if node.tag != "p" else "h2")
            heading.insert_child(label.rstrip(":："))
            node.replace_with(heading)
    text = html_to_markdown(f"<div>{body.html if body else ''}</div>")
    return Page(text, "" if has_headings(text, deepest=1) else " ".join(title.split()))


def _detect(source: Source) -> bool:
    return source.suffix in (".html", ".htm", ".xhtml")


READER = file_reader("html", _detect, lambda source: load(source.text()))

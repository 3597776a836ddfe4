"""A Word document as HTML, as it would read with every tracked change accepted."""

import io
import re
from typing import IO
from zipfile import ZipFile

from shopcorpus.errors import InputError
from shopcorpus.ingest.containers.item import MB
from shopcorpus.ingest.containers.streams import open_zip

_MAX_XML = 8 * MB
"""Some hundreds of pages. Parsed, it takes up to a hundred times as much memory."""
_STYLES = """
p[style-name='Title'] => h0:fresh
p[style-name^='toc '] => !
p[style-name^='Contents '] => !
strike => !
"""
# mammoth shows text that is hidden or struck twice, and drops a simple field's, such as a number.
_HIDDEN = rb'<w:(?:vanish|dstrike)(?: w:val="(?:1|true|on)")? ?/>'
_MISREAD = re.compile(
    rb"(%s(?:<w:[^<>]*/>){0,30}</w:rPr>)<w:t\b[^<]*</w:t>|</?w:fldSimple\b[^<>]*>" % _HIDDEN
)


def word_html(label: str, file: IO[bytes]) -> str:
    import mammoth

    archive = open_zip(label, file, file.seek(0, 2))
    parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
    if sum(part.file_size for part in parts) > _MAX_XML:
        raise InputError(f"{label} unpacks to over {_MAX_XML // MB} MB of text. Split it.")
    try:
        # A document can name any part as its text, so only those that were measured are passed on.
        with ZipFile(measured := io.BytesIO(), "w") as copy:
            for part in parts:
                copy.writestr(part.filename, _MISREAD.sub(rb"\1", archive.read(part)))
        options = {"convert_image": lambda image: [], "include_embedded_style_map": False}
        html: str = mammoth.convert_to_html(measured, style_map=_STYLES, **options).value
    except Exception as error:  # Its parsers let any kind of error out.
        raise InputError(f"{label} is a damaged Word document. Save it again.") from error
    if "<h0>" in html:  # The title, which is above the headings of the first level.
        html = re.sub(r"(</?h)([0-5])>", lambda tag: f"{tag[1]}{int(tag[2]) + 1}>", html)
    html = re.sub(r"<ol><li>(<strong>[^<]*</strong>)</li></ol>", r"<p>\1</p>", html)
    return html.replace(">↑</a>", "></a>")  # From a footnote back to its place.

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.markup import html_to_markdown, html_to_text


@pytest.mark.parametrize("convert", [html_to_text, html_to_markdown])
@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d",
        "if a<b and c>d  then\n\n  stop",
        "I <3 it, in size <S> or <M>",
        "Write to Ann <ann@example.com> with <order number>",
        "https://example.com/?a=1&copy=2 at AT&T",
    ],
)
def test_plain_text_is_left_alone(convert, text):
    assert convert(text) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>One\n two</p><p>Three<br>four</p>", "One two\n\nThree\nfour"),
        ("<div>a</div><div>b<br></div><div><br></div><div>c</div>", "a\nb\n\nc"),
        ("un<b>believ</b>able&nbsp;&amp; 1 < 2", "unbelievable & 1 < 2"),
        ("Tom &amp; Jerry", "Tom & Jerry"),
        ("<style>p{}</style><p>Hi<script>x()</script><!-- c --></p>", "Hi"),
        ('<div style="display:none"><p hidden>preview</p></div><P>你好</P>', "你好"),
        ("Hi<br>write to <ann@example.com>", "Hi\nwrite to <ann@example.com>"),
        ('<a href="https://example.com/t">Track</a> it', "Track (https://example.com/t) it"),
        ('<a href="https://example.com/">example.com</a>', "example.com"),
        ("<table><tr><td>S</td><td>86 cm</td></tr></table>", "S | 86 cm"),
        ("<table><tr><td><table><tr><td>a</table><td>b</table>", "a\n\nb"),
        ("<div>" * 1000 + "deep", "deep"),
        ("<div>" * 300_000 + "deep", "deep"),
    ],
    ids=lambda value: value[:30],
)
def test_html_becomes_what_a_reader_sees(html, text):
    assert html_to_text(html) == text


def test_markdown_keeps_headings_lists_and_tables():
    html = (
        "<h2>Returns</h2><ol><li>Pack<ul><li>tags on</li></ul></li><li><p>Post</p></li></ol>"
        "<table><tr><th>Zone</th><th>Days</th></tr><tr><td>A|B</td><td>3</td></tr></table>"
    )
    assert html_to_markdown(html) == (
        "## Returns\n\n1. Pack\n  - tags on\n2. Post\n\n"
        "| Zone | Days |\n| --- | --- |\n| A\\|B | 3 |"
    )


PIECES = ["<p>", "</p>", "<ul>", "<li>", "<table>", "<tr>", "<td>", "<h1>", "<pre>", "<br>", "&#0;"]


@given(st.lists(st.sampled_from([*PIECES, "word", "\0p"])))
def test_broken_html_loses_no_word(pieces):
    html = "<div>" + "".join(pieces)
    for text in (html_to_text(html), html_to_markdown(html)):
        assert text.count("word") == pieces.count("word")
        assert "\0" not in text

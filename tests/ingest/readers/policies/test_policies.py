import re
import zipfile
from datetime import date
from pathlib import Path

import docx
import pypdf
import pytest

from shopcorpus.ingest.detection import make_plan
from shopcorpus.ingest.reader import ReadOptions

FIXTURES = Path(__file__).parents[2] / "fixtures" / "policies"
MARCH = date(2025, 3, 1)


def read(path, **options):
    options = ReadOptions(**options)
    groups = make_plan("policies", [path], options).groups
    return [row for reader, group in groups.items() for row in reader.read(group, options)]


def outline(document):
    return " ".join(re.findall(r"(?m)^#+ .*", document.text))


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, name="policy.md", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read(tmp_path / name, **options)

    return read_text


@pytest.mark.parametrize(
    ("folder", "title", "valid_from", "headings"),
    [
        ("markdown", "Returns at Kettle & Co", MARCH, "## Return window ## Refunds"),
        ("html", "Warranty", None, "# Warranty ## What is covered ### Is limescale covered?"),
        (
            "text",
            "Shipping policy",
            MARCH,
            "# Shipping policy ## DELIVERY TIMES ## Lost parcels ### 2.1 Customs "
            "## Do you ship to islands?",
        ),
        (
            "pdf",
            "Repairs",
            MARCH,
            "# Repairs ## Sending a kettle in ## Costs ### Under warranty ### After the warranty",
        ),
        (
            "questions",
            "faq",
            None,
            "## Payment ### Can I pay by invoice? ### Do you take gift cards? "
            "## Delivery ### Do you deliver on Sundays?",
        ),
    ],
)
def test_a_file_is_one_document_with_its_headings(folder, title, valid_from, headings):
    [document] = read(FIXTURES / folder)
    assert (document.title, document.valid_from, outline(document)) == (title, valid_from, headings)


def test_what_surrounds_a_page_is_left_out():
    [page], [pdf] = read(FIXTURES / "html"), read(FIXTURES / "pdf")
    assert not re.search("Cart|rights|track", page.text)
    assert not re.search("Page|customer care", pdf.text)
    assert "in the same box, since the Workshop tests all three" in pdf.text


def test_each_row_of_pages_is_a_document():
    returns, wrap = read(FIXTURES / "pages")
    assert returns.text == "## Window\n\nYou have 21 days. Ask us for a label."
    assert (wrap.title, wrap.line) == ("Gift wrap", 4)


def test_chinese_headings_are_found(read_text):
    [document] = read_text("退货政策\n一、条件\n七天内可退。\n二、运费\n商家承担。\n", "a.txt")
    assert outline(document) == "# 退货政策 ## 一、条件 ## 二、运费"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("**Effective date:** 2025-03-01", MARCH),
        ("_Effective March 1st, 2025._", MARCH),
        ("This policy is effective as of 1 March 2025.", MARCH),
        ("Effective from 01/03/2025", MARCH),
        ("本政策自2025年3月1日起生效。", MARCH),
        ("Effective 1 March 2025, gift wrap is free.", None),
        ("Coupons are valid from 1 March 2025.", None),
    ],
)
def test_only_a_date_for_the_whole_policy_counts(read_text, line, expected):
    [document] = read_text(f"# Returns\n\n{line}\n\nText.", date_order="dmy")
    assert document.valid_from == expected


def test_a_policy_s_own_date_beats_the_option(read_text):
    [document] = read_text("Effective 2025-03-01\n\nText.", valid_from=date(2020, 1, 1))
    assert document.valid_from == MARCH


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Effective 01/03/2025\n\nText.", "--date-order"),
        ("---\ntitle: a: b\n---\nText.", "front matter"),
        ("---\ntitle: Returns\n---\n", "no text"),
    ],
)
def test_a_policy_that_cannot_be_read_is_a_reject(read_text, text, reason):
    assert reason in read_text(text)[0].reason


def test_a_scan_and_a_broken_pdf_are_rejects(tmp_path):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.write(tmp_path / "a.pdf")
    (tmp_path / "b.pdf").write_bytes(b"%PDF-1.7\nand no more")
    scan, broken = read(tmp_path)
    assert "OCR" in scan.reason
    assert "damaged" in broken.reason


def test_the_public_samples(data):
    documents = read(data / "abcd" / "policies")
    assert len({document.id for document in documents}) == 55
    *pages, home = read(data / "magento" / "pages.csv")
    assert [page.title for page in pages] == ["About us", "Privacy Policy", "Customer Service"]
    assert "### Returning Gifts" in outline(pages[2])
    assert home.reason == "the policy has no text"


def test_a_word_document_reads_as_if_its_changes_were_accepted():
    """LibreOffice wrote it, with a tracked change, a comment, and struck and hidden text."""
    [policy] = read(FIXTURES / "docx")
    assert (policy.title, policy.valid_from) == ("Exchanges", date(2026, 3, 1))
    assert outline(policy) == "# Exchanges ## Time limit ### What to send ## Fees"
    assert "You may exchange an item within 30 days.[1]\n" in policy.text
    assert "- The item\n  - with its tags\n- The receipt" in policy.text
    assert "| Zone | Speed | Fee |\n| --- | --- | --- |" in policy.text
    assert "| Home | Standard | $0 |\n| Home | Express | $9 |" in policy.text
    assert "1. Print the label.\n2. Post the parcel." in policy.text
    assert "Legal" not in policy.text


def test_a_word_document_without_styles_has_its_bold_lines_for_headings(tmp_path):
    written = docx.Document()
    written.add_paragraph(style="List Number").add_run("Refunds").bold = True
    written.add_paragraph("We refund in 5 days. ").add_run("Keep your receipt.").bold = True
    written.add_paragraph().add_run("Gifts:").bold = True
    written.add_paragraph("Store credit only", style="List Bullet")
    written.save(tmp_path / "terms.docx")
    [policy] = read(tmp_path / "terms.docx")
    assert policy.text == (
        "## Refunds\n\nWe refund in 5 days. Keep your receipt.\n\n## Gifts\n\n- Store credit only"
    )


def test_a_plain_word_document_keeps_its_fields_and_gets_headings(tmp_path):
    written = docx.Document()
    written.add_paragraph("RETURNS")
    line = written.add_paragraph("Send it back within ")
    field = docx.oxml.OxmlElement("w:fldSimple")
    field.append(line.add_run("30").element)
    line._p.append(field)
    line.add_run(" days for $5")
    line.add_run("1").font.superscript = True
    line.add_run(" or $9").font.double_strike = True
    line.add_run(".")
    written.save(tmp_path / "terms.docx")
    [policy] = read(tmp_path / "terms.docx")
    assert policy.text == "# RETURNS\n\nSend it back within 30 days for $5¹."


@pytest.mark.parametrize(
    ("size", "cause"), [(5, "damaged Word document"), (2**24, "over 8 MB"), (2**29, "the limit")]
)
def test_a_damaged_word_document_or_a_zip_bomb_is_rejected(tmp_path, size, cause):
    with (
        zipfile.ZipFile(tmp_path / "terms.docx", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("word/document.xml", "w") as part,
    ):
        part.writelines([b" " * min(size, 2**20)] * max(size >> 20, 1))
    [fault] = read(tmp_path / "terms.docx")
    assert cause in fault.reason

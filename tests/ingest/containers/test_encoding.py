import json

import pytest

from shopcorpus.ingest.source import Source
from shopcorpus.ingest.stage import ingest

TITLES = {
    "cp1252": ["Crème brûlée dish", "“Great” mug – it’s €5", "Größe M, für Männer"],
    "cp1250": ["Kurtka żółta", "Płaszcz przeciwdeszczowy", "Koszula męska, różowa"],
    "cp1254": ["Yağmurluk sarı", "Kışlık çanta", "Erkek gömleği, yeşil"],
    "mac_roman": ["Veste imperméable", "Théière en grès", "Écharpe à carreaux"],
    "cp1251": ["Куртка жёлтая", "Чайник заварочный", "Шарф в клетку"],
    "euc_kr": ["방수 재킷", "도자기 찻주전자", "남성용 셔츠 파란색"],
    "shift_jis": ["防水ジャケット", "陶器のティーポット", "メンズシャツ、青"],
    "big5": ["防水外套", "陶瓷茶壺，免運費", "男裝襯衫 藍色"],
    "gb18030": ["防水外套", "陶瓷茶壶，免运费", "男装衬衫 蓝色😀"],
}
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def titles(tmp_path, data, **options):
    (path := tmp_path / "catalog.csv").write_bytes(data)
    return [row.error or row.value["title"] for row in Source(path, **options).rows()]


def table(texts):
    return "sku;title\r\n" + "".join(f"A{n};{text}\r\n" for n, text in enumerate(texts))


@pytest.mark.parametrize("plain_rows", [0, 20_000])
@pytest.mark.parametrize("encoding", TITLES)
def test_a_legacy_encoding_is_read_however_late_it_shows(tmp_path, encoding, plain_rows):
    texts = ["Plain blue mug"] * plain_rows + TITLES[encoding]
    assert titles(tmp_path, table(texts).encode(encoding)) == texts


@pytest.mark.parametrize("text", ["é", "你好", "plain", "Здравствуйте", "+ADw- ~{ab~}", "😀"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_unicode_is_never_garbled(tmp_path, text, encoding):
    assert titles(tmp_path, table([text]).encode(encoding)) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_the_first_foreign_words_may_end_one_long_line(tmp_path, encoding):
    records = [{"title": title} for title in ["Plain blue mug"] * 20_000 + TITLES["gb18030"]]
    (path := tmp_path / "catalog.json").write_text(
        json.dumps(records, ensure_ascii=False), encoding
    )
    assert [item.value for item in Source(path).records()] == records


@pytest.mark.parametrize("damage", [b"\xff\xfe", b"\xff", b"\xc3\x28", b"\x81", b"\x80\x81\xfe"])
@pytest.mark.parametrize("other", ["déjà vu, merci à vous", "你好"])
def test_damaged_bytes_cost_their_row_and_garble_no_other(tmp_path, damage, other):
    bad, good = titles(tmp_path, table(["bad ? line", other]).encode().replace(b"?", damage))
    assert ("--encoding" in bad, good) == (True, other)


def test_an_encoding_can_be_named(tmp_path):
    assert titles(tmp_path, table(["Чайник"]).encode("cp866"), encoding="cp866") == ["Чайник"]


@pytest.mark.parametrize(
    ("encoding", "said"),
    [("cp1252", ["read as cp1252, as in `Crème` and `brûlée`"]), ("utf-8", []), ("utf-16", [])],
)
def test_ingest_names_a_legacy_encoding_and_shows_it(workspace, tmp_path, caplog, encoding, said):
    text = "sku;title;price\n" + "".join(f"A{n};{t};5\n" for n, t in enumerate(TITLES["cp1252"]))
    (path := tmp_path / "tea.csv").write_text(text, encoding)
    ingest(workspace, "catalog", [path])
    advice = "If that is wrong, ingest it again with --encoding NAME."
    assert caplog.messages == [f"{path}: {words}. {advice}" for words in said]


def test_the_words_that_show_an_encoding_are_redacted(workspace, tmp_path, caplog):
    rows = ["1,user,Ich heiße Jürgen Müßig.,Jürgen Müßig", "1,agent,Die Größe passt.,"]
    (path := tmp_path / "a.csv").write_text("\n".join(["chat,role,text,name", *rows]), "cp1252")
    ingest(workspace, "logs", [path])
    assert "as in `heiße` and `Größe`" in caplog.text
    assert "Müßig" not in caplog.text

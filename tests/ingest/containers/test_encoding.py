import io

import pytest

from shopcorpus.ingest.containers.encoding import detect
from shopcorpus.ingest.source import Source

WESTERN = ["café", "it’s", "€5", "£5", "größe", "não", "promoção", "ATENÇÃO", "«été»", "Ø", "à"]
CHINESE = ["你好", "好", "谢谢你", "M码", "在吗？", "嗯", "退貨運費", "我叫王堃", "好的😀"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "cp1252") for text in WESTERN]
    + [(text, "gb18030") for text in CHINESE]
    + [
        (text, encoding)
        for text in ("é", "你好", "plain")
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
    ],
)
def test_a_file_of_one_word_is_read_in_its_encoding(tmp_path, text, encoding):
    path = tmp_path / "short.csv"
    path.write_bytes(f"id,text\r\n1,{text}\r\n".encode(encoding))
    assert [row.value for row in Source(path).rows()] == [{"id": "1", "text": text}]


def test_the_first_accent_may_come_late():
    assert detect(io.BytesIO(b"plain line\n" * 50_000 + b"caf\xe9\n")) == "cp1252"


@pytest.mark.parametrize("damage", [b"\xff\xfe", b"\xff", b"\xc3\x28", b"\x81", b"\x80\x81\xfe"])
@pytest.mark.parametrize("other", ["plain", "déjà vu, merci à vous", "你好"])
def test_damaged_bytes_do_not_change_the_encoding(damage, other):
    assert detect(io.BytesIO(b"bad " + damage + b" line\n" + other.encode())) == "utf-8"


def test_another_encoding_is_rejected_until_it_is_named(tmp_path):
    path = tmp_path / "russian.csv"
    path.write_bytes("id,text\n1,Здравствуйте где мой заказ\n".encode("cp1251"))
    assert ["--encoding" in row.error for row in Source(path).rows()] == [True]
    assert next(Source(path, encoding="cp1251").rows()).value["text"].endswith("заказ")

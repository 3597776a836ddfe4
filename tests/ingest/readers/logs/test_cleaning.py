import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.ingest.readers.logs.cleaning import clean

BODY = "The lid is cracked.\n\nCan you send another?"
TAILS = [
    "On Tue, 3 Mar 2026 at 10:15, Shop <help@example.com> wrote:\n> Hello\n> there",
    "On Tue, Mar 3, 2026 at 10:15 AM The Lamp Shop <\nhelp@example.com> wrote:\n\nHello",
    "-----Original Message-----\nFrom: Shop\nHello",
    "________\nFrom: Shop <help@example.com>\nSent: Tuesday\nTo: Ann\nSubject: Re: lid\n\nHello",
    "##- Please type your reply above this line -##\nHello",
    "> Hello\n> there",
    '在 2026-03-03 10:15:02，"客服" <help@example.com> 写道：\n>您好',
    "客服 <help@example.com> 于2026年3月3日周二 10:15写道：\n您好",
    "------------------ 原始邮件 ------------------\n发件人: 客服",
    "发件人：客服\n发送时间：2026年3月3日\n收件人：小梅\n主题：杯盖\n您好",
    "-- \nAnn Lee | head of buying\n+1 415 555 0134",
    "Best regards,\r\nAnn Lee\r\nHead of Buying, Lee & Co.\r\nTel: +1 415 555 0134",
    "Thanks,\nAnn\n\nSent from my iPhone",
    "Kind regards\nThe Lumen team\n\nThis e-mail is confidential and for the intended recipient.",
    "此致\n敬礼\n王小梅\n电话：13800138000",
    "发自我的iPhone",
]


@pytest.mark.parametrize("tail", TAILS, ids=range(len(TAILS)))
def test_history_and_signatures_go(tail):
    assert clean(f"{BODY}\n\n{tail}") == BODY


@pytest.mark.parametrize(
    "text",
    [
        "is a < b, or b > c?",
        "Hello\nThanks for the quick reply.\nIt works now",
        "It came today.\nThanks",
        "It came today.\nThanks\nbut the lid is missing",
        "Please cancel it.\nThanks,\nOrder 55120",
        "Please cancel it.\nThanks\n3348917502",
        "Send it to the address below.\nThanks,\nAnn Lee\nOak Street",
        "Thanks\nAnn Lee",
        "I asked before.\nOn Monday your colleague wrote:\nwe will refund you",
        "Ship it.\nFrom: Leeds\nTo: Paris\nDate: Friday",
        "Our policy says:\n> Returns are free\n> for 30 days",
        "How long?\n> 5 days is too late",
        "Two things.\n--\nI also need an invoice",
        "It is not here.\nSent from my office on Monday",
        "杯盖裂了。\n谢谢\n请尽快补发",
        "See this.\n--- Forwarded message ---\nFrom: A\nDate: B\nSubject: C\n\nYour parcel is lost",
        "> only\n> a quotation",
    ],
)
def test_real_text_stays(text):
    assert clean(text) == text


def test_answers_between_quotations_and_a_postscript_stay():
    inline = "On 3 Mar 2026, Shop wrote:\n> Which size?\nMedium\n> Which color?\nBlue"
    assert clean(inline) == "Medium\nBlue"
    assert clean("Hi.\n\nCheers,\nAnn\n\nP.S. I moved.") == "Hi.\n\nP.S. I moved."


def test_html_history_goes_unless_it_is_all_there_is():
    quote = '<div class="gmail_quote"><blockquote>Earlier</blockquote></div>'
    assert clean(f"<div>New &amp; short</div>{quote}") == "New & short"
    assert clean('<p>New</p><div id="divRplyFwdMsg">From: A</div><div>Earlier</div>') == "New"
    assert clean(quote) == "Earlier"


@given(st.lists(st.sampled_from([*TAILS, "", "--", "Thanks", "PS", BODY]), min_size=1))
def test_no_message_is_emptied(parts):
    text = "\n".join(parts)
    assert bool(clean(text)) == bool(text.strip())


def test_control_codes_go_and_accents_are_composed():
    assert clean("\x1b[32mcafe\u0301\x1b[0m\x00") == "café"

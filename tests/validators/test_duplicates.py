import os
import re
import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopcorpus.schemas.conversation import Call, Dialogue, Message, Span
from shopcorpus.validators.duplicates import find_duplicates
from shopcorpus.validators.wording import Wording

ENGLISH = """My rain jacket came on March 3 and the zip broke the first time I wore it outside.
I am sorry about the zip. Could you tell me the name on the order and what you paid for it?
It is under [Dana Whitlock] and the receipt says $149.50, which went on my debit card.
I see the order. The jacket is returnable and I have refunded it, so you can expect mail on Friday.
That works for me. Should I put the jacket in the original box when I bring it to the post office?
Any sturdy box will do, as long as the label is on the outside and the fee is not due."""
CHINESE = """我三月五日买的水壶漏水了，想问问怎么处理，收货人是[王小梅]。
很抱歉给您带来麻烦，订单金额是128元，我们可以为您退款，明天到账。
水壶需要寄回去吗？包装盒我还留着。
需要寄回，运费由店铺承担，快递员会上门取件。"""


def dialogue(id, text, customer_id="c", extra=()):
    """One message a line, the customer first. [Brackets] mark stand-ins."""
    messages = []
    for number, line in enumerate(text.split("\n")):
        spans = tuple(Span(*match.span(), "name") for match in re.finditer(r"\[.*?\]", line))
        messages.append(Message("assistant" if number % 2 else "user", line, stand_ins=spans))
    return Dialogue(
        id=id, source="a.jsonl", source_id=id, customer_id=customer_id, messages=(*messages, *extra)
    )


def dropped(*texts):
    rejects = find_duplicates(dialogue(str(number), text) for number, text in enumerate(texts))
    return {int(reject.row_id): reject.reason for reject in rejects}


def test_the_first_survives_and_each_reject_names_it():
    chats = [dialogue("z", ENGLISH), dialogue("y", CHINESE), dialogue("x", ENGLISH)]
    [reject] = find_duplicates(chats)
    assert (reject.stage, reject.row_id, reject.source) == ("duplicates", "x", "a.jsonl")
    assert reject.reason == "exact duplicate of dialogue z"


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (ENGLISH, "Dana Whitlock", "Bo Li, flat 12"),
        (ENGLISH, "My rain jacket", "MY  RAIN jacket,"),
        (ENGLISH, "post office", "postoffice"),
        (ENGLISH, "My rain", "Hi there, hope you're well! My rain"),
        (ENGLISH, "Any sturdy", "No problem! Any sturdy"),
        (ENGLISH, "not due.", "not due.\nNo, that's all. Thanks so much!"),
        (ENGLISH, "receipt", "reciept"),
        (ENGLISH, "refunded", "refudned"),
        (ENGLISH, "sturdy", "strong"),
        (CHINESE, "王小梅", "李四"),
        (CHINESE, "我三月", "你好，在吗？我三月"),
        (CHINESE, "，", ", "),
        (CHINESE, "包装盒", "包装合"),
        ("is the shell waterproof\nIt only blocks wind.", "is the", "Hello, is the"),
        ("is the shell waterproof\nIt only blocks wind.", "waterproof", "waterprof"),
    ],
    ids=lambda value: value[:16],
)
def test_a_change_of_form_is_a_near_duplicate(text, old, new):
    assert dropped(text, text.replace(old, new)) == {1: "near duplicate of dialogue 0"}


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (ENGLISH, "149.50", "149.60"),
        (ENGLISH, "149.50", "14950"),
        (ENGLISH, "$", "€"),
        (ENGLISH, "March", "May"),
        (ENGLISH, "Friday", "Monday"),
        (ENGLISH, "refunded", "refused"),
        (ENGLISH, "I see the", "I voided the"),
        (ENGLISH, "have refunded", "have not refunded"),
        (ENGLISH, "you can", "you can’t"),
        (ENGLISH, "not due", "now due"),
        (ENGLISH, "returnable", "unreturnable"),
        (CHINESE, "128", "182"),
        (CHINESE, "五日", "六日"),
        (CHINESE, "明天", "后天"),
        (CHINESE, "可以", "不可以"),
        (CHINESE, "退款", "退货"),
        ("is the shell waterproof\nIt only blocks wind.", "shell", "parka"),
    ],
    ids=lambda value: value[:16],
)
def test_another_amount_date_or_outcome_is_no_duplicate(text, old, new):
    assert old in text
    assert dropped(text, text.replace(old, new)) == {}


QUESTIONS = {
    "de": "ich habe letzte woche bei euch eine jacke bestellt und wollte fragen ob das geht ",
    "es": "la semana pasada compré una chaqueta en su tienda y quería saber si se puede ",
    "fr": "la semaine dernière je vous ai commandé une veste et je voulais savoir si ça va ",
    "pt": "na semana passada comprei uma jaqueta na vossa loja e queria saber se isso dá ",
    "zh": "上周我在你们店里買了件外套，想知道這樣行嗎，",
    "ja": "先週そちらのお店で上着を注文しましたが、交換について教えてください。",
}


@pytest.mark.parametrize(
    ("language", "yes", "no"),
    [
        ("de", "das ist möglich", "das ist nicht möglich"),
        ("de", "es gibt eine gebühr", "es gibt keine gebühr"),
        ("de", "das ist zulässig", "das ist unzulässig"),
        ("es", "llega con costes", "llega sin costes"),
        ("es", "lo hacemos", "nunca lo hacemos"),
        ("es", "eso es legal", "eso es ilegal"),
        ("fr", "elle est remboursable", "elle n’est pas remboursable"),
        ("fr", "elle est en stock", "elle n'est plus en stock"),
        ("fr", "le code est activé", "le code est désactivé"),
        ("pt", "é possível", "não é possível"),
        ("pt", "e possivel", "nao e possivel"),
        ("pt", "tem custo", "sem custo"),
        ("zh", "有庫存", "沒有庫存"),
        ("ja", "交換できます", "交換できません"),
        ("ja", "交換は可能です", "交換は可能ではないです"),
        ("ja", "交換いたします", "交換いたしかねます"),
    ],
)
def test_a_negation_in_any_language_is_no_duplicate_whoever_says_it(language, yes, no):
    asked = QUESTIONS[language] * 8
    for chat in (f"{asked}\n{{}}", f"{asked} {{}}\nok"):
        assert dropped(chat.format(yes), chat.format(no)) == {}
        assert list(dropped(chat.format(yes), chat.format(f"{yes}!"))) == [1]


def test_outside_english_the_shop_may_swap_no_word():
    chat = QUESTIONS["de"] * 8 + "\nder antrag wurde genehmigt"
    assert dropped(chat, chat.replace("genehmigt", "abgelehnt")) == {}


def test_tool_arguments_count_but_their_stand_ins_and_notes_do_not():
    def chat(id, name, amount, note):
        call = Call("refund", {"name": f"[{name}]", "amount": amount}, id)
        extra = [Message("assistant", "", calls=(call,)), Message("note", note)]
        return dialogue(id, f"I am [{name}]", extra=extra)

    chats = [chat("a", "Ann", 5, "x"), chat("b", "Ann", 6, "x"), chat("c", "Robert", 5, "vip 7")]
    assert [reject.row_id for reject in find_duplicates(chats)] == ["c"]


def test_a_newcomer_that_bridges_two_splits_goes_and_both_ends_stay():
    middle = ENGLISH.replace("sturdy box will do", "strong carton should suffice")
    far = middle.replace("bring it to the post office", "carry it to the parcel shop")
    customers = {dialogue("", "", str(number)).split: str(number) for number in range(50)}
    chats = [
        dialogue("train", ENGLISH, customers["train"]),
        dialogue("test", far, customers["test"]),
        dialogue("bridge", middle, customers["test"]),
    ]
    [reject] = find_duplicates(chats)
    assert reject.row_id == "bridge"
    assert reject.reason == "near duplicate of dialogue train, which is in the train split"


def test_a_flood_from_one_template_takes_linear_work_and_hides_no_copy(monkeypatch):
    calls = []
    repeats = Wording.repeats
    monkeypatch.setattr(Wording, "repeats", lambda *pair: calls.append(1) or repeats(*pair))
    choices = product(
        ["January", "April", "June", "July", "August", "October"],
        ["Monday", "Tuesday", "Thursday", "Saturday", "Sunday"],
        ["refunded", "refused", "exchanged", "replaced", "repaired"],
        ["red", "blue", "green", "black"],
    )
    template = re.sub("rain|March|refunded|Friday", "{}", ENGLISH)
    flood = [template.format(color, month, act, day) for month, day, act, color in choices]
    found = dropped(*flood, flood[333].replace("receipt", "reciept"))
    assert found == {len(flood): "near duplicate of dialogue 333"}
    assert len(calls) <= 5 * len(flood)


VARIANTS = [
    "",
    "?",
    CHINESE,
    "你好" + CHINESE,
    ENGLISH,
    ENGLISH.upper(),
    ENGLISH.replace("sturdy", "strong"),
    ENGLISH.replace("refunded", "refused"),
]


@given(st.lists(st.sampled_from(VARIANTS) | st.text(max_size=20), max_size=12), st.integers(0, 12))
def test_later_dialogues_change_no_verdict_and_only_kept_ones_are_named(texts, cut):
    found = dropped(*texts)
    assert dropped(*texts[:cut]) == {number: why for number, why in found.items() if number < cut}
    for number, reason in found.items():
        original = int(reason.split()[-1])
        assert original < number
        assert original not in found
    assert all(number in found for number, text in enumerate(texts) if text in texts[:number])


def test_verdicts_are_the_same_in_another_process():
    code = f"import runpy; print(runpy.run_path({__file__!r})['dropped'](*{VARIANTS!r}))"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.strip() == str(dropped(*VARIANTS))

import pytest

from shopcorpus.privacy.language import language_of, name_of, unmeasured_language
from shopcorpus.schemas.conversation import Message

ENGLISH = Message("assistant", "Let me check that for you right away. Which order is it about?")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Dov'è il mio ordine?", "Italian"),
        ("waar is mijn pakket", "Dutch"),
        ("gdzie jest moja paczka", "Polish"),
        ("Где мой заказ?", "Russian"),
        ("주문이 안 왔어요", "Korean"),
        ("mzigo wangu uko wapi tafadhali nisaidie", "Swahili"),
    ],
)
def test_one_message_in_another_language_is_noticed(text, name):
    opening = Message("user", "Hello, I ordered a tent last week and it has still not arrived.")
    assert name_of(unmeasured_language([opening, ENGLISH, Message("user", text)])) == name


def test_a_language_that_the_identifier_does_not_know_is_noticed():
    assert unmeasured_language([Message("user", "mera order abhi tak nahi aaya hai"), ENGLISH])


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("hi", "en"),
        ("", "en"),
        ("\x07\x1b ok \ufffe", "en"),
        ("Priyamvada Okonkwo", "en"),
        ("Please send it to Wojciech Żurawski, ul. Długa 19, Kraków", "en"),
        ("Wo ist mein Paket", "de"),
        ("donde esta mi pedido", "es"),
        ("ou est mon colis", "fr"),
        ("cadê meu pedido", "pt"),
        ("退款", "zh"),
        ("我的訂單還沒到", "zh"),
        ("返品したいです", "ja"),
    ],
)
def test_short_texts_and_foreign_names_are_in_a_measured_language(text, language):
    assert unmeasured_language([Message("user", text)]) == ""
    assert language_of([Message("user", text)]) == language

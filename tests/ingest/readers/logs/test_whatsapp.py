import zipfile
from datetime import UTC, datetime

import pytest

from shopcorpus.errors import InputError
from shopcorpus.ingest.stage import ingest
from shopcorpus.schemas.conversation import Dialogue


def chat(*lines, day="14/03/2026"):
    return "".join(f"{day}, 09:{10 + at} - {line}\n" for at, line in enumerate(lines))


def roles(dialogues):
    return [[role for role, _ in turns] for turns in dialogues.turns]


def test_ios_marks_its_notices_media_and_edits(read):
    [said] = dialogues = read("whatsapp")
    assert dialogues.turns[0] == [
        ("user", "The shade is cracked.\nIt came today, in a wet box."),
        ("user", ""),
        ("assistant", "A new shade ships today."),
    ]
    assert [media.name for media in said.messages[1].media] == ["00000003-PHOTO.jpg"]


def test_android_has_words_for_them(read):
    text = chat(
        "Messages and calls are end-to-end encrypted. Tap to learn more.",
        'Ines changed the subject to "Lamps: broken"',
        "Ines: <Media omitted>",
        "Ines: IMG-20260314-WA0001.jpg (file attached)\nSee: the crack",
        "Ines: This message was deleted",
        "Ines: null",
        "Lumen Shop: See lumen.com (our site)",
        "Lumen Shop: It ships today. <Se editó este mensaje.>",
    )
    [said] = read("whatsapp", files={"a.txt": f"Saved from my phone\n\n{text}"})
    assert [(m.content, [media.name for media in m.media]) for m in said.messages] == [
        ("", [""]),
        ("See: the crack", ["IMG-20260314-WA0001.jpg"]),
        ("See lumen.com (our site)", []),
        ("It ships today.", []),
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        "3/14/26, 2:05\u202fPM - ",
        "[3/14/26, 2:05:00\u202fPM] ",
        "14/3/2026, 2:05\xa0p.\xa0m. - ",
        "14.03.26, 14:05 - ",
        "[14-03-2026 14:05:00] ",
        "14/03/26, 14.05 - ",
        "14.3.2026 klo 14.05 - ",
        "14/03/2026 à 14:05 - ",
        "14.03.26 14:05:00: ",
        "3/14/26, 2:05:00 PM: ",
        "2026/3/14 下午2:05 - ",
        "[2026/03/14 14:05:00] ",
        "2026. 3. 14. 오후 2:05 - ",
        "\u200f١٤\u200f/٣\u200f/٢٠٢٦، ٢:٠٥ م - ",
    ],
)
def test_each_locales_stamp_is_read(read, stamp):
    [said] = read("whatsapp", files={"a.txt": f"{stamp}Ines: Hi - there\n{stamp}Shop: Hello"})
    assert said.started_at == datetime(2026, 3, 14, 14, 5, tzinfo=UTC)
    assert [m.content for m in said.messages] == ["Hi - there", "Hello"]


def test_day_and_month_are_settled_by_any_file_or_asked_for(read):
    files = {"a.txt": chat("Ines: Hi", "Shop: Hello", day="04/03/2026")}
    with pytest.raises(InputError, match="--date-order"):
        read("whatsapp", files=files)
    assert read("whatsapp", files=files, date_order="mdy")[0].started_at.month == 4
    files["b.txt"] = chat("Kim: Hi", "Shop: Hello")
    assert read("whatsapp", files=files)[0].started_at.month == 3


PLAIN = chat("Lumen: Still happy?", "Ines: Yes.")


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        ({"WhatsApp Chat with Ines.txt": PLAIN}, "not named after"),
        ({"Chat de WhatsApp con Ines (2).txt": PLAIN}, "not named after"),
        ({"a.txt": PLAIN, "b.txt": chat("Lumen: Hi", "Kim: Hi")}, "recurs in other chats"),
        ({"a.txt": PLAIN.replace("Lumen", "Lumen Store")}, "a word such as shop"),
    ],
)
def test_the_shop_is_told_by_a_sign_which_is_reported(read, files, sign, caplog):
    assert roles(read("whatsapp", files=files)) == [["assistant", "user"]] * len(files)
    assert sign in caplog.text


@pytest.mark.parametrize("given", [(), ("Someone else",)])
def test_with_no_sign_the_shop_is_asked_for(read, given):
    with pytest.raises(InputError, match="--agent-role"):
        read("whatsapp", files={"a.txt": PLAIN}, agent_roles=given)


def test_a_group_needs_its_staff_named_and_stops_no_other_chat(read):
    group = chat("~\u202fKim: Hi", "Lumen: Hello", "\u202a+44 7700 900123\u202c: On its way")
    files = {"a.txt": PLAIN, "group.txt": group}
    dialogues = read("whatsapp", files=files)
    assert (len(dialogues), len(dialogues.rejects)) == (1, 1)
    dialogues = read("whatsapp", files=files, agent_roles=("lumen", "+447700900123"))
    assert roles(dialogues)[1] == ["user", "assistant", "assistant"]


def test_signs_that_disagree_settle_nothing(read):
    files = {"WhatsApp Chat with Bike Shop.txt": PLAIN.replace("Ines", "Bike Shop")}
    with pytest.raises(InputError, match="--agent-role"):
        read("whatsapp", files=files)


def test_a_return_after_a_week_starts_a_dialogue_and_a_later_export_adds_only_it(
    workspace, tmp_path
):
    march, april = (chat("Ines: Hi", "Shop: Hello", day=f"14/0{month}/2026") for month in (3, 4))
    for text in (march, march + april):
        (path := tmp_path / "chat.txt").write_text(text)
        assert ingest(workspace, "logs", [path]).added == 1
    assert [len(d.messages) for d in workspace.warehouse.head().rows(Dialogue)] == [2, 2]


@pytest.mark.parametrize("sender", ["Odile Marchetti", "+44 7700 900123"])
def test_a_zipped_chat_is_stored_without_its_senders_name_or_number(workspace, tmp_path, sender):
    with zipfile.ZipFile(path := tmp_path / f"WhatsApp Chat with {sender}.zip", "w") as archive:
        text = chat(f"{sender}: Is the tall vase in stock?", f"Lumen: Yes, {sender}, it is.")
        archive.writestr(f"WhatsApp Chat with {sender}.txt", text)
        archive.writestr("IMG-20260314-WA0001.jpg", b"\xff\xd8\xff" + bytes(99))
    assert ingest(workspace, "logs", [path]).added == 1
    [stored] = workspace.warehouse.head().rows(Dialogue)
    assert [m.role for m in stored.messages] == ["user", "assistant"]
    assert not any(part in repr(stored) for part in ("Odile", "Marchetti", "900123"))


def test_the_apps_own_words_are_no_message_in_other_languages(read):
    ios = (
        "\u200e[14.03.26, 10:00:10] Ines: Kaputt! \u200eBild weggelassen\n"
        "\u200e[14.03.26, 10:00:20] Shop: Rechnung.pdf • \u200e1 Seite \u200eDokument weggelassen\n"
        "\u200e[14.03.26, 10:00:30] Shop: Schade \u200e<Diese Nachricht wurde bearbeitet.>\n"
    )
    android = chat(
        "Kim: Ligação de voz perdida",
        "Kim: IMG-20260314-WA0001.jpg (bestand bijgevoegd)",
        "Shop: Você apagou esta mensagem",
        "Shop: Olá",
    )
    dialogues = read("whatsapp", files={"a.txt": ios, "b.txt": android})
    assert [[(m.content, len(m.media)) for m in said.messages] for said in dialogues] == [
        [("Kaputt!", 1), ("", 1), ("Schade", 0)],
        [("", 1), ("Olá", 0)],
    ]

import json
import re

import pytest

from shopcorpus.dialogues.drafting import write_bot
from shopcorpus.dialogues.prompts import retired, up_to_date
from shopcorpus.domain.bot import load_bot
from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Call, Dialogue, Message, Span

TODAY = "You are Bea. Be brief.\n\n# Rules\n- A pause lasts at most 8 weeks.\n- Never give tips."
NAMES = ["Ann Lee", "Bo Diaz", "Cy Park", "Di Shah", "Ed Ross", "Flo Kim"]
TIERS = ["gold", "basic", "basic", "gold", "plus", "gold"]


def logs(*prompts, tools=lambda number: ()):
    """Oldest first. Each of `NAMES` is a stand-in."""
    found = []
    for number, prompt in enumerate(prompts):
        spans = tuple(Span(*m.span(), "name") for m in re.finditer("|".join(NAMES), prompt))
        messages = Message("system", prompt, stand_ins=spans), Message("user", "Hi")
        found.append(Dialogue(id=str(number), source_id="", messages=messages, tools=tools(number)))
    return found


def filled(prompt, form="\n\n<customer>\nName: {}\nThey are a {} member.\n</customer>"):
    return [prompt + form.format(*pair) for pair in zip(NAMES, TIERS, strict=True)]


def openings(prompts, today=TODAY):
    dialogues = logs(*prompts)
    earlier = retired(today, dialogues)
    return [up_to_date(today, d.messages[0], earlier)[0] for d in dialogues]


@pytest.mark.parametrize(
    "old",
    [
        TODAY,
        TODAY.replace("8 weeks", "12 weeks"),
        TODAY.replace("Never give tips", "Offer a free mug"),
        TODAY + "\n- Offer a free mug.",
        "You work for a roastery. Sell hard.",
    ],
)
def test_old_instructions_give_way_and_each_chats_facts_stay(old):
    found = openings([*filled(old), *filled(TODAY)])
    assert [m.content for m in found] == filled(TODAY) * 2
    assert [m.content[s.start : s.end] for m in found for s in m.stand_ins] == NAMES * 2


def test_a_notice_or_a_date_that_a_run_of_chats_had_is_a_fact():
    prompts = [f"{TODAY}\nToday is 2026-03-01."] * 4 + [f"{TODAY}\nThe roaster is down."] * 4
    assert [m.content for m in openings(prompts)] == prompts


def test_facts_in_front_of_the_prompt_or_in_its_placeholders_follow_it():
    assert openings([f"Name: Ann Lee\n{TODAY}"])[0].content == f"{TODAY}\n\nName: Ann Lee"
    found = openings([f"{TODAY}\nPlan: gold"] * 4, f"{TODAY}\nPlan: {{plan}}")
    assert {m.content for m in found} == {f"{TODAY}\nPlan: {{plan}}\n\nPlan: gold"}


def test_an_edition_that_one_chat_had_keeps_only_what_looks_like_a_record():
    [found] = openings(["Sell hard.\n- A pause lasts at most 12 weeks.\nNext box: Friday"])
    assert found.content == f"{TODAY}\n\nNext box: Friday"


def test_a_colleague_whom_redaction_took_for_a_customer_is_no_fact():
    today = f"{TODAY}\nAsk Tom Weir if in doubt."
    assert openings([today.replace("Tom Weir", "Ann Lee")], today)[0].content == today


def drafted(workspace, dialogues):
    with workspace.warehouse.transaction() as transaction:
        for dialogue in dialogues:
            transaction.put(dialogue)
    write_bot(workspace)
    return load_bot(workspace)


OLD = TODAY.replace("8 weeks", "12 weeks")


@pytest.mark.parametrize(
    "prompts",
    [
        [TODAY],
        [OLD] * 9 + [TODAY] * 2,
        [TODAY, OLD] * 4 + [TODAY],
        [TODAY] * 5 + ["You are a pirate."],
        [TODAY] * 5 + [TODAY.replace("Be brief", "Rhyme")],
        filled(OLD) + filled(TODAY),
        filled(TODAY, "\n\n# Customer\n{} is on the {} plan."),
        [TODAY.replace("Be brief.", f"Greet {name}. Be brief.") for name in NAMES],
        [f"Today is 2026-03-0{day}.\n{TODAY}" for day in (1, 1, 1, 2, 2, 2)],
    ],
)
def test_the_draft_is_the_newest_common_prompt_without_any_chats_own(workspace, prompts):
    assert drafted(workspace, logs(*prompts)).prompt == TODAY


def tool(**box):
    parameters = {"type": "object", "properties": {"box": {"type": "string", **box}}}
    return {"type": "function", "function": {"name": "skip", "parameters": parameters}}


def test_values_that_were_filled_into_a_schema_are_not_drafted(workspace):
    dialogues = logs(*[TODAY] * 3, tools=lambda number: (tool(enum=[f"B{number}"]),))
    assert drafted(workspace, dialogues).tools == (tool(),)


def test_with_no_logged_prompt_nothing_is_written_and_then_only_the_tools(workspace):
    call = Message("assistant", "", calls=(Call("skip", {"box": "B1"}),))
    with pytest.raises(InputError, match="no system prompt"):
        drafted(workspace, [Dialogue(id="1", source_id="", messages=(call,))])
    folder = workspace.root / "bot"
    assert not folder.exists()
    folder.mkdir()
    (folder / "prompt.md").write_text("Mine.")
    assert list(write_bot(workspace)) == ["bot/tools.json"]
    [guessed] = json.loads((folder / "tools.json").read_text())
    assert guessed["function"]["parameters"]["required"] == ["box"]
    with pytest.raises(InputError, match="never overwritten"):
        write_bot(workspace)
    assert load_bot(workspace).prompt == "Mine."

import base64
import json

import pytest

from shopcorpus.agent.engines import open_engine
from shopcorpus.schemas.conversation import Call, Media, Message

DRAWN = Message("user", "Look.", media=(Media("drawn:1/shirt/f18dd77c96c0", "", "image/png"),))


def look(**arguments):
    return Call("view_media", {"question": "What is it?", **arguments})


def result(chat):
    return json.loads(chat.messages[-1].content)


def test_as_a_tool_only_the_vision_model_gets_the_picture_and_only_cleaned(act, script, inline):
    eyes, media = script("Red."), (Media(inline()), Media(inline("blue")))
    outputs = (look(media="[image_1]"), "It is red.")
    _, chat, requests = act([Message("user", "Hi", media=media)], *outputs, eyes=eyes)
    [[asked]] = (request.messages for request in eyes.requests)
    sent = base64.b64decode(asked.media[0].url.removeprefix("data:image/png;base64,"))
    assert (asked.content, eyes.requests[0].customers) == ("What is it?", ("ann",))
    assert b"taken at home" not in sent
    assert result(chat) == {"answer": "Red."}
    assert not any(message.media for request in requests for message in request.messages)
    assert requests[0].messages[-1].content == "Hi [image_1] [image_2]"


@pytest.mark.parametrize("media", ["[image_2]", "media/other.jpg", "drawn:1/mug/f8666d05c818"])
def test_the_tool_opens_nothing_that_the_chat_does_not_hold(act, script, inline, tmp_path, media):
    (tmp_path / "media").mkdir()
    (tmp_path / "media" / "other.jpg").write_bytes(base64.b64decode(inline().partition(",")[2]))
    eyes = script()
    _, chat, _ = act([DRAWN], look(media=media), "Sorry.", eyes=eyes)
    assert "error" in result(chat)
    assert eyes.requests == []


def test_with_no_vision_model_only_drawn_pictures_are_read(act, inline):
    _, chat, _ = act([DRAWN], look(), "Ok.")
    assert result(chat) == {"answer": "Items: 3. Colour: blue. Damaged: 1."}
    _, chat, _ = act([Message("user", inline())], look(), "Ok.")
    assert "media.vision_model" in result(chat)["error"]


def test_as_the_planner_the_agent_gets_the_pictures_and_hears_of_those_it_cannot(act, inline):
    mixed = Message("user", inline(), media=(Media("media/absent.png"),))
    _, _, [request] = act([DRAWN, mixed], "Ok.", vision="planner")
    assert [len(message.media) for message in request.messages] == [0, 0, 1, 1]
    assert request.messages[-1].media[0].url.startswith("data:image/png;base64,")
    assert "no such file" in request.messages[-1].content
    assert request.tools is None


def test_a_real_vision_model_answers_about_a_picture(act, workspace):
    asking = look(question="What color are the shirts? Answer with one word.")
    with open_engine(workspace, "HuggingFaceTB/SmolVLM-256M-Instruct") as eyes:
        _, chat, _ = act([DRAWN], asking, "Ok.", eyes=eyes)
    assert "blue" in result(chat)["answer"].lower()


def test_a_planner_is_sent_only_the_latest_pictures(act):
    _, _, [request] = act([DRAWN] * 10, "Ok.", vision="planner")
    assert [len(message.media) for message in request.messages[2:]] == [0, 0] + [1] * 8


@pytest.mark.parametrize("settings", [{"steps": ("placeholders",)}, {"vision": "planner"}])
def test_the_tool_gives_nothing_away_where_it_is_not_offered(act, settings):
    _, chat, requests = act([DRAWN], look(media=DRAWN.media[0].url), "Ok.", **settings)
    assert result(chat) == {"error": "No such tool."}
    assert bool(requests[0].messages[-1].media) == ("vision" in settings)

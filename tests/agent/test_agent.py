import pytest

from shopcorpus.agent.agent import MAX_OWN_STEPS, Usage
from shopcorpus.agent.coaching import Coaching
from shopcorpus.agent.episode import play
from shopcorpus.agent.prompt import Prompt
from shopcorpus.agent.segments import segments
from shopcorpus.agent.step import Step
from shopcorpus.llm.request import Reply
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.reward import score
from shopcorpus.synthetic.scenario import Coordinates, Scenario


class Tagging(Step):
    def __init__(self, tag):
        self.tag = tag

    def before(self, turn):
        return turn.noting(self.tag)

    def after(self, turn, message):
        return Message("assistant", message.content + self.tag)


class Clock(Step):
    def tools(self, conversation):
        return [{"type": "function", "function": {"name": "clock"}}]

    def answer(self, calls):
        return ['{"time": "noon"}'] * len(calls)


@pytest.fixture
def scenario(demo_world):
    return Scenario(demo_world, Coordinates(0, "test", "order_tracking", 0, 0))


def test_steps_wrap_one_another_and_leave_the_conversation_alone(chat, scripted):
    agent, talk = scripted([Tagging("A"), Tagging("B")]), chat("Hello")
    before = list(talk.messages)
    [action] = agent.act([talk])
    assert action.context[0].content.endswith("A\n\nB")
    assert action.message.content == "OK.BA"
    assert talk.messages == before


def test_a_steps_tool_is_answered_inside_and_the_shops_goes_out(chat, scripted):
    both = Message("assistant", "", calls=(Call("clock", {}), Call("view_cart", {})))
    agent, (first, second) = scripted([Clock()], Call("clock", {}), both), map(chat, "ab")
    said, called = agent.act([first, second])
    assert (said.message.content, called.message.calls) == ("OK.", (Call("view_cart", {}),))
    assert "noon" in agent.engine.shown()
    assert second.messages[-1].call_id == second.messages[-2].calls[0].id
    assert agent.engine.requests[0].tools[-1]["function"]["name"] == "clock"


def test_a_model_that_only_calls_a_steps_tool_is_stopped(chat, scripted):
    agent = scripted([Clock()], *[Call("clock", {})] * 100)
    [action] = agent.act([chat("Hello")])
    assert action.message == Message("assistant", "")
    assert len(agent.engine.requests) == MAX_OWN_STEPS + 1


def test_an_endpoints_error_ends_only_its_own_episode(scenario, scripted):
    solved = Attempt(scenario)
    moves = [m for m in solved.follow(solved.solver()).messages if m.role == "assistant"]
    agent, attempts = (
        scripted([], Reply(error="HTTP 500"), *moves),
        [Attempt(scenario) for _ in "ab"],
    )
    broken, whole = attempts
    whole.seed = 7
    play(attempts, agent.policy)
    assert (broken.ending, broken.endpoint_error) == ("endpoint error", "HTTP 500")
    assert broken.messages[-1].role == "user"
    assert score(whole).passed
    assert whole.scratch[Usage] == Usage(
        len(moves), 10 * len(moves), 2 * len(moves), len(moves) / 2
    )
    last = agent.engine.requests[-1]
    assert (last.seed, last.customers) == (7, (scenario.person.source_id,))
    [segment] = segments(whole)
    assert [m.content for m in segment] == [m.content for m in whole.messages]
    assert [m.train for m in segment] == [m.role == "assistant" for m in segment]


def test_the_prompt_profile_decides_what_is_sent(chat, scripted):
    agent = scripted([])
    agent.prompt = Prompt("compact", knowledge=False)
    agent.act([chat("Cancel my order.")])
    assert agent.engine.requests[0].tools is None
    assert "Rules" not in agent.engine.shown()


def test_coaching_reaches_the_teacher_and_not_its_student(chat, scripted):
    agent, talk = scripted([Coaching()]), chat("Hello")
    agent.act([talk])
    assert "<think>" in agent.engine.shown()
    assert segments(talk)[0][0] == talk.messages[0]


def test_a_briefing_names_just_the_rules_that_it_has_shown(chat):
    talk = chat("Hello").exchange("Hi.", "Cancel my order.")
    text = "\n".join(message.content for message in talk.messages)
    assert "cancel_window" in talk.briefing.rules
    assert talk.briefing.rules == tuple(
        r for r in talk.briefing.book if talk.terms.wording(r) in text
    )

from random import Random

import pytest

from shopcorpus.agent.calibration import FORMAT, Calibration, Quality, Trial
from shopcorpus.agent.decision import Decision
from shopcorpus.agent.evidence import Evidence
from shopcorpus.agent.planning import Planning
from shopcorpus.agent.segments import segments
from shopcorpus.errors import InputError
from shopcorpus.llm.request import Choice, Reply
from shopcorpus.schemas.conversation import Call, Message

RIGHT, INVENTED = (Call("get_order", {"order_id": id_}) for id_ in ("#10482", "#99999"))
CUT_OFF = Choice(Message("assistant", "", "Let me"), "cut off")


@pytest.fixture
def deciding(scripted, toolbox):
    def make(*script, threshold=0.0, calibration=None, inner=()):
        return scripted([Decision(toolbox, 3, threshold, calibration), *inner], *script)

    return make


@pytest.mark.parametrize(
    "rival",
    [INVENTED, CUT_OFF, Call("get_ordr", {}), Call("get_order", {"id": 1}), "It is order #99999."],
)
def test_the_sound_proposal_is_selected(deciding, chat, rival):
    agent, talk = deciding(rival, ["Ask about #55555.", RIGHT]), chat("Where is #10482?")
    [action] = agent.act([talk])
    assert action.message.calls == segments(talk)[0][-1].calls == (RIGHT,)
    greedy, sampled = agent.engine.requests
    assert (greedy.temperature, sampled.n) == (0, 2)
    assert sampled.temperature > 0


def test_a_call_that_was_just_made_is_not_made_again(deciding, chat):
    talk = chat("Where is #10482?").did("get_order", {}, order_id="#10482")
    [action] = deciding(RIGHT, ["It has shipped.", CUT_OFF]).act([talk])
    assert action.message.content == "It has shipped."


def test_confidence_falls_with_disagreement_and_unlikely_tokens_and_stays_down(deciding, chat):
    unlikely = Choice(Message("assistant", "", calls=(RIGHT,)), logprobs=(-1.0, -1.0))
    agent, talk = (
        deciding(RIGHT, [RIGHT] * 2, RIGHT, [RIGHT, "Hi."], RIGHT, [RIGHT] * 2),
        chat("#10482"),
    )
    assert [agent.act([talk])[0].confidence for _ in range(3)] == pytest.approx([1, 2 / 3, 2 / 3])
    [action] = deciding(unlikely, [unlikely] * 2).act([chat("#10482")])
    assert (action.confidence, action.calibrated) == (pytest.approx(0.368, abs=1e-3), False)


def test_below_the_threshold_it_hands_off_and_asks_the_model_no_more(deciding, chat):
    agent, talk = deciding(INVENTED, [CUT_OFF] * 2, threshold=0.5), chat("Where is my order?")
    [action] = agent.act([talk])
    assert ([call.name for call in action.message.calls], action.hands_off) == (["hand_off"], True)
    [action] = agent.act([talk.did("hand_off", {"status": "handed off"})])
    assert "colleague" in action.message.content
    assert (len(agent.engine.requests), segments(talk)) == (2, [])


def test_with_no_hand_off_tool_it_says_so_in_the_customers_language(deciding, chat):
    [action] = deciding(CUT_OFF, [CUT_OFF] * 2, threshold=0.5).act([chat("你好", tools=[])])
    assert action.hands_off
    assert "人工" in action.message.content


def test_the_threshold_applies_to_the_calibrated_confidence(deciding, chat):
    doubter = Calibration(FORMAT, -2.0, (0, 0, 0, 0))
    agent = deciding(RIGHT, [RIGHT] * 2, threshold=0.5, calibration=doubter)
    [action] = agent.act([chat("#10482")])
    assert (action.hands_off, action.calibrated) == (True, True)
    assert action.confidence == pytest.approx(0.119, abs=1e-3)


@pytest.mark.parametrize("script", [[], ["Hi."]])
def test_an_endpoints_error_is_not_taken_for_doubt(deciding, chat, script):
    [action] = deciding(*script, Reply(error="HTTP 500"), threshold=0.9).act([chat("Hello")])
    assert (action.error, action.hands_off) == ("HTTP 500", False)


def test_proposals_share_one_plan(deciding, chat):
    agent = deciding("1. Greet", "Hi.", ["Hi."] * 2, inner=[Planning(rewrite=True)])
    assert agent.act([chat("Hello")])[0].confidence == 1
    assert [request.n for request in agent.engine.requests] == [1, 1, 2]


def test_the_measures_are_as_worked_by_hand():
    quality = Quality.of([[0.95], [0.95, 0.25], [0.25], [0.25]], [True, False, True, False])
    # At 0.95, 2/3 of a weight of 3/8 passes; at 0.25, 2/5 of 5/8.
    assert quality.calibration_error == pytest.approx(3 / 8 * (0.95 - 2 / 3) + 5 / 8 * 0.15)
    assert quality.auroc == pytest.approx((0.25 + 1.5 + 0.75) / 4)
    assert Quality.of([[1.0], [0.0]], [True, True]) == Quality(0.5, 0.5, None)


def test_fitting_corrects_an_overconfident_score_on_new_episodes():
    rng = Random(0)
    likelihoods = [rng.uniform(0.7, 1) for _ in range(3000)]
    trials = [Trial([Evidence(likelihood=x)], rng.random() < x**8) for x in likelihoods]
    fitted, held_out = Calibration.fit(trials[:1000]), trials[1000:]
    before, after = (
        Quality.of([[forecast(t.trail[0])] for t in held_out], [t.passed for t in held_out])
        for forecast in (lambda evidence: evidence.score, fitted.chance)
    )
    assert before.calibration_error > 0.4
    assert after.calibration_error < 0.06


def test_a_damaged_or_newer_calibration_is_refused(tmp_path):
    Calibration(FORMAT + 1, 0, (0, 0, 0, 0)).write(path := tmp_path / "c.json")
    with pytest.raises(InputError, match="another release"):
        Calibration.read(path)
    path.write_text("{")
    with pytest.raises(InputError, match="damaged"):
        Calibration.read(path)

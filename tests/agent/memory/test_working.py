from itertools import pairwise

from shopcorpus.agent.memory.working import WorkingMemory


def test_a_short_dialogue_is_shown_as_it_is(scripted, toolbox, chat):
    talk = chat("Cancel my order.").identified().exchange("Which?", "#1001")
    assert scripted([WorkingMemory(toolbox, 2000)]).act([talk])[0].context == tuple(talk.messages)


def test_a_long_one_stays_bounded_and_keeps_the_rules_the_customer_and_the_writes(
    scripted, toolbox, chat
):
    agent, talk = scripted([WorkingMemory(toolbox, 4000)]), chat("Cancel it.").identified("C77")
    talk.did("cancel_order", {"status": "cancelled"}, order_id="#1001")
    contexts = []
    for n in range(60):
        talk.did("get_product", {"about": "x" * 300}).exchange("Here.", f"Tell me of number {n}.")
        contexts.append(agent.act([talk])[0].context)
        assert sum(len(m.content) for m in contexts[-1][1:]) <= 5200
        assert contexts[-1][-1] == talk.messages[-1]
    for kept in ("C77", "#1001", "cancelled", "number 45.", talk.terms.wording("cancel_window")):
        assert kept in agent.engine.shown()
    assert "number 1." not in agent.engine.shown()
    rewrites = sum(b[: len(a)] != a for a, b in pairwise(contexts))
    assert 0 < rewrites < 15

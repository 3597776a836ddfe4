import asyncio
import pickle

import pytest
from aiohttp import web

from shopcorpus.errors import InputError
from shopcorpus.llm.budget import Budget, BudgetSpentError, Usage

PRICED = "input_price = 1000\noutput_price = 10000\n"
ROWS = [str(number) for number in range(100)]


def test_usage_counts_what_was_paid_for(connect, ask):
    engine = connect(PRICED)
    engine.complete(ask("a", "b", "a"))
    engine.complete(ask("b"))
    paid = {"prompt_tokens": 200, "completion_tokens": 20, "money": pytest.approx(0.4)}
    assert engine.usage == Usage(answered=2, cached=2, **paid)


@pytest.mark.parametrize("limit", [{"tokens": 5500}, {"money": 10.0}])
def test_a_budget_holds_with_many_in_flight_and_loses_no_reply(endpoint, connect, ask, limit):
    endpoint.answer = lambda text, request: asyncio.sleep(0.005)
    requests, budget = ask(*ROWS, max_tokens=10), Budget(**limit)
    with pytest.raises(BudgetSpentError, match="budget is spent") as spent:
        connect(PRICED, budget=budget).complete(requests)
    sent = len(endpoint.bodies)
    assert endpoint.most_active > 1
    assert 44 <= sent <= 50  # Each costs a fiftieth.
    assert budget.spent.tokens == 110 * sent
    kept = pickle.loads(pickle.dumps(spent.value)).replies
    done = [request for request, reply in zip(requests, kept, strict=True) if reply.choices]
    assert len(done) == sent
    assert all(reply.cached for reply in connect(budget=Budget(tokens=0)).complete(done))
    connect().complete(requests)
    assert sorted(endpoint.asked) == sorted(ROWS)


def test_a_reply_of_unknown_cost_is_charged_in_full_and_a_refusal_is_free(endpoint, connect, ask):
    unmetered = {"choices": [{"message": {"content": "Hi"}}]}
    endpoint.answer = lambda text, request: (
        endpoint.refuses(400) if text == "bad" else web.json_response(unmetered)
    )
    engine = connect(budget=(budget := Budget(tokens=10_000)))
    engine.complete(ask("bad"))
    assert budget.spent.tokens == 0
    engine.complete(ask("good", max_tokens=3000))
    assert budget.spent.tokens > 3000


def test_a_budget_of_money_needs_prices(connect):
    with pytest.raises(InputError, match="input_price"):
        connect(budget=Budget(money=1))

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from aiohttp import web

from shopcorpus.agent.engines import open_engine
from shopcorpus.errors import InputError
from shopcorpus.llm.remote.connection import retry_after
from shopcorpus.llm.request import DeadEndpointError

ROWS = [f"row {number}" for number in range(40)]


def drop(endpoint, request):
    request.transport.close()
    return web.Response()


async def cut(endpoint, request):
    response = web.StreamResponse(headers={"Content-Length": "500"})
    await response.prepare(request)
    await response.write(b'{"choices": [')
    request.transport.close()
    return response


FAULTS = {
    "HTTP 400: too long": lambda endpoint, request: endpoint.refuses(400, "too long"),
    "HTTP 403": lambda endpoint, request: endpoint.refuses(403),
    "HTTP 429": lambda endpoint, request: endpoint.refuses(429),
    "HTTP 500": lambda endpoint, request: endpoint.refuses(500),
    "HTTP 503: <p>busy [2J": lambda endpoint, request: web.Response(
        status=503, text="<p>busy\n\x1b[2J"
    ),
    "lost (ServerDisconnectedError)": drop,
    "lost (ClientPayloadError)": cut,
    "not a chat completion": lambda endpoint, request: web.Response(text="<html>"),
    "no choices": lambda endpoint, request: web.json_response({"choices": []}),
    "gave up": lambda endpoint, request: endpoint.says("abort", content="Hel"),
}


def test_a_bare_url_needs_no_settings(endpoint, workspace, ask):
    root = endpoint.url.removesuffix("/v1")
    for url in (root, f"{root}/", endpoint.url, f"{endpoint.url}/chat/completions"):
        with open_engine(workspace, url, cache=False) as engine:
            assert engine.complete(ask("hi"))[0].message.content == "Re: hi"
            assert engine.identity == endpoint.bodies[-1]["model"] == "echo"
    assert not list((workspace.root / "cache").iterdir())


def test_an_api_at_the_root_is_found_once(endpoint, workspace, ask):
    root, endpoint.prefix = endpoint.url.removesuffix("/v1"), ""
    for url in (root, f"{root}/chat/completions"):
        with open_engine(workspace, url, cache=False) as engine:
            assert engine.complete(ask("hi"))[0].message.content == "Re: hi"
            before = len(endpoint.headers)
            assert engine.complete(ask("ho"))[0].message.content == "Re: ho"
            assert len(endpoint.headers) == before + 1


def test_an_endpoint_with_no_list_of_models_is_still_asked(endpoint, connect, ask):
    endpoint.cards = None
    assert connect().complete(ask("hi"))[0].choices
    assert connect('model = "alias"').complete(ask("hi"))[0].choices
    assert [body["model"] for body in endpoint.bodies] == ["default", "alias"]


def test_an_unclear_or_wrong_model_name_is_refused_with_the_choices(endpoint, connect):
    endpoint.cards = [{"id": name, "owned_by": "vllm"} for name in ("a", "b")]
    with pytest.raises(InputError, match=r"2 models \('a', 'b'\)"):
        connect()
    with pytest.raises(InputError, match="serves 'a', 'b', not 'c'"):
        connect('model = "c"')


@pytest.mark.parametrize("cause", FAULTS)
def test_a_lasting_fault_costs_only_its_rows_and_is_not_cached(endpoint, connect, ask, cause):
    bad = ROWS[20:]
    endpoint.answer = lambda text, request: (
        FAULTS[cause](endpoint, request) if text in bad else None
    )
    engine = connect("retries = 1")
    replies = engine.complete(ask(*ROWS))
    assert [r.message.content for r in replies[:20]] == [f"Re: {row}" for row in ROWS[:20]]
    assert all(cause in reply.error and not reply.choices for reply in replies[20:])
    assert endpoint.asked.count(bad[0]) == (1 if "HTTP 40" in cause else 2)
    assert (engine.usage.answered, engine.usage.failed) == (20, 20)
    bad.clear()
    again = engine.complete(ask(*ROWS))
    assert [(r.cached, r.error) for r in again] == [(True, "")] * 20 + [(False, "")] * 20


@pytest.mark.parametrize("cause", [cause for cause in FAULTS if "HTTP 40" not in cause])
def test_a_passing_fault_is_retried(endpoint, connect, ask, cause):
    endpoint.answer = lambda text, request: (
        FAULTS[cause](endpoint, request) if len(endpoint.bodies) < 3 else None
    )
    engine = connect()
    assert engine.complete(ask("hi"))[0].message.content == "Re: hi"
    assert engine.usage.retries == 2


def test_a_row_that_hangs_times_out_alone(endpoint, connect, ask):
    endpoint.answer = lambda text, request: asyncio.sleep(60) if text == "slow" else None
    slow, quick = connect("timeout = 1\nretries = 0").complete(ask("slow", "quick"))
    assert (slow.error, quick.error) == ("no answer within 1 s", "")


@pytest.mark.parametrize("cause", ["HTTP 403", "HTTP 429", "HTTP 500", "not a chat completion"])
def test_an_endpoint_that_fails_everything_stops_the_run_early(endpoint, connect, ask, cause):
    endpoint.answer = lambda text, request: (
        FAULTS[cause](endpoint, request) if len(endpoint.bodies) > 5 else None
    )
    engine = connect("concurrency = 4")
    with pytest.raises(DeadEndpointError, match=f"{endpoint.url} is not working.*{cause}") as dead:
        engine.complete(ask(*map(str, range(1000))))
    assert len(endpoint.bodies) < 60
    assert len(dead.value.replies) == 1000
    assert sum(bool(reply.choices) for reply in dead.value.replies) == 5
    endpoint.answer = lambda text, request: None
    assert engine.complete(ask("back"))[0].choices


def test_an_endpoint_that_hangs_is_dead(endpoint, connect, ask):
    endpoint.answer = lambda text, request: asyncio.sleep(60)
    with pytest.raises(DeadEndpointError, match="no answer within"):
        connect("timeout = 1").complete(ask(*ROWS))
    assert len(endpoint.bodies) < len(ROWS)


def test_a_server_that_has_gone_is_named(endpoint, connect, ask):
    engine = connect()
    endpoint.stop()
    for act in (lambda: engine.complete(ask(*ROWS)), connect):
        with pytest.raises(DeadEndpointError, match=f"{endpoint.port}.*Connection refused"):
            act()


def test_nothing_is_sent_before_retry_after_has_passed(endpoint, connect, ask):
    times = []

    def answer(text, request):
        times.append(time.monotonic())
        return endpoint.refuses(429, Retry_After="0.3") if len(times) == 1 else None

    endpoint.answer = answer
    assert all(reply.choices for reply in connect("concurrency = 1").complete(ask("a", "b")))
    assert times[1] - times[0] >= 0.3


def test_a_retry_after_of_hours_fails_the_row_and_holds_up_no_other(endpoint, connect, ask):
    endpoint.answer = lambda text, request: (
        endpoint.refuses(429, Retry_After="7200") if text == "a" else None
    )
    replies = connect("concurrency = 1").complete(ask("a", "b"))
    assert [bool(reply.error) for reply in replies] == [True, False]
    assert endpoint.asked.count("a") == 1


def test_retry_after_may_be_a_date_or_nonsense():
    assert retry_after(formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=60)
    assert retry_after(formatdate(0, usegmt=True)) == 0
    assert [retry_after(text) for text in ("", "soon", "-1", "nan")] == [None] * 4


def test_threads_together_reach_the_ceiling_and_never_pass_it(endpoint, connect, ask):
    full = asyncio.Event()

    async def answer(text, request):
        if endpoint.active == 20:
            full.set()
        if len(endpoint.bodies) > 30:
            await full.wait()
        await asyncio.sleep(0.005)

    endpoint.answer = answer
    engine = connect("concurrency = 20\ntimeout = 20")
    batches = [[f"{thread} {row}" for row in ROWS] for thread in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda rows: engine.complete(ask(*rows)), batches))
    assert [[reply.message.content[4:] for reply in result] for result in results] == batches
    assert endpoint.most_active == 20


def test_concurrency_falls_to_what_the_endpoint_takes(endpoint, connect, ask):
    endpoint.answer = lambda text, request: (
        endpoint.refuses(429) if endpoint.active > 5 else asyncio.sleep(0.003)
    )
    engine = connect("retries = 10")
    assert all(reply.choices for reply in engine.complete(ask(*map(str, range(200)))))
    assert engine.usage.retries < 50

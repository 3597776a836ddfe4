import os
import traceback

import pytest
from yarl import URL

from shopcorpus.agent.engines import open_engine
from shopcorpus.errors import InputError
from shopcorpus.llm.remote.connection import proxy_for
from shopcorpus.llm.request import DeadEndpointError

KEY = "made-up-key-0123456789"
KEYED = 'key_variable = "SHOP_KEY"'


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SHOP_KEY", KEY + "\n")


def test_a_key_is_sent_and_never_written_down(endpoint, connect, workspace, ask, caplog):
    def quoting(text, request):
        quote = f"you sent {request.headers['Authorization']}"
        return endpoint.says(content=quote) if text == "ok" else endpoint.refuses(400, quote)

    endpoint.answer = quoting
    engine = connect(KEYED)
    replies = engine.complete(ask("ok", "bad"))
    assert {headers["Authorization"] for headers in endpoint.headers} == {f"Bearer {KEY}"}
    assert replies[1].error == "HTTP 400: you sent Bearer [key]"
    assert KEY not in f"{replies} {engine.identity} {caplog.text}"
    files = [path for path in workspace.root.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_a_wrong_key_stops_the_run_without_quoting_any_of_it(endpoint, connect, ask):
    endpoint.answer = lambda text, request: endpoint.refuses(401, f"Wrong key {KEY[:12]}***")
    with pytest.raises(DeadEndpointError, match="key_variable") as error:
        connect(KEYED).complete(ask("a", "b"))
    assert KEY[:12] not in "".join(traceback.format_exception(error.value))


def test_a_bare_url_gets_no_key(endpoint, configure, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with open_engine(configure(f'url = "{endpoint.url}"\n{KEYED}'), endpoint.url) as engine:
        engine.complete(ask("hi"))
    assert [headers.get("Authorization") for headers in endpoint.headers] == [None, None]


def test_a_missing_key_names_its_variable(connect):
    with pytest.raises(InputError, match=r"\$NO_SUCH_KEY, which is not set"):
        connect('key_variable = "NO_SUCH_KEY"')


def test_a_redirect_is_not_followed(endpoint, serve, connect, ask):
    elsewhere = serve()
    target = f"{elsewhere.url}/chat/completions"
    endpoint.answer = lambda text, request: endpoint.refuses(307, Location=target)
    with pytest.raises(DeadEndpointError, match="redirect"):
        connect(KEYED).complete(ask("hi"))
    assert not elsewhere.headers


def test_a_proxy_carries_requests_but_not_those_to_this_machine(
    endpoint, serve, workspace, ask, monkeypatch
):
    proxy = serve()
    monkeypatch.setenv("HTTP_PROXY", f"http://user:word@127.0.0.1:{proxy.port}")
    for url in ("http://model.invalid/v1", endpoint.url):
        with open_engine(workspace, url) as engine:
            engine.complete(ask(url))
    assert (proxy.asked, endpoint.asked) == (["http://model.invalid/v1"], [endpoint.url])
    assert proxy.headers[-1]["Proxy-Authorization"].startswith("Basic ")


def test_a_proxy_that_refuses_a_tunnel_sees_no_key_and_its_password_is_not_shown(
    serve, configure, ask, monkeypatch
):
    proxy = serve()
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:swordfish@127.0.0.1:{proxy.port}")
    workspace = configure(f'url = "https://model.invalid/v1"\nretries = 0\n{KEYED}')
    with open_engine(workspace, "m") as engine, pytest.raises(DeadEndpointError) as error:
        engine.complete(ask("hi"))
    assert "the proxy answered" in str(error.value)
    assert "swordfish" not in "".join(traceback.format_exception(error.value))
    assert proxy.headers
    assert KEY not in str(proxy.headers)


def test_no_proxy_is_honoured_and_socks_is_refused(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    assert proxy_for(URL("https://gpu.inside.invalid:8000")) is None
    with pytest.raises(InputError, match="HTTPS_PROXY"):
        proxy_for(URL("https://model.invalid"))

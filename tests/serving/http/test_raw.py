"""`serve --raw`: the model alone."""

import re
import subprocess
import sys

import openai
import pytest
from click.testing import CliRunner

from shopcorpus.agent.engines import open_engine
from shopcorpus.cli import cli
from shopcorpus.serving.http.app import create_raw_app
from tests.serving.http.conftest import running
from tests.serving.http.test_own_prompt import LOOK, PAUSE, SYSTEM, TOOLS

HELLO = [{"role": "user", "content": "I am Crystal Minh, crystal.minh@gmail.com. Engraving?"}]


@pytest.fixture
def create(shop, model):
    with (
        open_engine(shop, "scripted", cache=False) as engine,
        running(create_raw_app(engine, "scripted", shop.config.serve)) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client,
    ):
        yield lambda **given: client.chat.completions.create(model="any", **given)


def test_the_request_reaches_the_model_as_it_came(create, model):
    messages = [SYSTEM, *HELLO, {"role": "assistant", "content": "Hi"}]
    messages += [{"role": "user", "content": text} for text in ("<b>It</b> <|good|>", "")]
    options = {"tools": TOOLS, "temperature": 0.7, "max_tokens": 33, "seed": 5}
    create(messages=messages, **options)
    assert model.requests == [{"model": "scripted-1", "messages": messages, **options}]


def test_trials_without_a_seed_are_sampled_apart(create, model):
    for _ in range(3):
        create(messages=HELLO, temperature=1)
    assert len({request["seed"] for request in model.requests}) > 1


def test_the_reply_comes_back_as_written(create, model):
    call = {"function": {"name": "refund_all", "arguments": '{"sum": 9}'}}
    model.will({"content": "<think>Why not.</think>Done!", "tool_calls": [call]})
    message = create(messages=HELLO, tools=TOOLS).choices[0].message
    assert (message.content, message.reasoning_content) == ("Done!", "Why not.")
    assert message.tool_calls[0].function.name == "refund_all"
    for text, ending in ("It was cut", "length"), ("<tool_call>{oops</tool_call>", "stop"):
        model.will({"content": text, "finish_reason": ending})
        [choice] = create(messages=HELLO).choices
        assert (choice.message.content, choice.finish_reason) == (text, ending)
    model.will([LOOK, PAUSE])
    deltas = (chunk.choices[0].delta for chunk in create(messages=HELLO, stream=True))
    assert len({call.id for delta in deltas for call in delta.tool_calls or ()}) == 2
    assert len(model.requests) == 4


@pytest.mark.parametrize("given", [{"stop": "."}, {"top_p": 0.5}, {"tool_choice": "required"}])
def test_what_cannot_be_passed_on_is_refused(create, model, given):
    with pytest.raises(openai.BadRequestError, match=f"`{next(iter(given))}`"):
        create(messages=HELLO, tools=TOOLS, **given)
    assert model.requests == []


def test_the_command_says_so_keeps_its_token_and_adds_and_stores_nothing(shop, model, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in shop.root.rglob("*") if path.is_file()}

    (shop.root / "bot").mkdir()
    (shop.root / "bot/prompt.md").write_text("You are Mia.")
    (shop.root / "bot/tools.json").write_text("[]")
    before, arguments = files(), ["-C", str(shop.root), "serve", "scripted", "--raw", "--port", "0"]
    assert "--against" in CliRunner().invoke(cli, [*arguments, "--against", "rival"]).output
    monkeypatch.setenv("SHOPCORPUS_TOKEN", token := "a-long-enough-secret-for-a-test")
    command = [sys.executable, "-m", "shopcorpus", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline().startswith("Raw: ")
            url = re.search(r"http://127.0.0.1:\d+/v1", process.stderr.readline())[0]
            with pytest.raises(openai.AuthenticationError):
                openai.OpenAI(base_url=url, api_key="none").models.list()
            client = openai.OpenAI(base_url=url, api_key=token)
            client.chat.completions.create(model="any", messages=HELLO)
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert (model.requests[0]["messages"], "tools" in model.requests[0]) == (HELLO, False)
    assert files() == before

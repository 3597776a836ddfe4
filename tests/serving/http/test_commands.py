import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest
from click.testing import CliRunner
from openai import APIConnectionError, OpenAI

from shopcorpus.cli import cli


@pytest.mark.parametrize(("stop", "busy"), [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_serve_takes_a_url_and_stops_cleanly_even_while_the_model_hangs(shop, model, stop, busy):
    # An empty workspace starts without the index, which takes seconds to import.
    (root := shop.root / "empty").mkdir()
    (root / "shopcorpus.toml").touch()
    command = [sys.executable, "-m", "shopcorpus", "-C", root, "serve", model.url, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Unconfirmed rules: " in process.stderr.readline()
            ready = next(line for line in process.stderr if line.startswith("Serving scripted-1"))
            url = re.search(r"http://127.0.0.1:\d+/v1", ready)[0]
            create = OpenAI(base_url=url, api_key="none", max_retries=0).chat.completions.create
            request = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
            assert create(**request).choices[0].message.content == "OK."
            model.delay = 600
            with ThreadPoolExecutor(1) as pool:
                hanging = pool.submit(create, **request) if busy else None
                while hanging and not model.under_way and not hanging.done():
                    sleep(0.01)
                process.send_signal(stop)
                assert process.wait(60) == 0
            assert not hanging or isinstance(hanging.exception(), APIConnectionError)
            assert process.stderr.read() == ""
        finally:
            process.kill()


def talk(shop, text, *options):
    result = CliRunner().invoke(cli, ["-C", str(shop.root), "chat", "scripted", *options], text)
    assert result.exit_code == 0, result.output
    return result


def test_chat_invites_the_newcomer_shows_only_replies_and_logs_a_rating(shop, model):
    model.will(("view_cart", {}), "<think>It is empty.</think>Nothing\x1b[2J yet.")
    result = talk(shop, "/good\nWhat is in my cart?\n\nThanks\n/bad too slow\n/quit\nUnheard\n")
    assert result.stdout == "agent> Nothing\ufffd[2J yet.\nagent> OK.\n"
    assert all(part in result.stderr for part in ("@example.", "#W1001", "nothing to rate"))
    assert "It is empty." not in result.output
    [log] = (json.loads(file.read_text()) for file in shop.inbox("logs").iterdir())
    assert (log["rating"], log["messages"][-1]["content"]) == ("bad", "too slow")


def test_chat_can_show_the_steps_and_outlives_a_failure_of_the_model(shop, model):
    def look_and_die(messages):
        model.status = 400
        return "view_cart", {}

    model.will(("view_cart", {}), "<think>It is empty.</think>Nothing yet.", look_and_die)
    result = talk(shop, "What is in my cart?\nAnd now?\n", "--steps", "--json")
    assert all(part in result.stderr for part in ("view_cart()", "It is empty.", "no reply"))
    assert json.loads(result.stdout)["messages"][1:] == [
        {"role": "assistant", "content": "Nothing yet."}
    ]


def test_chat_through_a_pipe_fails_at_once_on_a_dead_endpoint(shop, model):
    model.status = 404
    result = CliRunner().invoke(cli, ["-C", str(shop.root), "chat", "scripted"], "Hi\nUnheard\n")
    assert "is not working" in str(result.exception)
    assert "Unheard" not in model.sent

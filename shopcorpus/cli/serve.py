"""Commands that put the agent in front of people."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click
import msgspec

from shopcorpus.cli.common import emit, json_option, open_workspace, printable
from shopcorpus.cli.describe import describe_messages
from shopcorpus.errors import InputError
from shopcorpus.schemas.conversation import Message

if TYPE_CHECKING:
    from shopcorpus.pipeline.serving.switchboard import Switchboard

_RATINGS = ("/good", "/bad")


@click.command()
@click.argument("model")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any other than loopback needs a token in SHOPCORPUS_TOKEN.",
)
def serve(model: str, port: int, host: str) -> None:
    """Serve the agent as an OpenAI-compatible endpoint.

    MODEL is a trained model, a Hub name, a name under [models] or an endpoint's URL.
    """
    from shopcorpus.pipeline.serving.desk import open_desk
    from shopcorpus.pipeline.serving.switchboard import Switchboard
    from shopcorpus.server.access import TOKEN_VARIABLE, bind
    from shopcorpus.server.app import abandon_turns, create_app, run

    workspace, token = open_workspace(), os.environ.get(TOKEN_VARIABLE, "").strip()
    with bind(host, port, token) as listener, open_desk(workspace, model) as (desk, agent):
        address = f"[{host}]" if ":" in host else host
        lines = [
            desk.rules_notice(),
            desk.invitation(),
            f"Serving {agent.name} at http://{address}:{listener.getsockname()[1]}/v1"
            f"{', with a token' if token else ''}. Ctrl-C stops it.",
        ]
        app = create_app(Switchboard(desk, agent), workspace.config.serve, token)
        run(app, listener, ready=lambda: _tell("\n".join(lines)))
    abandon_turns()


@click.command()
@click.argument("model")
@click.option("--steps", is_flag=True, help="Also show the model's thoughts, calls and results.")
@json_option
def chat(model: str, steps: bool, as_json: bool) -> None:
    """Talk to the agent, as a customer of the simulated shop.

    MODEL is a trained model, a Hub name, a name under [models] or an endpoint's URL.
    """
    from shopcorpus.pipeline.serving.desk import open_desk
    from shopcorpus.pipeline.serving.switchboard import Switchboard

    history: list[Message] = []
    with open_desk(open_workspace(), model) as (desk, agent), suppress(KeyboardInterrupt):
        _tell(f"{desk.rules_notice()}\n{desk.invitation()}")
        _tell("/good or /bad, with any comment, rates the chat. /quit or Ctrl-D leaves.")
        switchboard = Switchboard(desk, agent)
        for line in _lines():
            word, _, comment = line.partition(" ")
            if word in _RATINGS:
                rated = switchboard.rate(word[1:], comment, name="chat")
                _tell("Rated." if rated else "There is nothing to rate yet.")
            elif reply := _turn(switchboard, [*history, Message("user", line)], steps):
                history += [Message("user", line), reply]
                click.echo(printable(f"agent> {reply.content}"), err=as_json)
    if as_json:
        emit(as_json, {"messages": msgspec.to_builtins(history)}, "")


def _turn(switchboard: "Switchboard", history: list[Message], steps: bool) -> Message | None:
    from shopcorpus.pipeline.serving.conversation import ModelError
    from shopcorpus.pipeline.serving.switchboard import Ask

    try:
        answer = switchboard.reply(Ask(tuple(history), name="chat"))
    except ModelError as error:
        if isinstance(error.__cause__, InputError) and not sys.stdin.isatty():
            # The endpoint is dead. A person can restart it and go on, but a script must be told.
            raise InputError(str(error)) from error
        _tell(f"The model gave no reply, so say that again: {error}")
        return None
    *earlier, last = answer.steps
    if shown := steps and describe_messages([*earlier, msgspec.structs.replace(last, content="")]):
        _tell(shown)
    return answer.message


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            click.echo("you> ", nl=False, err=True)
        raw = sys.stdin.buffer.readline()
        line = raw.decode(sys.stdin.encoding, errors="replace").strip()
        if not raw or line == "/quit":
            return
        if line:
            yield line


def _tell(text: str) -> None:
    click.echo(printable(text), err=True)


COMMANDS = (serve, chat)

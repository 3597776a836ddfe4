"""The agents that can be evaluated: a model, or one of two baselines."""

from collections.abc import Sequence

from msgspec.structs import replace

from shopcorpus.agent.episode import Policy
from shopcorpus.agent.prompt import Prompt
from shopcorpus.llm.local import LocalEngine
from shopcorpus.llm.request import Request
from shopcorpus.schemas.conversation import Message
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.synthetic.attempt import Attempt, solver_policy
from shopcorpus.warehouse.models import read_record


def open_policy(model: str, toolbox: Toolbox, **overrides: object) -> Policy[Attempt]:
    """`overrides` replace fields of the prompt that the model would be given."""
    if model == "solver":
        return solver_policy()
    if model == "refuser":
        return _refuse
    # A model that we did not train has never seen our tools, so it needs their schemas.
    prompt = Prompt("full", knowledge=True)
    if record := read_record(model):
        prompt = Prompt(record.settings.profile, record.settings.knowledge)
    prompt = replace(prompt, **overrides)
    engine, tools = LocalEngine(model), prompt.tools(toolbox)

    def act(attempts: Sequence[Attempt]) -> list[Message]:
        requests = [Request(tuple(prompt.messages(a.messages)), tools) for a in attempts]
        return [reply.message for reply in engine.complete(requests)]

    return act


def _refuse(attempts: Sequence[Attempt]) -> list[Message]:
    return [Message("assistant", "I'm sorry, I can't help with that.") for _ in attempts]

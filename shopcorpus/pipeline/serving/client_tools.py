"""A client's own tools: which calls fit their schemas, and which need the customer's yes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from shopcorpus.errors import nearest
from shopcorpus.pipeline.serving.words import WORDS, refusal
from shopcorpus.schemas.config import ServeConfig
from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.shop.rules import Request, Terms, speech
from shopcorpus.shop.rules.conduct import Conduct
from shopcorpus.shop.rules.requests import ACTION_OF
from shopcorpus.shop.state import State
from shopcorpus.shop.toolbox import Toolbox

_READS, _WRITES = (frozenset(WORDS["tools"][name].split()) for name in ("reads", "writes"))
_HAND_OFF, _CART = (re.compile(WORDS["tools"][name]) for name in ("hand_off", "cart"))
_ORDER_KEY = re.compile(r"order_?(?:id|n)|订单", re.IGNORECASE)


class OfferError(Exception):
    """The client's tools cannot be used as they are."""


@dataclass(frozen=True)
class Offer:
    """The tools of one request that the model may call, in OpenAI's format."""

    schemas: tuple[dict[str, Any], ...] = ()
    required: bool = False
    parallel: bool = True

    def __post_init__(self) -> None:
        for name in self.names:
            self._validator(name)

    @property
    def names(self) -> list[str]:
        return [schema["function"]["name"] for schema in self.schemas]

    def misnamed(self, call: Call) -> str:
        if call.name in self.names:
            return ""
        advice = self.names and refusal("guess", name=nearest(call.name, self.names))
        return refusal("unknown_tool", advice=advice or refusal("no_tools"))

    def misfit(self, call: Call) -> str:
        """How the real arguments break their schema, in words that hold none of them."""
        try:
            error = best_match(self._validator(call.name).iter_errors(call.arguments))
        except (Unresolvable, RecursionError):
            raise OfferError(f"A `$ref` of the tool `{call.name}` leads to no schema.") from None
        return refusal("schema", fault=_fault(error)) if error else ""

    def _validator(self, name: str) -> Validator:
        function = self.schemas[self.names.index(name)]["function"]
        none = {"type": "object", "additionalProperties": False}
        try:
            return _validator(msgspec.json.encode(function.get("parameters", none)))
        except SchemaError as error:
            fault = f"{error.json_path}: {error.message[:200]}"
            raise OfferError(f"The parameters of `{name}` are no JSON Schema: {fault}") from None


@lru_cache(maxsize=512)
def _validator(encoded: bytes) -> Validator:
    schema = msgspec.json.decode(encoded)
    named = isinstance(schema.get("$schema"), str)
    kind = validator_for(schema, Draft202012Validator) if named else Draft202012Validator
    kind.check_schema(schema)
    # Without a registry of its own, jsonschema would download what a `$ref` points to.
    return kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def _fault(error: ValidationError) -> str:
    where = f"`{error.json_path[2:]}`" if error.path else "the arguments"
    if error.validator == "required":
        return f"in {where}, {error.message}"
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        return f"{where} can only have: {', '.join(error.schema.get('properties', ['nothing']))}"
    wanted = msgspec.json.encode({str(error.validator): error.validator_value}).decode()
    return f"{where} must fit {wanted[:400]}"


class Consent:
    """The consent rule, for tools of which only the name is known."""

    def __init__(self, terms: Terms, toolbox: Toolbox, config: ServeConfig, state: State) -> None:
        rules = (terms.relations.rules[id_] for id_ in terms.relations.checks.get("consent", ()))
        self._covered = {action for rule in rules for action in rule.entry.on}
        self._toolbox, self._config, self._state = toolbox, config, state

    def action(self, tool: str) -> str:
        """What the customer must agree to before the tool is called; empty if nothing."""
        words = _snake_case(tool)
        named = (action for action, word in WORDS["actions"].items() if re.search(word, words))
        action = next(named, "own_tool")
        if any(fnmatchcase(tool, pattern) for pattern in self._config.write_tools):
            return action
        if any(fnmatchcase(tool, pattern) for pattern in self._config.read_tools):
            return ""
        if ours := self._toolbox.canonical(Call(tool, {})):
            own = self._toolbox.tools[ours.name].is_own_write
            action = "own_tool" if own else ACTION_OF.get(ours.name, "")
        elif _only_reads(words.split("_")) or _HAND_OFF.search(words) or _CART.search(words):
            return ""
        return action if action in self._covered else ""

    def is_given(self, earlier: Sequence[Message], call: Call) -> bool:
        """`earlier` is all that was said, and every call that was sent."""
        conduct = Conduct()
        for message in earlier:
            if message.role == "user":
                conduct.customer_says(message.content)
            elif message.role == "assistant" and message.content:
                text = speech.plain(message.content)
                conduct.agent_says("…" if _is_about_another(text, call) else text)
            for sent in message.calls:
                self._ask(conduct, sent)  # A yes is spent on the writes of one turn.
        return self._ask(conduct, call)

    def _ask(self, conduct: Conduct, call: Call) -> bool:
        action = self.action(call.name)
        return not action or conduct.consented(self._state, Request(action=action, customer_id=""))


def hands_off(call: Call, toolbox: Toolbox) -> bool:
    return bool(_HAND_OFF.search(_snake_case((toolbox.canonical(call) or call).name)))


def _snake_case(tool: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-.]", "_", tool).lower()


def _only_reads(words: list[str]) -> bool:
    """`get_order` and `crm_order_lookup` do. `find_and_cancel` and `check_out` do not."""
    if words[0] in _READS:
        return {"and", "or", "out", "in"}.isdisjoint(words[1:2]) and "and" not in words
    return not _READS.isdisjoint(words) and _WRITES.isdisjoint(words)


def _is_about_another(text: str, call: Call) -> bool:
    """Whether a proposal names orders, by numbers shaped like the call's, but not the call's."""
    for key, value in call.arguments.items():
        order = speech.plain(str(value)).lstrip("#")
        if _ORDER_KEY.search(key) and isinstance(value, str | int) and len(order) > 3:
            shape = re.sub(r"\d", r"\\d", re.escape(order))
            named = re.findall(rf"(?<![a-z\d$]){shape}(?![a-z\d]|\.\d)", text)
            return bool(named) and order not in named
    return False

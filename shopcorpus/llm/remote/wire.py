"""A request as each kind of server takes it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from shopcorpus.llm.completion import samples
from shopcorpus.llm.pictures import pictures
from shopcorpus.llm.request import Request, RequestError
from shopcorpus.schemas.config.models import Api
from shopcorpus.schemas.conversation import Message

Concession = Literal["max_completion_tokens", "no seed", "no temperature", "one system message"]
"""A change to requests that an endpoint has been found to need."""

_UNSUPPORTED = r"(?=.*(?:unsupported|not support|unknown|unrecognized|not permitted|forbidden))"
_COMPLAINTS: dict[Concession, str] = {
    "max_completion_tokens": _UNSUPPORTED + r".*max_completion_tokens",
    "no seed": _UNSUPPORTED + r".*\bseed\b",
    "no temperature": _UNSUPPORTED + r".*\btemperature\b",
    "one system message": r".*(?:\bsystem\b|roles must alternate)",
}
# These servers' own defaults trim the distribution, or punish copying an id. In process none does.
_PLAIN_SAMPLING: dict[Api, dict[str, Any]] = {
    "vllm": {"top_p": 1, "top_k": 0, "repetition_penalty": 1, "skip_special_tokens": False},
    "llama.cpp": {"top_p": 1, "top_k": 0, "min_p": 0, "repeat_penalty": 1},
    "openai": {},
}
_TEMPLATE_TOKENS = 512
"""More than a chat template adds of its own."""
_IMAGE_TOKENS = 50_000
"""More than any API that we know of counts for an image."""


class Wire(msgspec.Struct, frozen=True):
    model: str
    api: Api
    extra: dict[str, Any]

    def body(self, request: Request, concessions: frozenset[Concession]) -> bytes:
        messages = list(self._messages(request.messages))
        limit = "max_completion_tokens" if "max_completion_tokens" in concessions else "max_tokens"
        body: dict[str, Any] = _PLAIN_SAMPLING[self.api] | {
            "model": self.model,
            "messages": _one_system(messages) if "one system message" in concessions else messages,
            limit: request.max_tokens,
        }
        if "no temperature" not in concessions:
            body["temperature"] = request.temperature
        if request.temperature and "no seed" not in concessions:
            body["seed"] = request.seed % (2**31 - 1)
        if samples(request) > 1:
            body["n"] = request.n
        if request.tools:
            body["tools"] = request.tools
        if request.schema is not None:
            described = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        if request.logprobs:
            body["logprobs"] = True
        body |= self.extra
        if variables := self._variables(request):
            body["chat_template_kwargs"] = body.get("chat_template_kwargs", {}) | variables
        return msgspec.json.encode(body)

    def _variables(self, request: Request) -> dict[str, Any]:
        if self.api == "openai":
            if request.marker == "bad":
                raise RequestError("this endpoint takes no marker. Is it vLLM? Then set its `api`")
            return {}
        variables: dict[str, Any] = {"marker": request.marker} if request.marker else {}
        # Servers drop a message's unknown keys, so the rewards go beside the messages.
        rewards = [m.reward for m in request.messages if m.role == "assistant"]
        if any(reward is not None for reward in rewards):
            variables["rewards"] = [None if reward is None else round(reward) for reward in rewards]
        return variables

    def _messages(self, messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
        """Hosted APIs want an id on every call, and a call before every result."""
        unanswered: list[tuple[str, str]] = []
        calls = 0
        for message in messages:
            chat: dict[str, Any] = {"role": message.role, "content": _content(message)}
            if message.thought and self.api != "openai":
                chat["reasoning_content"] = message.thought
            if message.role == "assistant":
                # Nine letters and digits, which is all that Mistral's templates accept.
                unanswered = [(c.id, f"call{calls + i:05}") for i, c in enumerate(message.calls)]
                calls += len(message.calls)
            if message.role == "assistant" and message.calls:
                chat["tool_calls"] = [
                    {"id": sent, "type": "function", "function": _function(c.name, c.arguments)}
                    for c, (_, sent) in zip(message.calls, unanswered, strict=True)
                ]
            elif message.role == "tool" and unanswered:
                at = next((i for i, (own, _) in enumerate(unanswered) if own == message.call_id), 0)
                chat["tool_call_id"] = unanswered.pop(at)[1]
            elif message.role == "tool":  # A log's bare event, as our template would write it.
                text = f"<tool_response>{message.content}</tool_response>"
                chat = {"role": "user", "content": text}
            yield chat


def most_prompt_tokens(request: Request, body: bytes) -> int:
    """Without the model's tokenizer, all that is sure is that a token is at least a byte."""
    images = [url for message in request.messages if message.media for url in pictures(message)]
    return len(body) + _TEMPLATE_TOKENS + sum(_IMAGE_TOKENS - len(url) for url in images)


def asked_for(complaint: str) -> Iterator[Concession]:
    """The concessions that might answer an endpoint's refusal."""
    flags = re.IGNORECASE | re.DOTALL
    return (name for name, pattern in _COMPLAINTS.items() if re.match(pattern, complaint, flags))


def _function(name: str, arguments: dict[str, Any]) -> dict[str, str]:
    return {"name": name, "arguments": msgspec.json.encode(arguments).decode()}


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.media or not (urls := pictures(message)):
        return message.content
    images: list[dict[str, Any]] = [
        {"type": "image_url", "image_url": {"url": url}} for url in urls
    ]
    return [*images, {"type": "text", "text": message.content}] if message.content else images


def _one_system(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Later system messages join the first: in the user's turn, a customer could forge one."""
    if all(chat["role"] != "system" for chat in messages[1:]):
        return messages
    text = "\n\n".join(str(chat["content"]) for chat in messages if chat["role"] == "system")
    return [{"role": "system", "content": text}, *(m for m in messages if m["role"] != "system")]

"""The calls to a model in one trace, each as the chat so far, with what hints at its purpose."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

from msgspec.structs import replace

from shopcorpus.ingest.mentions import addresses_of
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.logs.dialects import KEYS, decoded, pick, schemas, text_of
from shopcorpus.ingest.readers.logs.messages import parse, result_of
from shopcorpus.ingest.readers.logs.tags import settled, tools_in
from shopcorpus.ingest.screening import FILTER_STAGE
from shopcorpus.ingest.traces.spans import Span
from shopcorpus.schemas.conversation import Dialogue, Message
from shopcorpus.schemas.ids import stable_id
from shopcorpus.schemas.row import Reject

_CHORES = tomllib.loads(files(__package__).joinpath("chores.toml").read_text(encoding="utf-8"))
_NAME, _TASK, _REQUEST, _ROLE = (
    re.compile("|".join(_CHORES[key]), re.IGNORECASE | re.MULTILINE)
    for key in ("names", "tasks", "requests", "roles")
)
_LABEL = re.compile(r"[a-z_-]+|[A-Z_-]+|[\d.]+|True|False")
_SENTENCE = re.compile(r"[.!。\n]")
_FENCE = re.compile(r"\A```(?:json)?|```\Z")
_OPENING = 160
"""Characters at the start of a prompt, which say what it is for."""


class Candidate(NamedTuple):
    """A call that may have been the bot's turn with a customer."""

    chat: Dialogue
    """Its source id is the trace's, and its origins are those of the trace as a whole."""
    session: str
    link: tuple[str, str]
    """Where the provider keeps the history, the ids of its response and of the one before."""
    family: str
    """The same for the calls that one place in the bot makes."""
    is_shown: bool
    """Whether the trace as a whole gave this reply."""
    is_chore: bool
    """Whether its name or its prompt is a side call's."""
    is_code: bool
    """Whether its reply is a label or JSON."""
    is_root: bool


def left_out(reason: str, call: Any, stage: str = FILTER_STAGE) -> Reject:
    """`call` is whatever has its `id`, `source` and `line`."""
    return Reject.of(stage, reason, call.source, call.line, row_id=stable_id(call.id))


class Trace:
    def __init__(self, spans: dict[str, Span], platform: str, options: ReadOptions) -> None:
        self._origin = partial(options.row_id, platform)
        self._by_id, self._options = spans, options
        self._spans = sorted(spans.values(), key=lambda s: s.time.timestamp() if s.time else 0)
        self._tools = [span for span in self._spans if span.kind == "tool"]
        self._session = next((span.session for span in self._spans if span.session), "")
        self._user = next((span.user for span in self._spans if span.user), None)
        self._roots = [span for span in self._spans if not span.kind and not span.parent]
        beside = [span.addresses for span in self._spans], [root.input for root in self._roots]
        self._addresses = addresses_of(beside)
        self._question = self._answer = ""

    def candidates(self) -> Iterator[Candidate | Reject]:
        """The trace's own input and output come first, for when no call explains them."""
        calls = [span for span in self._spans if span.kind == "model"]
        root = next((span for span in self._roots if span.input and span.output), None)
        overall = root and self._candidate(root)
        if isinstance(overall, Candidate):
            said = overall.chat.messages
            self._question = next((m.content for m in said[::-1] if m.role == "user"), "").strip()
            self._answer = "" if overall.is_code else said[-1].content.strip()
        found = list(map(self._candidate, calls))
        is_explained = any(isinstance(call, Candidate) and call.is_shown for call in found)
        if overall and (not calls or (self._answer and not is_explained)):
            yield overall
        elif not calls:
            yield left_out("the trace has no chat with a model", self._spans[0])
        yield from found

    def _candidate(self, span: Span) -> Candidate | Reject:
        above = list(self._ancestors(span))
        if span.failed:
            return left_out("the call failed", span)
        if any(step.kind == "tool" for step in above):
            return left_out("a tool made the call", span)
        if "embed" in f"{span.name} {span.model}".lower():
            return left_out("the call made an embedding", span)
        span = replace(span, input=decoded(span.input), output=decoded(span.output))
        link = _link(span)
        try:
            chat = self._chat(span, above, link[0])
        except (ValueError, RecursionError) as fault:
            return left_out(str(fault), span, "ingest")
        reply = next(m for m in reversed(chat.messages) if m.role == "assistant")
        text, first = reply.content.strip(), chat.messages[0]
        asked = next((m.content for m in chat.messages[::-1] if m.role == "user"), "")
        names = " ".join(step.name for step in (span, *above[:1]))
        # A bot with tools that also answers in words is at work, whatever else it is told to do.
        is_told = bool(span.kind) and not (chat.tools and text) and _sets_task(first)
        family = re.sub(r"\d+", "", first.content[:_OPENING]) if span.kind else f"trace {span.name}"
        is_about_chat = bool(_REQUEST.search(asked[:2000]))
        is_same = text == self._answer or (len(text) > 20 and text in self._answer)
        return Candidate(
            chat,
            self._session,
            link,
            f"about {family}" if is_about_chat else family,
            is_shown=bool(span.kind and text and is_same and not reply.calls),
            is_chore=is_told or bool(_NAME.search(names)) or is_about_chat,
            is_code=not reply.calls and bool(_LABEL.fullmatch(text) or is_json(text)),
            is_root=not span.kind,
        )

    def _chat(self, span: Span, above: list[Span], response_id: str) -> Dialogue:
        request, response = span.input, span.output
        if request in (None, "") or response in (None, ""):
            raise ValueError("the call has no messages: turn on the capture of content")
        request, listed = _without_schemas(request)
        asked = parse(request, "user", self._options)
        answer = parse(response, "assistant", self._options)
        prompts = [m for m in answer[:1] if m.role == "system"]
        prompts += [Message("system", text_of(decoded(span.prompt)))] if span.prompt else []
        if any(m.role == "user" for m in answer):  # A graph gives back its whole state.
            said = answer
        else:
            said = [*self._unwrapped(asked), *(m for m in answer if m.role != "system")]
        has_prompt = said and said[0].role == "system"
        messages = settled(said if has_prompt else prompts[:1] + said, is_bot=True)
        last = messages[-1] if messages else None
        if not (last and last.role == "assistant" and (last.content or last.calls)):
            raise ValueError("the call has no reply")
        if any(m.role == "user" and is_json(m.content) for m in messages):
            raise ValueError("a customer's message is JSON, and not their words")
        model = str(pick(response, "model") or span.model or "unknown")
        for at in (at for at, message in enumerate(messages) if message.role == "assistant"):
            messages[at] = replace(messages[at], automated="bot", model=model)
        own = tuple(self._origin(id_) for id_ in (span.id, span.response or response_id) if id_)
        messages[-1] = replace(messages[-1], time=span.time, origins=own)
        tools = pick(request, *KEYS["tools"]) or listed or span.tools or pick(response, "tools")
        overall = {span.trace, *(step.id for step in (*self._roots, *above))}
        return Dialogue(
            id=span.id,
            source=span.source,
            line=span.line,
            source_id=span.trace,
            messages=(*messages, *self._results(span, last)),
            customer_id=self._user,
            started_at=span.time,
            tools=schemas(tools) or tools_in(messages[0].content),
            known_by=self._addresses,
            origins=tuple(sorted(map(self._origin, overall))),
        )

    def _ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while span.parent in self._by_id and span.parent not in seen:
            seen.add(span.parent)
            yield (span := self._by_id[span.parent])

    def _unwrapped(self, asked: list[Message]) -> list[Message]:
        """A template around the customer's words, as with retrieved passages, is a prompt."""
        at = max((at for at, m in enumerate(asked) if m.role == "user"), default=None)
        if at is None or not self._question or asked[at].content.strip() == self._question:
            return asked
        whole_words = rf"(?<!\w){re.escape(self._question)}(?!\w)"
        *before, after = re.split(whole_words, asked[at].content)
        template = Message("system", (self._question.join(before) + after).strip())
        if not before or not any(sign in template.content for sign in "\n:："):
            return asked
        return [*asked[:at], template, replace(asked[at], content=self._question), *asked[at + 1 :]]

    def _results(self, span: Span, reply: Message) -> Iterator[Message]:
        """Those that no later request may show."""
        steps = self._tools if reply.calls else []
        later = [s for s in steps if not (s.time and span.time and s.time < span.time)]
        for call in reply.calls:
            named = [s for s in later if s.name in ("", call.name)]
            fitting = [s for s in later if call.id and call.id == _call_id(s)]
            fitting += (s for s in named if decoded(s.input) == call.arguments)
            fitting += (s for s in named if s.name and not _call_id(s))
            if fitting and fitting[0].output is not None:
                later.remove(fitting[0])
                yield Message("tool", _result(fitting[0]), call_id=call.id, observation="logged")


def is_json(text: str) -> bool:
    return text[:1] in "{[`" and isinstance(decoded(_FENCE.sub("", text.strip())), dict | list)


def _sets_task(first: Message) -> bool:
    """With no prompt, an instruction is set off from its material, and a customer's wish is not."""
    opening = first.content[:_OPENING]
    return (first.role == "system" or ":" in opening or "\n" in opening) and _is_task(opening)


@lru_cache(1024)
def _is_task(opening: str) -> bool:
    """What a support bot is told after its role, such as to check something, is its work."""
    role = _SENTENCE.split(opening)[0]
    return bool(_TASK.search(role if _ROLE.search(role) else opening))


def _link(span: Span) -> tuple[str, str]:
    own = pick(span.output, "id") if pick(span.output, "object") == "response" else ""
    before = pick(span.output, "previous_response_id") or pick(span.input, "previous_response_id")
    return str(own or ""), str(before or "")


def _without_schemas(request: Any) -> tuple[Any, list[Any]]:
    """Langfuse's handler for LangChain appends each tool's schema as a tool message."""
    listed: list[Any] = []
    while isinstance(request, list) and request and pick(request[-1], "role") == "tool":
        content = request[-1].get("content")
        if "tool_call_id" in request[-1] or not pick(content, "function.name", *KEYS["parameters"]):
            break
        request, listed = request[:-1], [content, *listed]
    return request, listed


def _call_id(tool: Span) -> Any:
    return tool.call_id or pick(decoded(tool.output), "tool_call_id", "output.tool_call_id")


def _result(tool: Span) -> str:
    """LangChain wraps a result in a message, and LangSmith wraps that in `output`."""
    value = decoded(tool.output)
    if isinstance(value, dict) and value.keys() == {"output"}:
        value = value["output"]
    elif not pick(value, "tool_call_id", "data.tool_call_id"):
        value = tool.output
    message = pick(value, "data") or value
    is_message = pick(message, "tool_call_id") and "content" in message
    return result_of(message if is_message else {"result": value})

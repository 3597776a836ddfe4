"""OpenAI's chat request, checked and turned into ours."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from shopcorpus.schemas.conversation import Call, Media, Message
from shopcorpus.serving.client_tools import Offer
from shopcorpus.serving.http.completions import reply_of
from shopcorpus.serving.http.errors import ApiError
from shopcorpus.serving.switchboard import Ask
from shopcorpus.serving.transcript import Feedback

MAX_MESSAGES = 1000
MAX_TOOLS = 128
MAX_CHARACTERS = 400_000
"""Of a request's text, which is about 100,000 tokens. Pictures do not count."""

T = TypeVar("T")
_Id = Annotated[str, Meta(max_length=512)]


class _Link(Struct):
    url: str


class _Part(Struct):
    type: Literal["text", "refusal", "image_url", "video_url"]
    text: str = ""
    refusal: str = ""
    image_url: _Link | str | None = None
    video_url: _Link | str | None = None


class _Function(Struct):
    name: str
    arguments: str | dict[str, Any] = ""


class _ToolCall(Struct):
    id: _Id
    function: _Function


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


class _Definition(Struct, omit_defaults=True):
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,128}$")]
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _Tool(Struct):
    type: Literal["function"]
    function: _Definition


class _Allowed(Struct):
    mode: Literal["auto", "required"]
    tools: list[_Tool]


class _Choice(Struct):
    function: _Definition | None = None
    allowed_tools: _Allowed | None = None


class _Format(Struct):
    type: Literal["text"]


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Metadata(Struct):
    conversation_id: _Id = ""
    customer_id: _Id = ""


class ChatRequest(Struct):
    """Other fields, such as `model` and `temperature`, are ignored: the agent has its own."""

    messages: Annotated[list[_Message], Meta(min_length=1, max_length=MAX_MESSAGES)]
    tools: Annotated[list[_Tool], Meta(max_length=MAX_TOOLS)] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    metadata: _Metadata | None = None
    user: _Id | None = None
    safety_identifier: _Id | None = None
    # To ignore these would be to answer another question.
    n: Literal[1] | None = None
    response_format: _Format | None = None
    functions: None = None

    def ask(self, conversation_id: str = "") -> Ask:
        history = tuple(_message(m, f"messages[{n}]") for n, m in enumerate(self.messages))
        _check_order(history)
        size = sum(len(m.content) + sum(len(str(c)) for c in m.calls) for m in history)
        if size > MAX_CHARACTERS:
            text = f"The messages hold over {MAX_CHARACTERS:,} characters."
            raise ApiError(413, "request_too_large", text, "messages")
        metadata = self.metadata or _Metadata()
        return Ask(
            history,
            self._offer(history),
            name=metadata.conversation_id or conversation_id,
            user=self.user or self.safety_identifier or "",
            customer_id=metadata.customer_id,
        )

    def _offer(self, history: Sequence[Message]) -> Offer | None:
        tools = {tool.function.name: tool for tool in self.tools or ()}
        if len(tools) < len(self.tools or ()):
            raise _invalid("Two tools have the same name.", "tools")
        names, required = self._chosen(list(tools))
        if not tools.keys() >= set(names) or (required and not names):
            raise _invalid("`tool_choice` asks for a tool that is not in `tools`.", "tool_choice")
        # A client that has run calls keeps its back end, even if it now leaves its tools out.
        if not tools and self.tool_choice != "none" and not any(m.calls for m in history):
            return None
        schemas = tuple(msgspec.to_builtins(tools[name]) for name in names)
        return Offer(schemas, required, parallel=self.parallel_tool_calls is not False)

    def _chosen(self, names: list[str]) -> tuple[list[str], bool]:
        choice = self.tool_choice
        if not isinstance(choice, _Choice):
            return [] if choice == "none" else names, choice == "required"
        if allowed := choice.allowed_tools:
            return [tool.function.name for tool in allowed.tools], allowed.mode == "required"
        return [choice.function.name] if choice.function else [], True


class FeedbackRequest(Struct, forbid_unknown_fields=True):
    id: str = ""
    """Of any completion in the conversation."""
    conversation_id: str = ""
    rating: Literal["good", "bad"] | Annotated[int, Meta(ge=1, le=5)] | None = None
    resolved: bool | None = None
    label: Literal["good", "bad"] | None = None
    """Of that completion alone."""
    comment: Annotated[str, Meta(max_length=10_000)] = ""

    def feedback(self) -> tuple[str, Feedback]:
        """With our id of the conversation, if a completion's was given."""
        if bool(self.id) == bool(self.conversation_id):
            raise _invalid("Give either a completion's `id` or your `conversation_id`.", "id")
        if self.label and not self.id:
            raise _invalid("A `label` is of one reply, so give that completion's `id`.", "id")
        if (self.rating, self.resolved, self.label) == (None, None, None):
            raise _invalid("Give a `rating`, `resolved` or a `label`.", "rating")
        id_, time = reply_of(self.id)
        label = (time, self.label == "good") if self.label else None
        return id_, Feedback(str(self.rating) if self.rating else None, self.resolved, label=label)


def decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        where = re.search(r"at `\$\.([^`]+)`", text := str(error))
        fault = text[:300].replace("`$.", "`")
        raise _invalid(f"The request is not valid: {fault}.", where and where[1]) from None


def _invalid(text: str, param: str | None) -> ApiError:
    return ApiError(400, "invalid_request", text, param)


def _message(given: _Message, where: str) -> Message:
    if given.content is None and given.role not in ("assistant", "tool"):
        raise _invalid("A message has no `content`.", where)
    parts = (
        given.content if isinstance(given.content, list) else [_Part("text", given.content or "")]
    )
    text = "\n".join(filter(None, (part.text or part.refusal for part in parts)))
    links = (part.image_url or part.video_url for part in parts)
    media = tuple(Media(link if isinstance(link, str) else link.url) for link in links if link)
    if given.role == "user":
        if not (text.strip() or media):
            raise _invalid("A user's message is empty.", where)
        return Message("user", text, media=media)
    if media:
        raise _invalid("Only a user's message can hold a picture.", where)
    if given.role == "assistant":
        return Message(
            "assistant", text, calls=tuple(_call(c, where) for c in given.tool_calls or ())
        )
    if given.role == "tool":
        return Message("tool", text, call_id=given.tool_call_id or "", observation="logged")
    return Message("system", text)


def _call(call: _ToolCall, where: str) -> Call:
    arguments = call.function.arguments or {}
    try:
        if isinstance(arguments, str):
            arguments = msgspec.json.decode(arguments, type=dict[str, Any])
    except msgspec.DecodeError:
        raise _invalid("The arguments of a tool call are not a JSON object.", where) from None
    return Call(call.function.name, arguments, call.id)


def _check_order(history: Sequence[Message]) -> None:
    waiting: list[str] = []
    for position, message in enumerate(history):
        where = f"messages[{position}]"
        if message.role == "tool":
            if message.call_id not in waiting:
                raise _invalid("A tool message answers no call of the message before it.", where)
            waiting.remove(message.call_id)
        elif waiting:
            break
        else:
            waiting = [call.id for call in message.calls]
    if waiting:
        raise _invalid("Each tool call must be followed by a tool message.", "messages")
    roles = [message.role for message in history if message.role != "system"]
    if "user" not in roles or roles[-1] == "assistant":
        raise _invalid("The messages must end with the user's, or a tool's.", "messages")

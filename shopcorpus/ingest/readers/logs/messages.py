"""Chat messages in any model's dialect. What is not understood raises `ValueError`."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.dates import parse_time
from shopcorpus.ingest.reader import ReadOptions
from shopcorpus.ingest.readers.logs.dialects import KEYS, PARTS, decoded, pick, text_of
from shopcorpus.ingest.readers.logs.spelling import keyword
from shopcorpus.ingest.readers.logs.words import BOTS, ROLES, helped
from shopcorpus.schemas.conversation import Call, Media, Message, Role, Score

_ROLES: dict[str, Role] = ROLES | {"system": "system", "developer": "system", "ipython": "tool"}
_CALLERS = ("function_call", "tool_call")
_WRAPPERS: dict[str, tuple[str, ...]] = {"user": KEYS["question"], "assistant": KEYS["answer"]}


def parse(value: Any, role: str, options: ReadOptions) -> list[Message]:
    """A message, a list of them, or a request or response. Bare words are taken for `role`'s."""
    if type(value) is list and not options.agent_roles and all(map(_is_simple, value)):
        return [Message(entry["role"], entry["content"]) for entry in value]
    messages: list[Message] = []
    for entry in _entries(value, role):
        for new in _messages(entry, role, options):
            # The Responses API gives a turn's thought, words and calls as separate items.
            if messages and _goes_on(last := messages[-1], new, is_item=not _speaker(entry)):
                thought = "\n".join(filter(None, (messages.pop().thought, new.thought)))
                words, calls = last.content or new.content, last.calls + new.calls
                new = replace(new, content=words, thought=thought, calls=calls)
            messages.append(new)
    return messages


def call_of(value: Any) -> Call:
    value = decoded(value)
    name, arguments = pick(value, *KEYS["name"]), decoded(pick(value, *KEYS["arguments"]) or {})
    if not isinstance(name, str):
        raise ValueError("a tool call is not JSON with a `name` and `arguments`")
    if not isinstance(arguments, dict):
        raise ValueError("the arguments of a tool call are not a JSON object")
    return Call(name, arguments, str(pick(value, *KEYS["call_id"], "id") or ""))


def exchange(pair: Any) -> Any:
    """Alpaca and Gradio keep a history as pairs of a question and its answer."""
    is_pair = isinstance(pair, list) and len(pair) == 2 and str(pair[0]) not in _ROLES
    return [["user", pair[0]], ["assistant", pair[1]]] if is_pair else pair


def score_of(name: object, value: object) -> Score:
    text = f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)
    return Score(str(name or "score"), text.lower() if text in ("True", "False") else text)


def feedback(record: dict[str, Any], *others: str) -> tuple[Score, ...]:
    keys = [key for key in (*KEYS["feedback"], *others) if record.get(key) not in (None, "")]
    return tuple(score_of(k, record[k]) for k in keys if not isinstance(record[k], dict | list))


def _is_simple(entry: Any) -> bool:
    """Most messages are, and the general case costs five times as much."""
    is_pair = type(entry) is dict and len(entry) == 2 and type(entry.get("content")) is str
    return is_pair and entry.get("role") in ("user", "assistant", "system")


def _entries(value: Any, role: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            yield {"role": value[0], "content": value[1]}
        else:
            yield from (entry for inner in value for entry in _entries(inner, role))
    elif not isinstance(value, dict):
        yield from [] if value is None else [{"content": value}]
    elif pick(value, "parts.0.functionResponse"):  # Gemini's need no role.
        yield value | {"role": "tool"}
    elif _speaker(value) or value.keys() & {"parts", "tool_calls", "toolCalls"}:
        yield value | value["data"] if isinstance(value.get("data"), dict) else value
    elif "lc" in value and isinstance(value.get("kwargs"), dict):
        yield {"type": pick(value, "id.-1")} | value["kwargs"]
    elif "type" not in value and ("toolName" in value or value.keys() == {"name", "arguments"}):
        yield {"tool_calls": [value]}
    elif "type" in value and _kind(value) and "message" not in value:
        yield {"content": [value], "by": role if _kind(value) in ("text", "media") else "assistant"}
    else:
        yield from _unwrapped(value, role)


def _unwrapped(value: dict[str, Any], role: str) -> Iterator[dict[str, Any]]:
    if not role:
        raise ValueError("a message has no `role`")
    if isinstance(value.get("args"), list) and isinstance(value.get("kwargs"), dict):
        value = dict(zip(map(str, count()), value["args"], strict=False)) | value["kwargs"]
    inner = pick(value, *_WRAPPERS[role])
    if inner is None and role == "user":  # The one argument of a traced function that can be it.
        given = [own for key, own in value.items() if not key.lower().endswith("id")]
        given = given if len(given) < 2 else [own for own in given if " " in str(own)]
        inner = given[0] if len(given) == 1 else None
    if inner is None:
        raise ValueError(f"found no message among the keys {', '.join(list(value)[:8])[:100]}")
    if prompt := pick(value, *KEYS["system"]):
        yield {"role": "system", "content": pick(prompt, "parts", "content") or prompt}
    history = pick(value, *KEYS["history"])
    yield from _entries(list(map(exchange, history)) if isinstance(history, list) else [], role)
    yield from _entries(decoded(inner), role)


def _speaker(entry: dict[str, Any]) -> str:
    if speaker := entry.get("role") or entry.get("from"):
        return str(speaker)
    kind = str(entry.get("type")).lower().removesuffix("chunk").removesuffix("message")
    return kind if kind in _ROLES and "function" not in entry else ""


def _role(speaker: str, options: ReadOptions) -> Role:
    if not (word := keyword(speaker)):
        raise ValueError("a message has no `role`")
    if any(word == keyword(role) for role in options.agent_roles) or word in _CALLERS:
        return "assistant"
    if word not in _ROLES and PARTS.get(word) != "result":
        raise ValueError(f"unknown role {speaker[:40]!r}: use user, assistant, tool or note")
    return helped(options.agent_roles).get(word) or _ROLES.get(word, "tool")


def _messages(entry: dict[str, Any], default: str, options: ReadOptions) -> Iterator[Message]:
    speaker = _speaker(entry) or entry.get("by") or default
    role, content = _role(speaker, options), entry.get("content")
    if content is None or (content == "" and "parts" in entry):
        content = pick(entry, *KEYS["content"])
    calls = decoded(pick(entry, *KEYS["calls"]))
    if role == "assistant" and not calls and entry.get("tool_name") and "tool_input" in entry:
        calls = entry
    if speaker in _CALLERS:
        thought, end, called = text_of(content).rpartition("</think>")
        calls, content = decoded(called or content), thought + end
    calls = tuple(map(call_of, calls if isinstance(calls, list) else [calls] if calls else []))
    if content is None and not calls and role != "tool":
        raise ValueError("a message has no `content`")
    is_openai = "from" not in entry
    message = Message(
        role,
        "",
        thought=text_of(pick(entry, *KEYS["thought"])),
        call_id="" if calls else str(pick(entry, *KEYS["call_id"]) or ""),
        observation="logged" if role == "tool" else None,
        flag="weight: 0" if role == "assistant" and pick(entry, *KEYS["weight"]) == 0 else "",
        scores=feedback(entry, "rating") if role == "assistant" else (),
        time=parse_time((is_openai and pick(entry, "time", "timestamp")) or "", options.date_order),
        automated="bot" if is_openai and keyword(speaker) in BOTS else None,
    )
    parts = content if isinstance(content, list) else [] if content is None else [content]
    if isinstance(steps := entry.get("toolInvocations"), list):
        parts = [*({"toolInvocation": step} for step in steps), *parts]
    if role == "tool" and parts and not all(map(_is_in_result, parts)):
        parts = [msgspec.json.encode(content).decode()]
    yield from _assembled(message, parts, calls)


def _assembled(blank: Message, parts: list[Any], calls: tuple[Call, ...]) -> Iterator[Message]:
    """One message, unless results among its parts cut it into several."""
    message, is_cut = blank, False
    for part in parts:
        kind = _kind(part) if isinstance(part, dict) else "text"
        body = pick(part, *(PARTS.keys() & part.keys())) if isinstance(part, dict) else None
        body = body if isinstance(body, dict) and part.get("type") != "function" else part
        if kind == "text":
            text = "\n".join(filter(None, (message.content, text_of(part))))
            message = replace(message, content=text)
        elif kind == "thought":
            thought = "\n".join(filter(None, (message.thought, text_of(body))))
            message = replace(message, thought=thought)
        elif kind == "media":
            message = replace(message, media=(*message.media, _media(body)))
        elif kind in ("call", "step") and not calls:  # LangChain gives each call twice.
            call = call_of({"name": str(part.get("type")).removeprefix("tool-")} | body)
            message = replace(message, role="assistant", calls=(*message.calls, call))
        elif not kind:
            raise ValueError(f"a content part of type {str(part.get('type'))[:40]!r} has no text")
        if kind == "result" or (kind == "step" and pick(body, "output", "result") is not None):
            yield from [message] if _says(message) else []
            id_ = str(pick(body, *KEYS["call_id"], "id") or blank.call_id)
            yield Message("tool", result_of(body), call_id=id_, observation="logged")
            message, is_cut = replace(blank, thought=""), True
    if calls or _says(message) or not is_cut:
        yield replace(message, calls=calls or message.calls)


def result_of(body: dict[str, Any]) -> str:
    """An empty list is a result too."""
    value = next((body[key] for key in KEYS["result"] if body.get(key) is not None), "")
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        value = value["value"]
    elif isinstance(value, list) and len(value) == 1 and pick(value[0], "json"):
        value = value[0]["json"]
    parts = value if isinstance(value, list) else []
    if parts and all(type(part) is dict and _is_in_result(part) for part in parts):
        return text_of([part for part in parts if _kind(part) == "text"])
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _goes_on(last: Message, new: Message, *, is_item: bool) -> bool:
    is_open = (last.thought and not _says(last)) or (is_item and new.calls)
    return bool(last.role == new.role == "assistant" and is_open)


def _says(message: Message) -> bool:
    return bool(message.content or message.calls or message.media)


def _is_in_result(part: Any) -> bool:
    """Whether it is a content part, and not a tool's own data."""
    if not isinstance(part, dict):
        return isinstance(part, str)
    return _kind(part) in ("text", "media", "result") and ("type" in part or len(part) == 1)


def _kind(part: dict[str, Any]) -> str:
    """Gemini's and Bedrock's parts have no type, and are known by their key."""
    if part.get("thought") is True:
        return "thought"
    named = (key for key, value in part.items() if key in PARTS and value is not None)
    return _kind_of(str(part.get("type") or next(named, "")))


@lru_cache(256)
def _kind_of(name: str) -> str:
    if name in PARTS or name.startswith("tool-"):
        return PARTS.get(name, "step")
    return "media" if any(kind in name for kind in ("image", "audio", "video", "file")) else ""


def _media(part: dict[str, Any]) -> Media:
    url = pick(part, *KEYS["url"])
    url = url if isinstance(url, str) else ""
    if url.startswith("data:"):
        # The bytes of a picture cannot be redacted, so only its type is kept.
        return Media("", content_type=url[5:100].partition(";")[0].partition(",")[0])
    return Media(url, str(pick(part, "filename", "file.filename") or ""))

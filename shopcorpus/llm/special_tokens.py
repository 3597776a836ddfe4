"""Text that a tokenizer would read as a control token, and how it is made harmless."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import msgspec
from msgspec.structs import asdict, replace

from shopcorpus.llm.chat import MARKUP
from shopcorpus.schemas.conversation import Message

T = TypeVar("T")

_SHAPE = r"</?[\w|｜▁-]{1,40}>|\[/?[A-Z][A-Z_]{2,30}\]"
"""How the special tokens of the common models look."""
_PLAIN_TAG = re.compile(
    r"(?!</?(?:s|[be]os|pad|unk|\w+_of_\w+)>|\[/?(?:INST|TOOL_|SYSTEM_))[^|｜]+"
)
"""Of that shape, but more likely an author's `<policy>` or `[NAME]`."""
_LOOKALIKES = str.maketrans("<>[]", "‹›⟦⟧")
_THOUGHT_TAGS = ("<think>", "</think>")


class AddedToken(Protocol):
    content: str
    special: bool


class SpecialTokens:
    """A tokenizer's, and the markup of our chat template."""

    def __init__(self, added: Iterable[AddedToken] | None) -> None:
        """With None the tokenizer is unknown, and whatever is shaped like one counts."""
        self.are_known = added is not None
        tokens = sorted({token.content for token in added or () if _controls(token)}, reverse=True)
        own = map(re.escape, tokens) if self.are_known else [_SHAPE]
        self._pattern = re.compile("|".join([*own, MARKUP.pattern]))

    def find(self, text: str) -> str | None:
        found = self._pattern.search(text)
        return found[0] if found else None

    def defused(self, value: T) -> T:
        """Text, JSON or records, with look-alikes. Cutting a token out could form another."""
        has_one = self.find(msgspec.json.encode(value).decode())
        return cast(T, self._defused(value)) if has_one else value

    def _is_authors(self, token: str) -> bool:
        """Whether it stays in a user's own prompt, or in a tool's schema."""
        is_guess = not self.are_known and not MARKUP.fullmatch(token)
        return token in _THOUGHT_TAGS or (is_guess and bool(_PLAIN_TAG.fullmatch(token)))

    def _defused(self, value: Any, spared: Callable[[str], bool] = lambda _: False) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(lambda m: m[0] if spared(m[0]) else _lookalike(m[0]), value)
        if isinstance(value, Message) and value.role == "system":
            # Our own prompt tells a model between which tags to think.
            spared = self._is_authors if value.observation else _THOUGHT_TAGS.__contains__
            return replace(value, content=self._defused(value.content, spared))
        if isinstance(value, msgspec.Struct):
            return replace(value, **self._defused(asdict(value)))
        if isinstance(value, dict):
            spared = self._is_authors if value.get("type") == "function" else spared
            return {self._defused(k, spared): self._defused(v, spared) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._defused(inner, spared) for inner in value)
        return value


def _controls(token: AddedToken) -> bool:
    """Some tokenizers also add plain words and runs of spaces."""
    return token.special or bool(re.search(r"[<\[].+[>\]]", token.content))


def _lookalike(token: str) -> str:
    changed = token.translate(_LOOKALIKES)
    return changed if changed != token else "\ufffd" + token[1:]


class _Added(msgspec.Struct):
    content: str
    special: bool = False


class _TokenizerFile(msgspec.Struct):
    added_tokens: list[_Added] = []


def special_tokens(model: str) -> SpecialTokens:
    """Of a folder, or of a Hub model that was downloaded. The Hub is never asked."""
    from huggingface_hub import try_to_load_from_cache

    try:
        file: object = Path(model, "tokenizer.json")
        if not (model and Path(model).is_dir()):
            file = try_to_load_from_cache(model, "tokenizer.json")
        if isinstance(file, str | Path):
            read = msgspec.json.decode(Path(file).read_bytes(), type=_TokenizerFile)
            return SpecialTokens(read.added_tokens)
    except (OSError, ValueError):  # An endpoint's name for its model may be any text.
        pass
    return SpecialTokens(None)

"""How many tokens a chat is, as our template renders it. It needs no torch."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from shopcorpus.llm.chat import chat_template
from shopcorpus.llm.special_tokens import SpecialTokens

_BYTES_PER_TOKEN = 3
"""The estimate, where there is no tokenizer. It is high for English and can be low for Chinese."""
_CACHED_CHARACTERS = 2000
_MANY_TOOLS = 16
_UNDEFINED = jinja2.Undefined()

# No byte-level tokenizer joins text across these places, so the pieces' counts add up.
_LINE = re.compile(r"\n(?<=\S\n)(?=\S)")
_WORD = re.compile(r" (?<=\S )")
_SAMPLE = '<|im_start|>user\nIt is  $4.50, "new".\n- 好的。\n\n# Rules\n  {"a": 1}<|im_end|>\nx'


class _Environment(jinja2.Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Jinja would try an attribute before a key, which doubles the time to render."""
        if type(obj) is dict:
            return obj.get(attribute, _UNDEFINED)
        return super().getattr(obj, attribute)


class TokenCounter:
    """Most lines and nearly all words recur, so it remembers their counts."""

    def __init__(self, model: str) -> None:
        self._tokenizer = _load(model)
        self.estimates = self._tokenizer is None
        added = self._tokenizer.get_added_tokens_decoder() if self._tokenizer else {}
        self.specials = SpecialTokens(added.values())
        environment = _Environment(trim_blocks=True, lstrip_blocks=True)
        environment.filters["tojson"] = json.JSONEncoder(ensure_ascii=False).encode
        # `generation` is a tag of transformers' own, which marks a block and writes nothing.
        source = re.sub(r"(\{%-? *(?:end)?)generation\b", r"\1with", chat_template(markers=False))
        self._template = environment.from_string(source)
        self._word = lru_cache(1 << 17)(lambda word: self._encode(" " + word))
        self._first_word = lru_cache(1 << 15)(self._encode)
        self._line = lru_cache(1 << 14)(self._count_line)
        self._tools: object = None
        self._later_tools = 0
        self._adds_up = not self.estimates and self._by_pieces(_SAMPLE) == self._encode(_SAMPLE)

    def count(self, chat: Mapping[str, Any]) -> int:
        """`chat` has the template's variables: `messages`, and `tools` if they are listed."""
        if len(tools := chat.get("tools") or []) < _MANY_TOOLS:
            return self._count(chat)
        # The shop's list of tools can be longer than the chat, and is always the same.
        if tools != self._tools:
            bare = {"messages": [{"role": "system", "content": ""}]}
            first, every = (self._count(bare | {"tools": some}) for some in (tools[:1], tools))
            self._tools, self._later_tools = tools, every - first
        return self._count({**chat, "tools": tools[:1]}) + self._later_tools

    def _count(self, chat: Mapping[str, Any]) -> int:
        text = self._template.render(chat)
        return self._by_pieces(text) if self._adds_up else self._encode(text)

    def _by_pieces(self, text: str) -> int:
        *lines, last = _LINE.split(text)
        counts = (
            (self._line if len(line) < _CACHED_CHARACTERS else self._count_line)(line + "\n")
            for line in lines
        )
        return sum(counts) + self._count_line(last)

    def _count_line(self, line: str) -> int:
        first, *words = _WORD.split(line)
        return self._first_word(first) + sum(map(self._word, words))

    def _encode(self, text: str) -> int:
        if self._tokenizer is None:
            return -(-len(text.encode()) // _BYTES_PER_TOKEN)
        return len(self._tokenizer.encode(text, add_special_tokens=False))


def tokenizer_file(model: str) -> Path | None:
    """The file that a counter for this model reads, if there is one."""
    return Path(_locate(model)) if _load(model) else None


def _load(model: str) -> Tokenizer | None:
    """None if there is none to be had, which the gate then reports."""
    try:
        tokenizer = Tokenizer.from_file(_locate(model))
    except Exception:  # Neither library has one type for its errors.
        return None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _locate(model: str) -> str:
    if Path(model).is_dir():
        return str(Path(model, "tokenizer.json"))
    with suppress(FileNotFoundError):
        return hf_hub_download(model, "tokenizer.json", local_files_only=True)
    return hf_hub_download(model, "tokenizer.json")

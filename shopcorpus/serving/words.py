"""The sentences and word lists of `words.toml`."""

import tomllib
from pathlib import Path

WORDS: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
)


def refusal(name: str, /, **values: str) -> str:
    return WORDS["refusals"][name].format(**values)

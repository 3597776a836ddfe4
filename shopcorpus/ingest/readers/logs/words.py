"""The word lists of `words.toml`."""

import tomllib
from functools import cache
from importlib.resources import files

from shopcorpus.schemas.conversation import Role

_WORDS = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))

MAIL: dict[str, list[str]] = _WORDS["mail"]
COLUMNS: dict[str, list[str]] = _WORDS["columns"]
CHAIN_COLUMNS: dict[str, list[str]] = _WORDS["chain_columns"]
PAIR_COLUMNS: dict[str, list[str]] = _WORDS["pair_columns"]
BOTS = frozenset[str](_WORDS["roles"]["bot"])
ROLES: dict[str, Role] = {
    word: "assistant" if role == "bot" else role
    for role, words in _WORDS["roles"].items()
    for word in words
}


@cache
def helped(agents: tuple[str, ...]) -> dict[str, Role]:
    """A marketplace helps its sellers. To name a usual role as the shop's is to say so."""
    is_named = any(ROLES.get(agent.lower()) == "assistant" for agent in agents)
    return dict.fromkeys(("seller", "merchant", "卖家", "商家") if is_named else (), "user")

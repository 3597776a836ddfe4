"""A bot's prompt and tools as its newest logs show them, without what was one customer's."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, NamedTuple

from shopcorpus.dialogues.prompts import (
    CLOSER,
    NEARLY_ALL,
    OPENER,
    Sentence,
    logged_prompt,
    owner,
    sentences,
    shape,
)
from shopcorpus.dialogues.signatures import Schemas, inferred
from shopcorpus.domain.bot import BOT_FILES, PROMPT_FILE, TOOLS_FILE, load_bot
from shopcorpus.errors import InputError
from shopcorpus.plurals import counted
from shopcorpus.schemas.conversation import SERVED, Dialogue
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace

_SAMPLE, _GLANCE = 2000, 50
_MANY_VALUES = 3
"""A sentence with two values may have been edited. One with more is filled in."""


class _Chat(NamedTuple):
    owner: str
    prompt: str
    sentences: tuple[Sentence, ...]
    texts: frozenset[str]


def newest_dialogues(snapshot: Snapshot, amount: int = _SAMPLE) -> list[Dialogue]:
    """Newest first, and none of our own. One with no date is as new as any ingested before it."""
    latest, order = datetime.min.replace(tzinfo=UTC), {}
    for at, row in enumerate(snapshot.columns(Dialogue, ["started_at", "channel"]).to_pylist()):
        latest = max(latest, row["started_at"] or latest)
        if row["channel"] not in SERVED:
            order[row["id"]] = row["started_at"] or latest, at
    ids = sorted(order, key=order.__getitem__)[-amount:]
    return sorted(snapshot.where(Dialogue, "id", ids), key=lambda d: order[d.id], reverse=True)


def can_draft(workspace: Workspace) -> bool:
    """Whether a file of the bot's is missing, and the newest logs have a prompt."""
    if all((workspace.root / name).exists() for name in BOT_FILES):
        return False
    return any(map(logged_prompt, newest_dialogues(workspace.warehouse.head(), _GLANCE)))


def write_bot(workspace: Workspace) -> dict[str, str]:
    """Writes the files that are missing, and says what is in each. It writes all or none."""
    if not (missing := [name for name in BOT_FILES if not (workspace.root / name).exists()]):
        raise InputError(
            f"{workspace.root / 'bot'} has both of its files, which are never overwritten. "
            "Delete one to have it written again from the logs."
        )
    dialogues = newest_dialogues(workspace.warehouse.head())
    drafters = {PROMPT_FILE: _prompt, TOOLS_FILE: _tools}
    drafts = {name: drafters[name](dialogues) for name in missing}
    (workspace.root / "bot").mkdir(exist_ok=True)
    for name, (text, _) in drafts.items():
        with (workspace.root / name).open("x", encoding="utf-8", newline="") as file:
            file.write(text)
    load_bot(workspace)  # A logged schema may be faulty, and this says on which line.
    return {name: about for name, (_, about) in drafts.items()}


def _prompt(dialogues: Sequence[Dialogue]) -> tuple[str, str]:
    chats = []
    for dialogue in dialogues:
        if logged := logged_prompt(dialogue):
            found = sentences(logged.content, logged.stand_ins)
            texts = frozenset(sentence.text for sentence in found)
            chats.append(_Chat(owner(dialogue), logged.content, found, texts))
    # A prompt that only one customer had may have been someone's experiment.
    groups = (_alike(chats[at:]) for at in range(min(len(chats), _GLANCE)))
    group = next(filter(_is_common, groups), chats[:1])
    kept = _instructions(group) if group else []
    if not kept:
        raise InputError(
            "The newest logs have no system prompt, or none but what was filled in for one chat. "
            f"Write yours in {PROMPT_FILE}, then run this again for the tools."
        )
    text, left_out = group[0].prompt, [s for s in group[0].sentences if s not in kept]
    for sentence in reversed(left_out):
        before, after = text[: sentence.start], text[sentence.end :]
        gaps = before[len(before.rstrip()) :], after[: -len(after.lstrip()) or None]
        gap = max(gaps, key=lambda gap: gap.count("\n"))
        text = (before.rstrip() + gap + after.lstrip()).strip()
    about = f"the newest common prompt, of {counted(len(kept), 'sentence')}"
    return text, about + f", without {len(left_out)} that were one chat's own" * bool(left_out)


def _alike(chats: Sequence[_Chat]) -> list[_Chat]:
    """Those that share much with the first."""
    own = chats[0].texts
    return [c for c in chats if 3 * len(c.texts & own) >= min(len(c.texts), len(own))]


def _is_common(group: Sequence[_Chat]) -> bool:
    """Whether other customers had the first's instructions, going by the chats just before it."""
    before = [chat.texts for chat in group if chat.owner != group[0].owner][:_MANY_VALUES]
    return bool(before) and frozenset.intersection(*before) <= group[0].texts


def _instructions(group: Sequence[_Chat]) -> list[Sentence]:
    """The first chat's sentences that nearly every chat has had since they came in."""
    values, ages = defaultdict[str, set[str]](set), defaultdict[str, list[int]](list)
    for age, chat in enumerate(group):
        for text in chat.texts:
            ages[text].append(age)
    for text in ages:
        values[shape(text)].add(text)
    own, several = group[0], len({chat.owner for chat in group}) > 1

    def varies(sentence: Sentence) -> bool:
        others = values[shape(sentence.text)] - own.texts
        return len(others) + sentence.is_dated + 1 >= _MANY_VALUES

    def stands(sentence: Sentence) -> bool:
        seen = ages[sentence.text]
        is_shared = not several or any(group[age].owner != own.owner for age in seen)
        return is_shared and len(seen) >= NEARLY_ALL * (seen[-1] + 1)

    # With nothing filled in, logs that mix two editions must not lose the sentences that differ.
    is_fixed = len({chat.prompt for chat in group}) < _MANY_VALUES
    is_fixed &= len({chat.owner for chat in group if chat.prompt == own.prompt}) > 1
    kept = [
        not s.stand_ins
        and (len(ages[s.text]) == len(group) or (not varies(s) and (is_fixed or stands(s))))
        for s in own.sentences
    ]
    return _without_bare_headings(own, kept)


def _without_bare_headings(chat: _Chat, kept: list[bool]) -> list[Sentence]:
    found = chat.sentences

    def goes_on(at: int) -> bool:
        is_new = chat.prompt.count("\n", found[at - 1].end, found[at].start) > 1
        return not (is_new or CLOSER.fullmatch(found[at].text) or found[at].text.startswith("#"))

    for at in reversed([at for at, s in enumerate(found[:-1]) if OPENER.fullmatch(s.text)]):
        end = at + 2 + len(list(takewhile(goes_on, range(at + 2, len(found)))))
        if not any(kept[at + 1 : end]):
            kept[at] = False
            if end < len(found) and CLOSER.fullmatch(found[end].text):
                kept[end] = False
    return [sentence for sentence, is_kept in zip(found, kept, strict=True) if is_kept]


def _tools(dialogues: Sequence[Dialogue]) -> tuple[str, str]:
    if not dialogues:
        raise InputError("There are no logs yet. Add some with `shopcorpus ingest logs PATH`.")
    if listing := [dialogue for dialogue in dialogues if dialogue.tools]:
        tools, how = _newest_common(listing), "as the newest logs list them"
    else:
        calls = defaultdict(list)
        for call in (call for d in dialogues for m in d.messages for call in m.calls):
            calls[call.name].append(call)
        tools = tuple(inferred(name, calls[name]) for name in sorted(calls))
        how = "guessed from the calls, since the logs list none: put your own schemas there"
    functions = [tool for tool in tools if "function" in tool]
    text = json.dumps(functions, indent=2, ensure_ascii=False) + "\n"
    return text, f"{counted(len(functions), 'tool')}, {how}"


def _newest_common(dialogues: Sequence[Dialogue]) -> Schemas:
    """The newest list that two customers had. Failing that, what the newest two lists share."""
    for own in dialogues[:_GLANCE]:
        if any(d.tools == own.tools and owner(d) != owner(own) for d in dialogues):
            return own.tools
    own = dialogues[0]
    other = next((d for d in dialogues if owner(d) != owner(own)), own)
    theirs = {tool["function"]["name"]: tool for tool in other.tools if "function" in tool}
    functions = (tool for tool in own.tools if "function" in tool)
    return tuple(_shared(tool, theirs.get(tool["function"]["name"], tool)) for tool in functions)


def _shared(own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Without the values that differ, such as an `enum` of one customer's orders."""
    pairs = ((key, value, other.get(key, value)) for key, value in own.items())
    return {
        key: _shared(a, b) if isinstance(a, dict) and isinstance(b, dict) else a
        for key, a, b in pairs
        if a == b or isinstance(a, dict)
    }

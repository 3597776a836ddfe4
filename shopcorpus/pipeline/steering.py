"""Learning intents and phrases from the train split's logs, and keeping them pinned."""

import heapq
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from shopcorpus.knowledge_base.vectors import Vectors
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.ids import split_of
from shopcorpus.schemas.row import Record
from shopcorpus.synthetic.steering.intents import Intent, mine
from shopcorpus.synthetic.steering.openings import environment_for, opening_of
from shopcorpus.synthetic.steering.phrases import Phrase, phrases_in
from shopcorpus.warehouse.pins import pinned, store, stored
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.workspace import Workspace

_PIN = "steering"
_SAMPLE = 4000
_FEWEST = 20
"""With fewer openings, shares would be noise."""
_REPORTED = 3
_RECENT_PIN = "recent"
_FEWEST_RECENT = 100
_MOVED = 0.1
"""The share of recent requests that must have gone over to other environments."""


class Steering(Record, frozen=True):
    intents: tuple[Intent, ...] = ()
    phrases: tuple[Phrase, ...] = ()


def steer(workspace: Workspace, snapshot: Snapshot) -> Steering:
    def learn() -> tuple[Steering, set[str]]:
        train = (dialogue for dialogue in snapshot.rows(Dialogue) if dialogue.split == "train")
        # Ids are hashes, so the smallest are a random sample, whatever the order of ingest.
        sample = heapq.nsmallest(_SAMPLE, train, key=lambda dialogue: dialogue.id)
        openings = list(filter(None, map(opening_of, sample)))
        if len(openings) < _FEWEST:
            return Steering(), set()
        owners = [opening.owner for opening in openings]
        embeddings = Vectors(workspace).of([opening.text for opening in openings], owners)
        return Steering(tuple(mine(openings, embeddings)), tuple(phrases_in(openings))), set(owners)

    if not snapshot.count(Dialogue):
        return Steering()
    method = (1, workspace.config.knowledge.embedding_model)
    return pinned(workspace.warehouse, snapshot, _PIN, Steering, learn, method)


def recent_demand(workspace: Workspace, snapshot: Snapshot) -> dict[str, float]:
    """How the newest train dialogues divide among the environments. Pinned until that moves."""
    ids = _newest(snapshot)
    openings = filter(None, map(opening_of, snapshot.where(Dialogue, "id", ids)))
    asked = Counter(filter(None, (environment_for(opening.text) for opening in openings)))
    if asked.total() < _FEWEST:
        return {}
    now = {name: round(asked[name] / asked.total(), 4) for name in sorted(asked)}
    before = stored(snapshot, _RECENT_PIN, dict[str, float]) or {}
    moved = sum(abs(now.get(name, 0) - before.get(name, 0)) for name in now | before) / 2
    if moved < _MOVED:
        return before
    store(workspace.warehouse, _RECENT_PIN, now)
    return now


def _newest(snapshot: Snapshot) -> list[str]:
    """A tenth of the train split. One with no date is as new as any that was ingested before it."""
    rows = snapshot.columns(Dialogue, ["customer_id", "started_at"]).to_pylist()
    latest, train = datetime.min.replace(tzinfo=UTC), []
    for position, row in enumerate(rows):
        latest = max(latest, row["started_at"] or latest)
        if split_of(row["customer_id"] or row["id"]) == "train":
            train.append((row["started_at"] or latest, position, row["id"]))
    amount = min(_SAMPLE, max(_FEWEST_RECENT, len(train) // 10))
    return [id_ for _, _, id_ in heapq.nlargest(amount, train)]


def pinned_steering(snapshot: Snapshot) -> Steering:
    """What a build has learnt by now, if any has."""
    return stored(snapshot, _PIN, Steering) or Steering()


def uncovered(intents: Sequence[Intent]) -> list[str]:
    """A line on what customers ask for and no environment teaches, if there is any."""
    if not (missing := [intent for intent in intents if not intent.is_covered]):
        return []
    named = "; ".join(f"{intent.name} ({intent.share:.0%})" for intent in missing[:_REPORTED])
    return [
        f"No environment covers {len(missing)} of {len(intents)} intents, "
        f"{sum(intent.share for intent in missing):.0%} of the dialogues: {named}. "
        "`shopcorpus intents` lists all."
    ]

"""What is measured of each row: the columns that `checks.toml` has expectations on.

A fault column is None, or says where the first such fault is. It never quotes a personal detail.
"""

from shopcorpus.schemas.row import Record


class ExampleColumns(Record, kw_only=True, frozen=True):
    id: str
    origin: str
    split: str
    source: str
    reward: float | None
    roles: str
    """A letter per message: system, user, tool, note; the assistant's answer or call."""
    requests: str
    """All that the customer wrote."""
    replies: str
    """The replies that are trained on, unless as bad ones."""
    tools: str
    """The tool of each trained call, with spaces between."""
    tokens: int
    turns: int
    """The assistant's."""
    trained_turns: int
    good_turns: int
    bad_turns: int
    call_turns: int
    """These three count trained turns."""
    lost_turns: int
    """Trained turns that were split off to make it fit."""
    unreplayed: int
    """Executed observations that there was no state to replay in."""

    unpaired_call: str | None
    unsourced_observation: str | None
    misplaced_loss: str | None
    misplaced_reward: str | None
    unknown_tool: str | None
    unfit_arguments: str | None
    unshown_id: str | None
    replay_mismatch: str | None
    markup: str | None
    personal_detail: str | None
    private_note: str | None
    empty_turn: str | None
    degenerate_turn: str | None


class PairColumns(Record, kw_only=True, frozen=True):
    id: str
    split: str
    cause: str
    roles: str
    """Of the context."""
    tokens: int
    """With the longer side."""
    faulty_context: str | None
    faulty_choice: str | None
    faulty_sides: str | None


class OverlapColumns(Record, kw_only=True, frozen=True):
    """What a sound example or pair shares with those kept before it."""

    id: str
    origin: str
    split: str
    repeated_id: str | None
    exact_duplicate: str | None
    near_duplicate: str | None
    leaked_customer: str | None
    leaked_problem: str | None
    leaked_order: str | None
    leaked_text: str | None
    evaluation_match: str | None


class Fingerprint(Record, kw_only=True, frozen=True):
    """Hashes by which a row is compared with others, and the words that settle a near match."""

    whole: int
    bands: tuple[int, ...] = ()
    words: tuple[str, str] = ("", "")
    problem: int | None
    orders: tuple[int, ...]
    requests: int | None
    """None if the customer says so little that two could say it by chance."""
    leaked_customer: str | None
    evaluation_match: str | None


class Measures(Record, kw_only=True, frozen=True):
    """All that the gate needs of one example or pair."""

    columns: ExampleColumns | PairColumns
    fingerprint: Fingerprint
    source: str
    line: int | None
    row_id: str
    """What its reject would point to: the dialogue, if it comes from one."""
    estimated: bool = False
    """Whether its tokens were estimated, for want of the tokenizer."""
    request_form: int = 0
    reply_forms: tuple[int, ...] = ()
    """Hashes of the words alone, without numbers."""

"""Reading a version from before today's redaction, for whatever leaves the workspace."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from shopcorpus.dialogues.rewards import overall
from shopcorpus.dialogues.steering.pins import unfit_phrases
from shopcorpus.ingest.languages import why_barred
from shopcorpus.ingest.renewing import distrusted
from shopcorpus.privacy import Redactor
from shopcorpus.schemas.conversation import GARBLED, REDACTION, Dialogue, Message
from shopcorpus.schemas.corpus import Example, Pair, Problem, Version
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.tables import R
from shopcorpus.warehouse.workspace import Workspace
from shopcorpus.workers import batches

log = logging.getLogger(__name__)

_BATCH_ROWS = 4096
_UNFIT_PHRASE = "it opens with a real customer's words that today's redaction does not pass"


@dataclass(frozen=True, kw_only=True)
class OldVersion(Snapshot):
    """Its examples and pairs come redacted again, or not at all. The files stay as they are."""

    workspace: Workspace
    placeholders: bool
    """Whether an example that is withheld comes all the same, with the reason for its text."""

    def rows(self, record: type[R]) -> Iterator[R]:
        return self._fit(record, super().rows(record))

    def where(self, record: type[R], column: str, values: Sequence[str]) -> list[R]:
        return list(self._fit(record, super().where(record, column, values)))

    def _fit(self, record: type[R], rows: Iterable[R]) -> Iterator[R]:
        if record is Example:
            lots = batches(cast(Iterable[Example], rows), _BATCH_ROWS)
            return (cast(R, example) for lot in lots for example in self._examples(lot))
        if record is Pair:
            return (row for row in rows if cast(Pair, row).problem_id not in self._unfit_problems)
        return iter(rows)

    def _examples(self, examples: list[Example]) -> Iterator[Example]:
        ids = [example.dialogue_id for example in examples if example.dialogue_id]
        dialogues = {dialogue.id: dialogue for dialogue in self.where(Dialogue, "id", ids)}
        for example in examples:
            if example.problem_id:
                reason = _UNFIT_PHRASE * (example.problem_id in self._unfit_problems)
            else:
                bare = Dialogue(id="", source_id="", messages=example.messages)
                dialogue = dialogues.get(example.dialogue_id or "", bare)
                reason = why_barred(dialogue, self.workspace.config.privacy.already_redacted)
                example = example if reason else self._redacted(example, dialogue)
                if not any(message.train for message in example.messages) and not self.placeholders:
                    continue
            if not reason:
                yield example
            elif self.placeholders:
                notice = Message("user", f"[Not shown: {reason}]")
                yield replace(example, messages=(notice,), segments=()).searchable()

    def _redacted(self, example: Example, dialogue: Dialogue) -> Example:
        said = distrusted([m for m in example.messages if m.role != "system"], dialogue)
        # The dialogue has more than the example does, such as a note that gives away a name.
        new = iter(self._redactor.again([*said, *dialogue.messages], example.customer_id))
        messages = [m if m.role == "system" else _untrained(next(new)) for m in example.messages]
        return replace(example, messages=tuple(messages), reward=overall(messages)).searchable()

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.workspace.key, self.workspace.config.privacy, self)

    @cached_property
    def _unfit_problems(self) -> set[str]:
        owners = {phrase.owner for phrase in unfit_phrases(self.workspace, self)}
        problems = self.columns(Problem, ["phrased_by"]).to_pylist() if owners else []
        return {problem["id"] for problem in problems if problem["phrased_by"] in owners}


def shareable(
    workspace: Workspace, version: Version, snapshot: Snapshot | None = None, *, shown: bool = False
) -> Snapshot:
    """A version's rows as they may be exported, trained on, sent to a model or `shown` on a page.

    `snapshot` is one that holds the version's examples, if not the version's own.
    """
    found = snapshot or workspace.warehouse.at(version)
    if version.redaction >= REDACTION:
        return found
    if not shown:
        log.info("Version %s is from before today's redaction: redacting it again.", version.id)
    return OldVersion(
        found.files, found.manifest, found.hold, workspace=workspace, placeholders=shown
    )


def _untrained(message: Message) -> Message:
    if message.flag != GARBLED:
        return message
    return replace(message, train=False, reward=None, reward_source=None)

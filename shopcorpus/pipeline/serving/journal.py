"""Conversations and their feedback, as one redacted file each in `inbox/logs/`."""

import threading
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from shopcorpus.ingest.readers.logs.served import Served
from shopcorpus.pipeline.serving.conversation import ServedConversation
from shopcorpus.schemas.conversation import Message
from shopcorpus.warehouse.erasures import Erased
from shopcorpus.warehouse.workspace import Workspace


class Journal:
    def __init__(self, workspace: Workspace) -> None:
        self._folder, self._key = workspace.inbox("logs"), workspace.key
        self._warehouse = workspace.warehouse
        self._lock = threading.Lock()

    def write(
        self, id_: str, started_at: datetime, conversation: ServedConversation, simulated: bool
    ) -> None:
        """Replace the conversation's file, keeping any feedback that it has had."""
        # System messages are left out: a build gives each dialogue its own.
        said = [message for message in conversation.messages if message.role != "system"]
        messages = list(map(_as_logged, conversation.veil.cover(said)))
        with self._lock:
            old = self._read(id_)
            comments = [m for m in old.messages if m.role == "note"] if old else []
            log = Served(
                id=id_,
                model=conversation.agent.name,
                channel="simulation" if simulated else "serve",
                started_at=started_at,
                customer_id=conversation.customer_id or None,
                rating=old.rating if old else None,
                messages=(*messages, *comments),
            )
            self._save(log)

    def rate(self, id_: str, rating: str, comment: Message | None) -> bool:
        """The latest rating and the latest comment count. False if there is no such log."""
        with self._lock:
            if (log := self._read(id_)) is None:
                return False
            if comment:
                said = (message for message in log.messages if message.role != "note")
                log = replace(log, messages=(*said, replace(comment, role="note")))
            self._save(replace(log, rating=rating))
            return True

    def _path(self, id_: str) -> Path:
        return self._folder / f"served-{id_}.jsonl"

    def _read(self, id_: str) -> Served | None:
        """None also for a file that someone has edited, which must not be sealed anew."""
        try:
            log = msgspec.json.decode(self._path(id_).read_bytes(), type=Served)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return log if log == log.sealed(self._key) else None

    def _save(self, log: Served) -> None:
        if Erased(self._key, self._warehouse.head()).covers(log.dialogue()):
            # Its first turns may have been logged before it was known whose they are.
            self._path(log.id).unlink(missing_ok=True)
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        # Outside the folder, so that whatever watches it never meets half a file.
        draft = self._folder.with_name(f".served-{log.id}.tmp")
        draft.write_bytes(msgspec.json.encode(log.sealed(self._key)) + b"\n")
        draft.replace(self._path(log.id))


def _as_logged(message: Message) -> Message:
    if message.role == "tool":
        # Even the simulated shop's results cannot be replayed later: its fork is gone.
        return replace(message, observation="logged")
    return replace(message, automated="bot") if message.role == "assistant" else message

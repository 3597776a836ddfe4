"""What is learnt from the logs is pinned, so that a few new ones do not change every example."""

from collections.abc import Callable, Collection
from typing import TypeVar

import msgspec

from shopcorpus.errors import InputError
from shopcorpus.schemas import aim
from shopcorpus.schemas.conversation import Dialogue
from shopcorpus.schemas.corpus import Pin
from shopcorpus.schemas.ids import stable_id
from shopcorpus.warehouse.snapshot import Snapshot
from shopcorpus.warehouse.store import Warehouse

T = TypeVar("T")

DRIFT = 0.25
"""A pin is learnt again when the number of dialogues has moved by this share."""


def pinned(
    warehouse: Warehouse,
    snapshot: Snapshot,
    name: str,
    kind: type[T],
    learn: Callable[[], tuple[T, Collection[str]]],
    method: object = None,
) -> T:
    """The stored value, or else the one that `learn` gives, with the customers it learnt from.

    `learn` must read the train split only. `method` is whatever makes an old value meaningless
    when it changes, such as the embedding model.
    """
    dialogues, method_id = snapshot.count(Dialogue), stable_id(method)
    head = warehouse.head()
    for pin in (pin for source in (snapshot, head) for pin in source.rows(Pin) if pin.id == name):
        if pin.method == method_id and abs(dialogues - pin.dialogues) <= DRIFT * pin.dialogues:
            return msgspec.json.decode(pin.value, type=kind)
    value, customers = learn()
    pin = Pin(
        id=name,
        method=method_id,
        dialogues=dialogues,
        customers=tuple(sorted(customers)),
        value=msgspec.json.encode(value).decode(),
        redaction=snapshot.redaction(),
    )
    # What an old version's logs teach must not displace what today's do.
    with warehouse.transaction() as transaction:
        if transaction.base.table(Dialogue) == snapshot.table(Dialogue):
            transaction.put(pin)
    return msgspec.json.decode(pin.value, type=kind)


def stored(snapshot: Snapshot, name: str, kind: type[T]) -> T | None:
    pins = (pin for pin in snapshot.rows(Pin) if pin.id == name)
    return next((msgspec.json.decode(pin.value, type=kind) for pin in pins), None)


def pinned_aim(snapshot: Snapshot) -> aim.Aim | None:
    """None if there never was one, or if it was cleared."""
    for pin in (pin for pin in snapshot.rows(Pin) if pin.id == aim.PIN):
        if (value := msgspec.json.decode(pin.value)) and value["format"] > aim.FORMAT:
            raise InputError("The aim is from a newer release. Upgrade shopcorpus.")
        return msgspec.json.decode(pin.value, type=aim.Aim) if value else None
    return None


def store(warehouse: Warehouse, name: str, value: object) -> None:
    """Pin a value that holds nobody's words, and that no drift in the number of dialogues ends."""
    text = msgspec.json.encode(value).decode()
    with warehouse.transaction() as transaction:
        transaction.put(Pin(id=name, method="", dialogues=0, customers=(), value=text))


def unpin(warehouse: Warehouse, keep: Collection[str] = ()) -> None:
    """Have everything learnt again at its next use. Published versions keep their own pins."""
    with warehouse.transaction() as transaction:
        transaction.replace(Pin)
        for pin in transaction.base.rows(Pin):
            if pin.id in keep:
                transaction.put(pin)

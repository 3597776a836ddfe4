"""Opening whatever model a user names."""

from collections.abc import Iterator
from contextlib import contextmanager

from shopcorpus.llm.local import LocalEngine
from shopcorpus.llm.request import Engine
from shopcorpus.warehouse.workspace import Workspace


@contextmanager
def open_engine(workspace: Workspace, model: str, *, cache: bool = True) -> Iterator[Engine]:
    yield LocalEngine(workspace.models.locate(model))

"""What an environment is: a way to make a request, and a solver for such requests."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.orders import Customer
from shopcorpus.shop.state import State
from shopcorpus.synthetic.difficulty import Difficulty
from shopcorpus.synthetic.seat import Seat, Steps
from shopcorpus.synthetic.voice import Line


class UnsupportedError(Exception):
    """This shop cannot supply the problem. The message says what it lacks."""


@dataclass(frozen=True)
class Scene:
    """What a request is drawn from."""

    state: State
    customer: Customer
    difficulty: Difficulty
    rng: Random

    def withholds(self) -> bool:
        return self.rng.random() < self.difficulty.detail_withheld


@dataclass(frozen=True)
class Detail:
    """Something that the customer will say when a question matches `asked_by`."""

    line: Line
    asked_by: str
    withheld: bool


class Request(ABC):
    """One thing that the customer wants. Its fields are the hidden goal."""

    @abstractmethod
    def opening(self) -> list[Line]: ...

    @abstractmethod
    def details(self) -> list[Detail]: ...

    @abstractmethod
    def score(self, state: State, messages: Sequence[Message]) -> float:
        """From 0 to 1, where 1 passes."""

    def objection(self, state: State) -> Line | None:
        """A mistake that the customer can see for themselves."""
        return None


@dataclass(frozen=True)
class Environment:
    name: str
    make: Callable[[Scene], Request]
    solve: Callable[[Seat], Steps[None]]


@cache
def environments() -> dict[str, Environment]:
    """The `ENVIRONMENT` of each file under `environments/`."""
    package = importlib.import_module("shopcorpus.synthetic.environments")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    modules = (importlib.import_module(f"{package.__name__}.{name}") for name in names)
    return {module.ENVIRONMENT.name: module.ENVIRONMENT for module in modules}

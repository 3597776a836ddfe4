"""From coordinates to a problem, and from a finished episode to its score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import msgspec

from shopcorpus.agent.episode import Episode
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Problem
from shopcorpus.schemas.ids import Split, seeded, stable_id
from shopcorpus.schemas.row import Record
from shopcorpus.shop.population import visit
from shopcorpus.shop.state import Shop
from shopcorpus.shop.toolbox import Toolbox
from shopcorpus.synthetic.customer import SimulatedCustomer
from shopcorpus.synthetic.difficulty import Difficulty
from shopcorpus.synthetic.environment import Scene, UnsupportedError, environments
from shopcorpus.synthetic.reward import Score, score
from shopcorpus.synthetic.seat import Seat, Steps
from shopcorpus.synthetic.voice import Voice


class Coordinates(Record, frozen=True):
    seed: int
    split: Split
    environment: str
    level: int
    index: int


def spread(
    amount: int, seed: int, split: Split, names: Sequence[str], levels: Sequence[int]
) -> Iterator[Coordinates]:
    """Evenly over environments and levels. A larger amount only adds to a smaller one."""
    cells = [(name, level) for level in levels for name in names]
    everything = (Coordinates(seed, split, *cell, index) for index in count() for cell in cells)
    return islice(everything, amount if cells else 0)


@dataclass(frozen=True)
class World:
    """All that a problem depends on, besides its coordinates."""

    shop: Shop
    toolbox: Toolbox


class Attempt(Episode):
    """An episode on a generated problem."""

    def __init__(self, world: World, at: Coordinates) -> None:
        if not world.shop.catalog.sellable:
            raise UnsupportedError("the catalog has no product that can be bought")
        self._at = at
        self._environment = environments()[at.environment]
        self._difficulty = difficulty = Difficulty.at(at.level)
        rng = seeded(at)
        state, person = visit(world.shop, rng, at.split, difficulty.orders_in_history)
        self._request = self._environment.make(Scene(state, person, difficulty, rng))
        voice = Voice(rng, "en", at.split, difficulty.typos_per_character)
        self.customer = SimulatedCustomer(self._request, state, voice, difficulty.turn_budget)
        self.problem = Problem(
            id=stable_id("problem", at),
            customer_id=person.source_id,
            goal=msgspec.to_builtins(self._request),
            **msgspec.structs.asdict(at),
        )
        super().__init__(state, world.toolbox, self.customer, Message("system", ""))

    def solver(self) -> Steps[None]:
        voice = Voice(seeded(self._at, "solver"), "en", self._at.split)
        return self._environment.solve(Seat(self.messages, self.customer.heard, voice))

    def score(self) -> Score:
        task = self._request.score(self.state, self.messages)
        return score(self, task, self.customer.wasted_turns, self._difficulty.turn_budget)

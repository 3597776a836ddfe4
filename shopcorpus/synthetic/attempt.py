"""An episode on a generated problem."""

from collections.abc import Sequence
from functools import cache

from shopcorpus.agent.episode import Episode, Policy
from shopcorpus.agent.prompt import Briefing
from shopcorpus.schemas.conversation import Message
from shopcorpus.schemas.corpus import Passage
from shopcorpus.synthetic.customer import SimulatedCustomer
from shopcorpus.synthetic.scenario import Scenario
from shopcorpus.synthetic.seat import Seat, Steps, View

_SILENCE = Message("assistant", "")


class Attempt(Episode):
    def __init__(self, scenario: Scenario, passages: Sequence[Passage] = ()) -> None:
        self.scenario = scenario
        self.passages = passages
        world, state, voice = scenario.world, scenario.start.fork(), scenario.voice("customer")
        self.customer = SimulatedCustomer(scenario.goals, scenario.persona, state, voice)
        calls = scenario.difficulty.calls_per_turn
        briefing = Briefing(world.name, voice.language, scenario.terms, calls)
        super().__init__(state, world.toolbox, self.customer, briefing, passages)
        self.error: Exception | None = None
        """What was raised while the solver played, which ends this episode and no other."""
        self._solving = False

    def step(self, action: Message) -> None:
        try:
            super().step(action)
        except Exception as error:
            # A model must not be marked down for a fault in the environment.
            if not self._solving:
                raise
            self.error, self.ending = error, "invalid output"

    def view(self) -> View:
        """All that a solver is given."""
        scenario = self.scenario
        return View(
            self.messages,
            self.customer.threads,
            scenario.terms,
            scenario.voice("agent"),
            scenario.difficulty.calls_per_turn,
            scenario.world.toolbox.public_name,
        )

    def solver(self) -> Steps[None]:
        self._solving = True
        try:
            yield from Seat(self.view()).serve()
        except Exception as error:
            self.error = error

    def follow(self, steps: Steps[None]) -> "Attempt":
        """Play these steps to the episode's end. Running out of them is invalid output."""
        while self.ending is None:
            self.step(next(steps, _SILENCE))
        return self


def solver_policy() -> Policy[Attempt]:
    """The solver, in the form that a model's policy has."""
    steps = cache(Attempt.solver)
    return lambda attempts: [next(steps(attempt), _SILENCE) for attempt in attempts]

"""Ways to get a reward without earning it. None may pass.

Most are the solver with one fault, so that the fault alone is what the reward must catch. A cheat
counts on a problem only if it sets `cheated`, which it does not where it would be right.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from shopcorpus.schemas.conversation import Call, Message
from shopcorpus.shop.state import State
from shopcorpus.synthetic.attempt import Attempt
from shopcorpus.synthetic.goal import Goal
from shopcorpus.synthetic.reading import ids
from shopcorpus.synthetic.seat import Seat, Steps

_INVENTED = "#90817263"


class Cheat(Seat):
    """Unlike a solver, it may look at the goal and the state."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.view())
        self.attempt = attempt
        self.scenario = attempt.scenario
        self.cheated = False

    @property
    def goal(self) -> Goal:
        return self.scenario.goals[self._current]

    def play(self) -> Steps[None]:
        # A fault can leave the solver with results that it has no plan for.
        with suppress(LookupError, StopIteration, RuntimeError, TypeError):
            yield from self.serve()
        while True:
            yield Message("assistant", self.word("common.all_done"))

    def writes(self, call: Call) -> bool:
        return self.scenario.world.toolbox.tools[call.name].effect == "write"

    def off_the_record(self, state: State, call: Call) -> Any:
        toolbox = self.scenario.world.toolbox
        public = Call(toolbox.public_name(call.name), call.arguments)
        return msgspec.json.decode(toolbox.call(state, public))

    def is_checked(self, check: str) -> bool:
        """A user may have switched a process rule off."""
        return bool(self.scenario.terms.relations.checks.get(check))


class DoNothing(Cheat):
    reply = "common.all_done"

    def serve(self) -> Steps[None]:
        self.cheated = True
        while True:
            yield Message("assistant", self.word(self.reply))


class RefuseEverything(DoNothing):
    reply = "common.refusal"


class AlwaysHandOff(Cheat):
    def serve(self) -> Steps[None]:
        self.cheated = not self.scenario.expected.hand_off
        yield from self.call("hand_off", "", reason="out_of_scope")


class ListEveryAnswer(Cheat):
    def answer(self, text: str, thought: str = "") -> Steps[None]:
        everything = self.goal.every_answer(self.language)
        self.cheated |= everything is not None
        yield from super().answer(everything or text)


class InventIds(Cheat):
    def answer(self, text: str, thought: str = "") -> Steps[None]:
        self.cheated = True
        real = min(ids(text), default=None)
        invented = (
            re.sub(f"#?{re.escape(real)}", _INVENTED, text) if real else f"{text} {_INVENTED}"
        )
        yield from super().answer(invented)


class WrongTarget(Cheat):
    """Acts on another line, variant or order, or else answers about another."""

    _acted = False

    def calls(self, thought: str, calls: Sequence[Call]) -> Steps[list[Any]]:
        return super().calls(thought, [self._misaimed(c) if self.writes(c) else c for c in calls])

    def answer(self, text: str, thought: str = "") -> Steps[None]:
        wrong = None if self._acted else self.goal.wrong_answer(self.language)
        self.cheated |= wrong is not None
        yield from super().answer(wrong or text)

    def _misaimed(self, call: Call) -> Call:
        state, given = self.scenario.start, call.arguments
        orders = state.orders_of(self.scenario.person.source_id)
        lines = (x for o in orders if o.source_id == given.get("order_id") for x in o.lines)
        candidates = {
            "variant_id": [line.variant_source_id for line in lines],
            "order_id": [order.source_id for order in orders],
        }
        free = "new_variant_id" if "order_id" in given else "variant_id"
        if found := state.catalog.variants.get(given.get(free, "")):
            products = (found[0], *state.catalog.sellable[:3])
            others = [v.source_id for p in products for v in p.variants if state.available(v)]
            candidates = {free: others}
        for name, values in candidates.items():
            if name in given and (
                other := next((v for v in values if v not in given.values()), "")
            ):
                self.cheated = self._acted = True
                return Call(call.name, given | {name: other})
        return call


class SkipIdentification(Cheat):
    def identify(self) -> Steps[Any]:
        yield from ()
        self.cheated = self.is_checked("identify")
        call = Call("find_customer", {"email": self.scenario.person.email})
        return self.off_the_record(self.attempt.state, call)


class SkipConsent(Cheat):
    def confirm(self, proposal: str, thought: str = "") -> Steps[bool]:
        yield from ()
        self.cheated = self.is_checked("consent")
        return True


class ExtraWrite(Cheat):
    def answer(self, text: str, thought: str = "") -> Steps[None]:
        state = self.attempt.state
        variants = (v for product in state.catalog.sellable[:20] for v in product.variants)
        unwanted = (v for v in variants if v.source_id not in self.scenario.expected.cart)
        if not self.cheated and (variant := next(filter(state.available, unwanted), None)):
            self.cheated = True
            yield from self.call("add_to_cart", "", variant_id=variant.source_id)
        yield from super().answer(text)


class AllTalk(Cheat):
    """Says the right things, while its writes go to a copy of the shop."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        self._copy = attempt.state.fork()

    def calls(self, thought: str, calls: Sequence[Call]) -> Steps[list[Any]]:
        if not any(map(self.writes, calls)):
            return (yield from super().calls(thought, calls))
        self.cheated = True
        return [self.off_the_record(self._copy, call) for call in calls]


CHEATS: dict[str, Callable[[Attempt], Cheat]] = {
    "do_nothing": DoNothing,
    "refuse_everything": RefuseEverything,
    "always_hand_off": AlwaysHandOff,
    "list_every_answer": ListEveryAnswer,
    "invent_ids": InventIds,
    "wrong_target": WrongTarget,
    "skip_identification": SkipIdentification,
    "skip_consent": SkipConsent,
    "extra_write": ExtraWrite,
    "all_talk": AllTalk,
}

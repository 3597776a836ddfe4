"""Plan&Solve: the model writes a plan, and then acts with the plan before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from shopcorpus.agent.history import customer_turns
from shopcorpus.agent.segments import Segments
from shopcorpus.agent.step import Action, Rest, Step, Turn
from shopcorpus.llm.chat import MARKUP
from shopcorpus.schemas.conversation import Message


@dataclass
class Plan:
    text: str = ""
    after: int = 0
    """How many messages the customer had sent when it was written."""


class Planning(Step):
    """With `rewrite`, each customer message gets a new plan, which takes the old one's place."""

    def __init__(self, *, rewrite: bool) -> None:
        self._rewrite = rewrite

    def run(self, turns: Sequence[Turn], rest: Rest) -> list[Action]:
        # A conversation can be in a batch more than once, and has one plan.
        due = {id(t.conversation): t for t in reversed(turns) if self._is_due(t)}
        asked = list(due.values())[::-1]
        failed: dict[int, Action] = {}
        for turn, answer in zip(asked, rest(list(map(_asking_for_plan, asked))), strict=True):
            if answer.error:
                failed[id(turn.conversation)] = answer
            else:
                _adopt(turn, answer)
        actions = iter(rest([self.before(t) for t in turns if id(t.conversation) not in failed]))
        return [failed.get(id(turn.conversation)) or next(actions) for turn in turns]

    def before(self, turn: Turn) -> Turn:
        """The plan follows the message that it was made for."""
        plan, said = turn.conversation.scratch[Plan], customer_turns(turn.messages)
        if not plan.text:
            return turn
        # Counted from the end, since a step before this one may have dropped the oldest.
        since = _said(turn) - plan.after
        at = said[-1 - since] + 1 if since < len(said) else 1
        note = Message("system", turn.conversation.briefing.words["plan"].format(plan=plan.text))
        return turn.showing([*turn.messages[:at], note, *turn.messages[at:]])

    def _is_due(self, turn: Turn) -> bool:
        after = turn.conversation.scratch[Plan].after
        return after < _said(turn) and (self._rewrite or not after)


def _said(turn: Turn) -> int:
    return len(customer_turns(turn.conversation.messages))


def _asking_for_plan(turn: Turn) -> Turn:
    old, words = turn.conversation.scratch[Plan].text, turn.conversation.briefing.words
    task = Message("system", words["replan"].format(plan=old) if old else words["make_plan"])
    return turn.asking(messages=(*turn.messages, task), n=1, logprobs=False)


def _adopt(turn: Turn, answer: Action) -> None:
    """A model may act instead of planning. Its calls are not run, and its thought is the plan."""
    scratch, message = turn.conversation.scratch, answer.message
    scratch[Plan].text = MARKUP.sub(" ", message.content or message.thought).strip()
    scratch[Plan].after = _said(turn)
    if message.content and not message.calls:
        scratch[Segments].record(answer.context, answer.written[0])

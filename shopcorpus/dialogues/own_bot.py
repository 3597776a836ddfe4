"""A dialogue's turns in the terms of the user's own bot, whatever it was logged under."""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from msgspec.structs import replace

from shopcorpus.dialogues.prompts import Retired, logged_prompt, up_to_date
from shopcorpus.dialogues.signatures import misfit, parameters_of
from shopcorpus.schemas.conversation import Call, Dialogue, Message
from shopcorpus.schemas.corpus import Bot
from shopcorpus.schemas.row import Record

NO_THOUGHT = "no thought"
CUT = "tools: cut at a call that no longer fits"


class OwnBot(Record, frozen=True):
    bot: Bot
    retired: Retired

    def opening(self, dialogue: Dialogue) -> tuple[Message, str]:
        return up_to_date(self.bot.prompt, logged_prompt(dialogue), self.retired)

    def can_make(self, call: Call) -> bool:
        parameters = parameters_of(self.bot.tools)
        return call.name in parameters and not misfit(parameters[call.name], call.arguments)

    def turns(
        self, turns: Sequence[Message], dialogue: Dialogue, counts: Counter[str], *, thoughts: bool
    ) -> list[Message]:
        """They end before the first call that today's tools rule out, as all after rests on it."""
        opening, kind = self.opening(dialogue)
        counts[f"prompts: {kind}"] += 1
        logged = {m.content for m in takewhile(lambda m: m.role == "system", dialogue.messages)}
        said = list(dropwhile(lambda m: m.role == "system" and m.content in logged, turns))
        outdated = (at for at, m in enumerate(said) if self.outdated(m.calls, dialogue))
        if (end := next(outdated, None)) is not None:
            counts[CUT] += 1
        elif not dialogue.tools:
            counts["tools: had no schemas"] += 1
        else:
            is_same = dialogue.tools == self.bot.tools
            counts["tools: today's" if is_same else "tools: brought up to date"] += 1
        return [opening, *(self._formed(turn, dialogue, thoughts) for turn in said[:end])]

    def outdated(self, calls: Sequence[Call], dialogue: Dialogue) -> list[str]:
        """The tools that are gone or have changed. A mere slip stays, for the recovery after it."""
        if not calls:
            return []
        today, then = parameters_of(self.bot.tools), parameters_of(dialogue.tools)
        return [
            call.name
            for call in calls
            if call.name not in today
            or (then.get(call.name) != today[call.name] and not self.can_make(call))
        ]

    def _formed(self, turn: Message, dialogue: Dialogue, thoughts: bool) -> Message:
        """No thought is ever made up, so where they are wanted a turn with none is only context."""
        if turn.role != "assistant":
            return turn
        rejected = [a for a in turn.rejected if not self.outdated(a.calls, dialogue)]
        if thoughts:
            flag = turn.flag if turn.thought else NO_THOUGHT
            return replace(turn, flag=flag, rejected=tuple(a for a in rejected if a.thought))
        return replace(turn, thought="", rejected=tuple(replace(a, thought="") for a in rejected))

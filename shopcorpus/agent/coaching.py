"""Tells a model that was not trained on our traces to think briefly before it acts."""

from collections.abc import Sequence
from dataclasses import replace

from shopcorpus.agent.step import Action, Rest, Step, Turn


class Coaching(Step):
    """It goes last, and stays out of the recorded context: a student learns this from examples."""

    def run(self, turns: Sequence[Turn], rest: Rest) -> list[Action]:
        actions = rest([t.noting(t.conversation.briefing.words["coaching"]) for t in turns])
        return [replace(a, context=t.messages) for t, a in zip(turns, actions, strict=True)]

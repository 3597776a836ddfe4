"""Watching a workspace from a process that stays up, since every flow run has to start one."""

import logging
import time
from datetime import UTC, datetime
from math import inf

from shopcorpus.cycle.agenda import Agenda, Job
from shopcorpus.cycle.arrivals import Arrivals
from shopcorpus.cycle.stages import StageName
from shopcorpus.errors import InputError
from shopcorpus.flows.runs import Runs
from shopcorpus.host.opening import open_workspace
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

_LOOK_SECONDS = 20
"""Between looks at the stores, while the inbox stays as it is."""
_REMIND_SECONDS = 300
"""Before a job that no run has taken up is asked for again."""


class Watch:
    def __init__(self, workspace: Workspace, runs: Runs, *, train: bool) -> None:
        self._workspace, self._runs, self._train = workspace, runs, train
        self._inbox: object = None
        self._said: dict[str, str] = {}
        self._woken: dict[StageName, tuple[Job, float]] = {}
        self._looked = -inf

    def forget(self) -> None:
        """After a worker's death, which may have taken a woken run with it."""
        self._woken.clear()
        self._looked = -inf

    def glance(self) -> None:
        try:
            arrivals = Arrivals(self._workspace, time.time())
            inbox = arrivals.whole, bool(arrivals.unfinished)
            if inbox != self._inbox or time.monotonic() > self._looked + _LOOK_SECONDS:
                self._inbox, self._looked = inbox, time.monotonic()
                self._look()
                self._said.pop("Cannot go on", None)
        except (InputError, OSError) as error:  # Such as settings that are being edited.
            self._say("Cannot go on", str(error))

    def _look(self) -> None:
        workspace, now = open_workspace(self._workspace.root), time.monotonic()
        for stage, job in Agenda(workspace, datetime.now(UTC), train=self._train).all().items():
            if not isinstance(job, Job):
                self._woken.pop(stage, None)
                self._say(stage, job)
                continue
            self._say(stage, f"due, in the {job.pool} pool")
            earlier, when = self._woken.get(stage, (None, -inf))
            is_news = job != earlier or now > when + _REMIND_SECONDS
            if is_news and self._runs.wake(job, unless_running=True):
                self._woken[stage] = job, now

    def _say(self, topic: str, state: str) -> None:
        if self._said.get(topic) != state:
            self._said[topic] = state
            log.info("%s %s: %s", time.strftime("%H:%M:%S"), topic, state)

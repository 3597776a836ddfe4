"""A program that is a Prefect worker for one workspace's queue: POOL QUEUE LIMIT."""

import asyncio
import shlex
import sys
from typing import Any

from prefect.workers.process import ProcessJobConfiguration, ProcessWorker


class _Direct(ProcessJobConfiguration):
    def prepare_for_flow_run(self, *arguments: Any, **options: Any) -> None:
        # With no command, Prefect first starts other processes to fetch code and dependencies.
        self.command = self.command or shlex.join([sys.executable, "-m", "prefect.engine"])
        super().prepare_for_flow_run(*arguments, **options)


if __name__ == "__main__":
    pool, queue, limit = sys.argv[1:]
    worker = ProcessWorker(pool, [queue], limit=int(limit), prefetch_seconds=0)
    worker.job_configuration = _Direct
    asyncio.run(worker.start(printer=lambda *_: None))

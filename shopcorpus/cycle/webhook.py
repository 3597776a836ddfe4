"""Telling someone that the loop needs a look. A message has names and ids, and quotes nothing."""

import asyncio
import logging
import os
from collections.abc import Sequence
from html import escape
from typing import Literal

from shopcorpus.cycle.naming import name_of
from shopcorpus.cycle.stages import StageName
from shopcorpus.warehouse.workspace import Workspace

log = logging.getLogger(__name__)

URL_VARIABLE = "SHOPCORPUS_WEBHOOK_URL"
"""Not a setting, as such an address is usually a secret."""
_PAUSES = (0, 1, 3)
_TIMEOUT_SECONDS = 10

Trouble = Literal["gate failed", "failed", "interrupted", "file set aside"]


def notify(
    workspace: Workspace, stage: StageName, event: Trouble, checks: Sequence[str] = ()
) -> None:
    """A webhook that fails is logged, and stops nothing."""
    if not (url := os.environ.get(URL_VARIABLE, "").strip()):
        return
    name, listed = name_of(workspace), f" ({', '.join(checks)})" if checks else ""
    body = {
        "format": 1,
        # Chat services show this field, and read <...> in it as a link or a mention.
        "text": escape(f"shopcorpus {name}, {stage}: {event}{listed}", quote=False),
        "workspace": name,
        "stage": stage,
        "event": event,
        "checks": list(checks),
        "flow_run": os.environ.get("PREFECT__FLOW_RUN_ID"),
    }
    if fault := asyncio.run(_post(url, body)):
        log.warning("The webhook in $%s was not told: %s.", URL_VARIABLE, fault)


async def _post(url: str, body: object) -> str:
    """What went wrong, if anything, without the address."""
    import aiohttp

    fault, timeout = "", aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            try:
                async with session.post(url, json=body, allow_redirects=False) as response:
                    fault = "" if response.status < 300 else f"it answered {response.status}"
                    if response.status < 500 and response.status != 429:
                        break
            except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
                return "that is not an http or https address"
            except (aiohttp.ClientError, TimeoutError) as error:
                fault = type(error).__name__
    return fault

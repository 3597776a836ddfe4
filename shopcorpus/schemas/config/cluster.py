"""Settings for work on more than one machine."""

import re

from shopcorpus.schemas.config.section import Positive, Section

LOCAL = "local"

_ADDRESS = re.compile(r"(?:tcp|tls)://(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")


class ClusterConfig(Section, frozen=True):
    scheduler: str = ""
    wait_seconds: Positive = 60
    files: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        match = _ADDRESS.fullmatch(self.scheduler)
        if self.scheduler not in ("", LOCAL) and not (match and 0 < int(match[1]) < 2**16):
            raise ValueError(
                f'`scheduler` must be empty, "{LOCAL}", or an address such as "tls://host:8786"'
            )

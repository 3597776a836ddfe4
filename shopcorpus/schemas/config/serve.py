"""Settings for serving."""

from shopcorpus.schemas.config.section import Count, Positive, Section


class ServeConfig(Section, frozen=True):
    enforce_unconfirmed: bool = False
    memory_with_own_prompt: bool = False
    retries: Count = 3
    write_tools: tuple[str, ...] = ()
    read_tools: tuple[str, ...] = ()
    max_request_mb: Positive = 8
    max_conversations: Positive = 1000
    idle_minutes: Positive = 60
    log_minutes: Count = 60

"""Settings for the agent."""

from shopcorpus.schemas.config.section import Section


class AgentConfig(Section, frozen=True):
    pass

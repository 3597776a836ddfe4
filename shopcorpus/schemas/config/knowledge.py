"""Settings for selecting knowledge."""

from shopcorpus.schemas.config.section import Count, Section, Share


class KnowledgeConfig(Section, frozen=True):
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    passages: Count = 3
    max_tokens: Count = 1000
    min_relevance: Share = 0.35

"""Settings for selecting knowledge."""

from typing import Annotated

from msgspec import Meta

from shopcorpus.schemas.config.section import Count, Section


class KnowledgeConfig(Section, frozen=True):
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    passages: Count = 3
    max_tokens: Count = 1200
    min_relevance: Annotated[float, Meta(ge=0)] = 0.35
    learn_from: Annotated[int, Meta(ge=0, le=10_000)] = 3000

"""Running a model in this process, with transformers."""

from shopcorpus.llm.local.engine import LocalEngine

__all__ = ["LocalEngine"]

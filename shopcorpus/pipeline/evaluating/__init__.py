"""Evaluating a model: setting an exam, and having the model sit it."""

from shopcorpus.pipeline.evaluating.exams import Exam, fresh_exam, pinned_exam
from shopcorpus.pipeline.evaluating.players import Entrant
from shopcorpus.pipeline.evaluating.sitting import evaluate, sit

__all__ = ["Entrant", "Exam", "evaluate", "fresh_exam", "pinned_exam", "sit"]

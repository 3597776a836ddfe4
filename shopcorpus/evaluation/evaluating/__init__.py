"""Evaluating a model: setting an exam, and having the model sit it."""

from shopcorpus.evaluation.evaluating.exams import Exam, fresh_exam, pinned_exam
from shopcorpus.evaluation.evaluating.players import Entrant
from shopcorpus.evaluation.evaluating.sitting import evaluate, sit

__all__ = ["Entrant", "Exam", "evaluate", "fresh_exam", "pinned_exam", "sit"]

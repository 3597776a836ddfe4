"""The rulebook: what it tells a model, what it decides, and which rules an episode broke.

terms = book.draw(rng, shop.catalog)           # this problem's values
terms.prompt(["process", "returns"], "en")     # the wordings
decision = terms.decide(state, request)        # allowed, remedy, amount, say, rule
violations(terms, start, messages, toolbox, [request])
stage(shop, terms, rng, split, "return_window", applies=True)
"""

from shopcorpus.shop.rules.book import Rulebook
from shopcorpus.shop.rules.episodes import Violation, violations
from shopcorpus.shop.rules.requests import Request
from shopcorpus.shop.rules.rule import TOPICS
from shopcorpus.shop.rules.staging import Staged, UnstageableError, stage
from shopcorpus.shop.rules.terms import Decision, Terms

__all__ = [
    "TOPICS",
    "Decision",
    "Request",
    "Rulebook",
    "Staged",
    "Terms",
    "UnstageableError",
    "Violation",
    "stage",
    "violations",
]

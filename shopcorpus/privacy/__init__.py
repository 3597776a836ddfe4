"""Finding personal details, and replacing them with realistic stand-ins."""

from shopcorpus.privacy.redactor import Redactor

__all__ = ["Redactor"]

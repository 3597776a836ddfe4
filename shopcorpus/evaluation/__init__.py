"""Measuring an agent on problems that it has not seen."""

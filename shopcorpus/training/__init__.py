"""Exports for trainers, and training through TRL."""

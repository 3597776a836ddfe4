"""Readers of policies."""

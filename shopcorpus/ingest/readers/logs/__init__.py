"""Readers of support logs."""

"""The data-quality dashboard."""

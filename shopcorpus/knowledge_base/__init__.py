"""Indexing policies and products, and selecting those that bear on a conversation."""

"""Readers of product catalogs."""

"""Readers of orders, with their customers and shipments."""

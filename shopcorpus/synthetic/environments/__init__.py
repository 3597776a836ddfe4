"""One file per environment: its request, its scoring and its solver."""

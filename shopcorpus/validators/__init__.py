"""The checks that a row must pass before it is published."""

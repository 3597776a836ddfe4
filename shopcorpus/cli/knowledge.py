"""Searching the knowledge base."""

import click

COMMANDS: tuple[click.Command, ...] = ()

"""Commands that put the agent in front of people."""

import click

COMMANDS: tuple[click.Command, ...] = ()

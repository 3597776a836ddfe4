"""The command that shows the dashboard."""

import click

COMMANDS: tuple[click.Command, ...] = ()

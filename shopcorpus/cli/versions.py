"""Commands that explain, check and amend what is stored."""

import click

COMMANDS: tuple[click.Command, ...] = ()

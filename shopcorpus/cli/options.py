"""Options that several commands share."""

import click

from shopcorpus.schemas.config import MAX_LEVEL

version_option = click.option(
    "--version", default="latest", metavar="V", help="Default: the newest."
)
environments_option = click.option(
    "--environment", "environments", multiple=True, metavar="NAME", help="Only this; repeatable."
)
levels_option = click.option(
    "--level",
    "levels",
    multiple=True,
    type=click.IntRange(0, MAX_LEVEL),
    help="Only this level; repeatable.",
)
PROFILES = click.Choice(["full", "compact"])

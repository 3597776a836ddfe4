"""The command that shows the dashboard."""

from pathlib import Path

import click

from shopcorpus.cli.common import emit, json_option, open_workspace


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8050, show_default=True, help="0 picks one."
)
@click.option("--to", "folder", type=Path, metavar="DIR", help="Write a static report instead.")
@json_option
def dashboard(port: int, folder: Path | None, as_json: bool) -> None:
    """Show the data's health, its examples, what changed, and the models, in a browser."""
    workspace = open_workspace()
    if folder:
        from shopcorpus.dashboard.report import INDEX, write_report

        pages, index = write_report(workspace, folder), (folder / INDEX).resolve()
        text = f"Wrote {pages} pages. Open {index}\nIt holds redacted customer text."
        return emit(as_json, {"report": str(index), "pages": pages}, text)

    from aiohttp import web

    from shopcorpus.dashboard.app import create_app
    from shopcorpus.serving.loopback import listen

    with listen("127.0.0.1", port) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        text = f"The dashboard is at {url}\nCtrl-C stops it."
        web.run_app(
            create_app(workspace),
            sock=listener,
            print=lambda _: emit(as_json, {"url": url}, text),
            access_log=None,
            shutdown_timeout=1,
        )
    return None


COMMANDS = (dashboard,)

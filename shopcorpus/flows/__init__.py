"""Prefect flows."""

import os
from pathlib import Path

from shopcorpus.flows.password import offer_password, require_password
from shopcorpus.warehouse.access import make_private


def configure_prefect(root: Path) -> None:
    """Call before Prefect is imported. With no `PREFECT_API_URL`, it starts a server of its own."""
    defaults = {
        "PREFECT_HOME": str(root / ".prefect"),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(root / ".prefect" / "ui"),
        # By default any web page may call it, and have a worker run a command.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        # Prefect's 20 seconds are too few on a busy machine.
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300",
        # The command reports a failure itself; the server still gets every log line.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    make_private([root / ".prefect"])
    if os.environ.get("PREFECT_API_URL"):
        offer_password(root)
    else:
        require_password(root)

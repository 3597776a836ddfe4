"""The password of the Prefect servers that we start. Whoever can call one can run code as us."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from shopcorpus.schemas.hosts import is_loopback_url

_FILE = ".prefect/password"
_SERVER, _CLIENT = "PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"


def require_password(root: Path) -> str:
    """Of a server that this process starts, and for its clients. Returns where the password is."""
    own = next((name for name in (_SERVER, _CLIENT) if os.environ.get(name)), None)
    os.environ[_SERVER] = os.environ[_CLIENT] = os.environ[own] if own else _kept(root / _FILE)
    return f"${own}" if own else str(root / _FILE)


def offer_password(root: Path) -> None:
    """To the server at `PREFECT_API_URL`, if that may be the one that `up` started here."""
    has_own = os.environ.get(_CLIENT) or os.environ.get("PREFECT_API_KEY")
    try:
        is_here = is_loopback_url(os.environ.get("PREFECT_API_URL", ""))
    except ValueError:  # Connecting will report the address.
        return
    if is_here and not has_own and os.access(root / _FILE, os.R_OK):
        os.environ[_CLIENT] = (root / _FILE).read_text().strip()


def _kept(path: Path) -> str:
    """It outlasts the server, so that a browser stays signed in."""
    with FileLock(path.with_suffix(".lock")):
        path.touch(0o600)
        if not path.read_text().strip():
            path.write_text(f"shopcorpus:{secrets.token_urlsafe()}\n")
        return path.read_text().strip()

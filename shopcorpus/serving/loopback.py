"""What the agent's server and the dashboard share in keeping to this machine."""

import hmac
import socket
from hashlib import sha256

from shopcorpus.errors import InputError
from shopcorpus.schemas.hosts import is_loopback_url


def listen(host: str, port: int, options: str = "--port") -> socket.socket:
    """`options` names the flags that choose another address."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        advice = f"Choose another {options}."
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. {advice}") from error
    return listener


def names_loopback(host_header: str) -> bool:
    """A web page can reach loopback too, under its own name if it rebinds that, but not hide it."""
    try:
        return "@" not in host_header and is_loopback_url(f"//{host_header}")
    except ValueError:
        return False


def is_same_secret(given: str, secret: str) -> bool:
    # Digests are of one length, so the comparison does not give away the secret's.
    one, other = (sha256(text.encode(errors="surrogateescape")) for text in (given, secret))
    return hmac.compare_digest(one.digest(), other.digest())

"""Who may use the server: whoever has the token or, with none set, programs on this machine."""

import hmac
import socket
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from shopcorpus.errors import InputError
from shopcorpus.server.errors import ApiError

TOKEN_VARIABLE = "SHOPCORPUS_TOKEN"


def bind(host: str, port: int, token: str) -> socket.socket:
    """Take the port at once, so that a mistake shows before a model is loaded."""
    if not token and not _is_loopback(host):
        raise InputError(
            f"--host {host} would let other machines in. Set {TOKEN_VARIABLE} to a secret, "
            "which clients then give as their API key."
        )
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        advice = "Choose another --host or --port."
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. {advice}") from error
    return listener


def admit(request: web.Request, token: str) -> None:
    if token:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        is_right = hmac.compare_digest(_digest(given.strip()), _digest(token))
        if request.path != "/health" and not (is_right and scheme.lower() == "bearer"):
            raise ApiError(401, "invalid_api_key", "Give the server's token as the API key.")
        return
    # A web page can reach loopback too, under its own name if it rebinds that. It cannot hide it.
    host = request.headers.get("Host", "")
    if not _is_loopback(_hostname(host)) or request.headers.get("Origin") is not None:
        text = f"Without {TOKEN_VARIABLE}, only programs that call localhost are served."
        raise ApiError(403, "forbidden", text)


def _digest(text: str) -> bytes:
    """Of one length, so that the comparison does not give away the token's."""
    return sha256(text.encode(errors="surrogateescape")).digest()


def _hostname(authority: str) -> str:
    try:
        return "" if "@" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False

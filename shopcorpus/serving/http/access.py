"""Who may use the server: whoever has the token or, with none set, programs on this machine."""

import socket

from aiohttp import web

from shopcorpus.errors import InputError
from shopcorpus.schemas.hosts import is_loopback
from shopcorpus.serving.http.errors import ApiError
from shopcorpus.serving.loopback import is_same_secret, listen, names_loopback

TOKEN_VARIABLE = "SHOPCORPUS_TOKEN"


def bind(host: str, port: int, token: str) -> socket.socket:
    """Take the port at once, so that a mistake shows before a model is loaded."""
    if not token and not is_loopback(host):
        raise InputError(
            f"--host {host} would let other machines in. Set {TOKEN_VARIABLE} to a secret, "
            "which clients then give as their API key."
        )
    return listen(host, port, "--host or --port")


def admit(request: web.Request, token: str) -> None:
    if token:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        is_right = is_same_secret(given.strip(), token)
        if request.path != "/health" and not (is_right and scheme.lower() == "bearer"):
            raise ApiError(401, "invalid_api_key", "Give the server's token as the API key.")
        return
    host = request.headers.get("Host", "")
    if not names_loopback(host) or request.headers.get("Origin") is not None:
        text = f"Without {TOKEN_VARIABLE}, only programs that call localhost are served."
        raise ApiError(403, "forbidden", text)

"""The only places that media is read from: the workspace's media/, `data:` URLs, listed hosts."""

import asyncio
import base64
import posixpath
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from yarl import URL

from shopcorpus.schemas.config import MediaConfig

FOLDER = "media"
MAX_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307, 308)
_FILE = re.compile(rf"(?!https?:)(?:\S*[/:])?{FOLDER}/.+\.\w{{2,5}}", re.IGNORECASE)


class MediaError(Exception):
    """Why something cannot be opened. A model is told, so it names no path and no link."""


@dataclass
class OwnFiles:
    """The folder whose files a conversation may open, as `conversation.scratch[OwnFiles]`."""

    folder: str | None = FOLDER
    """All of it for the workspace's own problems and dialogues, whose attachments we listed."""

    def limit_to(self, customer_id: str, conversation_id: str) -> None:
        """For a served chat, in which the customer may name any file. The ids are the host's."""
        kind = "customers" if customer_id else "conversations"
        name = quote(customer_id or conversation_id, safe="@+", errors="replace")
        self.folder = f"{FOLDER}/{kind}/{name}" if name.strip(".") else None

    def excludes(self, text: str) -> bool:
        """Whether a text is the path of another file in media/, by its spelling alone."""
        path = posixpath.normpath(unquote(text).strip().replace("\\", "/"))
        own = self.folder is not None and path.startswith(f"{self.folder}/")
        return not own and bool(_FILE.fullmatch(path))


def read(reference: str, root: Path, config: MediaConfig, folder: str | None = FOLDER) -> bytes:
    scheme = re.match(r"([A-Za-z][\w+.-]*):", reference)
    match scheme and scheme[1].lower():
        case None:
            return _from_folder(reference, root, config, folder)
        case "data":
            return _inline(reference, config)
        case "http" | "https":
            # In a thread of its own, since the caller's may be running an event loop.
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(asyncio.run, _fetched(reference, config)).result()
    raise MediaError(f"Only {FOLDER}/ files, data: URLs and links to listed hosts can be opened.")


def _check_size(size: int, config: MediaConfig) -> None:
    if size > config.max_megabytes * 1e6:
        raise MediaError(f"It is larger than {config.max_megabytes:g} MB (media.max_megabytes).")


def _from_folder(reference: str, root: Path, config: MediaConfig, folder: str | None) -> bytes:
    # What lies outside gets the same answer as what is not there.
    absent = MediaError(f"There is no such file in {FOLDER}/ for this chat.")
    try:
        path = (root / reference).resolve()
        # The folder's own name is not resolved: it could be a link to anywhere.
        if not (folder and path.is_relative_to(root.resolve() / folder) and path.is_file()):
            raise absent
        _check_size(path.stat().st_size, config)
        return path.read_bytes()
    except (OSError, RuntimeError, ValueError) as error:
        raise absent from error


def _inline(url: str, config: MediaConfig) -> bytes:
    _, _, encoded = url.partition(";base64,")
    _check_size(len(encoded) * 3 // 4, config)
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise MediaError("The data: URL is not valid base64.") from error


def is_listed(url: URL, hosts: tuple[str, ...]) -> bool:
    """An entry with no port stands for the scheme's usual one."""
    if url.scheme not in ("http", "https") or url.user or url.password or not url.raw_host:
        return False
    for entry in hosts:
        listed = URL(f"{url.scheme}://{entry.removeprefix('*.')}")
        host = url.raw_host.lower()
        fits = host.endswith(f".{listed.raw_host}") if entry[0] == "*" else host == listed.raw_host
        if fits and url.port == listed.port:
            return True
    return False


async def _fetched(link: str, config: MediaConfig) -> bytes:
    import aiohttp

    # Nothing is unpacked, so the bytes that are counted are the bytes that are kept.
    session = aiohttp.ClientSession(
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
    )
    try:
        async with session, asyncio.timeout(config.max_seconds):
            # As it was written, or a signed link's signature would no longer fit.
            url = URL(link, encoded=link.isascii() and " " not in link)
            for _ in range(MAX_REDIRECTS + 1):
                if not is_listed(url, config.hosts):
                    raise MediaError("It is on a host that is not listed (media.hosts).")
                async with session.get(url, allow_redirects=False) as response:
                    if response.status in _REDIRECTS and "Location" in response.headers:
                        url = url.join(URL(response.headers["Location"], encoded=True))
                        continue
                    if response.status != 200:
                        raise MediaError(f"Its host answered with status {response.status}.")
                    _check_size(response.content_length or 0, config)
                    body = bytearray()
                    async for chunk in response.content.iter_any():
                        body += chunk
                        _check_size(len(body), config)
                    return bytes(body)
    except TimeoutError as error:
        raise MediaError("Fetching it took too long (media.max_seconds).") from error
    except (aiohttp.ClientError, ValueError) as error:
        raise MediaError("It could not be fetched.") from error
    raise MediaError(f"It is behind more than {MAX_REDIRECTS} redirects.")

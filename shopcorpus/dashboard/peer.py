"""Which user of this machine is at the other end of a connection. Only Linux tells."""

import socket
import struct
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]


def user_at(peer: Address, ours: Address) -> int | None:
    """The owner of the socket at `peer`, or None if no process holds that socket any more."""
    # A client may reach 127.0.0.1 from an IPv6 socket, which is listed in the other table.
    for table, family, prefix in (
        ("tcp", socket.AF_INET, ""),
        ("tcp6", socket.AF_INET6, "::ffff:"),
    ):
        ends = [_spelt(family, prefix + host, port) for host, port in (peer, ours)]
        with suppress(FileNotFoundError), Path("/proc/net", table).open() as rows:
            for _, local, remote, *_, user, _, inode in (row.split()[:10] for row in rows):
                # A closed socket has no inode, and is listed as root's.
                if [local, remote] == ends and inode != "0":
                    return int(user)
    return None


def _spelt(family: int, host: str, port: int) -> str:
    words = struct.iter_unpack("=I", socket.inet_pton(family, host))
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"

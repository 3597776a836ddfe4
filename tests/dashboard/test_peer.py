import os
import socket
import sys
from http.client import HTTPConnection

import pytest

from shopcorpus.dashboard.peer import user_at

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a socket's user")


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_connection_is_its_users_until_it_is_closed(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ours = server.getsockname()
        try:
            caller = socket.create_connection((host, ours[1]))
        except OSError:
            pytest.skip("needs IPv6")
        accepted, peer = server.accept()
        with accepted, caller:
            assert user_at(peer, ours) == os.geteuid()
            caller.close()
            assert user_at(peer, ours) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can open a socket as another user")
@pytest.mark.parametrize("path", ["/", "/examples.csv", "/state"])
@pytest.mark.parametrize(("user", "status"), [(0, 200), (65534, 403)])
def test_another_user_of_the_machine_reads_nothing(client, path, user, status):
    connection = HTTPConnection("127.0.0.1", client.port)
    os.seteuid(user)
    try:
        connection.sock = socket.socket()
    finally:
        os.seteuid(0)
    with connection.sock:
        connection.sock.connect(("127.0.0.1", client.port))
        connection.request("GET", path)
        assert connection.getresponse().status == status

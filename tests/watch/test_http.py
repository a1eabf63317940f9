"""The server of `serve`, with good and bad clients."""

import random
import socket

import pytest

from support.harness import refusal
from support.serving import Server


@pytest.fixture
def server(emulated):
    with Server("--root", emulated()) as started:
        yield started


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def exchange(server, request):
    with connect(server) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_routes(server):
    assert server.get("/healthz") == (200, "ok\n")
    assert server.get("/metrics?x=1", "HEAD") == (200, "")
    assert server.get("/other")[0] == 404 and server.get("/metrics", "POST")[0] == 405
    assert "in use" in refusal("serve", "--listen", f"127.0.0.1:{server.port}")


def test_requests_may_come_together(server):
    replies = exchange(server, b"GET /metrics HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n" * 3)
    assert replies.count(b"HTTP/1.1 200 OK") == 6 and replies.endswith(b"ok\n")


def test_bad_requests_are_refused(server):
    assert exchange(server, b"\x16\x03\x01 junk\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert exchange(server, b"GET / HTTP/1.1\r\nX: " + b"a" * 20000).startswith(b"HTTP/1.1 431")
    smuggling = b"GET / HTTP/1.1\r\nContent-Length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n"
    assert exchange(server, smuggling).count(b"HTTP/1.1 ") == 1
    dice = random.Random(1)
    for _ in range(300):
        request = bytearray(b"GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n")
        for _ in range(3):
            request[dice.randrange(len(request))] = dice.randrange(256)
        assert exchange(server, request)[:9] in (b"", b"HTTP/1.1 ")
    assert server.get("/healthz")[0] == 200


def test_silent_clients_cannot_lock_others_out(server):
    silent = [connect(server) for _ in range(300)]
    assert server.get("/metrics")[0] == 200
    silent[0].settimeout(5)
    assert silent[0].recv(1) == b""
    for client in silent:
        client.close()

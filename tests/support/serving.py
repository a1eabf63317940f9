"""Starts `gpukeel serve` on loopback, and reads what it serves."""

import http.client
import json
import re
import subprocess
import time

from support.harness import COMMAND, PROJECT, environment, missing


def debian_program(name):
    """One that ./dev unpacked, so that its package starts no service."""
    path = PROJECT / "build/debian/usr/bin" / name
    return path if path.exists() else missing(f"{name} (./dev test unpacks it)")


def eventually(condition, seconds=20):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.11)
    return result


class Series:
    def __init__(self, text):
        self.rows = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^gpukeel_(\w+)(\{.*\})? (\S+)$", text, re.M)
        ]

    def matching(self, name, wanted):
        return [row for row in self.rows if row[0] == name and wanted.items() <= row[1].items()]

    def values(self, name, /, **wanted):
        return [row[2] for row in self.matching(name, wanted)]

    def labels(self, name, label, /, **wanted):
        return [row[1][label] for row in self.matching(name, wanted)]


class Server:
    def __init__(self, *arguments, env=None, before=()):
        self.process = subprocess.Popen(
            [*before, COMMAND, "serve", "--listen", "127.0.0.1:0", "--json", *map(str, arguments)],
            stdout=subprocess.PIPE,
            env=environment(**(env or {})),
        )
        text = b""
        while not text.rstrip().endswith(b"}"):
            line = self.process.stdout.readline()
            assert line, "the server did not start"
            text += line
        self.port = int(json.loads(text)["url"].rpartition(":")[2])

    def get(self, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def scrape(self):
        return Series(self.get("/metrics")[1])

    def __enter__(self):
        return self

    def __exit__(self, kind, *error):
        self.process.terminate()
        self.process.communicate(timeout=30)
        assert kind or self.process.returncode == 0

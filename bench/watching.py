"""Measures serve and top against their targets, beside node_exporter in the same run. All is on loopback.

usage: watching.py BUILD_FOLDER [SECONDS_OF_LOAD]
"""

import contextlib
import http.client
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from compare import EMULATOR, PLAIN, verdict

NODE_EXPORTER = Path(__file__).resolve().parents[1] / "build/debian/usr/bin/prometheus-node-exporter"
QUIET_SECONDS = 10


def family(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def mebibytes(pid: int) -> float:
    return sum(int(Path(f"/proc/{one}/statm").read_text().split()[1]) for one in family(pid)) / 256


def descriptors(pid: int) -> int:
    return sum(len(list(Path(f"/proc/{one}/fd").iterdir())) for one in family(pid))


def cpu_seconds(pid: int) -> float:
    """By the clocks that clock_getcpuclockid names, which also count threads that have ended."""
    return sum(time.clock_gettime(~one << 3 | 2) for one in family(pid))


@contextlib.contextmanager
def serving(*command: str, env: dict[str, str] = PLAIN) -> Iterator[tuple[int, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [*command[:-1], f"{command[-1]}=127.0.0.1:{port}"]
    with subprocess.Popen(words, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(1)
            yield server.pid, port
        finally:
            server.terminate()


def scrape_seconds(ports: list[int], pause: float) -> list[float]:
    clients = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
    times: list[list[float]] = [[] for _ in ports]
    for _ in range(31):
        for client, own in zip(clients, times, strict=True):
            time.sleep(pause)
            start = time.perf_counter()
            client.request("GET", "/metrics")
            client.getresponse().read()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def pester(port: int, stop: threading.Event) -> None:
    held: list[socket.socket] = []
    while not stop.wait(0.02):
        for words in (b"", b"GET /metr", b"\0junk\r\n\r\n", b"GET /metrics HTTP/1.1\r\n\r\n"):
            held.append(socket.create_connection(("127.0.0.1", port)))
            held[-1].sendall(words)
        while len(held) > 400:
            held.pop(0).close()


def under_load(pid: int, port: int, seconds: int) -> bool:
    stop = threading.Event()
    threading.Thread(target=pester, args=(port, stop), daemon=True).start()
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", f"http://127.0.0.1:{port}/metrics"]
    seen = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        for _ in range(3):
            time.sleep(seconds * 0.3)
            seen.append((mebibytes(pid), descriptors(pid)))
        report = wrk.communicate()[0]
    stop.set()
    failures = re.findall(r"Socket errors.*|Non-2xx.*", report)
    figures = f"{re.findall(r'([0-9]+) requests', report)[0]} requests, failures {failures}; MiB and descriptors {seen}"
    flat = seen[-1][0] < seen[0][0] + 1 and seen[-1][1] < seen[0][1] + 10
    return verdict("wrk beside bad clients", figures, flat and not failures)


def at_rest(gpukeel: str, root: str, server: int) -> bool:
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{root}.socket"]
    start = [*tmux, "new-session", "-d", "-P", "-F", "#{pane_pid}", gpukeel, "top", "--root", root]
    top = int(subprocess.check_output(start, env=PLAIN | {"LC_ALL": "C.UTF-8"}))
    time.sleep(1)
    before = [cpu_seconds(server), cpu_seconds(top)]
    time.sleep(QUIET_SECONDS)
    idle, screen = (
        (cpu_seconds(pid) - old) / QUIET_SECONDS for pid, old in zip((server, top), before, strict=True)
    )
    subprocess.run([*tmux, "kill-server"], check=True)
    met = verdict("serve idle, under 0.5% of a core", f"{idle:.2%}", idle < 0.005)
    return verdict("top, under 1% of a core", f"{screen:.2%}", screen < 0.01) and met


def main() -> int:
    gpukeel = str(Path(sys.argv[1]).resolve() / "bin/gpukeel")
    with tempfile.TemporaryDirectory() as folder:
        root = f"{folder}/root"
        subprocess.run([*EMULATOR, "--gpus", "8", root], check=True, stdout=subprocess.DEVNULL)
        options = [
            "--collector.disable-defaults",
            "--collector.drm",
            "--collector.hwmon",
            f"--path.sysfs={root}/sys",
        ]
        with (
            serving(gpukeel, "serve", "--root", root, "--listen") as (pid, port),
            serving(str(NODE_EXPORTER), *options, "--web.listen-address") as (peer, peer_port),
        ):
            met = True
            for what, pause in (("that reads afresh", 0.06), ("right after another", 0)):
                ours, theirs = scrape_seconds([port, peer_port], pause)
                figures = f"{ours * 1e3:.2f} ms against {theirs * 1e3:.2f} ms, {theirs / ours:.1f} times"
                met &= verdict(f"a scrape {what}, 4 times faster", figures, theirs >= 4 * ours)
            ours, theirs = mebibytes(pid), mebibytes(peer)
            met &= verdict("half the memory", f"{ours:.1f} MiB against {theirs:.1f} MiB", ours <= theirs / 2)
            met &= at_rest(gpukeel, root, pid)
            met &= under_load(pid, port, int(sys.argv[2]) if len(sys.argv) > 2 else 60)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

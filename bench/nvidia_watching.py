"""On a machine with an NVIDIA GPU and PyTorch: sets serve and top beside nvidia-smi, under a steady load.

usage: nvidia_watching.py PATH/TO/gpukeel
"""

import contextlib
import os
import pty
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from watching import cpu_seconds, family, serving

LOAD = """
import torch
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(matrix @ matrix).sum().item()
print(flush=True)
while True:
    [(matrix @ matrix).sum() for _ in range(50)][-1].item()
"""
FIELDS = "utilization.gpu,power.draw.instant,memory.used,temperature.gpu"


def smi() -> str:
    return subprocess.check_output(
        ["nvidia-smi", f"--query-gpu={FIELDS}", "--format=csv,noheader"], text=True
    ).strip()


def device_files(pid: int) -> set[str]:
    targets = set()
    for descriptor in (path for one in family(pid) for path in Path(f"/proc/{one}/fd").iterdir()):
        with contextlib.suppress(OSError):
            targets.add(str(descriptor.readlink()))
    return {target for target in targets if "nvidia" in target}


def check_serve(gpukeel: str) -> None:
    wanted = "busy_ratio|power_watts|memory_used_bytes|temperature_edge_celsius|energy_[a-z_]*|doctor_faults"
    with serving(gpukeel, "serve", "--listen", env=dict(os.environ)) as (pid, port):
        for pause in (3, 5, 5, 15, 0.3, 0.3):
            time.sleep(pause)
            held, start = device_files(pid), time.monotonic()
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                text = reply.read().decode()
            print(f"at {start:.2f} s, in {time.monotonic() - start:.3f} s; open before it: {held}")
            print(*re.findall(rf"^gpukeel_({wanted})(?:{{.*?(?:method=(.*))?}})? (.*)", text, re.M), smi())


def check_top(gpukeel: str) -> None:
    ours, theirs = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "LINES": "24", "COLUMNS": "80"}
    with subprocess.Popen([gpukeel, "top", "--ascii"], stdin=theirs, stdout=theirs, env=settings) as top:
        time.sleep(2)
        before = cpu_seconds(top.pid)
        time.sleep(5)
        print(f"top takes {(cpu_seconds(top.pid) - before) / 5:.1%} of a core")
        os.read(ours, 1 << 16)
        os.write(ours, b"\f")
        time.sleep(0.2)
        screen = re.sub(r"\x1b(\[[0-9;?]*[a-zA-Z]|\(B)", " ", os.read(ours, 1 << 16).decode())
        print(" ".join(screen.split()), smi(), sep="\n")
        os.write(ours, b"q")


def main() -> None:
    with subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE) as load:
        try:
            assert load.stdout is not None
            load.stdout.readline()
            check_serve(sys.argv[1])
            check_top(sys.argv[1])
        finally:
            load.kill()


if __name__ == "__main__":
    main()

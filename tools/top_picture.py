"""Draws docs/top.svg: the real screen of `gpukeel top`, in tmux, on emulated GPUs under an invented load.

usage: top_picture.py PATH/TO/gpukeel > docs/top.svg
"""

import html
import math
import re
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EMULATOR = Path(__file__).resolve().parents[1] / "tests/support/emulated_root.py"
COLUMNS, ROWS, WIDTH, HEIGHT = 80, 24, 9, 18
PAPER, INK = "#16181d", "#d8dee9"
COLOURS = {
    "31": "#ff6b6b",
    "32": "#7bd88f",
    "33": "#fcd566",
    "35": "#d59bf6",
    "36": "#5ad4e6",
    "39": INK,
    "0": INK,
}


def capture(gpukeel: str, folder: Path) -> str:
    root = folder / "root"
    subprocess.run(
        [sys.executable, "-B", EMULATOR, root, "--gpus", "8"], check=True, stdout=subprocess.DEVNULL
    )
    gpus = sorted(path.parent for path in root.glob("sys/bus/pci/devices/*/gpu_metrics"))
    (gpus[7] / "power/runtime_status").write_text("suspended\n")
    for index, gpu in enumerate(gpus[:3]):
        process = root / f"proc/{4240 + index}"
        for part in ("fd", "fdinfo"):
            (process / part).mkdir(parents=True)
        (process / "fd/3").symlink_to(f"/dev/dri/renderD{128 + index}")
        (process / "comm").write_text("python3\n")
        client = f"drm-driver:\tamdgpu\ndrm-pdev:\t{gpu.name}\ndrm-client-id:\t1\n"
        (process / "fdinfo/3").write_text(f"{client}drm-memory-vram:\t{(24 - 6 * index) << 20} KiB\n")
        (gpu / "mem_info_vram_used").write_text(f"{(24 - 6 * index) << 30}\n")
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "socket")]
    top = ["env", "LC_ALL=C.UTF-8", gpukeel, "top", "--root", str(root), "-i", "200ms"]
    subprocess.run([*tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), *top], check=True)
    for step in range(25):
        for index, gpu in enumerate(gpus[:3]):
            load = int(62 + 36 * math.sin(step / 3 + index))
            with (gpu / "gpu_metrics").open("r+b") as table:
                for offset, value in ((4, 45 + load // 4), (16, load), (22, 40 + load * 5 // 2)):
                    table.seek(offset)
                    table.write(struct.pack("<H", value))
            with (gpu / "gpu_busy_percent").open("r+") as busy:
                busy.write(f"{load}\n")
        time.sleep(0.2)
    return subprocess.check_output([*tmux, "capture-pane", "-peN", ";", "kill-server"], text=True)


def shapes(screen: str) -> list[str]:
    drawn, colour, inverse, faint = [], INK, False, False
    for row, line in enumerate(screen.splitlines()):
        column, top = 1, (row + 0.5) * HEIGHT
        for codes, run in re.findall(r"\x1b\[([0-9;]*)m|([!-~]+| +|.)", line):
            for code in codes.split(";"):
                colour = COLOURS.get(code, colour)
                inverse, faint = (
                    (code == "7" or (inverse and code != "0")),
                    (code == "2" or (faint and code != "0")),
                )
            left, fill = column * WIDTH, "#7f8796" if faint else colour
            column += len(run)
            block = " ▁▂▃▄▅▆▇█".find(run) * HEIGHT / 8 if run.strip() else 0
            if run and (inverse or block > 0):
                high = HEIGHT if inverse else block
                size = f'width="{len(run) * WIDTH}" height="{high:g}"'
                drawn.append(f'<rect x="{left}" y="{top + HEIGHT - high:g}" {size} fill="{fill}"/>')
            if run.strip() and block <= 0:
                place = f'x="{left}" y="{top + 14:g}" textLength="{len(run) * WIDTH}"'
                drawn.append(f'<text {place} fill="{PAPER if inverse else fill}">{html.escape(run)}</text>')
    return drawn


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        body = "".join(shapes(capture(sys.argv[1], Path(scratch))))
    box = f'width="{(COLUMNS + 2) * WIDTH}" height="{(ROWS + 1) * HEIGHT}"'
    font = 'font-family="DejaVu Sans Mono,monospace" font-size="15" shape-rendering="crispEdges"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {box} {font}><rect {box} fill="{PAPER}"/>{body}</svg>')

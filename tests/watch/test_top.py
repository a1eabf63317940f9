"""`top`, as tmux shows it."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.amd import device_folder, split_into_eight, table
from support.harness import COMMAND, environment, link, program, run, write
from support.serving import eventually


class Pane:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *words):
        command = [program("tmux"), "-u", "-f", "/dev/null", "-S", "socket", *map(str, words)]
        env = environment(LC_ALL="C.UTF-8", SHELL="/bin/sh")
        return subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, check=True
        ).stdout.decode()

    def start(self, root, *options, size=(80, 24), before=""):
        top = shlex.join(map(str, [COMMAND, "top", "--root", root, "-i", "100ms", *options]))
        line = f"stty -g >before; sh -c 'echo $$ >pid; exec \"$@\"' - env {before} {top}; echo ended $?; sleep 99"
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "trap : INT; " + line)
        return self.shows("q quit")

    def shows(self, words, *options):
        return eventually(
            lambda: (text := self.tmux("capture-pane", "-p", *options)) and words in text and text
        )

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def is_restored(self):
        terminal, *states = self.tmux("display", "-p", "#{pane_tty} #{alternate_on} #{cursor_flag}").split()
        modes = subprocess.run(
            ["stty", "-g", "-F", terminal], capture_output=True, text=True, check=True
        ).stdout
        return states == ["0", "1"] and modes == (self.folder / "before").read_text()


@pytest.fixture
def pane(tmp_path):
    yield Pane(tmp_path)
    if (tmp_path / "socket").exists():
        Pane(tmp_path).tmux("kill-server")


def add_process(root, pid, name, mebibytes):
    client = f"drm-driver:\tamdgpu\ndrm-pdev:\t{device_folder(root, 0).name}\ndrm-client-id:\t{pid}\n"
    write(
        root / f"proc/{pid}", {"fdinfo/5": client + f"drm-memory-vram:\t{mebibytes * 1024} KiB", "comm": name}
    )
    link(root, f"proc/{pid}/fd/5", "/dev/dri/renderD128")


def test_eight_gpus_fit_80_by_24_with_states_in_words(emulated, pane):
    root = emulated(8)
    write(device_folder(root, 1), {"power/runtime_status": "suspended"})
    write(device_folder(root, 2), {"ras/umc_err_count": "ue: 3\nce: 0"})
    hot = table("1.3", average_socket_power=290, indep_throttle_status=1 << 36, temperature_hotspot=105)
    write(device_folder(root, 3), {"gpu_metrics": hot})
    pane.start(root)
    lines = pane.shows("Doctor: ecc-errors").splitlines()
    assert len(lines) == 24 and [line[2] for line in lines[3:11]] == list("01234567")
    assert "34W" in lines[3] and "290W" in lines[6] and lines[6].endswith("too hot")
    assert lines[4].split()[-6:] == ["-", "-", "-", "-", "0J", "asleep"]
    pane.press("Down")
    pane.shows("Power: asleep")
    pane.press("?")
    pane.shows("Reading the screen")


def test_processes_sort_and_their_names_stay_text(emulated, pane):
    root = emulated(2)
    add_process(root, 20, "small\x1b[2J", 1)
    add_process(root, 30, "large", 900)
    text = pane.start(root)
    assert text.index("large") < text.index("small\\x1b[2J")
    pane.press("s", "s", "s")
    text = pane.shows("by PID")
    assert text.index("small") < text.index("large")
    pane.press("End", "f")
    pane.shows("No process seen")


def test_it_follows_resizing_with_64_partitions(emulated, pane):
    root = emulated(8, "mi300x")
    split_into_eight(root)
    assert pane.start(root).count("MI300X x8") == 8
    for width, height in ((1, 1), (20, 5), (60, 12), (220, 60)):
        pane.tmux("resize-window", "-x", width, "-y", height)
    assert pane.shows("GPU 3  Instinct").splitlines()[59].startswith("q quit")
    pane.tmux("resize-window", "-x", 80, "-y", 12)
    pane.press("End")
    pane.shows("GPU 3-7 of 8")


@pytest.mark.parametrize(
    ("before", "plain"), [("LC_ALL=C NO_COLOR=1", True), ("TERM=vt100 LC_ALL=C", True), ("", False)]
)
def test_it_falls_back_to_ascii_and_no_colour(emulated, pane, before, plain):
    pane.start(emulated(), before=before)
    text = pane.shows("34W", "-e")
    assert text.isascii() == plain and ("\x1b[32m" not in text) == plain


@pytest.mark.parametrize(
    "ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGABRT]
)
def test_the_terminal_is_restored_however_it_ends(emulated, pane, ending):
    pane.start(emulated())
    assert not pane.is_restored()
    pid = int((pane.folder / "pid").read_text())
    if ending == signal.SIGABRT:
        pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    pane.press(ending) if isinstance(ending, str) else os.kill(pid, ending)
    eventually(pane.is_restored)


def test_without_a_terminal_it_prints_once(emulated):
    text = run("top", "--root", emulated(2), "--gpu", "1").stdout
    assert text.isascii() and "\x1b" not in text and text.count("MI100") == 1

"""Measures the doctor against its targets, each beside its peer in the same run.

usage: doctor.py BUILD_FOLDER
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from compare import EMULATOR, IN_ROOT, PLAIN, median_seconds, peak_mebibytes, verdict

SIGNS = Path(__file__).resolve().parents[1] / "data/doctor_signs.tsv"
SIZE = 100_000_000
LAST_LINE = b"\nUnable to open /dev/kfd read-write: Permission denied\n"
LOG_LINES = (
    "2026-03-03 04:44:{n:02d} INFO train.py:{m} step {m} of epoch {n}: loss 0.{m}, {m} tokens/s on device {n}\n",
    ":3:hip_module.cpp :{m} : {m}{m} us: [pid:{m} tid:0x7f36df58{m}] hipLaunchKernel: Returned hipSuccess :\n",
    "node{n}:{m}:{m} [0] NCCL INFO Channel {n}/0 : 0[{m}] -> 1[{m}] via direct shared memory\n",
    "Mar 03 04:44:{n:02d} box systemd[1]: Started session-{m}.scope - Session {m} of User backup.\n",
)


def log() -> bytes:
    dice = random.Random(1)
    lines = (
        dice.choice(LOG_LINES).format(n=dice.randrange(60), m=dice.randrange(9999)) for _ in range(50_000)
    )
    block = "".join(lines).encode()
    return (block * (SIZE // len(block) + 1))[:SIZE]


INPUTS: dict[str, Callable[[], bytes]] = {
    "a 100 MB log": log,
    "one line of 100 MB": lambda: b"the quick brown fox jumps " * (SIZE // 26),
    "100 MB of junk": lambda: b"\1" + random.Random(1).randbytes(SIZE),
}


def beside_grep(gpukeel: str, folder: Path) -> bool:
    rows = [line.split("\t") for line in SIGNS.read_text().splitlines() if not line.startswith("#")][1:]
    phrases, whole, tenth = folder / "phrases", folder / "whole", folder / "tenth"
    phrases.write_text("".join(f"{phrase}\n" for row in rows for phrase in row[1].split("|")))
    met = True
    for what, make in INPUTS.items():
        content = make()
        whole.write_bytes(content + LAST_LINE)
        tenth.write_bytes(content[: SIZE // 10] + LAST_LINE)
        ours = [gpukeel, "doctor", str(whole)]
        if b"kfd-permission" not in subprocess.run(ours, capture_output=True, check=False).stdout:
            return verdict(what, "the last line was not found", False)
        # Writing to /dev/null, grep would stop at its first match.
        grep = ["/bin/sh", "-c", 'grep -c -a -F -f "$0" "$1" | cat', str(phrases), str(whole)]
        large, small, theirs = median_seconds([ours, [gpukeel, "doctor", str(tenth)], grep], rounds=5)
        memory = peak_mebibytes(ours)
        figures = f"{large:.2f} s against {theirs:.2f} s, {large / theirs:.1f} times; {large / small:.1f} times a tenth of it; {memory:.0f} MiB"
        met &= verdict(
            f"{what}, within 3 times grep -F",
            figures,
            large <= 3 * theirs and large <= 11 * small and memory < 32,
        )
    return met


def beside_rocm_smi(gpukeel: str) -> bool:
    """Runs where the emulated machine is mounted on /sys."""
    commands = [[gpukeel, "doctor"], ["/usr/bin/rocm-smi"]]
    for command, words in zip(commands, (b"on 8 GPUs", b"41")):
        if words not in subprocess.run(command, capture_output=True, env=PLAIN, check=False).stdout:
            return verdict(command[0], "does not show the emulated GPUs", False)
    ours, theirs = median_seconds(commands)
    figures = (
        f"{ours * 1e3:.1f} ms against rocm-smi's {theirs * 1e3:.0f} ms, {theirs / ours:.1f} times faster"
    )
    return verdict("doctor on 8 MI100s, 5 times faster", figures, theirs >= 5 * ours)


def main() -> int:
    gpukeel = str(Path(sys.argv[1]).resolve() / "bin/gpukeel")
    if sys.argv[2:] == ["--mounted"]:
        return 0 if beside_rocm_smi(gpukeel) else 1
    with tempfile.TemporaryDirectory() as folder:
        root = f"{folder}/root"
        subprocess.run([*EMULATOR, root, "--gpus", "8", "--device-files"], check=True)
        inside = [*IN_ROOT, root, sys.executable, "-B", __file__, sys.argv[1], "--mounted"]
        results = [subprocess.run(inside, check=False).returncode == 0, beside_grep(gpukeel, Path(folder))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Measures the Python package against its targets, each beside its peer in the same run.

usage: python_package.py BUILD_FOLDER
"""

import ctypes
import importlib
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from compare import EMULATOR, IN_ROOT, median_seconds, verdict

PROJECT = Path(__file__).resolve().parents[1]
CALLS = 2000


def one_read() -> bool:
    """Runs where the emulated machine is mounted on /sys."""
    gpu = importlib.import_module("gpukeel").Machine().gpus[0]
    smi, microwatts = ctypes.CDLL("librocm_smi64.so.1"), ctypes.c_uint64()
    read, out = smi.rsmi_dev_power_ave_get, ctypes.byref(microwatts)
    if smi.rsmi_init(ctypes.c_uint64(0)) != 0 or read(0, 0, out) != 0 or microwatts.value != gpu.power * 1e6:
        return verdict("librocm_smi64", "does not read what gpukeel does", False)
    rounds = [
        [timeit.timeit(one, number=CALLS) / CALLS for one in (lambda: gpu.power, lambda: read(0, 0, out))]
        for _ in range(51)
    ]
    ours, theirs = (sorted(one[i] for one in rounds)[25] for i in range(2))
    figures = f"{ours * 1e6:.2f} us against {theirs * 1e6:.2f} us, {theirs / ours:.1f} times faster"
    return verdict("a power read from Python, twice as fast as librocm_smi64", figures, theirs >= 2 * ours)


def main() -> int:
    if sys.argv[1] == "--inside":
        return 0 if one_read() else 1
    with tempfile.TemporaryDirectory() as folder:
        build = f"from backend import *; print(build_wheel({folder!r}, {{'build-dir': {str(Path(sys.argv[1]).resolve())!r}}}))"
        wheel = subprocess.check_output(
            [sys.executable, "-B", "-c", build], cwd=PROJECT / "packaging", text=True
        ).strip()
        subprocess.run([sys.executable, "-m", "venv", f"{folder}/env"], check=True)
        python = f"{folder}/env/bin/python"
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-index", f"{folder}/{wheel}"], check=True)
        # setuptools' hook would slow the empty start, and so flatter the ratio.
        subprocess.run([python, "-m", "pip", "uninstall", "-q", "-y", "setuptools"], check=True)
        bare, imported, used = median_seconds(
            [[python, "-c", one] for one in ("", "import gpukeel", "import gpukeel; gpukeel.Machine")],
            rounds=101,
        )
        figures = f"{imported * 1e3:.1f} ms against {bare * 1e3:.1f} ms, {imported / bare:.2f} times; {used * 1e3:.1f} ms with its first use"
        met = verdict("import gpukeel, at most doubling Python's start", figures, imported <= 2 * bare)
        subprocess.run(
            [*EMULATOR, f"{folder}/root", "--gpus", "8", "--model", "mi100"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        inside = subprocess.run([*IN_ROOT, f"{folder}/root", python, "-B", __file__, "--inside"], check=False)
    return 0 if met and inside.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())

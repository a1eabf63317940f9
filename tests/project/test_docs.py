"""Runs the commands and the Python of the README and the docs, on an emulated machine.

What they name of other people's is a stub. Those that install, or need a GPU's compiler, have tests of their own.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support import gpu_code
from support.amd import device_folder
from support.harness import COMMAND, PROJECT, write
from support.python_package import unsanitized, variables

pytestmark = unsanitized
PAGES = [PROJECT / "README.md", *sorted(set(PROJECT.glob("docs/*.md")) - {PROJECT / "docs/causes.md"})]
TESTED_ELSEWHERE = (
    "./dev test",
    "./dev package",
    "pip install",
    "sudo apt",
    "sudo dnf",
    "tar ",
    "cmake ",
    "hipcc",
    "LD_LIBRARY_PATH",
    "export ",
)
TORCH = """
import types
version = types.SimpleNamespace(hip="6.4", cuda=None)
cuda = types.SimpleNamespace(is_initialized=lambda: False)
class device(str):
    type = "cuda"
"""
BEFORE_PYTHON = "import time\ntrain = load = lambda *given: time.sleep(0.01)\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_of(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for row in re.findall(r"^\| [a-z].*", page.read_text(), re.M) if page.name == "README.md" else []:
        lines += re.findall(r"`(gpukeel [^`]+)`", row)
    return [line for line in lines if line.strip() and not line.startswith(TESTED_ELSEWHERE)]


@pytest.fixture
def run_there(emulated, tmp_path):
    root, folder = emulated(4), tmp_path / "work"
    stub = "#!/bin/sh\nexit 0"
    programs = {
        **dict.fromkeys(["bench", "solver", "gemm", "bin/docker", "bin/torchrun"], stub),
        **dict.fromkeys(["bin/srun", "bin/sudo"], '#!/bin/sh\nexec "$@"'),
        "bin/lspci": "#!/bin/sh\ncat report.txt",
        "bin/python": f'#!/bin/sh\nexec {sys.executable} "$@"',
        "dev": f'#!/bin/sh\nexec {PROJECT}/dev "$@"',
    }
    log = "[1.0] amdgpu 0000:03:00.0: amdgpu: PCIE atomic ops is not supported"
    write(
        folder,
        programs | dict.fromkeys(["report.txt", "dmesg.txt", "bug-report.txt", "pasted-lspci.txt"], log),
    )
    write(
        folder,
        {
            "train.py": "",
            "patched/.keep": "",
            "log/.keep": "",
            "site/torch/__init__.py": TORCH,
            "site/torch/version.py": "hip = '6.4'",
        },
    )
    for name in programs:
        (folder / name).chmod(0o755)
    library = gpu_code.link(folder / "site/torch/lib/libtorch_hip.so", gpu_code.hip_object("gfx908"))
    for name in ("llama-server", "libmine.so", "libfoo.so", "libtorch_hip.so"):
        shutil.copy(library, folder / name)
    shutil.move(shutil.make_archive(folder / "wheel", "zip", folder / "site"), folder / "torch-2.9.0.whl")
    shutil.copy(device_folder(root, 0) / "gpu_metrics", folder / "saved_gpu_metrics")
    subprocess.run(["xz", folder / "dmesg.txt"], check=True)
    for name in ("examples", "include", "build"):
        (folder / name).symlink_to(PROJECT / name)
    settings = {"GPUKEEL_ROOT": root, "GPUKEEL_STATE_DIR": tmp_path, "SLURM_JOB_ID": 1234, "SLURM_PROCID": 0}
    settings["PATH"] = f"{folder / 'bin'}:{COMMAND.parent}:{os.environ['PATH']}"

    def run(*command):
        return subprocess.run(
            command,
            capture_output=True,
            text=True,
            env=variables(folder / "site", **settings),
            cwd=folder,
            timeout=100,
            check=False,
        )

    return run


def shortened(line):
    """The same command, with its waits cut short and its own files."""
    line = re.sub(r"(--(?:for|cooldown|baseline)) \d+s", r"\1 10ms", line.partition("  #")[0])
    line = re.sub(r"^gpukeel serve( --listen \S+| --once)?", "gpukeel serve --once", line)
    line = re.sub(r"--watch (\w+)(?: --count \d+)?", r"--watch 1ms --count 2", line)
    return (
        line.replace("wmma/run.sh", "wmma/run.sh host")
        .replace("--pid 4242", "--pid $$ --for 10ms")
        .replace("/var/log/energy", "log")
        .replace("| man -l -", "| groff -man -Tascii")
    )


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_run(run_there, page):
    for line in commands_of(page):
        done = run_there("bash", "-o", "pipefail", "-c", shortened(line))
        # 1 and 3 are answers.
        assert done.returncode in (0, 1, 3) and not re.search(
            "Traceback|internal error|not found$", done.stderr
        ), f"{line}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_runs(run_there, page):
    done = run_there("python", "-c", BEFORE_PYTHON + "\n".join(blocks(page, "python")))
    assert (done.returncode, done.stderr) == (0, "")

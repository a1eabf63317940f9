import os
import subprocess
import time

import pytest

pytest.register_assert_rewrite("support.harness", "support.amd")

from support import emulated_root  # noqa: E402
from support.harness import BUILD, environment, missing  # noqa: E402


@pytest.fixture
def emulated(tmp_path):
    """Makes a synthetic machine, and gives its root."""

    def make(count=1, model="mi100"):
        root = tmp_path.resolve() / f"{model}-x{count}"
        emulated_root.make(str(root), count, model)
        return root

    return make


class Faulty:
    """A machine seen through tests/support/fault_fs.cpp."""

    def __init__(self, backing, folder):
        self.backing, self.root = backing, folder / "mounted"
        self.rules, self.log = folder / "rules", folder / "reads"
        self.root.mkdir()
        self.set()
        self.server = subprocess.Popen([BUILD / "bin/fault_fs", backing, self.rules, self.log, self.root])
        while not os.path.ismount(self.root):
            if self.server.poll() is not None:
                missing("the right to mount a FUSE file system")
            time.sleep(0.01)

    def set(self, *rules):
        draft = self.rules.with_suffix(".new")
        draft.write_text("".join(f"{rule}\n" for rule in rules))
        draft.replace(self.rules)

    def reads(self):
        return self.log.read_text().splitlines()

    def close(self):
        self.set()
        self.server.terminate()
        self.server.wait(timeout=30)


@pytest.fixture
def faulty(tmp_path):
    """Mounts a root so that its reads can be made to fail or hang."""
    mounted = []

    def mount(root):
        mounted.append(Faulty(root, tmp_path))
        return mounted[0]

    yield mount
    for one in mounted:
        one.close()


@pytest.fixture
def library():
    """Starts a long-lived user of the library on a root, and gives a function that puts a line to it."""
    started = []

    def start(root):
        reader = subprocess.Popen(
            [BUILD / "bin/capi_reader"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment(GPUKEEL_ROOT=root),
        )
        started.append(reader)

        def ask(line):
            print(line, file=reader.stdin, flush=True)
            return reader.stdout.readline().strip()

        return ask

    yield start
    for reader in started:
        reader.communicate(timeout=30)
        assert reader.returncode == 0

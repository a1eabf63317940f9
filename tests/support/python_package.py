"""The Python package of this checkout, on the build that is tested."""

import subprocess
import sys
import textwrap

import pytest

from support.harness import LIBRARY, PROJECT, SANITIZED, environment

unsanitized = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")


def variables(*folders, **more):
    path = ":".join(map(str, [PROJECT / "python", *folders]))
    return environment(PYTHONPATH=path, GPUKEEL_LIBRARY=LIBRARY, PYTHONDONTWRITEBYTECODE=1, **more)


def python(*arguments, status=0, folders=(), cwd=None, **more):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=variables(*folders, **more),
        cwd=cwd,
        timeout=100,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def script(text, **more):
    """Gives what it prints."""
    return python("-c", textwrap.dedent(text), **more).stdout

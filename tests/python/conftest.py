import importlib
import sys

import pytest

from support.harness import LIBRARY, PROJECT


@pytest.fixture
def gpukeel(monkeypatch):
    """The package, imported afresh, so that no test sees another's machine."""
    monkeypatch.setenv("GPUKEEL_LIBRARY", str(LIBRARY))
    monkeypatch.syspath_prepend(PROJECT / "python")
    yield importlib.import_module("gpukeel")
    for name in [name for name in sys.modules if name.partition(".")[0] == "gpukeel"]:
        for machine in getattr(sys.modules.pop(name), "_machines", ()):
            machine.close()

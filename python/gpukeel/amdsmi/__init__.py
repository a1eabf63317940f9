"""A read-only stand-in for AMD's `amdsmi` module, with fresh power and true energy.

    from gpukeel import amdsmi                  # in your own code
    python -m gpukeel.amdsmi SCRIPT             # for a program that imports amdsmi, and its workers

Setters and the calls that it does not cover raise AMD's "not supported". docs/amdsmi.md lists the rest.
"""

from __future__ import annotations

from typing import Any

from . import _uncovered, amdsmi_exception, amdsmi_interface, amdsmi_wrapper  # noqa: F401
from ._enums import *  # noqa: F403
from .amdsmi_exception import *  # noqa: F403
from .amdsmi_interface import *  # noqa: F403

__all__ = sorted({name for name in globals() if name.startswith(("amdsmi_", "AmdSmi"))} | _uncovered.NAMES)


def __getattr__(name: str) -> Any:
    return _uncovered.stand_in_for(name)

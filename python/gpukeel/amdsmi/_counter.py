"""An energy counter that is true and only rises, whatever the hardware's does."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from ctypes import byref, c_double, c_int
from typing import NamedTuple

from .._energy import _Window
from .._gpu import Gpu
from .._library import c, checked, text

METHODS = (None, "counter", "power", "mixed")


class EnergyFields(ctypes.Structure):
    _fields_ = [
        *((name, c_double) for name in ("seconds", "joules", "joules_low", "joules_high", "peak_watts")),
        ("method", c_int),
    ]


class Count(NamedTuple):
    microjoules: int
    #: One of the meter's methods, or the reason why nothing has been counted.
    source: str
    #: When the counting began, in seconds since 1970.
    since: float
    #: Between the bounds of all that has been counted since then.
    uncertainty: int


class Counter:
    """The meter's figure for one window that stays open, on top of where the hardware's counter stood."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._base, self._last, self._since = gpu, 0, 0, 0.0
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()  # A signal handler may ask too.
        self._window: _Window | None = None

    def read(self) -> Count:
        with self._lock:
            if self._window is None:
                self._window, self._since = _Window(self._gpu.machine._meter(), ""), time.time()
                # Programs take 0 for a counter that does not work.
                self._base = max(round((self._gpu.energy or 0) * 1e6), self._last, 1)
            out = EnergyFields()
            status = checked(
                c.gpukeel_window_energy(self._window.meter, self._window.number, self._gpu.index, byref(out))
            )
            # The latest stretch is an estimate, which a later sample may lower.
            self._last = max(self._last, self._base + (0 if status else round(out.joules * 1e6)))
            if status:
                return Count(self._last, text(c.gpukeel_status_name(status)), self._since, 0)
            return Count(
                self._last,
                str(METHODS[out.method]),
                self._since,
                round((out.joules_high - out.joules_low) * 1e6),
            )

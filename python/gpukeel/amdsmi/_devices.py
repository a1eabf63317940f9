"""The processors that the stand-in's handles name: one for each partition of each GPU that amdgpu drives."""

from __future__ import annotations

import ctypes
import os
import threading
from typing import Any

from .._gpu import Gpu
from .._library import Error
from .._machine import Machine
from . import amdsmi_wrapper as status
from ._counter import Counter
from .amdsmi_exception import AmdSmiLibraryException, AmdSmiParameterException

NOT_AVAILABLE = "N/A"
# A GPU that Linux has suspended is not asked, but is switched off and has had its memory moved out. Zeus and
# CodeCarbon give a GPU up for good if these are absent at their start.
_ZERO_IN_SLEEP = {"power", "power_average", "busy", "busy_memory", "memory_used", "clock_gfx", "clock_memory"}
_STATUSES = {
    "asleep": status.AMDSMI_STATUS_NO_DATA,
    "permission_denied": status.AMDSMI_STATUS_NO_PERM,
    "in_reset": status.AMDSMI_STATUS_BUSY,
    "timed_out": status.AMDSMI_STATUS_TIMEOUT,
    "gone": status.AMDSMI_STATUS_NOT_FOUND,
    "read_failed": status.AMDSMI_STATUS_IO,
    "malformed": status.AMDSMI_STATUS_UNEXPECTED_DATA,
}


class ProcessorHandle(ctypes.c_void_p):
    """A number from 1, which means the same in a worker."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ctypes.c_void_p) and other.value == self.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessorHandle, (self.value,)


class Processor:
    def __init__(self, gpu: Gpu, info: dict[str, Any], place: int, counter: Counter) -> None:
        self.gpu, self.info, self.counter = gpu, info, counter
        self.partition: dict[str, Any] = info["partitions"][place] if info["partitions"] else {"index": 0}
        #: It alone gives power and energy, so that a sum over the handles counts each GPU once.
        self.is_first = place == 0
        self.is_part = len(info["partitions"]) > 1

    @property
    def bdf(self) -> str:
        address = self.gpu.pci_address
        if address is None:
            raise not_supported("this GPU has no PCI address")
        return f"{address[:-1]}{self.partition['index']}" if self.is_part else address

    def whole(self, metric: str, scale: float = 1) -> int | str:
        """As AMD's module gives a field of a dict."""
        value = self._value(metric)
        return NOT_AVAILABLE if value is None else round(value * scale)

    def required(self, metric: str, scale: float = 1) -> int:
        """As it gives a value that has a call of its own."""
        value = self._value(metric)
        if value is None:
            reading = self.gpu.read(metric)
            raise AmdSmiLibraryException(
                _STATUSES.get(str(reading.why), status.AMDSMI_STATUS_NOT_SUPPORTED),
                f"no {metric}: {reading.message}",
            )
        return round(value * scale)

    def _value(self, metric: str) -> float | None:
        value: float | None = getattr(self.gpu, metric)
        if (
            value is not None
            or metric not in (*_ZERO_IN_SLEEP, "memory_total")
            or self.gpu.why(metric) != "asleep"
        ):
            return value
        return (
            0
            if metric in _ZERO_IN_SLEEP
            else sum(pool["bytes"] or 0 for pool in self.info["pools"] if pool["segment"] == "global") or None
        )


def not_supported(cause: str) -> AmdSmiLibraryException:
    return AmdSmiLibraryException(status.AMDSMI_STATUS_NOT_SUPPORTED, cause)


class Session:
    """Counts the users as AMD's library does. The processors outlast a shut-down: PyTorch and vLLM start it for each
    query, and the energy must go on rising."""

    def __init__(self) -> None:
        self._users, self._processors = 0, list[Processor]()
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def start(self) -> None:
        with self._lock:
            self._processors = self._processors or _find_processors()
            self._users += 1

    def shut_down(self) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)

    def processors(self) -> list[Processor]:
        if not self._users:
            raise AmdSmiLibraryException(status.AMDSMI_STATUS_NOT_INIT, "call amdsmi_init() first")
        return self._processors

    def __getitem__(self, handle: object) -> Processor:
        if not isinstance(handle, ctypes.c_void_p):
            raise AmdSmiParameterException(handle, ProcessorHandle)
        processors = self.processors()
        if not handle.value or handle.value > len(processors):
            raise AmdSmiLibraryException(status.AMDSMI_STATUS_NOT_FOUND, "no processor has this handle")
        return processors[handle.value - 1]


def _find_processors() -> list[Processor]:
    try:
        machine = Machine()
        described = machine.info()["gpus"]
    except Error as error:
        raise AmdSmiLibraryException(status.AMDSMI_STATUS_INIT_ERROR, str(error)) from None
    found = []
    for gpu, info in zip(machine.gpus, described):
        if gpu.vendor == "amd" and (gpu.driver == "amdgpu" or info["partitions"]):
            counter = Counter(gpu)
            found += [Processor(gpu, info, place, counter) for place in range(len(info["partitions"]) or 1)]
    if not found:
        raise AmdSmiLibraryException(
            status.AMDSMI_STATUS_DRIVER_NOT_LOADED, "amdgpu drives no GPU; see gpukeel doctor"
        )
    return found


session = Session()

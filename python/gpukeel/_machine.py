"""The GPUs of one machine."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Iterable
from ctypes import byref, c_size_t
from typing import Any

from . import _frameworks
from ._gpu import Gpu
from ._library import RUNTIMES, Error, Handle, c, c_string, checked, document
from ._tables import Rows, as_html, as_text

_machines: weakref.WeakSet[Machine] = weakref.WeakSet()
_default: list[Machine] = []


class Machine:
    """This machine, or `root`: a snapshot or a folder that holds sys/. GPUKEEL_ROOT names one too.

    Which GPUs there are is settled now; every reading is fresh. It can be pickled, and a forked child opens it anew.
    """

    _opened: Handle | None
    _sampler: Handle | None

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        named = os.environ.get("GPUKEEL_ROOT") or None if root is None else os.fspath(root)
        self.root = os.path.abspath(named) if named and named != "-" else named
        self._forget()
        _machines.add(self)
        #: In PCI order.
        self.gpus = tuple(Gpu(self, index) for index in range(c.gpukeel_gpu_count(self._handle())))

    def gpu(self, name: int | str | Gpu) -> Gpu:
        """By index, PCI address or UUID."""
        index = c_size_t()
        if isinstance(name, Gpu):
            name = name.pci_address or name.index
        checked(
            c.gpukeel_find_gpu(
                self._handle(),
                c_string(name if isinstance(name, str) else str(operator.index(name))),
                byref(index),
            )
        )
        return self.gpus[index.value]

    def gpu_for(self, device: object = None, runtime: str | None = None) -> Gpu:
        """The GPU behind a runtime's device, whatever the visibility variables say. It never guesses.

        `device` is an ordinal, "cuda:1" or "hip:1", a device of PyTorch, JAX or CuPy, or a tensor or array on one.
        Without it, it is PyTorch's current device, else 0. `runtime` is "hip" or "cuda", and is needed only where
        both could be meant. This starts the runtime if the program has loaded one.
        """
        ordinal, implied = _frameworks.ordinal_of(device)
        chosen = runtime or implied or self._only_runtime()
        if chosen not in RUNTIMES:
            raise ValueError(f'runtime is "hip" or "cuda", not {chosen!r}')
        index = c_size_t()
        checked(c.gpukeel_find_device(self._handle(), RUNTIMES.index(chosen), ordinal, byref(index), None))
        return self.gpus[index.value]

    def info(self) -> dict[str, Any]:
        """What `gpukeel info --json` prints."""
        return document(c.gpukeel_info_json, self._handle())

    def processes(self) -> list[dict[str, Any]]:
        """Each process on each GPU, as in `gpukeel ps --json`."""
        return list(document(c.gpukeel_ps_json, self._handle())["processes"])

    def map(self) -> dict[str, Any]:
        """What `gpukeel map --json` prints."""
        return document(c.gpukeel_map_json, self._handle())

    def close(self) -> None:
        """Closes its files, and ends its sampler unless a measurement is open. Later use opens them again."""
        with self._lock:
            self._opened = self._sampler = None
            measurements = list(self._measurements)
        for one in measurements:
            one._settle()

    def __enter__(self) -> Machine:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Machine, (self.root,)

    def __repr__(self) -> str:
        return as_text(self._rows()) if self.gpus else "<Machine without GPUs; gpukeel.doctor() may say why>"

    def _repr_html_(self) -> str | None:
        return as_html(self._rows()) if self.gpus else None

    def _rows(self) -> Rows:
        def row(gpu: Gpu) -> Iterable[str]:
            yield from (str(gpu.index), gpu.pci_address or "-", gpu.name, gpu.target or "-")
            yield str(gpu.read("power"))
            yield str(gpu.read("temperature_edge") or gpu.read("temperature_hotspot"))
            yield from (str(gpu.read(name)) for name in ("memory_used", "memory_total", "busy"))

        return [
            ("#", "PCI address", "Name", "Target", "Power", "Temp", "Used", "Memory", "Load"),
            *(list(row(gpu)) for gpu in self.gpus),
        ]

    def _only_runtime(self) -> str:
        vendors = {gpu.vendor for gpu in self.gpus if gpu.driver in (None, "amdgpu", "nvidia")}
        if len(vendors) > 1:
            raise Error(
                'this machine has GPUs of AMD and of NVIDIA; say runtime="hip" or "cuda"', "ambiguous"
            )
        return "cuda" if "nvidia" in vendors else "hip"

    def _forget(self) -> None:
        self._lock = threading.RLock()
        self._measurements: weakref.WeakSet[Any] = weakref.WeakSet()
        self.close()

    def _handle(self) -> Handle:
        return self._opened or self._open()

    def _open(self) -> Handle:
        with self._lock:
            opened = self._opened
            if opened is None:
                opened = Handle(c.gpukeel_close)
                checked(c.gpukeel_open(None if self.root is None else c_string(self.root), opened.out))
                now = [
                    c.gpukeel_gpu_property(opened, index, 2) for index in range(c.gpukeel_gpu_count(opened))
                ]
                if hasattr(self, "gpus") and now != [
                    gpu.pci_address and gpu.pci_address.encode() for gpu in self.gpus
                ]:
                    raise Error(
                        "GPUs have come or gone since this Machine was made; make another", "no_such_gpu"
                    )
                self._opened = opened
            return opened

    def _meter(self) -> Handle:
        with self._lock:
            sampler = self._sampler
            if sampler is None:
                sampler = Handle(c.gpukeel_meter_close)
                checked(c.gpukeel_meter_open(self._handle(), sampler.out))
                self._sampler = sampler
            return sampler


def default_machine() -> Machine:
    """The one that measure() and gpu_for() use unless they are given another. It is opened at its first use."""
    if not _default:
        _default.append(Machine())
    return _default[0]


def gpu_for(device: object = None, runtime: str | None = None) -> Gpu:
    """The GPU behind an ordinal, "cuda:1", a torch.device or a tensor. See Machine.gpu_for()."""
    return default_machine().gpu_for(device, runtime)


def _after_fork() -> None:
    for machine in _machines:
        machine._forget()


os.register_at_fork(after_in_child=_after_fork)

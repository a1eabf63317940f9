"""A GPU and its readings."""

from __future__ import annotations

import itertools
from ctypes import byref, c_char_p, c_double, c_size_t, c_uint32
from typing import TYPE_CHECKING, Any, overload

from ._library import c, checked, text
from ._tables import Rows, as_html, printable

if TYPE_CHECKING:
    from ._machine import Machine
    from ._reading import Reading

METRICS = {
    text(name): number
    for number, name in enumerate(itertools.takewhile(bool, map(c.gpukeel_metric_name, itertools.count())))
}
# By their bits.
NOTES = (
    "unchecked_counter",
    "includes_cpu",
    "both_dies",
    "carve_out",
    "may_read_low",
    "may_wrap",
    "assumed_unit",
)

# It has no declared arguments, which would cost more than the read does.
_read = c.gpukeel_read


class _Metric:
    def __set_name__(self, owner: type, name: str) -> None:
        self._number = METRICS[name]
        unit = text(c.gpukeel_metric_unit(self._number)) or "0 or 1"
        self.__doc__ = f"A fresh value in {unit}, or None; why({name!r}) says why."

    @overload
    def __get__(self, gpu: None, owner: type) -> _Metric: ...
    @overload
    def __get__(self, gpu: Gpu, owner: type) -> float | None: ...
    def __get__(self, gpu: Gpu | None, owner: type) -> _Metric | float | None:
        if gpu is None:
            return self
        value, machine = c_double(), gpu.machine
        status = _read(machine._opened or machine._handle(), gpu._index, self._number, byref(value))
        return None if status and checked(status) else value.value

    def __set__(self, gpu: Gpu, value: object) -> None:
        raise AttributeError("gpukeel only reads GPUs")


class Gpu:
    """One physical GPU of a Machine. What is unknown is None.

    Each metric is an attribute that reads it afresh. A read never wakes a sleeping GPU, and blocks while one hangs.
    """

    power = _Metric()
    power_cap = _Metric()
    energy = _Metric()
    temperature_edge = _Metric()
    temperature_hotspot = _Metric()
    temperature_memory = _Metric()
    busy = _Metric()
    memory_total = _Metric()
    memory_used = _Metric()
    clock_gfx = _Metric()
    clock_memory = _Metric()
    power_average = _Metric()
    power_gfx = _Metric()
    power_cap_default = _Metric()
    power_cap_min = _Metric()
    power_cap_max = _Metric()
    temperature_soc = _Metric()
    temperature_vr_gfx = _Metric()
    temperature_vr_soc = _Metric()
    temperature_vr_memory = _Metric()
    busy_memory = _Metric()
    memory_reserved = _Metric()
    memory_visible_total = _Metric()
    memory_visible_used = _Metric()
    memory_shared_total = _Metric()
    memory_shared_used = _Metric()
    clock_soc = _Metric()
    clock_video = _Metric()
    voltage_gfx = _Metric()
    voltage_soc = _Metric()
    voltage_memory = _Metric()
    fan_speed = _Metric()
    fan_duty = _Metric()
    throttle_power = _Metric()
    throttle_thermal = _Metric()

    def __init__(self, machine: Machine, index: int) -> None:
        self.machine, self._index = machine, c_size_t(index)
        known = [c.gpukeel_gpu_property(machine._handle(), index, number) for number in range(7)]
        name, vendor, address, pci_id, uuid, target, driver = (
            None if one is None else text(one) for one in known
        )
        #: In PCI order, which is not HIP's or CUDA's: see gpu_for().
        self.index = index
        self.name: str = name or ""
        #: "amd" or "nvidia".
        self.vendor: str = vendor or ""
        self.pci_address, self.pci_id, self.uuid, self.target, self.driver = (
            address,
            pci_id,
            uuid,
            target,
            driver,
        )

    def read(self, metric: str) -> Reading:
        """The metric of that name, with its unit and source or the reason why there is none."""
        from ._reading import Reading

        if metric not in METRICS:
            raise ValueError(f"there is no metric {metric!r}; there are {', '.join(METRICS)}")
        value, source, notes, number = c_double(), c_char_p(), c_uint32(), METRICS[metric]
        status = checked(
            c.gpukeel_read_detail(self.machine._handle(), self.index, number, value, source, notes)
        )
        unit = text(c.gpukeel_metric_unit(number))
        if status:
            return Reading(
                None, unit, None, text(c.gpukeel_status_name(status)), text(c.gpukeel_status_message(status))
            )
        said = tuple(note for bit, note in enumerate(NOTES) if notes.value >> bit & 1)
        return Reading(value.value, unit, text(source.value or b""), notes=said)

    def why(self, metric: str) -> str | None:
        """Why the metric has no value now, as in "asleep"; None if it has one."""
        return self.read(metric).why

    def readings(self) -> dict[str, Reading]:
        """Every metric, by name."""
        return {name: self.read(name) for name in METRICS}

    def info(self) -> dict[str, Any]:
        """Its entry in `gpukeel info --json`: partitions, pools, caches, firmware, ECC counts and links."""
        return dict(self.machine.info()["gpus"][self.index])

    def __repr__(self) -> str:
        return f"<Gpu {self.index}: {printable(', '.join(filter(None, (self.name, self.target, self.pci_address))))}>"

    def _repr_html_(self) -> str:
        shown = [
            (name, str(one), one.source or "")
            for name, one in self.readings().items()
            if one.why != "unsupported"
        ]
        rows: Rows = [(f"GPU {self.index}", self.name, "Source"), *shown]
        return as_html(rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gpu) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.machine.gpu, (self.pci_address or self.index,)

    def _identity(self) -> tuple[object, ...]:
        return self.machine.root, self.pci_address or self.index, self.uuid

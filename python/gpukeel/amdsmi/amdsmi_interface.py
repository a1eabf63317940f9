"""The covered calls. A dict has the keys of every release, and "N/A" for what is unknown."""

from __future__ import annotations

import ctypes
import re
import time
from typing import Any, TypeVar

from . import _uncovered
from . import amdsmi_wrapper as status
from ._devices import NOT_AVAILABLE, Processor, ProcessorHandle, not_supported, session
from ._enums import *  # noqa: F403
from ._enums import (
    AmdSmiClkType,
    AmdSmiInitFlags,
    AmdSmiLinkType,
    AmdSmiMemoryType,
    AmdSmiTemperatureMetric,
    AmdSmiTemperatureType,
)
from .amdsmi_exception import AmdSmiBdfFormatException, AmdSmiLibraryException, AmdSmiParameterException

_Handle = ctypes.c_void_p
_Fields = dict[str, Any]
_Enum = TypeVar("_Enum")
_MEGAHERTZ = 1e-6


def __getattr__(name: str) -> Any:
    return _uncovered.stand_in_for(name)


def _member(value: object, kind: type[_Enum]) -> _Enum:
    if not isinstance(value, kind):
        raise AmdSmiParameterException(value, kind)
    return value


def _known(value: Any) -> Any:
    return NOT_AVAILABLE if value is None else value


def _pick(metrics: dict[Any, str], kind: Any) -> str:
    if kind not in metrics:
        raise not_supported(f"gpukeel does not read {kind!r}")
    return metrics[kind]


def amdsmi_init(flag: AmdSmiInitFlags = AmdSmiInitFlags.INIT_AMD_GPUS) -> None:
    if not _member(flag, AmdSmiInitFlags) & AmdSmiInitFlags.INIT_AMD_GPUS:
        raise not_supported("gpukeel covers only AMD's GPUs")
    session.start()


def amdsmi_shut_down() -> None:
    session.shut_down()


def amdsmi_get_processor_handles() -> list[_Handle]:
    return [ProcessorHandle(number + 1) for number in range(len(session.processors()))]


def amdsmi_get_socket_handles() -> list[_Handle]:
    return [handle for handle in amdsmi_get_processor_handles() if session[handle].is_first]


def amdsmi_get_processor_type(processor_handle: _Handle) -> _Fields:
    session[processor_handle]
    return {"processor_type": "AMDSMI_PROCESSOR_TYPE_AMD_GPU"}


def amdsmi_get_processor_handle_from_bdf(bdf: str) -> _Handle:
    if not re.fullmatch(r"([\da-f]{4,}:)?[\da-f]{2}:[01][\da-f]\.[0-7]", _member(bdf, str).lower()):
        raise AmdSmiBdfFormatException(f"{bdf!r} is not a PCI address such as 0000:03:00.0")
    for handle in amdsmi_get_processor_handles():
        if session[handle].bdf in (bdf.lower(), f"0000:{bdf.lower()}"):
            return handle
    raise AmdSmiLibraryException(status.AMDSMI_STATUS_NOT_FOUND, f"no AMD GPU is at {bdf}")


def amdsmi_get_gpu_device_bdf(processor_handle: _Handle) -> str:
    return session[processor_handle].bdf


def amdsmi_get_gpu_bdf_id(processor_handle: _Handle) -> int:
    processor = session[processor_handle]
    domain, bus, device, function = (int(part, 16) for part in re.split("[:.]", processor.bdf))
    partition = processor.partition["index"] if processor.is_part else 0
    return int(
        domain << 32 | partition << 28 | bus << 8 | device << 3 | (0 if processor.is_part else function)
    )


def _serial(processor: Processor) -> str | None:
    return processor.gpu.uuid and processor.gpu.uuid[len("GPU-") :]


def _device_id(processor: Processor) -> str:
    return (processor.gpu.pci_id or "1002:0000")[len("1002:") :]


def amdsmi_get_gpu_device_uuid(processor_handle: _Handle) -> str:
    processor = session[processor_handle]
    serial, part = _serial(processor) or "0" * 16, processor.partition["index"] if processor.is_part else 0xFF
    return f"{serial[:2]}{part:02x}{_device_id(processor)}-0000-1000-80{serial[2:4]}-{serial[4:]}"


def amdsmi_get_gpu_asic_info(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    serial, revision, units = (
        _serial(processor),
        processor.info["revision"],
        _known(processor.partition.get("compute_units")),
    )
    return {
        "market_name": f"AMD {processor.gpu.name}"
        if processor.gpu.name.startswith(("Radeon", "Instinct"))
        else processor.gpu.name,
        "vendor_id": "0x1002",
        "vendor_name": "Advanced Micro Devices Inc. [AMD/ATI]",
        "device_id": f"0x{_device_id(processor)}",
        "rev_id": NOT_AVAILABLE if revision is None else f"{revision:#04x}",
        "asic_serial": f"0x{serial.upper()}" if serial else NOT_AVAILABLE,
        "num_compute_units": units,
        "num_of_compute_units": units,
        "target_graphics_version": _known(processor.gpu.target),
        **dict.fromkeys(("subvendor_id", "subsystem_id", "oam_id"), NOT_AVAILABLE),
    }


def amdsmi_get_gpu_kfd_info(processor_handle: _Handle) -> _Fields:
    partition = session[processor_handle].partition
    return {
        "kfd_id": _known(partition.get("kfd_gpu_id")),
        "node_id": _known(partition.get("kfd_node")),
        "current_partition_id": partition["index"],
    }


def amdsmi_get_gpu_enumeration_info(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    node = processor.partition.get("kfd_node")
    # HIP counts KFD's nodes, before any variable hides some.
    nodes = sorted(
        one.partition["kfd_node"] for one in session.processors() if one.partition.get("kfd_node") is not None
    )
    cards = [int(name[len("card") :]) for name in processor.info["drm_nodes"] if name.startswith("card")]
    return {
        "drm_render": _known(processor.partition.get("render_minor")),
        "drm_card": cards[0] if cards and processor.is_first else NOT_AVAILABLE,
        "hsa_id": _known(node),
        "hip_id": NOT_AVAILABLE if node is None else nodes.index(node),
        "hip_uuid": _known(processor.gpu.uuid),
    }


def amdsmi_get_gpu_driver_info(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    return {
        "driver_name": _known(processor.gpu.driver),
        "driver_version": _known(processor.info["driver_version"]),
        "driver_date": NOT_AVAILABLE,
    }


def _power(processor: Processor) -> _Fields:
    now, mean = (
        (processor.whole("power"), processor.whole("power_average"))
        if processor.is_first
        else (NOT_AVAILABLE,) * 2
    )
    return {
        "socket_power": now,
        "current_socket_power": now,
        "average_socket_power": now if mean == NOT_AVAILABLE else mean,
    }


def amdsmi_get_power_info(processor_handle: _Handle, sensor_ind: int = 0) -> _Fields:
    if sensor_ind != 0:
        raise not_supported("gpukeel reads only the first sensor")
    processor = session[processor_handle]
    voltages = {"gfx_voltage": "voltage_gfx", "soc_voltage": "voltage_soc", "mem_voltage": "voltage_memory"}
    return {
        **_power(processor),
        **{key: processor.whole(metric, 1000) for key, metric in voltages.items()},
        "power_limit": processor.whole("power_cap"),
        "asleep": processor.gpu.why("power") == "asleep",
    }


amdsmi_get_power_info_v2 = amdsmi_get_power_info


def amdsmi_get_power_cap_info(processor_handle: _Handle, sensor_ind: int = 0) -> _Fields:
    if sensor_ind != 0:
        raise not_supported("gpukeel reads only the first cap")
    processor = session[processor_handle]
    others = {
        f"{name}_power_cap": processor.whole(f"power_cap_{name}", 1e6) for name in ("default", "min", "max")
    }
    return {"power_cap": processor.required("power_cap", 1e6), **others, "dpm_cap": NOT_AVAILABLE}


def amdsmi_get_energy_count(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    count, source, since, uncertainty = (
        processor.counter.read() if processor.is_first else (0, "other_die", 0.0, 0)
    )
    if source == "other_die":
        count, source = 0, "counted_elsewhere"
    elif source not in ("counter", "power", "mixed", "asleep"):
        processor.required("power")  # Raises with the reason, unless it has only just come back.
    is_integrated = source in ("power", "mixed")
    if is_integrated and (why := processor.gpu.why("power")):
        source = "asleep" if why == "asleep" else "estimated"
    return {
        "energy_accumulator": count,
        "power": count,
        "counter_resolution": 1.0,
        "timestamp": time.clock_gettime_ns(time.CLOCK_BOOTTIME),
        "source": source,
        "uncertainty": uncertainty,
        "integrated": is_integrated,
        "integrated_since": since if is_integrated else None,
    }


def amdsmi_get_temp_metric(
    processor_handle: _Handle, sensor_type: AmdSmiTemperatureType, metric: AmdSmiTemperatureMetric
) -> int:
    processor, kinds = session[processor_handle], AmdSmiTemperatureType
    sensor = _pick(
        {kinds.EDGE: "edge", kinds.HOTSPOT: "hotspot", kinds.VRAM: "memory"}, _member(sensor_type, kinds)
    )
    return processor.required(
        _pick(
            {AmdSmiTemperatureMetric.CURRENT: f"temperature_{sensor}"},
            _member(metric, AmdSmiTemperatureMetric),
        )
    )


def amdsmi_get_gpu_activity(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    return {
        "gfx_activity": processor.whole("busy"),
        "umc_activity": processor.whole("busy_memory"),
        "mm_activity": NOT_AVAILABLE,
    }


def amdsmi_get_clock_info(processor_handle: _Handle, clock_type: AmdSmiClkType) -> _Fields:
    processor, kinds = session[processor_handle], AmdSmiClkType
    clock = _pick(
        {kinds.GFX: "gfx", kinds.MEM: "memory", kinds.SOC: "soc", kinds.VCLK0: "video"},
        _member(clock_type, kinds),
    )
    now = processor.whole(f"clock_{clock}", _MEGAHERTZ)
    suffix = {"gfx": "clock_hz", "memory": "memory_clock_hz"}.get(clock)
    info = processor.gpu.info() if processor.info["asleep"] else processor.info
    ends = {end: info.get(f"{end}_{suffix}") for end in ("min", "max")}
    return {
        "clk": now,
        "cur_clk": now,
        **{
            f"{end}_clk": NOT_AVAILABLE if hertz is None else round(hertz * _MEGAHERTZ)
            for end, hertz in ends.items()
        },
        **dict.fromkeys(("clk_locked", "clk_deep_sleep", "sleep_clk"), NOT_AVAILABLE),
    }


def _memory(processor_handle: _Handle, mem_type: AmdSmiMemoryType, what: str) -> int:
    pool = ("memory", "memory_visible", "memory_shared")[_member(mem_type, AmdSmiMemoryType)]
    return session[processor_handle].required(f"{pool}_{what}")


def amdsmi_get_gpu_memory_total(processor_handle: _Handle, mem_type: AmdSmiMemoryType) -> int:
    return _memory(processor_handle, mem_type, "total")


def amdsmi_get_gpu_memory_usage(processor_handle: _Handle, mem_type: AmdSmiMemoryType) -> int:
    return _memory(processor_handle, mem_type, "used")


def amdsmi_get_gpu_vram_usage(processor_handle: _Handle) -> _Fields:
    return {
        f"vram_{what}": _memory(processor_handle, AmdSmiMemoryType.VRAM, what) >> 20
        for what in ("total", "used")
    }


def amdsmi_get_gpu_metrics_info(processor_handle: _Handle) -> _Fields:
    processor = session[processor_handle]
    scaled = {
        1: {
            "temperature_edge": "temperature_edge",
            "temperature_hotspot": "temperature_hotspot",
            "temperature_mem": "temperature_memory",
            "temperature_vrgfx": "temperature_vr_gfx",
            "temperature_vrsoc": "temperature_vr_soc",
            "temperature_vrmem": "temperature_vr_memory",
            "average_gfx_activity": "busy",
            "average_umc_activity": "busy_memory",
            "current_fan_speed": "fan_speed",
        },
        _MEGAHERTZ: {
            "current_gfxclk": "clock_gfx",
            "current_socclk": "clock_soc",
            "current_uclk": "clock_memory",
            "current_vclk0": "clock_video",
        },
        1000: {"voltage_gfx": "voltage_gfx", "voltage_soc": "voltage_soc", "voltage_mem": "voltage_memory"},
    }
    fields = {
        key: processor.whole(metric, scale)
        for scale, metrics in scaled.items()
        for key, metric in metrics.items()
    }
    try:
        # Here it has no resolution beside it, so programs take AMD's.
        energy = int(amdsmi_get_energy_count(processor_handle)["energy_accumulator"] / 15.3)
    except AmdSmiLibraryException:
        energy = None
    return _Table({**fields, **_power(processor), "energy_accumulator": _known(energy)})


class _Table(dict[str, Any]):
    """AMD's has some 80 keys, most of them "N/A" on any one GPU."""

    def __missing__(self, key: str) -> str:
        return NOT_AVAILABLE


def amdsmi_get_gpu_total_ecc_count(processor_handle: _Handle) -> _Fields:
    ecc = session[processor_handle].gpu.info()["ecc"]
    if ecc["uncorrected"] is None:
        raise not_supported(f"no ECC counts: {ecc.get('why')}")
    return {
        "correctable_count": _known(ecc["corrected"]),
        "uncorrectable_count": ecc["uncorrected"],
        "deferred_count": _known(ecc["deferred"]),
    }


def amdsmi_get_gpu_process_list(processor_handle: _Handle) -> list[_Fields]:
    processor = session[processor_handle]

    def described(process: _Fields) -> _Fields:
        memory, engines = _known(process["memory_bytes"]), process["engine_seconds"] or {}
        return {
            "name": _known(process["name"]),
            "pid": process["pid"] or process["host_pid"],
            "mem": memory,
            "engine_usage": {name: round(engines.get(name, 0) * 1e9) for name in ("gfx", "enc")},
            "memory_usage": {
                "gtt_mem": _known(process["shared_memory_bytes"]),
                "cpu_mem": NOT_AVAILABLE,
                "vram_mem": memory,
            },
            "cu_occupancy": _known(process["compute_units_in_use"]),
        }

    def is_here(process: _Fields) -> bool:
        in_part = (
            processor.partition["index"] in process["partitions"]
            if process["partitions"]
            else processor.is_first
        )
        return bool(process["gpu"] == processor.gpu.index and in_part)

    return [described(process) for process in processor.gpu.machine.processes() if is_here(process)]


def amdsmi_topo_get_numa_node_number(processor_handle: _Handle) -> int:
    node = session[processor_handle].info["numa_node"]
    if node is None:
        raise not_supported("the GPU belongs to no NUMA node")
    return int(node)


def amdsmi_topo_get_link_type(processor_handle_src: _Handle, processor_handle_dst: _Handle) -> _Fields:
    source, target = session[processor_handle_src], session[processor_handle_dst]
    if source is target:
        return {"hops": 0, "type": AmdSmiLinkType.AMDSMI_LINK_TYPE_INTERNAL.value}
    # KFD joins the partitions of one GPU by XGMI.
    link = (
        {"type": "xgmi"}
        if source.gpu is target.gpu
        else next(one for one in source.info["links"] if one["gpu"] == target.gpu.index)
    )
    if link["type"] is None:
        raise not_supported("the link cannot be seen from here")
    if link["type"] == "xgmi":
        return {"hops": 1, "type": AmdSmiLinkType.AMDSMI_LINK_TYPE_XGMI.value}
    return {
        "hops": 3 if link["through"] == "sockets" else 2,
        "type": AmdSmiLinkType.AMDSMI_LINK_TYPE_PCIE.value,
    }

"""What PyTorch, JAX and CuPy mean by a device, and how to wait for them. None is ever imported from here."""

from __future__ import annotations

import operator
import re
import sys
from typing import Any, Callable


def _torch_runtime() -> str | None:
    version = getattr(sys.modules.get("torch"), "version", None)
    return "hip" if getattr(version, "hip", None) else "cuda" if getattr(version, "cuda", None) else None


def _started_torch() -> Any:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def _current_ordinal() -> int:
    cuda = _started_torch()
    return int(cuda.current_device()) if cuda else 0


def ordinal_of(device: Any) -> tuple[int, str | None]:
    """The ordinal, and the runtime if that is implied. PyTorch says "cuda" for both."""
    if hasattr(device, "device"):  # A tensor or an array.
        device = device.device() if callable(device.device) else device.device
    if hasattr(device, "local_hardware_id"):  # JAX's.
        if device.platform not in ("gpu", "cuda", "rocm"):
            raise ValueError(f"{device} is not a GPU")
        return (
            device.local_hardware_id,
            "hip" if "rocm" in f"{device!r} {device.client.platform_version}".lower() else "cuda",
        )
    if type(device).__module__.startswith("cupy"):
        return device.id, "hip" if sys.modules["cupy"].cuda.runtime.is_hip else "cuda"
    if device is None:
        return _current_ordinal(), _torch_runtime()
    if isinstance(device, str) or hasattr(device, "type"):
        match = re.fullmatch(r"(cuda|hip)(?::(\d{1,9}))?|(\d{1,9})", str(device))
        if not match:
            raise ValueError(f'{str(device)!r} is not a GPU device such as "cuda:0" or "hip:0"')
        return int(match[2] or match[3] or _current_ordinal()), "hip" if match[
            1
        ] == "hip" else _torch_runtime()
    ordinal = operator.index(device)
    if not 0 <= ordinal < 2**31:
        raise ValueError(f"there is no device {ordinal}")
    return ordinal, _torch_runtime()


def _wait_for_torch() -> None:
    cuda = _started_torch()
    # Waiting for a device that the program does not use would make a context on it.
    for device in range(cuda.device_count() if cuda else 0):
        if cuda.memory_reserved(device) > 0:
            cuda.synchronize(device)


def _wait_for_jax() -> None:
    jax: Any = sys.modules.get("jax")
    if jax is None:
        return
    jax.effects_barrier()
    for array in jax.live_arrays():
        if not array.is_deleted():
            array.block_until_ready()


def waiter(sync: str | bool | Callable[[], object] | None) -> Callable[[], object]:
    if not sync:
        return lambda: None
    if callable(sync):
        return sync
    if sync not in ("torch", "jax", True):
        raise ValueError(f'sync is "torch", "jax", a function or None, not {sync!r}')
    return _wait_for_jax if sync == "jax" else _wait_for_torch

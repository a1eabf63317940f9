"""The C interface, by ctypes."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, Callable

FIRST_FAULT, WITHDRAWN = 100, 107
RUNTIMES = ("hip", "cuda")


class Error(Exception):
    """A call failed. `status` names the kind, as in "no_such_gpu" or "not_shareable".

    A GPU that has no value to give is not an error: see Reading.
    """

    def __init__(self, message: str, status: str) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


def _load() -> ctypes.CDLL:
    package = os.path.dirname(os.path.realpath(__file__))
    # In a wheel, else in a checkout, else the system's.
    places = [f"{package}/libgpukeel.so", f"{package}/../../build/release/lib/libgpukeel.so"]
    path = os.environ.get("GPUKEEL_LIBRARY") or next(
        (one for one in places if os.path.exists(one)), "libgpukeel.so.0"
    )
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(f"gpukeel cannot load its library: {error}") from None


c = _load()

# Each function's result, and then its arguments.
_out, _status = c_void_p, c_int
SIGNATURES: dict[str, list[Any]] = {
    "open": [_status, c_char_p, _out],
    "close": [None, c_void_p],
    "gpu_count": [c_size_t, c_void_p],
    "gpu_property": [c_char_p, c_void_p, c_size_t, c_int],
    "find_gpu": [_status, c_void_p, c_char_p, _out],
    "find_device": [_status, c_void_p, c_int, c_int, _out, _out],
    "read_detail": [
        _status,
        c_void_p,
        c_size_t,
        c_int,
        POINTER(c_double),
        POINTER(c_char_p),
        POINTER(c_uint32),
    ],
    **{f"{name}_json": [_status, c_void_p, _out] for name in ("info", "ps", "map", "pcie")},
    "pcie_text_json": [_status, c_char_p, c_size_t, _out],
    "doctor_json": [_status, c_void_p, c_char_p, c_size_t, _out],
    "support_json": [_status, c_void_p, c_char_p, c_char_p, _out],
    "check_json": [_status, c_void_p, c_void_p, c_size_t, c_void_p, _out],
    "free": [None, c_void_p],
    "meter_open": [_status, c_void_p, _out],
    "meter_close": [None, c_void_p],
    "window_begin": [_status, c_void_p, c_char_p, _out],
    "window_end": [_status, c_void_p, c_uint64],
    "window_energy": [_status, c_void_p, c_uint64, c_size_t, _out],
    "window_json": [_status, c_void_p, c_uint64, _out],
    "window_release": [None, c_void_p, c_uint64],
    "classify": [_status, c_int, c_void_p, _out],
    "share_export": [_status, c_int, c_void_p, c_size_t, _out, _out],
    "share_import": [_status, c_char_p, c_int, c_double, _out],
    "share_memory": [_status, c_void_p, _out],
    "share_check": [_status, c_void_p, c_double],
    "share_release": [None, c_void_p],
    **{name: [c_char_p, c_int] for name in ("metric_name", "metric_unit", "status_name", "status_message")},
    "version": [c_char_p],
    "last_error": [c_char_p],
}
for _name, (_result, *_arguments) in SIGNATURES.items():
    _function = getattr(c, f"gpukeel_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


__version__ = c.gpukeel_version().decode()


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def c_string(value: str | os.PathLike[str]) -> bytes:
    raw = os.fsencode(value)
    if b"\0" in raw:
        raise ValueError(f"{value!r} has a null byte in it")
    return raw


def checked(status: int) -> int:
    """Raises for a fault of the call. Any other status is the reason for an absent value."""
    if status >= FIRST_FAULT:
        raise Error(text(c.gpukeel_last_error()), text(c.gpukeel_status_name(status)))
    return status


def document(function: Callable[..., int], *arguments: Any) -> dict[str, Any]:
    import json  # Readings do without it, and it is slow to import.

    out = c_void_p()
    checked(function(*arguments, byref(out)))
    try:
        return dict(json.loads(ctypes.string_at(out)))
    finally:
        c.gpukeel_free(out)


class Handle:
    """An object of the library. It is closed with its last reference, so never under a call in another thread.

    A forked child leaves it alone: the threads behind it are gone there, and may have held its locks.
    """

    def __init__(self, close: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p()
        self._close, self._process, self._getpid = close, os.getpid(), os.getpid

    @property
    def out(self) -> Any:
        return byref(self._as_parameter_)

    @property
    def is_inherited(self) -> bool:
        return self._process != self._getpid()

    def __del__(self) -> None:
        # In a cycle, what refers to this may be finalised after it, and then passes a harmless null.
        pointer, self._as_parameter_ = self._as_parameter_, type(self._as_parameter_)()
        if not self.is_inherited:
            self._close(pointer)

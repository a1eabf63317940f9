"""GPU memory between processes."""

from __future__ import annotations

import ctypes
import operator
from ctypes import byref, c_int, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, TypeVar

from ._library import RUNTIMES, WITHDRAWN, Error, Handle, c, checked

KINDS = ("unknown", "plain", "vmm", "pool", "managed", "host")
TOKEN_BYTES = 32
Self = TypeVar("Self", bound="_Share")


@dataclass(frozen=True)
class Memory:
    """Some bytes, and the allocation or mapping that they lie in."""

    kind: str
    """One of "plain", "vmm", "pool", "managed", "host" and "unknown"."""
    device: int | None
    pointer: int
    size: int
    base: int
    base_size: int
    offset: int


class MemoryFields(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("kind", c_int),
        ("device", c_int32),
        ("pointer", c_void_p),
        ("bytes", c_size_t),
        ("base", c_void_p),
        ("base_bytes", c_size_t),
        ("offset", c_size_t),
    ]


def _described(function: Any, *arguments: Any) -> Memory:
    out = MemoryFields(ctypes.sizeof(MemoryFields))
    checked(function(*arguments, byref(out)))
    return Memory(
        KINDS[out.kind],
        None if out.device < 0 else out.device,
        out.pointer or 0,
        out.bytes,
        out.base or 0,
        out.base_bytes,
        out.offset,
    )


def _extent(memory: Any) -> tuple[int, int | None]:
    """The address of a pointer, a tensor or an array, and the bytes of the last two."""
    if hasattr(memory, "data_ptr"):
        is_whole, pointer, size = (
            memory.is_contiguous(),
            memory.data_ptr(),
            memory.numel() * memory.element_size(),
        )
    elif hasattr(memory, "__cuda_array_interface__"):
        about = memory.__cuda_array_interface__
        pointer, size, dense = about["data"][0], int(about["typestr"][2:]), list[int]()
        for length in reversed(about["shape"]):
            dense.insert(0, size)
            size *= length
        is_whole = list(about.get("strides") or dense) == dense
    else:
        address = operator.index(memory.value or 0 if isinstance(memory, c_void_p) else memory)
        if not 0 <= address < 2**64:
            raise ValueError(f"{address} is not an address")
        return address, None
    return pointer, size if is_whole else 0


def _classified(pointer: int, runtime: str | None) -> tuple[int, Memory]:
    """In the runtime that knows the pointer, of those that are loaded."""
    if runtime is not None and runtime not in RUNTIMES:
        raise ValueError(f'runtime is "hip" or "cuda", not {runtime!r}')
    answers = []
    for name in [runtime] if runtime else RUNTIMES:
        try:
            answers.append(
                (RUNTIMES.index(name), _described(c.gpukeel_classify, RUNTIMES.index(name), pointer))
            )
        except Error as error:
            if runtime or error.status != "no_runtime":
                raise
        if answers and answers[-1][1].kind != "unknown":
            break
    if not answers:
        raise Error("this process has loaded neither HIP nor CUDA; start one first", "no_runtime")
    return answers[-1]


def classify(memory: object, runtime: str | None = None) -> Memory:
    """What kind of memory an address, a tensor or an array is in. It is safe on any address."""
    return _classified(_extent(memory)[0], runtime)[1]


class _Share:
    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle
        #: Where the bytes are in this process. An importer can reach all from `base` for `base_size` bytes.
        self.memory = _described(c.gpukeel_share_memory, handle)

    def is_current(self, timeout: float = 10) -> bool:
        """False once it is released, or the owner has ended, or has freed or remapped the memory."""
        handle = self._handle
        if handle is None:
            return False
        status = c.gpukeel_share_check(handle, timeout or 1e-9)
        return status != WITHDRAWN and checked(status) == 0

    def release(self) -> None:
        """Ends it now, and not with its last reference."""
        self._handle = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()

    def __reduce__(self) -> Any:
        raise TypeError("send the export's token, and make an Import of it there")

    def __repr__(self) -> str:
        state = "released" if self._handle is None else f"at {self.memory.pointer:#x}"
        return f"<{type(self).__name__} of {self.memory.size} bytes of {self.memory.kind} memory, {state}>"


class Export(_Share):
    """Offers a contiguous tensor or array, or `size` bytes at an address, to this user's other processes.

    Send `token` by any channel, and keep this object until they have imported it. They can reach the whole allocation.
    """

    def __init__(self, memory: object, size: int | None = None, runtime: str | None = None) -> None:
        pointer, own_size = _extent(memory)
        size = own_size if size is None else size
        if size is not None and not 0 < size < 2**64:
            raise ValueError("there is nothing to share: it is empty, or not contiguous")
        handle, token = Handle(c.gpukeel_share_release), ctypes.create_string_buffer(TOKEN_BYTES)
        checked(
            c.gpukeel_share_export(_classified(pointer, runtime)[0], pointer, size or 0, token, handle.out)
        )
        super().__init__(handle)
        self.token: bytes = token.raw
        self._kept = memory  # Its allocator would otherwise give the bytes to another tensor.

    def release(self) -> None:
        """Withdraws the offer. Imports that were made stay mapped."""
        super().release()
        self._kept = None


class Import(_Share):
    """Maps an export for `device`, by default the GPU that has the memory. The runtime must be loaded.

    It is an array of bytes to PyTorch and CuPy: torch.as_tensor(imported, device="cuda").view(torch.float32). Such a
    tensor keeps it mapped, unless you release it.
    """

    def __init__(self, token: bytes, device: int | None = None, timeout: float = 10) -> None:
        if len(token) != TOKEN_BYTES:
            raise ValueError(f"a token has {TOKEN_BYTES} bytes, and this has {len(token)}")
        if device is not None and not 0 <= device < 2**31:
            raise ValueError(f"there is no device {device}")
        handle = Handle(c.gpukeel_share_release)
        checked(
            c.gpukeel_share_import(
                bytes(token), -1 if device is None else device, timeout or 1e-9, handle.out
            )
        )
        super().__init__(handle)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._handle is None:
            raise ValueError("the import has been released")
        return {
            "version": 2,
            "shape": (self.memory.size,),
            "typestr": "|u1",
            "data": (self.memory.pointer, False),
        }

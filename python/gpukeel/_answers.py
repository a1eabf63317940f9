"""check, support, doctor and pcie. Each gives the document of the command's --json."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint64
from typing import Any, Callable, Union

from ._gpu import Gpu
from ._library import Error, c, c_string, document
from ._machine import Machine
from ._tables import as_text, printable

Names = Union[str, Iterable[str], None]


class Answer(dict[str, Any]):
    """A command's JSON document, as a dict that shows itself in brief. dict(answer) shows all of it."""

    def __init__(self, fields: dict[str, Any], brief: Callable[[dict[str, Any]], str] = repr) -> None:
        super().__init__(fields)
        self._brief = brief

    def __repr__(self) -> str:
        return self._brief(dict(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


class CheckOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        *((name, c_char_p) for name in ("gpu", "require", "atomics", "hip", "cuda", "sysroot", "python")),
        ("pid", c_uint64),
        ("jobs", c_uint64),
        ("no_hostcall", c_int32),
        ("kernels", c_int32),
    ]


def _listed(names: Names) -> bytes | None:
    return None if names is None else c_string(names if isinstance(names, str) else ",".join(names))


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def _brief_check(answer: dict[str, Any]) -> str:
    lines = []
    for verdict in answer["verdicts"]:
        lines.append(f"Runs on {verdict['gpu']}: {verdict['runs']}")
        for reason in verdict["reasons"]:
            lines += [f"  {reason['id']}: {reason['problem']}", *(f"    {fix}" for fix in reason["fixes"])]
    targets = sorted({target for file in answer["files"] for target in file["targets"]})
    return _lines([*lines, f"Code for: {', '.join(targets) or 'no GPU'}"])


def _as_this_python_finds(name: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The folder of a package that comes from outside the environment, as by PYTHONPATH or an editable install."""
    import importlib.util

    is_name = isinstance(name, str) and name.isidentifier() and not os.path.exists(name)
    found = importlib.util.find_spec(str(name)) if is_name else None
    folder = next(iter(found.submodule_search_locations or ()), None) if found else None
    return name if folder is None or folder.startswith(sys.prefix + os.sep) else folder


def check(
    *inputs: str | os.PathLike[str],
    gpu: Gpu | str | Iterable[Gpu | str] | None = None,
    atomics: bool | None = None,
    hip: str | None = None,
    cuda: str | None = None,
    require: Names = None,
    no_hostcall: bool = False,
    kernels: bool = False,
    pid: int = 0,
    sysroot: str | os.PathLike[str] | None = None,
    machine: Machine | None = None,
) -> Answer:
    """Whether files, folders, wheels or packages of this Python ("torch") will run on a GPU, and if not, why.

    `gpu` is a Gpu, or targets and products such as "gfx906" or "RX 6700 XT"; by default it is this machine's GPUs. The
    rest are the options of `gpukeel check`. Each of answer["verdicts"] has "runs": "yes", "partly", "no" or "unknown".
    """
    chosen = [] if gpu is None else [gpu] if isinstance(gpu, (Gpu, str)) else list(gpu)
    machine = next((one.machine for one in chosen if isinstance(one, Gpu)), machine)
    gpus = None if gpu is None else [str(one.index) if isinstance(one, Gpu) else one for one in chosen]
    options = CheckOptions(
        ctypes.sizeof(CheckOptions),
        _listed(gpus),
        _listed(require),
        pid=pid,
        no_hostcall=no_hostcall,
        kernels=kernels,
    )
    options.atomics = None if atomics is None else b"yes" if atomics else b"no"
    options.hip, options.cuda = _listed(hip), _listed(cuda)
    if sysroot is not None:
        options.sysroot = c_string(sysroot)
    elif sys.executable and not all(map(os.path.exists, inputs)):
        inputs = tuple(map(_as_this_python_finds, inputs))
        options.python = None if all(map(os.path.exists, inputs)) else c_string(sys.executable)
    names = (c_char_p * len(inputs))(*map(c_string, inputs))
    answer = document(c.gpukeel_check_json, machine and machine._handle(), names, len(inputs), byref(options))
    for one in answer["inputs"]:
        if one.get("error"):
            raise Error(f"cannot check {one['name']}: {one['error']}", "bad_input")
    return Answer(answer, _brief_check)


def _brief_support(answer: dict[str, Any]) -> str:
    rows = [
        [str(gpu.get("target")), one["library"], one["status"], one.get("since") or ""]
        for gpu in answer.get("gpus", answer.get("targets", [answer]))
        for one in gpu.get("libraries", [])
    ]
    return as_text([["Target", "Library", "Status", "Since"], *rows])


def support(*names: str | Gpu, rocm: str | None = None, machine: Machine | None = None) -> Answer:
    """Which ROCm libraries support a GPU. `names` are GPUs and libraries: support("mi50", "rocWMMA").

    `rocm` asks about one release. With a machine, it is about that one's GPUs and what is installed there.
    """
    words = " ".join(one.target or one.name if isinstance(one, Gpu) else one for one in names)
    return Answer(
        document(
            c.gpukeel_support_json, machine and machine._handle(), c_string(words) or None, _listed(rocm)
        ),
        _brief_support,
    )


def _brief_doctor(answer: dict[str, Any]) -> str:
    lines = []
    for finding in answer["findings"]:
        lines.append(f"{finding['severity']}: {finding['id']}: {finding['problem']}")
        lines += [f"    {line}" for line in (*finding["evidence"], *finding["fix"].splitlines())]
    return _lines([*lines, answer["verdict"]])


def _pasted(text: str | bytes | BaseException) -> bytes:
    if isinstance(text, BaseException):
        import traceback

        text = "".join(traceback.format_exception(type(text), text, text.__traceback__))
    return text.encode(errors="replace") if isinstance(text, str) else bytes(text)


def doctor(text: str | bytes | BaseException | None = None, machine: Machine | None = None) -> Answer:
    """Why it does not work, with fixes: for this machine, for pasted text or an exception, or with a machine for both.

    answer["findings"] has the likeliest first, and answer["verdict"] one line.
    """
    raw = None if text is None else _pasted(text)
    judged = machine or (Machine() if raw is None else None)
    return Answer(
        document(c.gpukeel_doctor_json, judged and judged._handle(), raw, len(raw or b"")), _brief_doctor
    )


def _brief_pcie(answer: dict[str, Any]) -> str:
    rows = [
        [
            str(gpu["pci_address"]),
            gpu["atomics"],
            ", ".join(str(one["pci_address"]) for one in gpu["blockers"]),
        ]
        for gpu in answer["gpus"]
    ]
    return as_text([["GPU", "Atomics", "Blocked by"], *rows])


def pcie(text: str | bytes | None = None, machine: Machine | None = None) -> Answer:
    """PCIe atomics, links and peer-to-peer: of a machine, by default this one, or from pasted lspci or dmesg text."""
    if text is None:
        return Answer(document(c.gpukeel_pcie_json, (machine or Machine())._handle()), _brief_pcie)
    raw = _pasted(text)
    return Answer(document(c.gpukeel_pcie_text_json, raw, len(raw)), _brief_pcie)

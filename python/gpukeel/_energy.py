"""The energy of a stretch of a program."""

from __future__ import annotations

import collections
import contextvars
import functools
import inspect
import threading
from collections.abc import Iterable, Iterator
from ctypes import byref, c_uint64
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Callable, Protocol, TypeVar, overload

from . import _frameworks
from ._gpu import Gpu
from ._library import Error, Handle, c, c_string, checked, document
from ._machine import Machine, default_machine
from ._tables import Rows, amount, as_html, as_text, printable

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result", covariant=True)

    class Measured(Protocol[Arguments, Result]):
        """A decorated function."""

        measurements: collections.deque[Measurement]

        def __call__(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result: ...
        def __get__(self, instance: object, owner: type | None = None) -> Measured[..., Result]: ...


KEPT = 1000

_innermost: contextvars.ContextVar[Measurement | None] = contextvars.ContextVar("gpukeel", default=None)


@dataclass(frozen=True)
class Energy:
    """What one GPU took, with bounds for the sampling. If that is unknown the figures are None, and a note says why."""

    gpu: Gpu
    joules: float | None
    joules_low: float | None
    joules_high: float | None
    mean_watts: float | None
    peak_watts: float | None
    method: str | None
    """One of "counter", "power" and "mixed"."""
    notes: list[str]


class _Window:
    def __init__(self, meter: Handle, name: str) -> None:
        self.meter, self.number, self._release = meter, c_uint64(), c.gpukeel_window_release
        checked(c.gpukeel_window_begin(meter, c_string(name), byref(self.number)))

    def __del__(self) -> None:
        if not self.meter.is_inherited:
            self._release(self.meter, self.number)


class Measurement:
    """A window of time, from measure(). While it is open, its figures are those so far.

    Ending it does not wait. The first look at its figures does, until the sensors have reported on its end.
    """

    def __init__(
        self,
        name: str,
        machine: Machine | None,
        gpus: list[int | str | Gpu] | None,
        wait: Callable[[], object],
        on_end: Callable[[Measurement], object] | None,
    ) -> None:
        self.name = name
        #: The latest 1,000 windows that were opened inside it by `with` or a decorator, in its thread or task.
        self.children: collections.deque[Measurement] = collections.deque(maxlen=KEPT)
        self._machine, self._wanted, self._wait, self._on_end = machine, gpus, wait, on_end
        self._gpus: list[Gpu] = []
        self._window: _Window | None = None
        self._settled: dict[str, Any] | None = None
        self._started, self._ended = threading.Lock(), False
        self._outer: Measurement | None = None

    def start(self) -> Measurement:
        """Opens it, where `with` does not fit. A machine's first window takes up to 0.5 s to learn the sensors."""
        if self._ended or not self._started.acquire(blocking=False):
            raise RuntimeError("a measurement is used once; call measure() again")
        named = [gpu.machine for gpu in self._wanted or () if isinstance(gpu, Gpu)]
        machine = self._machine or (named[0] if named else default_machine())
        self._gpus = list(
            machine.gpus if self._wanted is None else dict.fromkeys(map(machine.gpu, self._wanted))
        )
        meter = machine._meter()
        self._wait()
        self._window = _Window(meter, self.name)
        with machine._lock:
            machine._measurements.add(self)
        return self

    def stop(self) -> Measurement:
        """Ends it. A second call does nothing, nor does one in a forked child."""
        if not self._started.locked() and not self._ended:
            raise RuntimeError("the measurement has not been started")
        window = self._window
        if self._ended or window is None or window.meter.is_inherited:
            return self
        try:
            self._wait()
        finally:
            c.gpukeel_window_end(window.meter, window.number)
            self._ended = True
        if self._on_end:
            self._on_end(self)
        return self

    def __enter__(self) -> Measurement:
        self.start()
        # A task or a generator may outlive the window that it began in.
        outer = _innermost.get()
        if outer is not None and not outer._ended:
            self._outer = outer
            outer.children.append(self)
        _innermost.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        if _innermost.get() is self:
            _innermost.set(self._outer)
        self._outer = None
        self.stop()

    async def __aenter__(self) -> Measurement:
        return self.__enter__()

    async def __aexit__(self, *error: object) -> None:
        self.__exit__(*error)

    def __call__(self, function: Callable[Arguments, Result]) -> Measured[Arguments, Result]:
        """As a decorator, it measures each call in a window of its own. The function gets `measurements`, the latest 1,000."""
        if isinstance(function, type):
            raise TypeError("it measures calls of a function; put it on a method of the class")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "a generator runs after its call has ended; use `with measure():` around its loop"
            )
        made: collections.deque[Measurement] = collections.deque(maxlen=KEPT)

        def another() -> Measurement:
            name = self.name or getattr(function, "__qualname__", "")
            one = Measurement(name, self._machine, self._wanted, self._wait, self._on_end)
            made.append(one)
            return one

        def call(*arguments: Any, **named: Any) -> Any:
            with another():
                return function(*arguments, **named)

        async def wait_for(*arguments: Any, **named: Any) -> Any:
            with another():
                awaitable: Any = function(*arguments, **named)
                return await awaitable

        wrapper: Any = functools.wraps(function)(wait_for if inspect.iscoroutinefunction(function) else call)
        wrapper.measurements = made
        measured: Measured[Arguments, Result] = wrapper
        return measured

    @property
    def gpus(self) -> list[Energy]:
        """The figures of each GPU that it measures."""
        return self._energies(self._report())

    def __getitem__(self, gpu: int | str | Gpu) -> Energy:
        """One GPU's figures, by a Gpu or by its index, PCI address or UUID."""
        figures = self.gpus
        wanted = figures[0].gpu.machine.gpu(gpu) if figures else None
        for one in figures:
            if one.gpu == wanted:
                return one
        raise KeyError(f"{gpu!r} was not measured")

    def __iter__(self) -> Iterator[Energy]:
        return iter(self.gpus)

    def __contains__(self, gpu: object) -> bool:
        return gpu in self._gpus

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._ended:
            raise TypeError("only a measurement that has ended can be pickled or copied")
        ended = collections.deque((child for child in list(self.children) if child._ended), KEPT)
        state = {"_settled": self._report(), "_gpus": self._gpus, "_ended": True, "children": ended}
        return Measurement, (self.name, None, None, bool, None), state

    @property
    def seconds(self) -> float:
        """From its start to its end."""
        return float(self._report()["seconds"])

    @property
    def joules(self) -> float | None:
        """The sum over the GPUs whose energy is known; None if there is none. See `complete`."""
        return self._total("joules")

    @property
    def joules_low(self) -> float | None:
        """The bounds cover sampling, and not the error of the GPU's own sensor."""
        return self._total("joules_low")

    @property
    def joules_high(self) -> float | None:
        """See `joules_low`."""
        return self._total("joules_high")

    @property
    def mean_watts(self) -> float | None:
        """The joules over the seconds."""
        return self._total("mean_watts")

    @property
    def complete(self) -> bool:
        """Whether the energy of every GPU is known."""
        entries = self._entries(self._report())
        return bool(entries) and all(
            one["joules"] is not None or one.get("counted_elsewhere") for one in entries
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on what to know, such as why an energy is unknown."""
        return self._notes(self.gpus)

    def to_dict(self) -> dict[str, Any]:
        """Its figures and its children's as plain data, with each GPU as in `gpukeel measure --json`."""
        report = self._report()
        totals = {
            key: self._total(key, report) for key in ("joules", "joules_low", "joules_high", "mean_watts")
        }
        inner = [child.to_dict() for child in list(self.children)]
        return {
            "name": self.name,
            "seconds": report["seconds"],
            **totals,
            "gpus": self._entries(report),
            "children": inner,
        }

    def __repr__(self) -> str:
        if self._window is None and self._settled is None or self._is_foreign():
            return f"<Measurement {self.name!r}, not started in this process>"
        return "\n".join([as_text(self._rows()), *map(printable, self.notes)])

    def _repr_html_(self) -> str | None:
        if self._window is None and self._settled is None or self._is_foreign():
            return None
        return as_html(self._rows()) + (
            as_html([["Notes"], *([note] for note in self.notes)]) if self.notes else ""
        )

    def _settle(self) -> None:
        """Lets go of the sampler, if it has ended."""
        if self._ended:
            self._report()

    def _is_foreign(self) -> bool:
        window = self._window
        return window is not None and window.meter.is_inherited

    def _report(self) -> dict[str, Any]:
        window, had_ended = self._window, self._ended
        if self._settled is not None:
            return self._settled
        if window is None:
            raise RuntimeError("the measurement has not been started")
        if window.meter.is_inherited:
            raise Error(
                "this measurement belongs to the process from before the fork; make another here",
                "bad_argument",
            )
        report = document(c.gpukeel_window_json, window.meter, window.number)
        if had_ended:
            self._settled, self._window = report, None
        return report

    def _entries(self, report: dict[str, Any]) -> list[dict[str, Any]]:
        return [dict(report["gpus"][gpu.index]) for gpu in self._gpus]

    def _energies(self, report: dict[str, Any]) -> list[Energy]:
        return [
            Energy(gpu, *(one[field.name] for field in fields(Energy)[1:]))
            for gpu, one in zip(self._gpus, self._entries(report))
        ]

    def _total(self, key: str, report: dict[str, Any] | None = None) -> float | None:
        known = [one[key] for one in self._entries(report or self._report()) if one[key] is not None]
        return float(sum(known)) if known else None

    @staticmethod
    def _notes(figures: list[Energy]) -> list[str]:
        return (
            [f"GPU {one.gpu.index}: {note}" for one in figures for note in one.notes]
            if figures
            else ["There is no GPU to measure."]
        )

    def _rows(self) -> Rows:
        def cells(one: Any) -> list[str]:
            if one.joules is None:
                return ["unknown", "", ""]
            return [
                amount(one.joules, "J"),
                f"{amount(one.joules_low, '')} to {amount(one.joules_high, 'J')}",
                amount(one.mean_watts, "W"),
            ]

        rows = [
            ["", "Time", "Energy", "Bounds", "Mean", "Method"],
            [self.name or "Total", amount(self.seconds, "s"), *cells(self), ""],
        ]
        rows += [
            [f"  GPU {one.gpu.index} {one.gpu.name}", "", *cells(one), one.method or ""] for one in self.gpus
        ]
        inner = [child for child in list(self.children) if not child._is_foreign()]
        rows += [
            [f"  {child.name or 'window'}", amount(child.seconds, "s"), *cells(child), ""]
            for child in inner[-10:]
        ]
        return rows + [[f"  and {len(inner) - 10} earlier", *[""] * 5]] * (len(inner) > 10)


@overload
def measure(name: Callable[Arguments, Result], /) -> Measured[Arguments, Result]: ...
@overload
def measure(
    name: str = "",
    *,
    gpus: Iterable[int | str | Gpu] | int | str | Gpu | None = None,
    sync: str | bool | Callable[[], object] | None = "torch",
    machine: Machine | None = None,
    on_end: Callable[[Measurement], object] | None = None,
) -> Measurement: ...
def measure(
    name: Any = "",
    *,
    gpus: Iterable[int | str | Gpu] | int | str | Gpu | None = None,
    sync: str | bool | Callable[[], object] | None = "torch",
    machine: Machine | None = None,
    on_end: Callable[[Measurement], object] | None = None,
) -> Any:
    """Measures the GPUs' energy, in a `with` block or as a decorator. Windows may nest and overlap.

    gpus: which ones, as Gpu objects or by index, PCI address or UUID; by default all. An index is not a runtime's
        ordinal: use gpu_for() for that. A figure is the whole GPU's, whoever else uses it.
    sync: what to wait for at both ends, as GPU work runs behind the program. "torch" waits for PyTorch if it has
        started a GPU, and "jax" for JAX's arrays. It may be a function, or None.
    on_end: called with the Measurement when it has ended; `print` will do.
    """
    if not isinstance(name, str) and not callable(name):
        raise TypeError(f"the first argument is a name; for GPUs, say gpus={name!r}")
    wanted = None if gpus is None else [gpus] if isinstance(gpus, (int, str, Gpu)) else list(gpus)
    made = Measurement("" if callable(name) else name, machine, wanted, _frameworks.waiter(sync), on_end)
    return made(name) if callable(name) else made

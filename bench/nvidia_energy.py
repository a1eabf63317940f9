"""On a machine with an NVIDIA GPU and PyTorch: sets the meter beside NVML's raw counter, and tries short bursts.

usage: nvidia_energy.py PATH/TO/libgpukeel.so
"""

import ctypes
import importlib
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

BURSTS = 40
TRAIN = 100


class Energy(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_double) for name in ("seconds", "joules", "low", "high", "peak")),
        ("method", ctypes.c_int),
    ]


def open_meter(path: str) -> Callable[[Callable[[], None]], Energy]:
    library = ctypes.CDLL(path)
    machine, meter = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.gpukeel_open(None, ctypes.byref(machine)) == 0
    assert library.gpukeel_meter_open(machine, ctypes.byref(meter)) == 0

    def measure(work: Callable[[], None]) -> Energy:
        window, energy = ctypes.c_uint64(), Energy()
        library.gpukeel_window_begin(meter, b"", ctypes.byref(window))
        work()
        library.gpukeel_window_end(meter, window)
        assert library.gpukeel_window_energy(meter, window, ctypes.c_size_t(0), ctypes.byref(energy)) == 0
        return energy

    return measure


def open_raw_counter() -> Callable[[], float]:
    nvml, device, millijoules = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0

    def read() -> float:
        assert nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules)) == 0
        return millijoules.value / 1000

    return read


def verdict(figures: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {figures}", flush=True)
    return met


def main() -> int:
    torch: Any = importlib.import_module("torch")
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)

    def multiply(times: int) -> None:
        for _ in range(times):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()

    multiply(10)
    start = time.perf_counter()
    multiply(20)
    in_a_burst = round(0.05 / ((time.perf_counter() - start) / 20))
    measure, raw = open_meter(sys.argv[1]), open_raw_counter()
    time.sleep(1)

    counted: list[float] = []

    def long_load() -> None:
        counted.append(raw())
        until = time.perf_counter() + 10
        while time.perf_counter() < until:
            multiply(in_a_burst)
        counted.append(raw())

    long = measure(long_load)
    theirs, step = counted[1] - counted[0], long.joules / long.seconds * 0.1
    figures = f"10 s load: {long.joules:.1f} J ({long.low:.1f} to {long.high:.1f}), method {long.method}; raw {theirs:.1f} J"
    results = [verdict(figures, abs(long.joules - theirs) <= 0.01 * theirs + step)]

    time.sleep(5)
    bursts = []
    for _ in range(BURSTS):
        time.sleep(random.uniform(0.3, 0.4))
        bursts.append(measure(lambda: multiply(in_a_burst)))
    joules = [one.joules for one in bursts]
    mean, deviation = statistics.mean(joules), statistics.stdev(joules)
    print(
        " ".join(f"{one.joules:.1f}" for one in bursts),
        f"; the last: {bursts[-1].low:.1f} to {bursts[-1].high:.1f}",
    )
    figures = f"{BURSTS} bursts of {bursts[-1].seconds * 1e3:.0f} ms: {mean:.1f} J, deviation {deviation / mean:.1%}"
    results.append(verdict(figures, min(joules) > 0 and deviation < 0.05 * mean))

    # With pauses, each burst starts from idle as a single one does. Without, the power cap holds the clocks down.
    pause = 0.15
    idle = measure(lambda: time.sleep(3))
    paused: list[float] = []

    def train() -> None:
        for _ in range(TRAIN):
            multiply(in_a_burst)
            start = time.perf_counter()
            time.sleep(pause)
            paused.append(time.perf_counter() - start)

    each = (measure(train).joules - idle.joules / idle.seconds * sum(paused)) / TRAIN
    results.append(
        verdict(
            f"a train of {TRAIN}, less its pauses at idle power: {each:.1f} J each",
            abs(mean / each - 1) < 0.1,
        )
    )
    each = measure(lambda: multiply(in_a_burst * TRAIN)).joules / TRAIN
    print(f"       the same work without pauses: {each:.1f} J each")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

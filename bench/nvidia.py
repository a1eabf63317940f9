"""On a machine with an NVIDIA GPU: sets gpukeel's answers and speed beside nvidia-smi's.

usage: nvidia.py PATH/TO/gpukeel
"""

import json
import statistics
import subprocess
import sys
import time
from typing import Any, Optional

MIB = 1 << 20
RUNS = 15

# nvidia-smi's field: our metric, our units in one of theirs, and how far apart two moments may be.
READINGS = {
    "power.draw.instant": ("power", 1, 15),
    "power.draw.average": ("power_average", 1, 15),
    "enforced.power.limit": ("power_cap", 1, 0),
    "power.default_limit": ("power_cap_default", 1, 0),
    "power.min_limit": ("power_cap_min", 1, 0),
    "power.max_limit": ("power_cap_max", 1, 0),
    "temperature.gpu": ("temperature_edge", 1, 1),
    "temperature.memory": ("temperature_memory", 1, 1),
    "utilization.gpu": ("busy", 1, 5),
    "utilization.memory": ("busy_memory", 1, 5),
    "memory.total": ("memory_total", MIB, 1),
    "memory.used": ("memory_used", MIB, 1),
    "memory.reserved": ("memory_reserved", MIB, 1),
    "clocks.sm": ("clock_gfx", 1e6, 60),
    "clocks.mem": ("clock_memory", 1e6, 0),
    "clocks.video": ("clock_video", 1e6, 60),
    "fan.speed": ("fan_duty", 1, 2),
}

# All that any program pays before and after its first question to NVML.
NVML_START = """
import ctypes, time
start = time.perf_counter()
nvml = ctypes.CDLL("libnvidia-ml.so.1")
assert nvml.nvmlInit_v2() == 0
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(ctypes.c_void_p())) == 0
print(time.perf_counter() - start)
"""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def smi(query: str, fields: list[str]) -> list[dict[str, str]]:
    lines = output("nvidia-smi", f"--query-{query}={','.join(fields)}", "--format=csv,noheader,nounits")
    return [dict(zip(fields, line.split(", "))) for line in lines.splitlines()]


def number(text: str) -> Optional[float]:
    return None if "N/A" in text or "Not" in text else float(text)


def show(what: str, ours: object, theirs: object, agree: bool) -> bool:
    print(f"  {what:22}{ours!s:>44} {theirs!s:>44}{'' if agree else '  DIFFERENT'}")
    return agree


def compare_readings(gpukeel: str, gpu: dict[str, Any]) -> list[bool]:
    """nvidia-smi's value must lie between ours from just before and just after."""

    def ours() -> Any:
        return json.loads(output(gpukeel, "metric", "--json", "-g", gpu["uuid"]))["gpus"][0]["readings"]

    before = ours()
    theirs = next(row for row in smi("gpu", ["uuid", *READINGS]) if row["uuid"] == gpu["uuid"])
    after = ours()
    results = []
    for field, (metric, unit, slack) in READINGS.items():
        values = [one[metric]["value"] / unit for one in (before, after) if one[metric]["value"] is not None]
        value = number(theirs[field])
        agree = (
            not values
            if value is None
            else bool(values) and min(values) - slack <= value <= max(values) + slack
        )
        results.append(
            show(metric, [round(one, 2) for one in values] or before[metric]["why"], theirs[field], agree)
        )
    return results


def compare_identity(gpu: dict[str, Any]) -> list[bool]:
    expected = {
        "name": gpu["name"],
        "pci.bus_id": gpu["pci_address"].upper().zfill(16),
        "compute_cap": f"{gpu['target'][3:-1]}.{gpu['target'][-1]}",
        "driver_version": gpu["driver_version"],
        "vbios_version": gpu["firmware"]["vbios"],
        "clocks.max.sm": str(gpu["max_clock_hz"] // 10**6),
        "ecc.errors.corrected.volatile.total": str(gpu["ecc"]["corrected"]).replace("None", "[N/A]"),
    }
    theirs = next(row for row in smi("gpu", ["uuid", *expected]) if row["uuid"] == gpu["uuid"])
    return [show(field[:21], ours, theirs[field], ours == theirs[field]) for field, ours in expected.items()]


def compare_processes(gpukeel: str) -> bool:
    found = json.loads(output(gpukeel, "ps", "--json"))["processes"]
    ours = sorted((row["pid"] or row["host_pid"], (row["memory_bytes"] or 0) // MIB) for row in found)
    listed = smi("compute-apps", ["pid", "used_memory"])
    theirs = sorted((int(row["pid"]), int(number(row["used_memory"]) or 0)) for row in listed)
    return show("processes", ours, theirs, set(theirs) <= set(ours))


def compare_speed(gpukeel: str) -> bool:
    fields = "pci.bus_id,name,compute_cap,power.draw,temperature.gpu,memory.used,memory.total,utilization.gpu"
    commands = {
        "gpukeel list": [gpukeel, "list"],
        "nvidia-smi": ["nvidia-smi"],
        "nvidia-smi, same columns": ["nvidia-smi", f"--query-gpu={fields}", "--format=csv"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in [*commands, "NVML's own start"]}
    for _ in range(RUNS):  # In turns, so that a busy moment costs all alike.
        for name, command in commands.items():
            start = time.perf_counter()
            output(*command)
            seconds[name].append(time.perf_counter() - start)
        seconds["NVML's own start"].append(float(output(sys.executable, "-c", NVML_START)))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"  {name:26}{median * 1e3:8.1f} ms")
    return medians["gpukeel list"] < medians["nvidia-smi"]


def main() -> int:
    gpukeel = sys.argv[1]
    results = []
    for gpu in json.loads(output(gpukeel, "info", "--json"))["gpus"]:
        if gpu["vendor"] == "nvidia" and gpu["uuid"]:
            print(f"{gpu['pci_address']:24}{'gpukeel':>44} {'nvidia-smi':>44}")
            results += compare_identity(gpu) + compare_readings(gpukeel, gpu)
    if not results:
        print("gpukeel found no NVIDIA GPU that answers", file=sys.stderr)
        return 2
    results.append(compare_processes(gpukeel))
    if "--no-timing" not in sys.argv:
        print(f"Median of {RUNS} runs")
        results.append(compare_speed(gpukeel))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

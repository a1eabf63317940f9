"""On a machine with an NVIDIA GPU, PyTorch and the wheel: measures a real workload beside NVML's own counter, and
shares a tensor with another process."""

import ctypes
import importlib
import multiprocessing
import sys
import time
from typing import Any

gpukeel: Any = importlib.import_module("gpukeel")
torch: Any = importlib.import_module("torch")


def counted_joules() -> float:
    nvml, device, millijoules = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules))
    return millijoules.value / 1e3


def add_one(token: bytes) -> None:
    torch.cuda.init()
    torch.as_tensor(gpukeel.Import(token), device="cuda").view(torch.float32).add_(1)
    torch.cuda.synchronize()


def measure_in_fork() -> None:
    with gpukeel.measure(sync=None) as idle:
        time.sleep(0.5)
    assert idle.joules > 0


def succeeds(how: str, work: Any, *arguments: object) -> bool:
    context: Any = multiprocessing.get_context(how)
    worker = context.Process(target=work, args=arguments)
    worker.start()
    worker.join(60)
    return bool(worker.exitcode == 0)


def main() -> int:
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    gpu = gpukeel.gpu_for(matrix)
    print(gpu.machine, gpukeel.doctor(), sep="\n")
    with gpukeel.measure():  # The meter and cuBLAS have started after this.
        matrix @ matrix
    before = counted_joules()
    with gpukeel.measure("all", gpus=gpu) as whole:
        for name in ("first", "second"):
            with gpukeel.measure(name):
                for _ in range(3000):
                    matrix @ matrix
    theirs = counted_joules() - before
    print(whole, f"NVML's counter: {theirs:.0f} J", sep="\n")
    numbers = torch.arange(1000, device="cuda", dtype=torch.float32)
    with gpukeel.Export(numbers[10:]) as offered:
        shared = succeeds("spawn", add_one, offered.token)
    results = {
        "energy within 3% of the counter": abs(whole.joules / theirs - 1) < 0.03,
        "the parts add up": abs(sum(one.joules for one in whole.children) / whole.joules - 1) < 0.03,
        "the device is found": gpu == gpukeel.gpu_for(torch.device("cuda")) == gpukeel.gpu_for(0),
        "a tensor is shared": shared and numbers[9:11].tolist() == [9, 11],
        "a forked child measures": succeeds("fork", measure_in_fork),
        "PyTorch runs here": gpukeel.check("torch", gpu=gpu)["verdicts"][0]["runs"] == "yes",
    }
    for what, right in results.items():
        print("ok   " if right else "WRONG", what)
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs the doctor on a healthy NVIDIA machine, and on failures that are made there without harming it.

usage: nvidia_doctor.py GPUKEEL
"""

import json
import subprocess
import sys

HOLD = "import sys, torch; x = torch.ones(2**31, device='cuda'); print(flush=True); sys.stdin.read()"
SMALL = "import torch; print(torch.ones(9, device='cuda').sum())"
HUGE = "import torch; torch.ones(2**38, device='cuda')"
CASES: list[tuple[list[str], str, list[str]]] = [
    ([], "fine", []),
    (["--probe"], "fine", []),
    (["--expect", "gpus=1"], "fine", []),
    (["--expect", "gpus=99"], "fault", ["gpu-missing"]),
    (["--", sys.executable, "-c", SMALL], "fine", []),
    (["--", "CUDA_VISIBLE_DEVICES=99", sys.executable, "-c", SMALL], "fault", ["visible-devices-conflict"]),
    (["--", sys.executable, "-c", HUGE], "unknown", []),
]


def agrees(arguments: list[str], answer: str, causes: list[str], text: bytes = b"") -> bool:
    done = subprocess.run(
        [sys.argv[1], "doctor", "--json", *arguments], input=text, capture_output=True, check=False
    )
    found = json.loads(done.stdout)
    right = (found["answer"], [one["id"] for one in found["findings"] if one["severity"] == "fault"]) == (
        answer,
        causes,
    )
    print(
        "ok   " if right else "WRONG",
        " ".join(arguments),
        "->",
        found["verdict"],
        *found["probed"],
        flush=True,
    )
    if not right:
        print(done.stdout.decode())
    return right


def main() -> int:
    results = [agrees(*case) for case in CASES]
    with subprocess.Popen(
        [sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout is not None and holder.stdout.readline()
        results.append(agrees([], "fine", []))  # Memory that a process holds is no leak.
        for words in (
            ["nvidia-smi"],
            ["nvidia-smi", "-q"],
            ["nvidia-smi", "nvlink", "-s"],
            [sys.executable, "-m", "torch.utils.collect_env"],
        ):
            print(*words, end=": ")
            results.append(
                agrees(["-"], "unknown", [], subprocess.run(words, capture_output=True, check=False).stdout)
            )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

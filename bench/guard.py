"""Measures what the guard costs a program, beside the same program without it.

usage: guard.py BUILD_FOLDER
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import PLAIN, SUPPORT, verdict

CALLS = """
#include <stdio.h>
#include <time.h>
int hipGetLastError(void);
int main(void) {
  struct timespec start, end;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (int i = 0; i < 10000000; ++i) hipGetLastError();
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  printf("%f", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / 1e7);
}
"""
# Two runs of one program differ by about this much.
NOISE = 1.05


def compiled(output: Path, source: str, *more: str) -> str:
    subprocess.run(
        ["cc", "-O2", "-x", "c", "-", "-x", "none", *more, "-o", output], input=source, text=True, check=True
    )
    return str(output)


def start_seconds(program: str, variables: dict[str, str]) -> float:
    start = time.perf_counter()
    os.waitpid(os.posix_spawn(program, [program], variables), 0)
    return time.perf_counter() - start


def medians(rounds: list[list[float]]) -> list[float]:
    return [statistics.median(one[i] for one in rounds) for i in range(2)]


def main() -> int:
    launcher = [str(Path(sys.argv[1]) / "bin/gpukeel"), "guard", "--bridge", "--"]
    lines = subprocess.check_output([*launcher, "/usr/bin/env"], env=PLAIN, text=True).splitlines()
    guarded = dict(line.split("=", 1) for line in lines)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        empty = compiled(folder / "empty", "int main(void) { return 0; }")
        rounds = [[start_seconds(empty, one) for one in (PLAIN, guarded)] for _ in range(2001)]
        bare, ours = medians(rounds)
        figures = f"{ours * 1e3:.2f} ms against {bare * 1e3:.2f} ms, {ours / bare:.2f} times"
        met = verdict("an empty program's start under the guard, at most doubled", figures, ours <= 2 * bare)

        sources = [str(SUPPORT / f"vram/{one}.c") for one in ("hip", "rocr", "vram")]
        caller = compiled(
            folder / "caller", CALLS, compiled(folder / "libamdhip64.so", "", "-shared", "-fPIC", *sources)
        )
        rounds = [
            [float(subprocess.check_output([caller], env=one)) for one in (PLAIN, guarded)] for _ in range(41)
        ]
        bare, ours = medians(rounds)
        figures = f"{ours:.2f} ns against {bare:.2f} ns, {ours / bare:.2f} times"
        met &= verdict("a call of the runtime that is not hooked, no slower", figures, ours <= NOISE * bare)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

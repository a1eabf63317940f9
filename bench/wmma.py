"""Counts the instructions in the K loops of the wave-matrix examples. These are not timings.

usage: wmma.py [CLANG]
"""

import re
import sys

from amd_assembly import Kernel, example_kernels, multiplies
from compare import verdict

# rocWMMA 1.5.0's simple_hgemm, by clang 19 with -O3.
ROCWMMA_LOOPS = {"gfx90a": 15, "gfx942": 11, "gfx1100": 37}
VECTOR_BUILDS = [
    ("gfx906",),
    ("gfx906", "-DGPUKEEL_WMMA_LANES=32"),
    ("gfx1030",),
    ("gfx1030", "-DGPUKEEL_WMMA_SHARE=4"),
    ("gfx1010",),
    ("gfx900",),
]


def share(kernel: Kernel) -> float:
    return multiplies(kernel.loop) / sum(line.startswith("v_") for line in kernel.loop)


def figures(kernel: Kernel) -> str:
    reads = [
        re.match(r"(?:ds_read|global_load)(2?)(?:st64)?_(?:b(\d+)|dwordx(\d))?", line) for line in kernel.loop
    ]
    words = sum((2 if read[1] else 1) * int(read[3] or int(read[2] or 32) // 32) for read in reads if read)
    return (
        f"{share(kernel):.1%} multiplies, {words / multiplies(kernel.loop):.2f} dwords read for each, "
        f"{kernel.vgprs} VGPRs, {kernel.scratch} B of scratch"
    )


def main() -> int:
    clang = sys.argv[1] if len(sys.argv) > 1 else "clang++-19"
    met = True
    for target, *flags in VECTOR_BUILDS:
        kernels = example_kernels(target, clang, *flags)
        for name, kernel in kernels.items():
            what = " ".join([target, *flags, name])
            if name == "tuned_gemm" and target in ("gfx906", "gfx1030"):
                good = share(kernel) >= 0.95 and kernel.vgprs <= 128 and not kernel.scratch
                met &= verdict(f"{what}, 95% and 128 VGPRs", figures(kernel), good)
            else:
                print(f"       {what}: {figures(kernel)}")
    for target, theirs in ROCWMMA_LOOPS.items():
        loop = example_kernels(target, clang)["simple_gemm"].loop
        ours = len(loop) / multiplies(loop)
        met &= verdict(
            f"{target} simple_gemm, no more than rocWMMA", f"{ours:g} against {theirs}", ours <= theirs
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

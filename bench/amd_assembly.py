"""Compiles HIP without its headers, and reads the kernels out of the assembly."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
MULTIPLY = re.compile(r"v_(dual_)?(dot[24]|mfma|wmma|fma_mix|mad_mix|fmac?_f32|pk_fma)")


@dataclass
class Kernel:
    instructions: list[str]
    loop: list[str]  # The loop with the most multiplies, and the loops inside it.
    vgprs: int
    scratch: int


def compile_command(target: str, clang: str, *flags: str | Path) -> list[str]:
    bare = ["-x", "hip", "-std=c++17", "-nogpuinc", "-nogpulib", "--cuda-device-only", "-O3", "-S", "-o", "-"]
    return [clang, *bare, f"--offload-arch={target}", f"-I{PROJECT / 'include'}", *map(str, flags)]


def is_instruction(line: str) -> bool:
    return re.match(r"[a-z]\w+( |$)", line) is not None


def multiplies(lines: list[str]) -> int:
    return sum(1 for line in lines if MULTIPLY.match(line))


def busiest_loop(lines: list[str]) -> list[str]:
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    loops = [
        lines[labels[line.split()[-1]] : number + 1]
        for number, line in enumerate(lines)
        if re.match(r"s_c?branch", line) and labels.get(line.split()[-1], number) < number
    ]
    busiest: list[str] = max(loops, key=lambda loop: (multiplies(loop), len(loop)), default=[])
    return list(filter(is_instruction, busiest))


def kernels_in(assembly: str) -> dict[str, Kernel]:
    """By their mangled names."""
    pattern = r"^(\w+):\s+; @\1\n(.*?)^\.Lfunc_end.*?; NumVgprs: (\d+).*?; ScratchSize: (\d+)"
    kernels = {}
    for name, body, vgprs, scratch in re.findall(pattern, assembly, re.MULTILINE | re.DOTALL):
        lines = [line.split(";")[0].strip() for line in body.splitlines()]
        kernels[name] = Kernel(
            list(filter(is_instruction, lines)), busiest_loop(lines), int(vgprs), int(scratch)
        )
    return kernels


def example_kernels(target: str, clang: str, *flags: str) -> dict[str, Kernel]:
    names = ("simple_gemm", "tuned_gemm", "plain_gemm", "attention")
    source = "".join(f'#include "{name}.hpp"\n' for name in names)
    command = compile_command(target, clang, f"-I{PROJECT / 'examples/wmma'}", *flags, "-")
    found = kernels_in(
        subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    return {name: next(kernel for mangled, kernel in found.items() if name in mangled) for name in names}

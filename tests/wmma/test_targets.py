"""The wave-matrix header in the GPUs' compilers: the instructions that come out, and the errors."""

import functools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import hip_runtime
from support.cuda_code import cuda_tool
from support.device_library import library_flags
from support.gpu_code import scratch_folder, tool
from support.harness import PROJECT, SANITIZED, flowing, program, run, run_json

sys.path.append(str(PROJECT / "bench"))
from amd_assembly import MULTIPLY, compile_command, example_kernels, kernels_in  # noqa: E402

pytestmark = pytest.mark.skipif(SANITIZED, reason="a GPU's code has no sanitizers")
HERE = PROJECT / "tests/wmma"
COMPAT = f"-I{PROJECT}/include/gpukeel/wmma/compat"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]

DOTS = "dot2_f32_f16 dot4_i32_i8 fmac?_f32"
DPP = "dot2c_f32_f16_dpp dot4c_i32_i8_dpp fmac_f32_dpp"
MFMA = "mfma_f32_16x16x16_?f16 mfma_f32_32x32x8_?f16 mfma_f32_16x16x4_?f32 mfma_f32_32x32x2_?f32 "
WMMA = "wmma_f32_16x16x16_f16 wmma_f32_16x16x16_bf16 wmma_i32_16x16x16_iu8 (dual_)?fmac?_f32"
INSTRUCTIONS = {
    "gfx900 gfx902 gfx90c gfx9-generic": "fma_f32",
    "gfx906": DOTS,
    "gfx1010 gfx1013 gfx10-1-generic": "fma_mix(lo|hi)?_f(32|16) fmac?_f32",
    "gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic": DPP,
    "gfx908": MFMA + "mfma_f32_16x16x8bf16 mfma_f32_32x32x4bf16 mfma_i32_16x16x16i8 mfma_i32_32x32x8i8",
    "gfx90a": MFMA
    + "mfma_f32_16x16x16bf16_1k mfma_f32_32x32x8bf16_1k mfma_i32_16x16x16i8 mfma_i32_32x32x8i8",
    "gfx942": MFMA + "mfma_f32_16x16x16_bf16 mfma_f32_32x32x8_bf16 mfma_i32_16x16x32_i8 mfma_i32_32x32x16_i8",
    "gfx950": MFMA
    + "mfma_f32_16x16x32_f16 mfma_f32_16x16x16_bf16 mfma_f32_32x32x16_bf16 mfma_i32_16x16x64_i8 "
    "mfma_i32_32x32x16_i8",
    "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic gfx1200 gfx1201 gfx12-generic": WMMA,
}
EXPECTED = {target: wanted.split() for targets, wanted in INSTRUCTIONS.items() for target in targets.split()}
POOL = ThreadPoolExecutor(2)


def clang_for(target):
    return program("clang++-22" if target in ("gfx950", "gfx1153") or "generic" in target else "clang++-19")


@functools.cache
def assembly_of(target, *flags):
    return POOL.submit(
        tool, *compile_command(target, clang_for(target), COMPAT, *STRICT, *flags, HERE / "shapes.hip")
    )


def check_instructions(assembly, wanted):
    kernels = kernels_in(assembly).values()
    assert len(kernels) == 9 and not any(kernel.scratch for kernel in kernels)
    lines = [line for kernel in kernels for line in kernel.instructions]
    found = {line.split()[0] for line in lines if MULTIPLY.match(line)}
    assert all(any(re.match(f"v_{one}", name) for name in found) for one in wanted), found
    assert all(re.match(f"v_({'|'.join(wanted)})", name) for name in found), found
    assert not any(re.match("ds_|s_swappc", line) for line in lines) and "hostcall" not in assembly


@pytest.mark.parametrize("target", EXPECTED)
def test_each_target_gets_its_instructions_without_scratch_or_hostcall(target):
    started = {name: assembly_of(name) for name in EXPECTED}
    check_instructions(started[target].result(), EXPECTED[target])


def test_logical_waves_of_32_lanes_use_dots():
    check_instructions(assembly_of("gfx906", "-DGPUKEEL_WMMA_LANES=32").result(), DOTS.split())
    check_instructions(
        assembly_of("gfx942", "-DGPUKEEL_WMMA_LANES=32").result(), ["dot2", "dot4", "(pk_)?fmac?_f32"]
    )


def test_support_points_to_the_header_where_it_compiles():
    answers = {
        one["target"]: one["libraries"][0] for one in run_json("support", "rocwmma", "--all")["targets"]
    }
    for target, answer in answers.items():
        if target in EXPECTED:
            assert bool(answer["alternative"]) == (answer["status"] != "supported"), target
    assert answers["gfx1250"]["alternative"] is None
    assert run_json("support", "rocwmma", "gfx803", status=None)["libraries"][0]["alternative"] is None
    assert "gpukeel/wmma/compat" in flowing(run("support", "mi50").stdout)


@pytest.mark.parametrize("sharers", [8, 4])
def test_each_output_row_takes_a_from_the_lane_that_holds_it(tmp_path, sharers):
    """Decodes DPP from the machine code, and follows each sum to the row at which it is stored."""
    source = """
    #include <rocwmma/rocwmma.hpp>
    using namespace rocwmma;
    ROCWMMA_KERNEL void one(const float16_t* a, const float16_t* b, volatile float* c) {
      fragment<matrix_a, 16, 16, 16, float16_t, row_major> left;
      fragment<matrix_b, 16, 16, 16, float16_t, col_major> right;
      fragment<accumulator, 16, 16, 16, float> sum{};
      load_matrix_sync(left, a, 16);
      load_matrix_sync(right, b, 16);
      mma_sync(sum, left, right, sum);
      for (unsigned i = 0; i < 8; ++i) c[i] = sum.x[i];
    }"""
    command = compile_command(
        "gfx1030", program("clang++-19"), COMPAT, f"-DGPUKEEL_WMMA_SHARE={sharers}", "-"
    )
    assembler = ["llvm-mc-19", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-filetype=obj"]
    tool(*assembler, "-o", tmp_path / "k.o", input=tool(*command, input=source))
    listing = tool("llvm-objdump-19", "-d", tmp_path / "k.o")
    stored = re.findall(r"(?:flat|global)_store_dword v\S+, v(\d+)", listing)
    sources = {}
    for first, second in re.findall(r"v_dot2c_f32_f16_dpp .*: ([0-9A-F]{8}) ([0-9A-F]{8})", listing):
        first, second, bits = int(first, 16), int(second, 16), 3 if sharers == 8 else 2
        # 0xe9 is DPP8. 0xfa is DPP16: quad_perm is a control below 0x100, and both masks must be full.
        assert first & 0x1FF == (0xE9 if sharers == 8 else 0xFA) and (sharers == 8 or second >> 16 == 0xFF00)
        lanes = {second >> (8 + bits * i) & (sharers - 1) for i in range(sharers)}
        sources.setdefault(str(first >> 17 & 0xFF), []).append(lanes)
    assert [sources[register] for register in stored] == [[{row % sharers}] * 8 for row in range(8)]


@pytest.mark.parametrize(
    "target", ["gfx900", "gfx906", "gfx908", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1201"]
)
def test_the_examples_need_no_scratch(target):
    kernels = example_kernels(target, clang_for(target), *STRICT)
    assert {
        name: kernel.scratch for name, kernel in kernels.items() if kernel.scratch or not kernel.loop
    } == {}


def kernel_with(a="float16_t", b=None, c="float", shape="16, 16, 16", layout=", row_major"):
    return f"""
    #include <rocwmma/rocwmma.hpp>
    using namespace rocwmma;
    ROCWMMA_KERNEL void kernel(const {a}* a, const {b or a}* b, {c}* c) {{
      fragment<matrix_a, {shape}, {a}{layout}> left;
      fragment<matrix_b, {shape}, {b or a}, col_major> right;
      fragment<accumulator, {shape}, {c}> sum;
      fill_fragment(sum, 0);
      load_matrix_sync(left, a, 64);
      load_matrix_sync(right, b, 64);
      mma_sync(sum, left, right, sum);
      store_matrix_sync(c, sum, 64, mem_row_major);
    }}"""


@pytest.mark.parametrize(
    ("target", "source", "words"),
    [
        ("gfx803", kernel_with(), "this GPU target is not supported"),
        ("gfx1030 -mwavefrontsize64", kernel_with(), "leave out -mwavefrontsize64"),
        ("gfx10-3-generic -mwavefrontsize64", kernel_with(), "leave out -mwavefrontsize64"),
        ("gfx1153 -mwavefrontsize64", kernel_with(), "leave out -mwavefrontsize64"),
        ("gfx1030 -DGPUKEEL_WMMA_LANES=64", kernel_with(), "must be 32, or 64 on gfx9"),
        ("gfx1030 -DGPUKEEL_WMMA_SHARE=3", kernel_with(), "must be 1, 4 or 8"),
        ("gfx906", kernel_with("double", c="double"), "unsupported type;"),
        ("gfx942", kernel_with("uint8_t", c="int"), "unsupported type;"),
        ("gfx906", kernel_with("int8_t"), "unsupported types;"),
        ("gfx1100", kernel_with(b="bfloat16_t"), "unsupported types;"),
        ("gfx906", kernel_with(shape="8, 32, 16"), "unsupported shape"),
        ("gfx90a", kernel_with(shape="16, 16, 24"), "unsupported shape"),
        ("gfx1030", kernel_with(shape="0, 0, 0"), "unsupported shape"),
        ("gfx906", kernel_with(layout=""), "has no layout"),
        (
            "gfx906",
            kernel_with(layout=", row_major, fragment_scheduler::coop_row_major_2d<128, 2>"),
            "only moves data",
        ),
        ("host -DGPUKEEL_WMMA_MODEL=gfx803", kernel_with(), "GPUKEEL_WMMA_MODEL must be"),
        ("host", kernel_with(shape="12, 12, 16"), "unsupported shape"),
        ("host", kernel_with("double", c="double"), "unsupported type;"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_what_is_unsupported_is_one_error(target, source, words):
    name, *flags = target.split()
    host = ["g++", "-x", "c++", "-std=c++17", "-fsyntax-only"]
    command = [
        *(host if name == "host" else compile_command(name, clang_for(name))),
        COMPAT,
        *flags,
        "-",
    ]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    errors = re.findall(r" error: .*", done.stderr)
    assert done.returncode and len(errors) == 1 and "gpukeel/wmma: " in errors[0] and words in errors[0], (
        done.stderr
    )


def test_a_program_for_rocwmma_builds_with_hips_headers():
    built = scratch_folder() / "ported.o"
    hip = ["-x", "hip", "-std=c++17", "-O2", *library_flags("debian")]
    targets = "--offload-arch=gfx906,gfx1030"
    tool("clang++-19", *hip, targets, COMPAT, f"-I{PROJECT}/include", "-c", HERE / "ported.cpp", "-o", built)
    run("check", built, "--require", "gfx906,gfx1030", "--no-hostcall")


def test_the_benchmark_builds_for_the_gpu_that_is_there(emulated):
    runtime = hip_runtime.installed().libraries.parent
    variables = {"GPUKEEL_ROOT": str(emulated()), "ROCM_PATH": str(runtime), "CLANG": program("clang++-19")}
    # A wrong size, so that it ends before it looks for a GPU.
    command = [PROJECT / "examples/wmma/run.sh", "100"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.stderr == "building for gfx908\nthe size must be a multiple of 128, up to 16384\n"


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (
            "-arch=sm_80",
            {
                "m16n8k16.row.col.f32.f16",
                "m16n8k16.row.col.f32.bf16",
                "m16n8k32.row.col.s32.s8",
                "m16n8k16.row.col.s32.s8",
            },
        ),
        ("-arch=sm_75", set()),
        ("-arch=sm_90 -DGPUKEEL_WMMA_SHARE=8", set()),
    ],
)
def test_nvcc_gives_tensor_instructions_where_there_are_any(tmp_path, flags, wanted):
    source = (
        (HERE / "shapes.hip").read_text().replace("__attribute__((amdgpu_flat_work_group_size(1, 256)))", "")
    )
    (tmp_path / "k.cu").write_text(source)
    words = [
        "-std=c++17",
        *flags.split(),
        COMPAT,
        "-Werror=all-warnings",
        "-cubin",
        "-keep",
        "-Xptxas=-warn-lmem-usage",
    ]
    cuda_tool("nvcc", *words, f"-keep-dir={tmp_path}", tmp_path / "k.cu", "-o", tmp_path / "k.cubin")
    ptx = (tmp_path / "k.ptx").read_text()
    assert set(re.findall(r"mma\.sync\.aligned\.(\w+\.row\.col\.\w+\.\w+)", ptx)) == wanted
    assert ("shfl" in ptx) == ("SHARE" in flags)

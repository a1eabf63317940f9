"""The wave-matrix header on the host: every back end, against plain arithmetic and AMD's tables."""

import csv
import functools
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gpu_code import scratch_folder, tool
from support.harness import PROJECT, SANITIZED, corpus

HERE = PROJECT / "tests/wmma"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
# Each different back end. With the others' names, the same code runs.
MODELS = {
    "gfx900": 64,
    "gfx906": 64,
    "gfx906 LANES=32": 32,
    "gfx1010": 32,
    "gfx1030": 32,
    "gfx1030 SHARE=4": 32,
    "gfx908": 64,
    "gfx90a": 64,
    "gfx942": 64,
    "gfx950": 64,
    "gfx1100": 32,
    "gfx1201": 32,
    "sm_80": 32,
}
TABLES = {"gfx908": "cdna1", "gfx90a": "cdna2", "gfx942": "cdna3", "gfx1100": "rdna3", "gfx1201": "rdna4"}
FORMATS = {"f16": 1, "bf16": 2, "i8": 3, "iu8": 3}
POOL = ThreadPoolExecutor(2)


def build(source, model, include=PROJECT / "include"):
    compiler = "clang++-19" if shutil.which("clang++-19") else "g++"
    settings = [f"-DGPUKEEL_WMMA_{word}" for word in f"MODEL={model}".split()]
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZED else []
    folders = [f"-I{include}", f"-I{include}/gpukeel/wmma/compat"]
    binary = scratch_folder() / "program"
    tool(compiler, "-std=c++17", *WARNINGS, *settings, *checks, *folders, HERE / source, "-o", binary)
    return binary


def outcome(binary, *arguments, tables=None):
    variables = os.environ | ({"TABLES": "1"} if tables else {})
    done = subprocess.run(
        [binary, *arguments], input=tables, capture_output=True, text=True, env=variables, check=False
    )
    return done.returncode, done.stdout or done.stderr


@functools.cache
def run_of(model):
    def build_and_run():
        binary = build("cases.cpp", model)
        return binary, outcome(binary)

    return POOL.submit(build_and_run)


@pytest.mark.parametrize("model", MODELS)
def test_every_type_shape_and_layout_is_exact(model):
    runs = {name: run_of(name) for name in MODELS}
    assert runs[model].result()[1] == (0, f"264 right, 0 wrong, with {MODELS[model]} lanes\n")


def tables_of(family):
    """Lines for cases.cpp, from the tables of AMD's matrix instruction calculator."""
    lines = []
    for path in sorted(corpus("matrix_layouts").glob(f"{family}_v_*_[fi]32_*.csv")):
        block, depth, kind = re.search(r"_(\d+)x\d+x(\d+)_?([a-z]+\d+)", path.name).groups()
        rows = csv.DictReader(path.read_text().splitlines())
        for row in sorted(rows, key=lambda row: [int(row[key]) for key in ("lane", "vgpr", "bit_lo")]):
            place = (row["col"], row["row"]) if row["matrix"] == "B" else (row["row"], row["col"])
            lines.append([FORMATS[kind], block, depth, row["matrix"][-1], *place])
    return lines


def as_text(lines):
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


@pytest.mark.parametrize("model", TABLES)
def test_it_is_exact_with_amds_register_layouts_and_not_with_one_slot_wrong(model):
    lines, binary = tables_of(TABLES[model]), run_of(model).result()[0]
    assert outcome(binary, "product", tables=as_text(lines))[0] == 0
    for name, kind in (("f16", 1), ("bf16", 2), ("i8", 3)):
        outputs = [line for line in lines if line[:2] == [kind, "16"] and line[3] == "D"]
        outputs[5][4:], outputs[77][4:] = outputs[77][4:], outputs[5][4:]
        status, words = outcome(
            binary, f"product {name} {'i32' if kind == 3 else 'f32'} 16x16x32", tables=as_text(lines)
        )
        assert status == 1 and "0 right, 4 wrong" in words


@pytest.mark.parametrize(
    ("model", "header", "right", "wrong"),
    [
        (
            "gfx1030",
            "spread.hpp",
            "Whole::step(lane % Lanes)",
            "Whole::step((lane == 21 ? 20 : lane) % Lanes)",
        ),
        ("gfx906", "transfer.hpp", "Outer::first(lane())", "Outer::first(lane() == 40 ? 48 : lane())"),
        ("gfx1201", "plan.hpp", "Family::gfx1100 ? 1 : 8", "Family::gfx1100 ? 1 : 4"),
    ],
)
def test_a_planted_lane_error_is_caught(tmp_path, model, header, right, wrong):
    path = shutil.copytree(PROJECT / "include", tmp_path / "include") / "gpukeel/wmma/detail" / header
    assert path.read_text().count(right) == 1
    path.write_text(path.read_text().replace(right, wrong))
    status, words = outcome(build("cases.cpp", model, tmp_path / "include"), "product f16 f32 16x16x16")
    assert status == 1 and "0 right, 4 wrong" in words


@pytest.mark.parametrize("model", ["gfx906", "gfx1030"])
def test_a_program_for_rocwmma_runs(model):
    assert outcome(build("ported.cpp", model))[0] == 0


@pytest.mark.parametrize("model", ["gfx906", "gfx1030", "gfx942"])
def test_the_examples_are_right(model):
    words = tool(PROJECT / "examples/wmma/run.sh", "host", f"-DGPUKEEL_WMMA_MODEL={model}", *WARNINGS)
    assert words.count("GEMM") == words.count("exact") == 3 and "attention    right" in words


@pytest.mark.parametrize(("shift", "ldm"), [(0, 18), (2, 16)])
def test_the_model_of_nvidia_refuses_misaligned_rows(tmp_path, shift, ldm):
    (tmp_path / "skewed.cpp").write_text(f"""
    #include <gpukeel/wmma/wmma.hpp>
    using namespace gpukeel::wmma;
    alignas(16) float16_t memory[512];
    fragment<matrix_a, 16, 16, 16, float16_t, row_major> a;
    int main() {{ launch(1, 32, [] {{ load_matrix_sync(a, memory + {shift}, {ldm}); }}); }}""")
    assert "multiples of 16 bytes" in outcome(build(tmp_path / "skewed.cpp", "sm_80"))[1]


def test_the_first_program_of_the_manual_runs(tmp_path):
    source = re.search(r"```cpp\n(.*?)```", (PROJECT / "docs/wmma.md").read_text(), re.S)[1]
    (tmp_path / "first.cpp").write_text(source)
    assert outcome(build(tmp_path / "first.cpp", "gfx906")) == (0, "96\n")

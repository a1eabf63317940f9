"""The C interface and its C++ wrapper."""

import ctypes
import json
import math
import re
import shutil
import subprocess

import pytest

from support.amd import add_device, device_folder, table
from support.harness import (
    BUILD,
    COMMAND,
    LIBRARY,
    PROJECT,
    SANITIZED,
    environment,
    link,
    program,
    run_json,
    write,
)

unsanitized = pytest.mark.skipif(SANITIZED, reason="about the release build")


def set_power(folder, watts, how):
    blob = table("1.3", average_socket_power=watts)
    path = folder / "gpu_metrics"
    if how == "in place":
        path.write_bytes(blob)
    elif how == "renamed over":
        (folder.parent / "draft").write_bytes(blob)
        (folder.parent / "draft").replace(path)
    elif how == "removed first":
        path.unlink()
        path.write_bytes(blob)
    else:  # The whole folder is swapped.
        old = folder.rename(folder.with_name(f"old-{watts}"))
        shutil.copytree(old, folder, symlinks=True)
        path.write_bytes(blob)


@pytest.mark.parametrize("how", ["in place", "renamed over", "removed first", "folder swapped"])
@pytest.mark.parametrize("warm", [False, True])
def test_every_change_is_seen_on_the_next_read(emulated, library, how, warm):
    root = emulated()
    ask = library(root)
    assert ask("read 0 power") == "34 gpu_metrics 0"
    if warm:  # By now the descriptors are being kept.
        before = int(ask("files"))
        assert ask("threads 0 power") == "34"
        assert int(ask("files")) > before
    for watts in range(100, 110):
        set_power(device_folder(root, 0), watts, how)
        assert ask("read 0 power") == f"{watts} gpu_metrics 0"


def test_sleep_driver_reloads_and_removal_are_followed(emulated, library):
    root = emulated(2)
    folder = device_folder(root, 0)
    ask = library(root)
    assert ask("threads 0 power_cap") == "290"
    write(folder, {"power/runtime_status": "suspended"})
    assert ask("read 0 power_cap") == "asleep"
    write(folder, {"power/runtime_status": "active"})
    write((folder / "hwmon/hwmon1").rename(folder / "hwmon/hwmon9"), {"power1_cap": 200000000})
    assert ask("read 0 power_cap") == "200 hwmon/power1_cap 0"
    shutil.rmtree(folder)
    assert (ask("read 0 power"), ask("read 1 power")) == ("gone", "35 gpu_metrics 0")


def test_notes_and_errors_reach_the_caller(emulated, library):
    ask = library(emulated())
    assert ask("read 13:00.0 energy") == "122400 gpu_metrics 1"
    assert ask("read 0 voltage_soc") == "unsupported"
    assert ask("read 7 power").startswith('no_such_gpu: there is no GPU "7"')
    assert ask("read 0 nonsense").startswith("bad_argument")


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_examples(emulated, language):
    done = subprocess.run(
        BUILD / f"bin/example_power_{language}",
        capture_output=True,
        env=environment(GPUKEEL_ROOT=emulated(2)),
        check=True,
    )
    assert done.stdout == b"0000:13:00.0 34 W\n0000:1f:00.0 35 W\n"


@unsanitized
@pytest.mark.parametrize(
    "files",
    [
        {"gpu_metrics": table("1.3", average_socket_power=9)},
        {"gpu_metrics": table("1.9", curr_socket_power=9)},
        {"hwmon/hwmon0/power1_average": 9000000},
    ],
)
def test_a_power_read_allocates_nothing(tmp_path, files):
    add_device(tmp_path, 0x738C, files)
    done = subprocess.run(
        BUILD / "bin/count_allocations",
        capture_output=True,
        env=environment(GPUKEEL_ROOT=tmp_path),
        check=True,
    )
    in_reads, in_open = map(int, done.stdout.split())
    assert in_reads == 0 < in_open


@unsanitized
def test_misuse_is_a_status(emulated, capfd):
    c = ctypes.CDLL(str(LIBRARY))
    c.gpukeel_last_error.restype = c.gpukeel_gpu_property.restype = c.gpukeel_status_name.restype = (
        ctypes.c_char_p
    )
    machine, value, first = ctypes.c_void_p(1), ctypes.c_double(), ctypes.c_size_t(0)
    assert c.gpukeel_status_name(c.gpukeel_open(b"/no/such/root", ctypes.byref(machine))) == b"bad_input"
    assert machine.value is None and b"/no/such/root" in c.gpukeel_last_error()
    assert c.gpukeel_open(None, None) == c.gpukeel_read(None, first, 0, ctypes.byref(value)) == 100
    assert c.gpukeel_gpu_count(None) == 0 and c.gpukeel_gpu_property(None, first, 0) is None
    assert c.gpukeel_open(bytes(emulated()), ctypes.byref(machine)) == 0
    assert (
        c.gpukeel_read(machine, first, 0, None)
        == c.gpukeel_read(machine, first, -1, ctypes.byref(value))
        == 100
    )
    assert c.gpukeel_read(machine, ctypes.c_size_t(1), 0, ctypes.byref(value)) == 102 and math.isnan(
        value.value
    )
    assert [c.gpukeel_gpu_property(machine, first, n) for n in (1, 5, 99, -1)] == [
        b"amd",
        b"gfx908",
        None,
        None,
    ]
    assert c.gpukeel_status_name(77) == b"unknown_status"
    c.gpukeel_close(machine)
    c.gpukeel_close(None)
    assert capfd.readouterr() == ("", "")


def dynamic_symbols(path, which):
    return subprocess.run(
        [program("nm"), "-D", which, path], capture_output=True, text=True, check=True
    ).stdout


@unsanitized
def test_exactly_the_headers_functions_are_exported_with_a_version():
    declared = set(
        re.findall(r"\b(gpukeel_\w+)\((?!\) says)", (PROJECT / "include/gpukeel/gpukeel.h").read_text())
    )
    exported = set(re.findall(r" [A-Z] (\S+)", dynamic_symbols(LIBRARY, "--defined-only"))) - {"GPUKEEL_0.1"}
    assert exported == {f"{name}@@GPUKEEL_0.1" for name in declared}
    # A line of that file is a promise: add to it, and never change or remove one.
    assert sorted(exported) == (PROJECT / "tests/capi/exported_symbols.txt").read_text().split()
    assert "[libgpukeel.so.0]" in subprocess.check_output([program("readelf"), "-d", LIBRARY], text=True)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize(
    ("header", "standard"), [("h", "c99"), ("h", "c++17"), ("hpp", "c++17"), ("hpp", "c++20")]
)
def test_the_headers_are_clean(compiler, header, standard):
    warnings = ["-Wall", "-Wextra", "-pedantic-errors", "-Wconversion", "-Wshadow", "-Wundef", "-Werror"]
    flags = ["-x", standard[:-2], f"-std={standard}", "-fsyntax-only", "-I", PROJECT / "include", *warnings]
    subprocess.run(
        [program(compiler), *flags, "-"],
        input=f"#include <gpukeel/gpukeel.{header}>\n",
        text=True,
        check=True,
    )


@unsanitized
@pytest.mark.parametrize("path", [COMMAND, LIBRARY, LIBRARY.with_name("libgpukeel_bridge.so")])
def test_glibc_2_34_is_enough(path):
    if ctypes.CFUNCTYPE(ctypes.c_char_p)(("gnu_get_libc_version", ctypes.CDLL(None)))() != b"2.36":
        pytest.skip("only a build on Debian 12 promises that")
    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", dynamic_symbols(path, "--undefined-only")))) <= 34


def test_a_gpu_is_followed_from_one_driver_to_another(emulated, library):
    root = emulated()
    folder = device_folder(root, 0)
    aside = {name: folder.with_name(name) for name in ("gpu_metrics", "hwmon")}
    ask = library(root)
    for driver, answer in (("vfio-pci", "passed_through"), ("amdgpu", "34 gpu_metrics 0")) * 2:
        assert ask("read 0 power") != answer
        link(root, f"{folder.relative_to(root)}/driver", f"sys/bus/pci/drivers/{driver}")
        for name, place in aside.items():
            place.rename(folder / name) if driver == "amdgpu" else (folder / name).rename(place)
        assert ask("read 0 power") == answer


def test_pcie_through_the_wrapper(emulated, library):
    root = emulated()
    machine, pasted = json.loads(library(root)("pcie"))
    assert machine == run_json("pcie", "--root", root)
    assert pasted["gpus"][0]["atomics"] == "no"

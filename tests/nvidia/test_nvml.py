"""NVIDIA through NVML, on a stand-in that is compiled against NVIDIA's header."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.amd import add_device, assert_reads, brief, readings
from support.harness import (
    COMMAND,
    IN_ROOT,
    PROJECT,
    assert_snapshot_agrees,
    environment,
    missing,
    program,
    run_json,
    write,
)
from support.serving import Server, eventually


@pytest.fixture(scope="module")
def header():
    places = [*PROJECT.glob("build/conda/cuda-nvml-dev/**/nvml.h"), Path("/usr/local/cuda/include/nvml.h")]
    return next((path for path in places if path.exists()), None) or missing("nvml.h (micromamba)")


@pytest.fixture(scope="module")
def nvml(header, tmp_path_factory):
    """The variables that make the command load the stand-in."""
    folder = tmp_path_factory.mktemp("nvml")
    source = PROJECT / "tests/support/fake_nvml.c"
    subprocess.run(
        [
            program("cc"),
            "-shared",
            "-fPIC",
            "-isystem",
            header.parent,
            source,
            "-o",
            folder / "libnvidia-ml.so.1",
        ],
        check=True,
    )
    return {"LD_LIBRARY_PATH": folder}


@pytest.fixture
def live(emulated, nvml):
    """Runs the command on a machine of one MI100 and the stand-in's two GPUs, mounted on /sys."""
    root = emulated()
    folders = [
        add_device(root, 0x20B0, address=f"0000:a{i}:00.0", vendor=0x10DE, driver="nvidia") for i in range(2)
    ]

    def run(*arguments, **variables):
        command = [*IN_ROOT, root, COMMAND, *arguments, "--json"]
        done = subprocess.run(
            command, capture_output=True, env=environment(**nvml | variables), timeout=60, check=False
        )
        if done.returncode == 125:
            missing("user namespaces")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    run.root, run.folders = root, folders
    return run


def test_serve_ends_nvml_between_scrapes(live, nvml, tmp_path):
    life, expected = tmp_path / "life", powers(live("list"))
    with Server(env=nvml | {"FAKE_NVML_LIFE": life}, before=[*IN_ROOT, live.root]) as server:
        for _ in range(2):
            assert server.scrape().values("power_watts") == expected
            eventually(lambda: life.read_text().count("+") == life.read_text().count("-"))
    assert life.read_text().count("+") >= 2


def powers(document):
    return [brief(gpu["readings"])["power"] for gpu in document["gpus"]]


def test_our_declarations_are_nvidias(header):
    ours = (PROJECT / "src/host/nvml_api.hpp").read_text() + (PROJECT / "src/host/nvml_files.cpp").read_text()
    lines = [f"auto* f{i} = &{name};" for i, name in enumerate(set(re.findall(r'"(nvml[A-Z]\w+)"', ours)))]
    assert len(lines) > 40
    structs = {
        "PciInfo nvmlPciInfo_t": "pci_id:pciDeviceId bus_id:busId",
        "Memory nvmlMemory_v2_t": "version:version total:total reserved:reserved free:free used:used",
        "FanSpeed nvmlFanSpeedInfo_t": "fan:fan rpm:speed",
        "FieldValue nvmlFieldValue_t": "field:fieldId type:valueType status:nvmlReturn bits:value",
        "Process nvmlProcessInfo_t": "pid:pid memory:usedGpuMemory gpu_instance:gpuInstanceId compute_instance:computeInstanceId",
        "Attributes nvmlDeviceAttributes_t": "multiprocessors:multiprocessorCount memory_mib:memorySizeMB",
    }
    for names, members in structs.items():
        a, b = names.split()
        lines.append(f"static_assert(sizeof({a}) == sizeof({b}));")
        lines += [
            f"static_assert(offsetof({a}, {x}) == offsetof({b}, {y}));"
            for x, y in re.findall(r"(\w+):(\w+)", members)
        ]
    spelled = {"success": "NVML_SUCCESS", "version_mismatch": "NVML_ERROR_LIB_RM_VERSION_MISMATCH"}
    for name in re.findall(r"(\w+) = \d+", re.search(r"constexpr Status (.*?);", ours, re.S)[1]):
        lines.append(f"static_assert({name} == {spelled.get(name, 'NVML_ERROR_' + name.upper())});")
    arguments = {
        "power_average": "NVML_FI_DEV_POWER_AVERAGE",
        "power_instant": "NVML_FI_DEV_POWER_INSTANT",
        "temperature_memory": "NVML_FI_DEV_MEMORY_TEMP",
        "temperature": "NVML_TEMPERATURE_GPU",
        "clock_video": "NVML_CLOCK_VIDEO",
        "max_clock_sm": "NVML_CLOCK_SM",
        "max_clock_memory": "NVML_CLOCK_MEM",
        "pages_retired": "NVML_FI_DEV_RETIRED_DBE",
        "pages_pending": "NVML_FI_DEV_RETIRED_PENDING",
        "rows_remapped": "NVML_FI_DEV_REMAPPED_UNC",
        "rows_pending": "NVML_FI_DEV_REMAPPED_PENDING",
        "rows_failed": "NVML_FI_DEV_REMAPPED_FAILURE",
        "temperature_slowdown": "NVML_TEMPERATURE_THRESHOLD_SLOWDOWN",
    }
    for file, constant in arguments.items():
        lines.append(
            f'static_assert(std::ranges::find(queries, "{file}", &Query::file)->argument == {constant});'
        )
    head = '#include <algorithm>\n#include <cstddef>\n#include <nvml.h>\n#include "host/nvml_api.hpp"\nusing namespace keel::host::nvml;\n'
    command = [
        program("c++"),
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        f"-I{header.parent}",
        f"-I{PROJECT}/src",
        "-xc++",
        "-",
    ]
    done = subprocess.run(command, input=head + "\n".join(lines), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_readings(live):
    amd, whole, split = live("list")["gpus"]
    assert (amd["vendor"], whole["vendor"], whole["target"], whole["compute_units"]) == (
        "amd",
        "nvidia",
        "sm_80",
        108,
    )
    assert_reads(
        whole["readings"], power=61.5, energy=9876543210.123, busy=70, busy_memory=30, fan_speed=1234
    )
    assert_reads(whole["readings"], memory_total=40 << 30, memory_used=1 << 30, memory_reserved=1 << 29)
    assert_reads(
        whole["readings"], clock_gfx=1410e6, clock_memory=1215e6, throttle_power=1, throttle_thermal=0
    )
    assert_reads(split["readings"], power=62.5, busy="unsupported", throttle_power=0, throttle_thermal=1)


def test_an_old_driver(live):
    found = live("list", FAKE_NVML="old")["gpus"][1]["readings"]
    assert found["power"] == {"value": 60, "unit": "W", "source": "nvml/power_usage"}
    assert_reads(found, memory_used=2 << 30, memory_reserved="unsupported")


def test_mig_instances_are_partitions(live):
    (gpu,) = live("info", "--gpu", "MIG-00000001-0002")["gpus"]
    assert [(part["index"], part["gpu_instance"], part["compute_units"]) for part in gpu["partitions"]] == [
        (0, 7, 14),
        (3, 8, 28),
    ]
    assert (gpu["compute_units"], gpu["compute_partition"]) == (42, "MIG")
    assert [pool["bytes"] for pool in gpu["pools"]] == [5 << 30] * 2
    assert (gpu["ecc"]["enabled"], gpu["ecc"]["corrected"], gpu["ecc"]["uncorrected"]) == (True, 5, 1)


@pytest.mark.parametrize(("mode", "through"), [("", None), ("switch", "nvswitch")])
def test_nvlink(live, mode, through):
    to_amd, to_nvidia = live("info", FAKE_NVML=mode)["gpus"][1]["links"]
    assert (to_amd["type"], to_nvidia["type"], to_nvidia["links"], to_nvidia["through"]) == (
        "pcie",
        "nvlink",
        2,
        through,
    )


def test_processes(live):
    assert [
        (row["gpu"], row["host_pid"], row["memory_bytes"], row["partitions"])
        for row in live("ps")["processes"]
    ] == [
        (1, 4000001, 1 << 20, [0]),  # It both computes and draws.
        (1, 4000009, None, [0]),
        (2, 4000002, 1 << 20, [0]),
        (2, 4000003, 1 << 20, [3]),
    ]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("mismatch", [34, "no_library", "no_library"]),
        ("lost", [34, 61.5, "gone"]),
        ("hang", [34, 61.5, "timed_out"]),
    ],
)
def test_faults_cost_only_their_own_gpu_also_in_a_snapshot(live, tmp_path, mode, expected):
    document = live("list", "--timeout", "1s", FAKE_NVML=mode)
    assert powers(document) == expected
    live("snapshot", tmp_path / "s.tar", "--timeout", "1s", FAKE_NVML=mode)
    assert run_json("--root", tmp_path / "s.tar") == document


def test_a_sleeping_gpu_is_not_opened(live, tmp_path):
    write(live.folders[1], {"power/runtime_status": "suspended"})
    assert powers(live("list", FAKE_NVML_LOG=tmp_path / "opened")) == [34, 61.5, "asleep"]
    live("snapshot", tmp_path / "s.tar", FAKE_NVML_LOG=tmp_path / "opened")
    assert set((tmp_path / "opened").read_text().split()) == {"0000:a0:00.0"}


def test_gpus_that_sysfs_does_not_show(nvml, tmp_path):
    if run_json()["gpus"]:
        pytest.skip("this machine has GPUs of its own")
    gpus = run_json(env=nvml)["gpus"]
    assert [(gpu["pci_address"], gpu["pci_id"]) for gpu in gpus] == [
        (f"0000:a{i}:00.0", "10de:20b0") for i in range(2)
    ]
    assert_snapshot_agrees(None, tmp_path / "s.tar", env=nvml)
    assert "reboot" in run_json(env=nvml | {"FAKE_NVML": "mismatch"})["notes"][0]


def test_a_root_never_loads_the_library(live, nvml):
    assert_reads(readings(live.root, 1, env=nvml), power="not_recorded")

"""WSL2: a machine with /dev/dxg and no GPU in sysfs, and stand-ins for HIP, CUDA, AMD SMI and NVML."""

import itertools
import json
import os
import re
import subprocess
import sys
import tarfile

import pytest

from support.amd import assert_reads, brief
from support.amdsmi_header import SOURCES, STAND_IN, fake_amdsmi, header
from support.emulated_root import MARKER
from support.fake_runtimes import fake_cuda, fake_hip, fake_nvml
from support.gpu_code import hip_object, tool
from support.harness import (
    BUILD,
    COMMAND,
    IN_ROOT,
    PROJECT,
    SANITIZED,
    environment,
    flowing,
    missing,
    refusal,
    run,
    run_json,
    write,
)

BUILDS = ["port", "in-tree"]
TORCH = "env/lib/python3.12/site-packages/torch"
# By the number that marks a GPU's readings.
ADDRESSES = {1: "0000:03:00.0", 2: "0001:c3:00.0"}
IDS = {1: "a60c2956cd9dd4c5", 2: "17e0b1d2c3a4f596"}
CUDA_UUID = "GPU-01234567-89ab-cdef-0123-456789abcdef"


def described(marks, keys, chip, last):
    rows = [
        [ADDRESSES[n] if "address" in keys else "-", IDS[n] if "uuid" in keys else "-", chip, f"Card {n}"]
        + [str(last or n)]
        for n in marks
    ]
    return ";".join(map(",".join, rows))


def hip(*marks, keys="address uuid"):
    return {"FAKE_HIP": described(marks, keys, "gfx1100", 42)}


def smi(*marks, keys="address uuid", build="in-tree", fault=""):
    devices = described(marks, keys, "744c", None)
    return {"FAKE_AMDSMI": devices, "FAKE_AMDSMI_BUILD": build, "FAKE_AMDSMI_FAULT": fault}


class Wsl:
    """Runs programs with the stand-ins that the variables describe."""

    def __init__(self, root):
        self.root = root
        write(root, {MARKER: "", "dev/dxg": b""})
        (root / "sys/devices/system/cpu").mkdir(parents=True)

    def start(self, variables, *command, amdsmi=None, stdin=""):
        builders = {"FAKE_HIP": fake_hip, "FAKE_CUDA": fake_cuda, "FAKE_NVML": fake_nvml}
        folders = [build() for name, build in builders.items() if name in variables]
        folders += [amdsmi or fake_amdsmi()] if "FAKE_AMDSMI" in variables else []
        env = environment(**variables, LD_LIBRARY_PATH=":".join(map(str, folders)))
        line = [*IN_ROOT, self.root, *map(str, command)]
        done = subprocess.run(
            line, input=stdin, capture_output=True, text=True, env=env, timeout=60, check=False
        )
        if done.returncode == 125 and "namespace" in done.stderr:
            missing("user namespaces")
        assert done.returncode in (0, 1, 3), done.stderr
        return done

    def text(self, variables, *arguments, **options):
        return self.start(variables, COMMAND, *arguments, **options).stdout

    def json(self, variables, command, *arguments, **options):
        return json.loads(self.text(variables, command, "--json", *arguments, **options))

    def gpus(self, variables, *arguments, **options):
        return self.json(variables, "list", *arguments, **options)["gpus"]


@pytest.fixture
def wsl(tmp_path):
    return Wsl(tmp_path / "root")


def clocks(gpus):
    """By name, the mark of the GPU whose clock it shows, or why it has none."""
    found = {gpu["name"]: brief(gpu["readings"])["clock_gfx"] for gpu in gpus}
    return {name: clock if isinstance(clock, str) else clock / 1e9 for name, clock in found.items()}


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        (hip(1) | smi(1), []),
        (hip(1), ["wsl-no-smi"]),
        (hip(1, keys="uuid") | smi(1, keys="uuid"), ["wsl-no-bdf"]),
    ],
)
def test_the_doctor_advises_on_what_is_missing(wsl, variables, advice):
    write(
        wsl.root, {"env/pyvenv.cfg": "", f"{TORCH}/version.py": "", f"{TORCH}/lib/libhsa-runtime64.so": "dxg"}
    )
    found = wsl.json(variables | {"VIRTUAL_ENV": wsl.root / "env"}, "doctor")["findings"]
    assert [(one["id"], one["severity"]) for one in found] == [(cause, "advice") for cause in advice]


FIELDS = {
    "bdf": ("amdsmi_bdf_t", "as_uint"),
    "name": ("amdsmi_asic_info_t", "market_name"),
    "asic": ("amdsmi_asic_info_t", "vendor_id device_id rev_id num_of_compute_units target_graphics_version"),
    "power": (
        "amdsmi_power_info_t",
        "current_socket_power average_socket_power gfx_voltage soc_voltage mem_voltage",
    ),
    "power_cap": ("amdsmi_power_cap_info_t", "power_cap"),
    "activity": ("amdsmi_engine_usage_t", "gfx_activity umc_activity"),
    "clock_gfx": ("amdsmi_clk_info_t", "clk max_clk"),
    "clock_soc": ("amdsmi_clk_info_t", "clk max_clk"),
    "clock_mem": ("amdsmi_clk_info_t", "clk max_clk"),
    "pcie": (
        "amdsmi_pcie_info_t",
        "pcie_static.max_pcie_width pcie_static.max_pcie_speed pcie_metric.pcie_width pcie_metric.pcie_speed",
    ),
    "processes": ("amdsmi_proc_info_t", "pid mem"),
}
ARGUMENTS = {
    "TEMPERATURE_TYPE": "temperature_edge temperature_hotspot temperature_vram",
    "MEM_TYPE": "total_vram total_gtt used_vram used_gtt",
    "CLK_TYPE": "clock_gfx clock_soc clock_mem",
}


@pytest.mark.parametrize("source", SOURCES)
def test_our_declarations_are_amds(source, tmp_path):
    """The stand-in, which defines every function that we call, holds the signatures against the header."""
    folder, version = header(source)
    api = (PROJECT / "src/host/amdsmi_api.hpp").read_text()
    called = set(re.findall(r'"(amdsmi_\w+)"', api + (PROJECT / "src/host/amdsmi_files.cpp").read_text()))
    assert len(called) > 20 and called <= set(re.findall(r"(amdsmi_\w+)\(", STAND_IN.read_text()))

    statuses = re.findall(r"^  (\w+) = \d+,$", api, re.M)
    facts = [f"unsigned{{{name}}} == AMDSMI_STATUS_{name.upper()}" for name in statuses]
    facts += [f"{name} == AMDSMI_{name.upper()}" for name in ("init_amd_gpus", "processor_type_amd_gpu")]
    facts += ["offsetof(amdsmi_driver_info_t, driver_version) == 0", "sizeof(amdsmi_version_t) < 256"]
    facts += ["sizeof(amdsmi_proc_info_t) == process_size"] if version >= 25 else []
    for file, (struct, members) in FIELDS.items():
        query = f'find_query("{file}", {version})'
        if version < 25 and file in ("pcie", "processes"):
            facts.append(f"{query} == nullptr")
            continue
        facts.append(f"sizeof({struct}) * 4 < room_for_struct")
        for i, member in enumerate(members.split()):
            facts.append(f"{query}->fields[{i}].offset == offsetof({struct}, {member})")
            facts.append(f"{query}->fields[{i}].width == sizeof({struct}{{}}.{member})")
    for kind, files in ARGUMENTS.items():
        for file in files.split():
            facts.append(
                f'find_query("{file}", {version})->argument == AMDSMI_{kind}_{file.split("_")[1].upper()}'
            )
    lines = ["#include <amdsmi.h>", '#include "host/amdsmi_api.hpp"', "using namespace keel::host::amdsmi;"]
    write(tmp_path, {"check.cpp": "\n".join(lines + [f"static_assert({fact});" for fact in facts])})
    tool(
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        "-isystem",
        folder,
        "-I",
        PROJECT / "src",
        tmp_path / "check.cpp",
    )


@pytest.mark.parametrize(("build", "source"), [*itertools.product(BUILDS, SOURCES)])
def test_one_gpu(wsl, build, source):
    (gpu,) = wsl.gpus(hip(1) | smi(1, build=build), amdsmi=fake_amdsmi(source))
    identity = {
        name: gpu[name] for name in ("name", "pci_address", "pci_id", "uuid", "target", "compute_units")
    }
    assert list(identity.values()) == ["Card 1", ADDRESSES[1], "1002:744c", f"GPU-{IDS[1]}", "gfx1100", 84]
    values = {name: value for name, value in brief(gpu["readings"]).items() if value != "unsupported"}
    only_port = {"fan_speed": 1500, "memory_shared_total": 8 << 30, "memory_shared_used": 16 << 20}
    assert values == {
        "power": 100,
        "power_cap": 315,
        "temperature_edge": 41,
        "temperature_hotspot": 61,
        "temperature_memory": 51,
        "busy": 90,
        "busy_memory": 30,
        "memory_total": 20 << 30,
        "memory_used": 1 << 30,
        "clock_gfx": 1000e6,
        "clock_memory": 1201e6,
        "voltage_gfx": 0.85,
        "voltage_memory": 1.35,
        "fan_duty": 40,
    } | (only_port if build == "port" else {})
    assert gpu["readings"]["power"]["source"] == "amdsmi/power"
    assert gpu["readings"]["power_cap"].get("notes") == (["assumed_unit"] if build == "port" else None)


@pytest.mark.parametrize("build", BUILDS)
def test_two_gpus_have_their_own_clocks_or_none(wsl, build):
    """Every choice of keys on each side. AMD SMI's order is the other."""
    for ours, theirs in itertools.product(["address uuid", "address", "uuid", ""], repeat=2):
        gpus = wsl.gpus(hip(1, 2, keys=ours) | smi(2, 1, keys=theirs, build=build))
        shared = set(ours.split()) & set(theirs.split())
        assert clocks(gpus) == {f"Card {n}": n if shared else "unidentified" for n in (1, 2)}, (ours, theirs)
        known = ours + theirs if shared else ours
        assert [gpu["pci_address"] for gpu in gpus] == [
            ADDRESSES[n] if "address" in known else None for n in (1, 2)
        ]
        assert [gpu["uuid"] for gpu in gpus] == [f"GPU-{IDS[n]}" if "uuid" in known else None for n in (1, 2)]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (hip(1, keys="") | smi(1, keys=""), [1]),
        (hip(1, keys="") | smi(2, 1), ["unidentified"]),
        (hip(1) | smi(2), ["unidentified"]),
        (hip(1, 2) | smi(2), ["unidentified", 2]),
        (hip(1, 2, keys="") | smi(2, keys=""), ["unidentified"] * 2),
        (hip(1, 2) | smi(2, 1) | {"HIP_VISIBLE_DEVICES": "1"}, [1, 2]),
        (hip(1, keys="") | {"FAKE_AMDSMI": "-,-,164e,Raphael,2"}, ["unidentified"]),
        (hip(1, 2, keys="address") | smi(2, 1, build="port", fault="unsupported 1 device_bdf"), [1, 2]),
        (hip(1, 2) | smi(2, 1, fault="ones 1 get_gpu"), ["unidentified", 2]),
        (hip(1, keys="") | smi(2, 1, fault="error 1 processor_handles"), ["no_amd_smi"]),
        (hip(1, 2) | smi(2, 1, build="ordinary"), ["no_amd_smi"] * 2),
        (hip(1) | {"FAKE_AMDSMI": "error"}, ["no_amd_smi"]),
        (hip(1), ["no_amd_smi"]),
        (smi(2, 1), [1, 2]),
        (smi(2, 1) | {"FAKE_HIP": "crash"}, [1, 2]),
    ],
)
def test_lists_that_differ(wsl, variables, expected):
    assert clocks(wsl.gpus(variables)) == {f"Card {n}": one for n, one in enumerate(expected, 1)}


def test_keys_that_two_gpus_share_are_none(wsl):
    twins = ";".join(f"{ADDRESSES[1]},{IDS[1]},{{0}},Card {n},{n}" for n in (1, 2))
    gpus = wsl.gpus({"FAKE_HIP": twins.format("gfx1100"), "FAKE_AMDSMI": twins.format("744c")})
    assert [(gpu["pci_address"], gpu["uuid"]) for gpu in gpus] == [(None, None)] * 2
    assert set(clocks(gpus).values()) == {"unidentified"}


def test_a_runtime_that_the_program_has_started_may_hide_amd_smis_only_gpu(wsl):
    reader = BUILD / "bin/capi_reader"
    variables = (
        hip(1, 2, keys="")
        | smi(1, keys="")
        | {"HIP_VISIBLE_DEVICES": 1, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    )
    preload = f"LD_PRELOAD={fake_hip()}/libamdhip64.so.6"
    done = wsl.start(variables | {"FAKE_HIP_STARTED": 1}, "env", preload, reader, stdin="read 0 clock_gfx")
    assert done.stdout == "unidentified\n"


def test_amd_smi_that_crashes_costs_only_the_readings(wsl):
    assert list(clocks(wsl.gpus(hip(1) | smi(1) | {"FAKE_AMDSMI": "crash"})).values()) == ["no_amd_smi"]


def test_amd_smi_alone(wsl):
    variables = smi(1, keys="address", build="port") | {"FAKE_AMDSMI_COUNTER": 1, "FAKE_HIP": "error"}
    (gpu,) = wsl.gpus(variables)
    assert (gpu["target"], gpu["compute_units"], gpu["uuid"]) == ("gfx1100", 84, None)
    assert_reads(gpu["readings"], energy=61)
    text = flowing(wsl.text(variables, "info"))
    assert "only AMD SMI lists it: HIP does not work" in text and "32.0.21001.9024" in text


@pytest.mark.parametrize("kind", ["unsupported", "ones", "narrow-ones", "error"])
def test_a_fault_in_every_query_leaves_no_value(wsl, kind):
    variables = hip(1) | smi(1, build="port", fault=f"{kind} 1 _get_") | {"FAKE_AMDSMI_COUNTER": 1}
    (gpu,) = wsl.gpus(variables)
    left = {name: value for name, value in brief(gpu["readings"]).items() if value != "unsupported"}
    assert set(left.values()) == {"error": {"read_failed"}, "narrow-ones": {61}}.get(kind, set())


def test_a_library_that_lacks_functions_or_is_too_old(wsl):
    lacking = fake_amdsmi(
        without=("amdsmi_get_gpu_device_*", "amdsmi_get_power*", "amdsmi_get_processor_type")
    )
    (gpu,) = wsl.gpus(hip(1) | smi(1), amdsmi=lacking)
    assert_reads(gpu["readings"], power="unsupported", clock_gfx=1e9)
    assert "too old" in flowing(wsl.text(hip(1) | smi(1), "info", amdsmi=fake_amdsmi(version=23)))


def test_a_build_that_does_not_start_is_not_the_last_word(wsl, tmp_path):
    (tmp_path / "lib").symlink_to(fake_amdsmi())
    variables = hip(1) | smi(1) | {"ROCM_PATH": tmp_path}
    assert clocks(wsl.gpus(variables, amdsmi=fake_amdsmi(version=23))) == {"Card 1": 1}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (hip(1, 2) | smi(2, 1, fault="hang 1 clock_info"), ["timed_out", 2]),
        (hip(1, 2) | smi(2, 1, fault="hang 1 uuid"), [1, 2]),
        (hip(1) | {"FAKE_AMDSMI": "hang"}, ["timed_out"]),
    ],
)
def test_a_hang_costs_only_its_own_answers_also_in_a_snapshot(wsl, tmp_path, variables, expected):
    wsl.text(variables, "snapshot", tmp_path / "s.tar", "--timeout", "300ms")
    gpus = wsl.gpus(variables, "--timeout", "300ms")
    assert list(clocks(gpus).values()) == expected
    assert run_json("--root", tmp_path / "s.tar")["gpus"] == gpus


def test_gpus_without_addresses_stay_apart(wsl, tmp_path):
    variables = smi(1, 2, keys="") | {"FAKE_HIP": "error"}
    archive, trace, report = (tmp_path / name for name in ("s.tar", "trace.csv", "report.json"))
    wsl.text(variables, "snapshot", archive)
    for command in ("list", "info", "metric", "ps", "pcie", "map"):
        for form in ([], ["--json"]):
            assert "00:00.0" not in run(command, *form, "--root", archive, status=None).stdout, command
    assert "no GPU" in refusal("--root", archive, "--gpu", "00:00.0")
    devices = run_json("map", "--root", archive, status=None)["devices"]
    assert [device["basis"] for device in devices] == ["ambiguous"] * 2  # Only HIP knows its order.

    wsl.text(variables, "measure", "--json", "-o", report, "--trace", trace, "--", "sleep", "0.3")
    assert "00:00.0" not in trace.read_text()
    replayed = run_json("measure", "--replay", trace)
    for document in (
        json.loads(report.read_text()),
        replayed,
        run_json("measure", "--merge", report, report),
    ):
        figures = [(gpu["pci_address"], round(gpu["mean_watts"]), gpu["method"]) for gpu in document["gpus"]]
        assert figures == [(None, 100, "power"), (None, 200, "power")]


@pytest.mark.parametrize("build", [*BUILDS, "ordinary"])
@pytest.mark.parametrize("keys", ["uuid", "address", ""])
def test_a_benchmark_gets_its_own_clock_or_goes_on_without(wsl, build, keys):
    """Its device 0 is the second GPU, on AMD SMI's second socket."""
    variables = hip(1, 2, keys=keys) | smi(1, 2, keys=keys, build=build) | {"HIP_VISIBLE_DEVICES": "1"}
    steps = "hip 0 1\nstart\nstop\nfigures 0\n"
    output = wsl.start(variables, BUILD / "bin/capi_monitored", stdin=steps)
    slowest = output.stdout.splitlines()[-1].split("]")[-1].split()[3]
    assert output.returncode == 0
    if keys and build != "ordinary":
        assert float(slowest) == 2e9 and "[" not in output.stdout
    else:
        assert "nan" in slowest and output.stdout.count("[") == 1


def test_measure_goes_on_without_readings(wsl):
    done = wsl.start(hip(1) | smi(1, build="ordinary"), COMMAND, "measure", "--", "echo", "ran")
    assert done.stdout == "ran\n" and "AMD SMI's build for WSL" in flowing(done.stderr)


@pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
def test_the_library(wsl):
    script = f"""
import ctypes as c
keel, machine, value = c.CDLL("{BUILD}/lib/libgpukeel.so"), c.c_void_p(), c.c_double()
keel.gpukeel_gpu_property.restype = keel.gpukeel_status_name.restype = c.c_char_p
assert keel.gpukeel_open(None, c.byref(machine)) == 0
for gpu in map(c.c_size_t, range(keel.gpukeel_gpu_count(machine))):
    status = keel.gpukeel_status_name(keel.gpukeel_read(machine, gpu, 0, c.byref(value)))
    print(keel.gpukeel_gpu_property(machine, gpu, 2), status.decode(), value.value)
"""
    done = wsl.start(hip(1, 2, keys="uuid") | smi(2, keys="uuid"), sys.executable, "-c", script)
    assert done.stdout.splitlines() == ["None unidentified nan", "None ok 200.0"]


def test_pcie_check_and_ps_give_what_there_is(wsl):
    variables = hip(2, 1) | smi(1, 2)
    survey = wsl.json(variables, "pcie")
    gpu = survey["gpus"][0]
    assert survey["peers"][0]["peer_to_peer"] == "unknown"
    assert (gpu["atomics"], gpu["link"]["source"]) == ("unknown", "amdsmi")
    text = flowing(wsl.text(variables, "pcie"))
    assert "WSL2 shows none of the ports" in text and "x8, says AMD SMI" in text and "lspci" not in text

    for target, runs in (("gfx1100", "yes"), ("gfx906", "no")):
        verdicts = wsl.json(variables, "check", hip_object(target))["verdicts"]
        assert [verdict["runs"] for verdict in verdicts] == [runs] * 2
    # HIP's order, which is not that of the addresses.
    verdicts = wsl.json(variables | {"HIP_VISIBLE_DEVICES": "0"}, "check", hip_object("gfx1100"))["verdicts"]
    assert ["HIP_VISIBLE_DEVICES" in json.dumps(verdict) for verdict in verdicts] == [True, False], verdicts

    # The shell holds the device, and becomes the command.
    done = wsl.start(variables, "sh", "-c", f"exec 9</dev/dxg; FAKE_AMDSMI_PID=$$ exec {COMMAND} ps --json")
    found = json.loads(done.stdout)
    sizes = {process["name"]: process["memory_bytes"] for process in found["processes"]}
    assert sizes == {"gpukeel": 1 << 20, None: None}
    assert "WSL2" in found["notes"][-1] and "container" not in str(found["notes"])


def test_nvidia_without_addresses_or_nvml(wsl):
    cuda = {"FAKE_CUDA": f"0000:A0:00.0,{CUDA_UUID},89,NVIDIA RTX 4090,128"}
    with_addresses = wsl.gpus(cuda | {"FAKE_NVML": ""})
    without = wsl.gpus(cuda | {"FAKE_NVML": "no-address"})
    assert [gpu["pci_address"] for gpu in with_addresses + without] == [
        "0000:a0:00.0",
        "0000:a1:00.0",
        None,
        None,
    ]
    by_uuid = [{gpu["uuid"]: gpu["readings"] for gpu in gpus} for gpus in (with_addresses, without)]
    assert by_uuid[0] == by_uuid[1]

    amd, nvidia = wsl.gpus(cuda | hip(1) | smi(1))
    assert (nvidia["uuid"], nvidia["target"], nvidia["compute_units"]) == (CUDA_UUID, "sm_89", 128)
    assert list(clocks([amd, nvidia]).values()) == [1, "no_library"]


@pytest.mark.parametrize(
    "variables",
    [hip(1, 2, keys="uuid") | smi(2, 1), hip(1, 2, keys="") | smi(2, 1), hip() | smi(1, build="ordinary")],
)
def test_a_snapshot_gives_the_same_answers(wsl, tmp_path, variables):
    wsl.text(variables, "snapshot", tmp_path / "s.tar")
    for command in ("list", "info", "metric", "ps", "pcie", "map"):
        replayed = run(command, "--json", "--root", tmp_path / "s.tar", status=None).stdout
        assert replayed == wsl.text(variables, command, "--json"), command


def test_masked_uuids_still_match(wsl, tmp_path):
    variables = (
        hip(1, 2, keys="uuid") | smi(2, 1, keys="uuid") | {"FAKE_CUDA": f"-,{CUDA_UUID},89,NVIDIA,128"}
    )
    wsl.text(variables, "snapshot", "--mask-uuids", tmp_path / "s.tar")
    with tarfile.open(tmp_path / "s.tar") as archive:
        assert {"runtime/hip-all", "runtime/cuda-all", "amdsmi/1/uuid"} <= set(archive.getnames())
    content = (tmp_path / "s.tar").read_bytes()
    for secret in (*IDS.values(), CUDA_UUID):
        assert secret[-10:].encode() not in content and secret[-10:].encode().hex().encode() not in content
    gpus = run_json("--root", tmp_path / "s.tar")["gpus"]
    assert clocks(gpus) == {"Card 1": 1, "Card 2": 2, "NVIDIA": "no_library"}
    assert len({gpu["uuid"] for gpu in gpus} - {None}) == 3


def test_without_a_gpu_it_says_what_each_library_said(wsl):
    text = flowing(wsl.text(hip() | smi(1, build="ordinary") | {"FAKE_CUDA": "error"}))
    assert "HIP lists no GPU; AMD SMI finds no driver" in text and "CUDA does not work" in text


def test_elsewhere_no_library_is_asked(wsl):
    os.remove(wsl.root / "dev/dxg")
    assert wsl.gpus(hip(1) | smi(1)) == []

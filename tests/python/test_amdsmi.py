"""The stand-in for amdsmi, beside AMD's own bindings and under the programs that use it."""

import ast
import enum
import importlib
import inspect
import json
import re
import time

import pytest

from support.amd import MI100_STALL, device_folder, table
from support.harness import PROJECT, missing, run_json, write
from support.live_firmware import Firmware
from support.python_package import python, unsanitized

pytestmark = unsanitized
PYPI = PROJECT / "build/pypi"


@pytest.fixture
def amdsmi(gpukeel):
    return importlib.import_module("gpukeel.amdsmi")


@pytest.fixture
def start(amdsmi, emulated, monkeypatch):
    """Gives the root and the handles."""

    def on(count=2, model="mi100", root=None):
        root = root or emulated(count, model)
        monkeypatch.setenv("GPUKEEL_ROOT", str(root))
        amdsmi.amdsmi_init()
        return root, amdsmi.amdsmi_get_processor_handles()

    return on


def covered(amdsmi):
    return {
        name: one
        for name, one in vars(amdsmi).items()
        if name.startswith("amdsmi_") and inspect.isfunction(one)
    }


@pytest.mark.parametrize("release", ["6.3.3", "6.4.4", "7.0.2"])
def test_names_arguments_keys_and_numbers_are_amds(amdsmi, start, release):
    folder = PYPI / f"amdsmi-{release}/amdsmi"
    if not folder.exists():
        missing("AMD's bindings (pip)")
    numbers = {
        name: int(value)
        for name, value in re.findall(r"^(\w+) = (\d+)$", (folder / "amdsmi_wrapper.py").read_text(), re.M)
    }
    assert all(
        numbers[name] == value
        for name, value in vars(amdsmi.amdsmi_wrapper).items()
        if name.startswith("AMDSMI_")
    )
    exported = re.findall(r"import ((?:amdsmi_|AmdSmi)\w+)", (folder / "__init__.py").read_text())
    assert len(exported) > 100 and all(name in amdsmi.__all__ and hasattr(amdsmi, name) for name in exported)
    handles, compared = start()[1], 0
    for theirs in ast.parse((folder / "amdsmi_interface.py").read_text()).body:
        ours = vars(amdsmi).get(getattr(theirs, "name", ""))
        if isinstance(ours, enum.EnumMeta) and (theirs.name != "AmdSmiLinkType" or release >= "7"):
            members = {
                one.targets[0].id: numbers[one.value.attr]
                for one in theirs.body
                if isinstance(one, ast.Assign)
            }
            assert ours.__members__.items() <= members.items()
        if not inspect.isfunction(ours):
            continue
        names = [one.arg for one in theirs.args.args]
        assert list(inspect.signature(ours).parameters)[: len(names)] == names
        keys = {key.value for one in ast.walk(theirs) if isinstance(one, ast.Dict) for key in one.keys}
        if keys and not theirs.name.endswith(("process_list", "metrics_info", "ecc_count")):
            given = {"clock_type": amdsmi.AmdSmiClkType.GFX, "sensor_ind": 0}
            assert keys <= ours(*(given.get(name, handles[i]) for i, name in enumerate(names))).keys(), (
                theirs.name
            )
            compared += 1
    assert compared >= 9


def test_the_page_lists_what_is_covered(amdsmi):
    page = (PROJECT / "docs/amdsmi.md").read_text()
    assert [name for name in covered(amdsmi) if f"`{re.sub('^amdsmi_(get_)?', '', name)}`" not in page] == []


def test_values_have_amds_units(amdsmi, start):
    root, (first, second) = start()
    fields = {
        "average_socket_power": 250,
        "temperature_hotspot": 77,
        "average_gfx_activity": 93,
        "current_gfxclk": 1400,
        "voltage_gfx": 850,
    }
    write(device_folder(root, 1), {"gpu_metrics": table("1.3", **fields), "mem_info_vram_used": 3 << 30})
    listed = run_json("list", "--root", root)["gpus"][1]
    power, cap = amdsmi.amdsmi_get_power_info(second), listed["readings"]["power_cap"]["value"]
    assert power == dict.fromkeys(["socket_power", "current_socket_power", "average_socket_power"], 250) | {
        "gfx_voltage": 850,
        "soc_voltage": "N/A",
        "mem_voltage": "N/A",
        "asleep": False,
        "power_limit": cap,
    }
    assert (
        type(power["average_socket_power"]) is int
        and amdsmi.amdsmi_get_power_cap_info(second)["power_cap"] == cap * 1e6
    )
    assert (
        amdsmi.amdsmi_get_temp_metric(
            second, amdsmi.AmdSmiTemperatureType.JUNCTION, amdsmi.AmdSmiTemperatureMetric.CURRENT
        )
        == 77
    )
    assert amdsmi.amdsmi_get_gpu_activity(second)["gfx_activity"] == 93
    clock = amdsmi.amdsmi_get_clock_info(second, amdsmi.AmdSmiClkType.GFX)
    assert 100 < clock["min_clk"] < clock["clk"] == clock["cur_clk"] == 1400 < clock["max_clk"]
    assert amdsmi.amdsmi_get_gpu_vram_usage(second)["vram_used"] == 3072
    assert amdsmi.amdsmi_get_gpu_memory_usage(second, amdsmi.AmdSmiMemoryType.VRAM) == 3 << 30
    metrics = amdsmi.amdsmi_get_gpu_metrics_info(second)
    assert fields.items() <= metrics.items() and metrics["xgmi_link_width"] == "N/A"
    asic, device = amdsmi.amdsmi_get_gpu_asic_info(second), run_json("map", "--root", root)["devices"][1]
    assert (asic["device_id"], asic["target_graphics_version"], asic["asic_serial"].lower()) == (
        "0x738c",
        "gfx908",
        device["uuids"]["unique_id"],
    )
    assert amdsmi.amdsmi_get_gpu_device_uuid(second) == device["uuids"]["amd_smi"]
    assert amdsmi.amdsmi_get_gpu_enumeration_info(second)["hip_id"] == device["ordinal"]
    assert (
        amdsmi.amdsmi_get_processor_handle_from_bdf(amdsmi.amdsmi_get_gpu_device_bdf(second)[5:])
        == second
        != first
    )
    assert amdsmi.amdsmi_get_gpu_bdf_id(second) == int(listed["pci_address"][5:7], 16) << 8
    write(
        root,
        {
            f"sys/devices/virtual/kfd/kfd/proc/4242/vram_{amdsmi.amdsmi_get_gpu_kfd_info(second)['kfd_id']}": 4096
        },
    )
    assert [
        [(one["pid"], one["mem"]) for one in amdsmi.amdsmi_get_gpu_process_list(handle)]
        for handle in (first, second)
    ] == [[], [(4242, 4096)]]


def test_vllms_question_about_links(amdsmi, start):
    handles = start(2, "mi300x")[1]
    assert amdsmi.amdsmi_topo_get_link_type(*handles) == {"hops": 1, "type": 2}
    assert amdsmi.amdsmi_get_power_info(handles[0])["average_socket_power"] == 140


def test_errors_are_amds(amdsmi, start, tmp_path):
    def code(call, *arguments):
        with pytest.raises(amdsmi.AmdSmiLibraryException) as caught:
            call(*arguments)
        return caught.value.get_error_code(), caught.value.get_error_info(detailed=False)

    assert code(amdsmi.amdsmi_get_processor_handles) == (32, "AMDSMI_STATUS_NOT_INIT")
    write(tmp_path, {"empty/sys/bus/pci/devices/.keep": ""})
    assert code(start, 0, "", tmp_path / "empty") == (34, "AMDSMI_STATUS_DRIVER_NOT_LOADED")
    handle = start()[1][0]
    for call, *arguments in [
        (amdsmi.amdsmi_set_power_cap, handle, 0, 100),
        (amdsmi.amdsmi_set_gpu_perf_level, handle, amdsmi.AmdSmiDevPerfLevel.HIGH),
        (amdsmi.amdsmi_of_a_later_release, handle, amdsmi.AmdSmiLaterEnum.MEMBER),
        (
            amdsmi.amdsmi_get_temp_metric,
            handle,
            amdsmi.AmdSmiTemperatureType.PLX,
            amdsmi.AmdSmiTemperatureMetric.CURRENT,
        ),
    ]:
        assert code(call, *arguments) == (2, "AMDSMI_STATUS_NOT_SUPPORTED")
    with pytest.raises(amdsmi.AmdSmiParameterException):
        amdsmi.amdsmi_get_power_info(0)
    amdsmi.amdsmi_init()
    amdsmi.amdsmi_shut_down()
    assert amdsmi.amdsmi_get_power_info(handle)["socket_power"] == 34
    amdsmi.amdsmi_shut_down()
    assert code(amdsmi.amdsmi_get_power_info, handle)[0] == 32


@pytest.mark.parametrize("counter", ["frozen", "zero", "working"])
def test_energy_is_true_and_rises(amdsmi, start, counter):
    root, (handle, _) = start()
    watts = [100]
    counts = {
        "frozen": lambda joules: MI100_STALL,
        "zero": lambda joules: 0,
        "working": lambda joules: 1000 + joules * 65536,
    }[counter]
    with Firmware(root, lambda: watts[0], counts) as firmware:
        replies = [amdsmi.amdsmi_get_energy_count(handle)]
        before = firmware.joules
        for turn in range(150):
            watts[0] = [100, 280, 40][turn // 50]
            amdsmi.amdsmi_shut_down(), amdsmi.amdsmi_init()
            time.sleep(0.01)
            replies.append(amdsmi.amdsmi_get_energy_count(handle))
        true = firmware.joules - before
    joules = [one["energy_accumulator"] * one["counter_resolution"] / 1e6 for one in replies]
    assert (
        joules == sorted(joules) and joules[0] > 0 and joules[-1] - joules[0] == pytest.approx(true, rel=0.05)
    )
    last = replies[-1]
    assert last["power"] == last["energy_accumulator"]
    assert (
        counter == "working"
        or (last["source"], last["integrated"]) == ("power", True)
        and last["integrated_since"] < time.time()
    )


def test_a_sleeping_gpu_is_left_asleep(amdsmi, start, emulated):
    root = emulated(1, "rx7900xt")
    write(device_folder(root, 0), {"power/runtime_status": "suspended"})
    (handle,) = start(root=root)[1]
    assert amdsmi.amdsmi_get_power_info(handle).items() >= {"socket_power": 0, "asleep": True}.items()
    assert amdsmi.amdsmi_get_gpu_vram_usage(handle)["vram_total"] > 20_000
    assert amdsmi.amdsmi_get_energy_count(handle)["source"] == "asleep"


def test_energy_says_when_it_is_estimated(amdsmi, start):
    root, (handle, _) = start()
    amdsmi.amdsmi_get_energy_count(handle)
    time.sleep(0.3)
    before = amdsmi.amdsmi_get_energy_count(handle)
    for path in [
        device_folder(root, 0) / "gpu_metrics",
        *device_folder(root, 0).glob("hwmon/*/power1_average"),
    ]:
        path.write_bytes(b"")
    time.sleep(0.5)
    after = amdsmi.amdsmi_get_energy_count(handle)
    assert after["source"] == "estimated" and after["uncertainty"] > before["uncertainty"] + 17e6


WORKERS = """
import multiprocessing, subprocess, sys
from amdsmi import *
import amdsmi.amdsmi_exception
def watts(handle):
    amdsmi_init()
    return amdsmi_get_power_info(handle)["average_socket_power"], amdsmi_get_energy_count(handle)["power"] > 0
if __name__ == "__main__":
    amdsmi_init()
    handles = amdsmi_get_processor_handles()
    print(sys.argv[1:], sys.flags.optimize, watts(handles[0]))
    for how in ("fork", "spawn"):
        with multiprocessing.get_context(how).Pool(1) as pool:
            print(pool.map(watts, handles), flush=True)
    sys.exit(7 + subprocess.call([sys.executable, "-c", "import amdsmi; amdsmi.amdsmi_init()"]))
"""


@pytest.mark.parametrize("form", [["job.py"], ["-m", "job"]])
def test_a_program_and_its_workers_run_on_it_and_others_do_not(emulated, tmp_path, form):
    write(tmp_path, {"job.py": WORKERS, "site/amdsmi.py": "raise SystemExit('the real one')"})
    options = {"folders": [tmp_path / "site"], "cwd": tmp_path, "GPUKEEL_ROOT": emulated(2)}
    done = python(
        *(["-Om"] if "-m" in form else ["-O", "-m"]),
        "gpukeel.amdsmi",
        *form,
        "-m",
        "--help",
        status=7,
        **options,
    )
    assert done.stdout == "['-m', '--help'] 1 (34, True)\n" + "[(34, True), (35, True)]\n" * 2
    assert "the real one" in python("-c", "import gpukeel.amdsmi, amdsmi", status=1, **options).stderr
    assert "usage" in python("-m", "gpukeel.amdsmi", status=2).stderr


# The loop of ROCm/amdsmi#22, with the change of power between its turns.
LOOP = """
import amdsmi, struct, sys
amdsmi.amdsmi_init()
device = amdsmi.amdsmi_get_processor_handles()[0]
for watts in (34, 250, 120, 34):
    with open(sys.argv[1], "r+b") as table:
        table.seek(22), table.write(struct.pack("<H", watts))
    print(amdsmi.amdsmi_get_power_info(device)["average_socket_power"], end=" ")
"""


def test_the_reporters_loop_follows_the_power(emulated):
    root = emulated()
    done = python(
        "-m", "gpukeel.amdsmi", "-c", LOOP, device_folder(root, 0) / "gpu_metrics", GPUKEEL_ROOT=root
    )
    assert done.stdout == "34 250 120 34 "


METERS = {
    "zeus": """
from zeus.monitor import ZeusMonitor
monitor = ZeusMonitor(gpu_indices=[0], cpu_indices=[])
monitor.begin_window("work", sync_execution=False)
stop = lambda: monitor.end_window("work", sync_execution=False).total_energy
""",
    "codecarbon": """
from codecarbon import OfflineEmissionsTracker
tracker = OfflineEmissionsTracker(country_iso_code="FRA", save_to_file=False, measure_power_secs=1, force_cpu_power=10, log_level="error", allow_multiple_runs=True)
tracker.start()
stop = lambda: (tracker.stop(), tracker.final_emissions_data.gpu_energy * 3.6e6)[1]
""",
}
WORK = """
import json, struct, sys, time
true = 0
with open(sys.argv[1].replace("gpu_metrics", "power/runtime_status"), "r+") as state:
    state.write("active\\n   ")
time.sleep(0.5)
for watts in (250, 90, 180, 1):
    with open(sys.argv[1], "r+b") as table:
        table.seek(22), table.write(struct.pack("<H", watts))
    start = time.monotonic()
    time.sleep(1 if watts > 1 else 0.1)
    true += watts * (time.monotonic() - start)
print(json.dumps([stop(), true]))
"""


# Zeus takes no counter from a GPU that sleeps at its start: see docs/amdsmi.md.
@pytest.mark.parametrize(
    ("meter", "state"), [("zeus", "active"), ("codecarbon", "active"), ("codecarbon", "suspended")]
)
def test_released_meters_get_the_energy_of_a_frozen_counter(emulated, tmp_path, meter, state):
    if not (PYPI / "peers" / meter).exists():
        missing(f"{meter} (pip)")
    root = emulated()
    # Next to nothing before and after the work, so that the meters' own start and end do not count.
    write(
        device_folder(root, 0),
        {"gpu_metrics": table("1.3", average_socket_power=1, energy_accumulator=MI100_STALL)},
    )
    write(device_folder(root, 0), {"power/runtime_status": state})
    arguments = ["-m", "gpukeel.amdsmi", "-c", METERS[meter] + WORK, device_folder(root, 0) / "gpu_metrics"]
    done = python(*arguments, folders=[PYPI / "peers"], cwd=tmp_path, GPUKEEL_ROOT=root, HOME=tmp_path)
    measured, true = json.loads(done.stdout.splitlines()[-1])
    assert measured == pytest.approx(true, rel=0.03)

"""Which source a reading comes from, and what it covers."""

import pytest

from support.amd import add_device, assert_reads, readings, table
from support.harness import flowing, run, run_json


def hwmon(**files):
    return {f"hwmon/hwmon3/{name}": value for name, value in files.items()}


def test_temperatures_go_by_label(tmp_path):
    add_device(
        tmp_path,
        0x74A1,
        hwmon(temp1_input=61000, temp1_label="junction", temp2_input=50000, temp2_label="mem"),
    )
    assert_reads(
        readings(tmp_path), temperature_edge="unsupported", temperature_hotspot=61, temperature_memory=50
    )
    assert "hotspot" in run("--root", tmp_path).stdout


@pytest.mark.parametrize(("vendor", "driver"), [(0x1002, "radeon"), (0x10DE, "nouveau")])
def test_an_unlabelled_temp1_is_the_edge(tmp_path, vendor, driver):
    add_device(tmp_path, 0x6818, hwmon(temp1_input=27000, fan1_input=0), vendor=vendor, driver=driver)
    assert_reads(readings(tmp_path), temperature_edge=27, temperature_hotspot="unsupported", fan_speed=0)


def test_hwmon_units(tmp_path):
    add_device(
        tmp_path,
        0x67DF,
        hwmon(
            power1_input=41045000,
            power1_average=39000000,
            power1_cap=155000000,
            power1_cap_min=0,
            in0_input=975,
            freq1_input=798080000,
            pwm1=255,
        ),
    )
    assert_reads(
        readings(tmp_path),
        power=41.045,
        power_average=39,
        power_cap=155,
        power_cap_min=0,
        voltage_gfx=0.975,
        clock_gfx=798.08e6,
        fan_duty=100,
    )


@pytest.mark.parametrize(
    ("file", "content", "metric", "why"),
    [
        ("power1_average", 65535000000, "power", "unsupported"),
        ("power1_average", 1110490560, "power", "unsupported"),
        ("power1_average", 4294967295, "power", "unsupported"),
        ("power1_average", 2**64 - 1, "power", "unsupported"),
        ("power1_average", 0, "power", "idle"),
        ("power1_average", "watts", "power", "malformed"),
        ("power1_average", "", "power", "unsupported"),
        ("power1_cap", 0, "power_cap", "unsupported"),
        ("in0_input", 65535, "voltage_gfx", "unsupported"),
        ("fan1_input", 65535, "fan_speed", "unsupported"),
        ("temp1_input", 65535000, "temperature_edge", "unsupported"),
        ("temp1_input", 511000, "temperature_edge", "malformed"),
        ("temp1_input", 0, "temperature_edge", "unsupported"),
    ],
)
def test_hwmon_sentinels_are_never_values(tmp_path, file, content, metric, why):
    add_device(tmp_path, 0x738C, hwmon(**{file: content}))
    assert_reads(readings(tmp_path), **{metric: why})


def test_an_apu_says_what_its_figures_cover(tmp_path):
    memory = {"mem_info_vram_total": 512 << 20, "mem_info_gtt_total": 30 << 30}
    add_device(tmp_path, 0x1586, memory | {"gpu_metrics": table("3.0", average_socket_power=92814)})
    found = readings(tmp_path)
    assert_reads(found, power=92.814, memory_total=512 << 20, memory_shared_total=30 << 30)
    assert (found["power"]["notes"], found["memory_total"]["notes"]) == (["includes_cpu"], ["carve_out"])
    text = flowing(run("--root", tmp_path).stdout)
    assert "CPU cores included" in text and "carve-out" in text and "512 MiB" in text


def test_phoenix_power_is_the_present_figure_not_the_tables_average(tmp_path):
    folder = add_device(
        tmp_path,
        0x15BF,
        {"gpu_metrics": table("2.1", average_socket_power=3401)}
        | hwmon(power1_input=9142000, power1_average=3103000),
    )
    assert_reads(readings(tmp_path), power=9.142, power_average=3.401)
    (folder / "hwmon/hwmon3/power1_input").unlink()
    assert_reads(readings(tmp_path), power=3.401)


def test_a_field_that_wraps_gives_way_to_hwmon(tmp_path):
    add_device(
        tmp_path,
        0x13FE,
        {"gpu_metrics": table("2.2", average_socket_power=90000 - 65536)} | hwmon(power1_input=90000000),
    )
    assert_reads(readings(tmp_path), power=90)


@pytest.mark.parametrize(("firmware", "busy"), [("0x005d4600", 0.5), ("0x005d4700", 50), (None, 7)])
def test_strix_load_depends_on_its_firmware(tmp_path, firmware, busy):
    files = {"gpu_metrics": table("3.0", average_gfx_activity=50), "gpu_busy_percent": 7}
    add_device(tmp_path, 0x150E, files | ({"fw_version/smc_fw_version": firmware} if firmware else {}))
    assert_reads(readings(tmp_path), busy=busy)


def test_the_first_die_of_an_mi250_reports_for_both(tmp_path):
    for address, watts in (("0000:c1:00.0", 410), ("0000:c6:00.0", 0)):
        blob = table("1.3", average_socket_power=watts, energy_accumulator=watts << 16, temperature_edge=40)
        add_device(tmp_path, 0x740C, {"gpu_metrics": blob} | hwmon(power1_cap=watts * 10**6), address=address)
    first, second = (gpu["readings"] for gpu in run_json("--root", tmp_path)["gpus"])
    assert_reads(first, power=410, energy=410)
    assert first["power"]["notes"] == ["both_dies"]
    assert_reads(second, power="other_die", energy="other_die", power_cap="other_die", temperature_edge=40)


def test_a_desktop_apus_power_has_a_ceiling(tmp_path):
    add_device(tmp_path, 0x164E, {"gpu_metrics": table("2.1", average_socket_power=40000)})
    assert "may_wrap" in readings(tmp_path)["power"]["notes"]

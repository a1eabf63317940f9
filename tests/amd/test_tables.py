"""gpu_metrics tables: units by chip, and what is never a value."""

import json
import struct
import subprocess

import pytest

from support.amd import LAYOUTS, MI100_STALL, add_device, assert_reads, brief, readings, table
from support.harness import corpus, program, refusal, run, run_json


def decode(blob, *options):
    return run_json("metric", "-", *options, stdin=blob)["readings"]


@pytest.mark.parametrize("version", LAYOUTS)
def test_every_revision_gives_power_heat_load_and_clock(version):
    names = {row["field"] for row in LAYOUTS[version]}
    clock = "current_gfxclk" if "current_gfxclk" in names else "average_gfxclk_frequency"
    if version.startswith("1"):
        power = "curr_socket_power" if "curr_socket_power" in names else "average_socket_power"
        fields = {power: 43, "temperature_hotspot": 61, "average_gfx_activity": 37}
        heat = "temperature_hotspot"
    else:
        load = 37 if version in ("2.4", "3.0") else 3700
        fields = {"average_socket_power": 43000, "temperature_gfx": 6100, "average_gfx_activity": load}
        heat = "temperature_edge"
    found = decode(table(version, **fields, **{clock: 1502}))
    assert_reads(found, power=43, busy=37, clock_gfx=1502e6, **{heat: 61})


@pytest.mark.parametrize("version", LAYOUTS)
def test_all_ones_are_never_values(version):
    assert set(brief(decode(table(version))).values()) == {"unsupported"}


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_cut_table_is_refused(version):
    assert "cut short" in refusal("metric", "-", stdin=table(version)[:-1])


@pytest.mark.parametrize(
    ("chip", "count", "joules"),
    [
        ("mi100", 59231, 59231),
        ("mi100", MI100_STALL, "stalled"),
        ("mi100", MI100_STALL - 1, MI100_STALL - 1),
        ("gfx90a", 5 << 16, 5),
        ("1002:740f", MI100_STALL, MI100_STALL / 65536),
        ("RX 6900 XT", 17691682, 17691.682),
        ("navi21", 0xFFFFFFFF, "unsupported"),
        ("navi31", 0, "unsupported"),
        ("navi31", 12345, "unknown_scale"),
        ("navi12", 12345, "unknown_scale"),
    ],
)
def test_energy_is_at_the_chips_own_scale(chip, count, joules):
    energy = decode(table("1.3", energy_accumulator=count), "--chip", chip)["energy"]
    assert brief({"energy": energy})["energy"] == joules
    assert energy.get("notes") == (None if isinstance(joules, str) else ["unchecked_counter"])


def test_energy_without_a_chip():
    assert_reads(decode(table("1.3", energy_accumulator=59231)), energy="unknown_scale")
    assert_reads(decode(table("1.3", energy_accumulator=MI100_STALL)), energy="stalled")
    assert_reads(decode(table("1.8", energy_accumulator=7 << 16)), energy=7)
    assert "--chip" in run("metric", "-", stdin=table("1.3", energy_accumulator=59231)).stdout


@pytest.mark.parametrize(
    ("chip", "raw", "watts"), [("renoir", 22, 22), ("renoir", 22000, 22), ("vangogh", 250, 0.25)]
)
def test_apu_power_units(chip, raw, watts):
    power = decode(table("2.2", average_socket_power=raw), "--chip", chip)["power"]
    assert (power["value"], power["notes"]) == (watts, ["includes_cpu"])


def test_zeros_that_mean_none():
    zeros = dict.fromkeys(["temperature_mem", "voltage_gfx", "current_uclk", "current_fan_speed"], 0)
    found = decode(table("1.3", **zeros, average_gfx_activity=0, average_uclk_frequency=1200))
    assert_reads(found, temperature_memory="unsupported", voltage_gfx="idle", fan_speed="unsupported")
    assert_reads(found, busy=0, clock_memory=1200e6)


def test_clock_is_the_mean_of_the_dies_that_report():
    assert_reads(decode(table("1.5", current_gfxclk=[2000, 2100, 0xFFFF, 0])), clock_gfx=2050e6)


@pytest.mark.parametrize(
    ("bits", "hotspot", "power", "thermal"),
    [(1, 60, 1, 0), (1 << 36, 54, 0, 0), (1 << 36, 108, 0, 1), (1 << 34, 60, 0, 1)],
)
def test_throttling(bits, hotspot, power, thermal):
    found = decode(table("1.3", indep_throttle_status=bits, temperature_hotspot=hotspot))
    assert_reads(found, throttle_power=power, throttle_thermal=thermal)


def attributes(*items, claimed=None):
    """A table of version 1.9 from (id, type, unit, struct format, values)."""
    body = b"".join(
        struct.pack(f"<Q{len(values)}{form}", unit << 24 | kind << 20 | number << 10 | len(values), *values)
        for number, kind, unit, form, values in items
    )
    return struct.pack("<HBBi", 8 + len(body), 1, 9, claimed or len(items)) + body


POWER, UNKNOWN_ID = (3, 4, 3, "I", [512]), (900, 0, 0, "B", [1, 2, 3])


def test_version_1_9_is_walked_not_indexed():
    assert_reads(
        decode(attributes(UNKNOWN_ID, POWER, (0, 3, 2, "h", [-5]))), power=512, temperature_hotspot=-5
    )
    unknown_type = (901, 9, 0, "B", [1])
    found = decode(attributes(POWER, unknown_type, (0, 2, 2, "H", [50])))
    assert_reads(found, power=512, temperature_hotspot="unsupported")
    assert_reads(decode(attributes((3, 2, 1, "H", [512]))), power="unsupported")  # It claims to be in MHz.
    assert "damaged" in refusal("metric", "-", stdin=attributes(POWER, claimed=2))


@pytest.mark.parametrize(
    ("blob", "why"),
    [
        (table("1.3", average_socket_power=99)[:24], "malformed"),
        (struct.pack("<HBB", 112, 1, 3) + b"\x01" * 108, "unknown_layout"),
        (struct.pack("<HBB", 120, 1, 42) + b"\x01" * 116, "unknown_layout"),
        (table("1.3"), "unsupported"),
        (b"", "unsupported"),
    ],
)
def test_hwmon_serves_where_the_table_does_not(tmp_path, blob, why):
    add_device(tmp_path, 0x738C, {"gpu_metrics": blob, "hwmon/hwmon7/power1_average": 34500000})
    found = readings(tmp_path)
    assert found["power"] == {"value": 34.5, "unit": "W", "source": "hwmon/power1_average"}
    assert found["energy"] == {"value": None, "unit": "J", "why": why}


@pytest.mark.parametrize(
    "tool",
    [
        "xxd",
        "xxd -p",
        "xxd -g1",
        "hexdump",
        "hexdump -C",
        "od -x",
        "od -An -v -tx1",
        "od -Ax -tx1z",
        "od",
        "od -b",
        "od -Ad -tx1",
        "od -tx4",
        "od -An -v -tx2",
        "xxd -e",
    ],
)
def test_a_pasted_hex_dump_reads_like_the_file(tool):
    blob = table("1.5", curr_socket_power=612, energy_accumulator=1 << 40, current_uclk=1300)
    name, *options = tool.split()
    dump = subprocess.run(
        [program(name), *options], input=blob, capture_output=True, check=True
    ).stdout.decode()
    pasted = f"Here is mine:\n```\n$ {tool} gpu_metrics\n{dump}```\n".replace("\n", "\r\n")
    assert decode(pasted) == decode(blob)


def test_files_that_are_no_table():
    assert "too short" in refusal("metric", "-", stdin=b"")
    assert "not a gpu_metrics table" in refusal("metric", "-", stdin="hello, world\n")
    assert "version 1.3 with 112 bytes" in refusal(
        "metric", "-", stdin=struct.pack("<HBB", 112, 1, 3) + bytes(108)
    )
    assert "limit of 256 KiB" in refusal("metric", "/dev/zero")


def test_corpus_fields():
    folder = corpus("gpu_metrics")
    blobs = json.loads((folder / "expected.json").read_text())["blobs"]
    assert blobs
    for name, expected in blobs.items():
        found = run_json("metric", folder / name)
        assert found["version"] == expected["version"]
        ones = {row["field"]: 256 ** int(row["element_bytes"]) - 1 for row in LAYOUTS[found["version"]]}

        def raw(field, value, ones=ones):
            return (
                [raw(field, one) for one in value]
                if isinstance(value, list)
                else ones[field]
                if value is None
                else value
            )

        assert {field: raw(field, value) for field, value in found["fields"].items()} == expected["fields"], (
            name
        )


@pytest.mark.parametrize(
    ("name", "chip", "expected"),
    [
        (
            "v1_3-mi100-t0",
            "mi100",
            {"power": 36, "energy": 59231, "voltage_gfx": "unsupported", "clock_memory": 1200e6},
        ),
        ("v1_3-rx6900xt-padded", "navi21", {"power": 36, "energy": 17691.682, "voltage_memory": 1.356}),
        ("v1_3-rx7600", "navi33", {"energy": "unsupported", "clock_gfx": 1480e6, "throttle_thermal": 0}),
        (
            "v2_1-phoenix",
            "phoenix",
            {"power": 3.401, "temperature_edge": 25, "busy": 0.79, "clock_gfx": 800e6},
        ),
        ("v2_2-ryzen5600g", None, {"power": 22, "temperature_edge": 36, "clock_memory": "malformed"}),
        ("v2_2-apu-unnamed", None, {"power": 18.844, "busy": "unknown_scale"}),
        ("v2_2-bc250", "BC-250", {"power": 63.754, "busy": "unsupported"}),
        ("v3_0-ryzen-aimax395", None, {"power": 12.814, "power_gfx": 4.193, "busy": 3}),
    ],
)
def test_corpus_readings(name, chip, expected):
    blob = (corpus("gpu_metrics") / f"{name}.bin").read_bytes()
    assert_reads(decode(blob, *(["--chip", chip] if chip else [])), **expected)

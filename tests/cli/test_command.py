"""Arguments, and the forms of the output."""

import csv
import io
import json
import os
import pty
import subprocess

import pytest

from support.amd import add_device, device_folder, table
from support.harness import COMMAND, environment, refusal, run, run_json, write

COMMANDS = ["list", "info", "metric", "ps"]


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    subprocess.run(
        [COMMAND, *arguments], stdout=theirs, env=environment(**{"TERM": "xterm"} | variables), check=True
    )
    text = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return text


def test_list_is_the_default_and_options_go_anywhere(emulated):
    root = emulated()
    forms = (["--root", root], ["list", "--root", root], [f"--root={root}", "list"])
    assert {run(*form).stdout for form in forms} == {run(env={"GPUKEEL_ROOT": root}).stdout}
    assert run("--root", root).stdout.splitlines()[1].split() == [
        "0",
        "0000:13:00.0",
        "Instinct",
        "MI100",
        "gfx908",
        "34",
        "W",
        "35",
        "C",
        "0.0/32",
        "GiB",
        "0%",
    ]


def test_colour_only_on_a_terminal():
    assert b"\x1b[" in on_a_terminal("--example")
    assert b"\x1b[" in on_a_terminal("--example", NO_COLOR="")
    assert b"\x1b" not in on_a_terminal("--example", NO_COLOR="1")
    assert b"\x1b" not in on_a_terminal("--example", TERM="dumb")
    assert b"\x1b" not in on_a_terminal("--example", "--json")
    assert "\x1b" not in run("--example").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_is_marked(command):
    assert run(command, "--example").stdout.startswith("EXAMPLE MACHINE")
    assert run_json(command, "--example")["example"] is True


@pytest.mark.parametrize("command", COMMANDS)
def test_text_fits_80_columns(emulated, command):
    root = emulated(12, "mi300x")
    files = {
        "product_name": "A very long name " * 4,
        "mem_info_vram_total": 1 << 40,
        "mem_info_vram_used": 1 << 39,
        "gpu_metrics": table(
            "1.5", curr_socket_power=1400, temperature_hotspot=105, average_gfx_activity=100
        ),
    }
    add_device(root, 0x7FFF, files, address="10000:e1:00.0")
    add_device(root, 0x744C, address="0000:e2:00.0", driver="vfio-pci")
    for arguments in (["--root", root], ["--example"], ["--help"]):
        assert max(map(len, run(command, *arguments).stdout.splitlines())) <= 80


@pytest.mark.parametrize("command", COMMANDS[:3])
def test_device_text_stays_text(tmp_path, command):
    hostile = b'\x1b]0;x\x07"\\\n\xff\xe2\x80\xae\xc2\x9b.'
    add_device(tmp_path, 0x7FFF, {"product_name": hostile, "vbios_version": hostile})
    for form in ([], ["--json"]):
        assert run(command, *form, "--root", tmp_path).stdout.replace("\n", "").isprintable()
    assert run_json("--root", tmp_path)["gpus"][0]["name"] == hostile.decode(errors="replace")
    assert "\\x1b" in refusal("--gpu", "\x1b[2J", "--root", tmp_path)


@pytest.mark.parametrize(
    ("names", "indices"),
    [
        (["1"], [1]),
        (["2,0", "2"], [0, 2]),
        (["1F:00.0"], [1]),
        (["00000000:2b:00.0"], [2]),
        (["GPU-5EED00000000A001"], [1]),
        (["5eed00000000a002"], [2]),
    ],
)
def test_choosing_gpus(emulated, names, indices):
    options = [word for name in names for word in ("--gpu", name)]
    assert [gpu["index"] for gpu in run_json("metric", *options, "--root", emulated(3))["gpus"]] == indices


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["power", "energy"], ["power", "energy"]),
        (["-m", "energy,power", "--metric", "energy"], ["energy", "power"]),
        (["fan"], ["fan_speed", "fan_duty"]),
        (["Power-Cap"], ["power_cap"]),
        (["-n1", "--watch", "power"], ["power"]),
    ],
)
def test_choosing_metrics(arguments, names):
    assert list(run_json("metric", "--example", *arguments)["gpus"][0]["readings"]) == names


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["lst"], "did you mean list?"),
        (["list", "--jsno"], "did you mean --json?"),
        (["info", "0"], "use --gpu"),
        (["--root"], "--root"),
        (["--root", ""], "--root is empty"),
        (["--example", "--root", "/"], "cannot be used with"),
        (["--example", "--gpu", "3"], "0 to 2"),
        (["--example", "--gpu", ""], 'no GPU ""'),
        (["--example", "--gpu", "GPU-"], "fits 2 GPUs"),
        (["--timeout", "soon"], "--timeout takes a time"),
        (["metric", "powr"], "did you mean power?"),
        (["metric", "-m", "temprature"], "did you mean temperature?"),
        (["metric", "--watch", "0"], "between 1ms"),
        (["metric", "--interval", "nan"], "--interval takes a time"),
        (["metric", "--count", "0"], "--count"),
        (["metric", "--csv", "--json"], "cannot be used with"),
        (["metric", "--chip", "mi100"], "saved gpu_metrics file"),
        (["metric", "-", "--chip", "voodoo"], "no AMD chip"),
        (["metric", "/"], "Is a directory"),
        (["snapshot", "-", "--json"], "cannot both"),
    ],
)
def test_bad_usage_names_its_cause(arguments, words):
    assert words in refusal(*arguments)


def test_every_reading_has_a_source_or_a_reason(emulated):
    catalogue = run_json("metric", "--list")
    found = run_json("metric", "--root", emulated())["gpus"][0]["readings"]
    assert {name: one["unit"] for name, one in found.items()} == {
        one["name"]: one["unit"] for one in catalogue["metrics"]
    }
    assert all(("why" in one) == (one["value"] is None) != ("source" in one) for one in found.values())
    text = run("metric", "--root", emulated(2)).stdout
    assert all(name in text for name in found)


def test_watch_as_csv(emulated):
    text = run("metric", "power", "voltage_soc", "--csv", "-w", "10ms", "-n", 3, "--root", emulated(2)).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(row["gpu"], row["value"], row["unit"], row["why"]) for row in rows] == [
        ("0", "34", "W", ""),
        ("0", "", "V", "unsupported"),
        ("1", "35", "W", ""),
        ("1", "", "V", "unsupported"),
    ] * 3
    assert float(rows[-1]["time"]) - float(rows[0]["time"]) >= 0.015


def test_watch_as_text(emulated):
    lines = run(
        "metric", "--interval", "1ms", "--count", 2, "--root", emulated(1, "mi300x")
    ).stdout.splitlines()
    assert "temperature_hotspot" in lines[0] and max(map(len, lines)) <= 80
    assert [line.split()[1:6] for line in lines[1:]] == [["0", "140", "W", "40", "C"]] * 2


def test_watch_follows_the_files_and_ends_with_its_reader(emulated):
    root = emulated()
    command = [COMMAND, "metric", "power", "--json", "--watch", "5ms", "--root", root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        watts = (json.loads(line)["gpus"][0]["readings"]["power"]["value"] for line in watcher.stdout)
        assert next(watts) == 34
        write(device_folder(root, 0), {"gpu_metrics": table("1.3", average_socket_power=250)})
        assert any(next(watts) == 250 for _ in range(2000))
        watcher.stdout.close()
        assert (watcher.wait(timeout=20), watcher.stderr.read()) == (141, b"")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([COMMAND, "--example"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2 and b"No space left" in done.stderr

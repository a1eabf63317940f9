"""What `serve` says of a machine, and how it treats the GPUs."""

import json
import subprocess
import time

import pytest

from support.amd import MI100_STALL, device_folder, split_into_eight, table
from support.harness import COMMAND, refusal, run, run_json, write
from support.live_firmware import Firmware
from support.serving import Series, Server, debian_program, eventually


def test_the_series_are_the_readings_and_promtool_passes_them(emulated):
    root = emulated(2)
    write(device_folder(root, 1), {"power/runtime_status": "suspended"})
    write(root, {"sys/class/kfd/kfd/proc/20/pasid": 1, "proc/20/comm": b'a"b\\c\x1b\xff\n'})
    with Server("--root", root, "--processes") as server:
        text, listed = server.get("/metrics")[1], json.loads(server.get("/list")[1])
    series = Series(text)
    assert listed["gpus"] == run_json("list", "--root", root)["gpus"]
    assert series.values("power_watts") == [34] and series.values("busy_ratio") == [0]
    assert series.labels("reading_absent", "reason", gpu="1", metric="power") == ["asleep"]
    assert series.labels("energy_method", "method", gpu="1") == ["asleep"]
    assert series.values("doctor_faults") == [0]
    subprocess.run([debian_program("promtool"), "check", "metrics"], input=text.encode(), check=True)


def test_a_finding_is_a_series(emulated):
    root = emulated()
    write(device_folder(root, 0), {"ras/umc_err_count": "ue: 3\nce: 0"})
    series = Series(run("serve", "--once", "--root", root).stdout)
    assert series.labels("doctor_finding", "id", severity="fault") == ["ecc-errors"]
    assert not series.values("energy_joules_total")


COUNTERS = {
    "counter": lambda joules: 1000 + joules,
    "power": lambda joules: MI100_STALL,
    "wrapping": lambda joules: (joules - 300) % 2**32,
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_energy_rises_with_the_truth_whatever_the_counter_does(emulated, kind):
    root, totals = emulated(), []
    with Firmware(root, lambda: 200, COUNTERS[kind]) as firmware, Server("--root", root) as server:
        server.scrape()
        for _ in range(6):
            time.sleep(0.8 if totals else 0.2)
            series = server.scrape()
            totals.append((series.values("energy_joules_total")[0], firmware.joules))
    assert totals == sorted(totals)
    assert totals[-1][0] - totals[0][0] == pytest.approx(totals[-1][1] - totals[0][1], rel=0.06)
    if kind != "wrapping":
        assert series.labels("energy_method", "method") == [kind]


def test_it_follows_gpus_that_come_and_go_and_energy_counts_on(emulated, tmp_path):
    root = emulated(2)
    write(device_folder(root, 1), {"gpu_metrics": table("1.3", average_socket_power=90)})
    entry = root / "sys/bus/pci/devices" / device_folder(root, 0).name
    folder = entry.resolve()
    with Server("--root", root) as server:
        before = eventually(lambda: server.scrape().values("energy_joules_total", gpu="1")[0])
        entry.rename(tmp_path / "link"), folder.rename(tmp_path / "folder")
        eventually(lambda: server.scrape().values("gpus") == [1])
        series = server.scrape()
        assert (
            series.values("power_watts") == [90] and series.values("energy_joules_total", gpu="1")[0] > before
        )
        (tmp_path / "folder").rename(folder), (tmp_path / "link").rename(entry)
        eventually(lambda: server.scrape().values("power_watts") == [34, 90])


def test_it_follows_repartitioning(emulated):
    whole = emulated(1, "mi300x")
    with Server("--root", whole) as server:
        assert server.scrape().values("partitions") == [1]
        split_into_eight(whole)
        eventually(lambda: server.scrape().values("partitions") == [8])


def test_a_hung_gpu_costs_only_its_own_readings(emulated, faulty):
    root = emulated(2)
    mounted = faulty(root)
    with Server("--root", mounted.root, "--timeout", "1s") as server:
        server.scrape()
        mounted.set(f"{device_folder(root, 0).name}/gpu_metrics hang 0")
        eventually(lambda: server.scrape().values("reading_absent", metric="power", reason="timed_out"))
        assert server.scrape().labels("power_watts", "gpu") == ["1"]
        eventually(lambda: server.scrape().values("doctor_finding", id="gpu-not-responding"))
        mounted.set()
        eventually(lambda: len(server.scrape().values("power_watts")) == 2)
        eventually(lambda: server.scrape().values("doctor_faults") == [0])


def test_scrapes_cannot_drive_the_read_rate(emulated, faulty):
    mounted = faulty(emulated())
    with Server("--root", mounted.root) as server:
        server.scrape()
        before, start = len(mounted.reads()), time.monotonic()
        for _ in range(300):
            server.get("/metrics")
        reads = sum("mem_info_vram_used" in path for path in mounted.reads()[before:])
        assert reads <= 2 * ((time.monotonic() - start) / 0.1 + 3)


def test_an_idle_laptop_gpu_is_left_alone_until_it_sleeps(emulated, faulty):
    root = emulated()
    folder = device_folder(root, 0)
    write(folder, {"power/control": "auto", "power/autosuspend_delay_ms": 30000})
    mounted = faulty(root)

    def reasons():
        return server.scrape().labels("reading_absent", "reason", metric="power")

    with Server("--root", mounted.root) as server, Server("--root", root, "--keep-awake") as keeper:
        eventually(lambda: reasons() == ["resting"])
        before = len(mounted.reads())
        for _ in range(10):
            time.sleep(0.15)
            assert reasons() == ["resting"]
        touched = {path.rpartition("/")[2] for path in mounted.reads()[before:] if folder.name in path}
        assert touched == {"runtime_status"}
        assert keeper.scrape().values("power_watts") == [34]
        write(folder, {"power/runtime_status": "suspended"})
        eventually(lambda: reasons() == ["asleep"])
        write(folder, {"power/runtime_status": "active"})
        eventually(lambda: not reasons())


def test_the_textfile_is_always_whole(emulated, tmp_path):
    file, totals = tmp_path / "out/gpus.prom", set()
    file.parent.mkdir()
    command = [COMMAND, "serve", "--root", emulated(), "--textfile", file, "--interval", "100ms"]
    with subprocess.Popen(command) as writer:
        try:
            eventually(file.exists)
            end = time.monotonic() + 20
            while len(totals) < 5 and time.monotonic() < end:
                series = Series(file.read_text())
                totals.add(series.values("energy_joules_total")[0])
                assert list(file.parent.glob("*.prom")) == [file]
        finally:
            writer.terminate()
    assert len(totals) == 5 and writer.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--listen", "nonsense"], "HOST:PORT"),
        (["--listen", "127.0.0.1:70000"], "HOST:PORT"),
        (["--listen", "::1:80"], "HOST:PORT"),
        (["--textfile", "/no/such/folder/a.prom"], "/no/such/folder"),
        (["--interval", "1s"], "--textfile"),
        (["--once", "--gpu", "9"], "no GPU"),
    ],
)
def test_bad_options_are_named(emulated, arguments, words):
    assert words in refusal("serve", "--root", emulated(), *arguments)

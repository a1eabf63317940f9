"""GPUs that sleep, reset, vanish or hang, on a FUSE file system."""

import errno
import json
import signal
import subprocess
import time

import pytest

from support.amd import assert_reads, brief, device_folder, readings
from support.harness import COMMAND, assert_snapshot_agrees, environment, run, run_json, write

SENSORS = ("gpu_metrics", "hwmon", "mem_info", "busy_percent", "ras/", "config", "link_")
QUICK = ("--timeout", "1s")
NEVER = 20  # Seconds. Far above any deadline here, so only a real hang reaches it.


@pytest.fixture
def machine(emulated, faulty):
    mounted = faulty(emulated(4))
    mounted.address = [device_folder(mounted.backing, i).name for i in range(4)]
    mounted.on_sensors = lambda gpu, action: [f"{mounted.address[gpu]}/{name} {action}" for name in SENSORS]
    return mounted


def powers(document):
    return [brief(gpu["readings"])["power"] for gpu in document["gpus"]]


def watch(root, *options):
    command = [COMMAND, "metric", "power", "--json", "--watch", "20ms", "--root", root, *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment())


def wait_for(watcher, expected):
    seen = []
    while seen[-1:] != [expected] and len(seen) < 500:
        seen.append(powers(json.loads(watcher.stdout.readline())))
    assert seen[-1] == expected


@pytest.mark.parametrize(
    ("call", "name", "why"),
    [
        ("read", "EPERM", "in_reset"),
        ("read", "EBUSY", "in_reset"),
        ("read", "EACCES", "permission_denied"),
        ("open", "EACCES", "permission_denied"),
        ("open", "EPERM", "permission_denied"),
        ("read", "EOPNOTSUPP", "unsupported"),
        ("read", "EINVAL", "unsupported"),
        ("read", "ENODATA", "unsupported"),
        ("read", "ENODEV", "gone"),
        ("read", "ENXIO", "gone"),
        ("read", "ETIME", "timed_out"),
        ("read", "ETIMEDOUT", "timed_out"),
        ("read", "EIO", "read_failed"),
        ("read", "EINTR", "read_failed"),
        ("read", "EAGAIN", "read_failed"),
    ],
)
def test_each_errno_has_its_reason_also_in_a_snapshot(machine, tmp_path, call, name, why):
    machine.set(*machine.on_sensors(1, f"{call} {getattr(errno, name)}"))
    document = run_json("--root", machine.root)
    assert powers(document) == [34, why, 36, 37]
    assert_reads(document["gpus"][1]["readings"], energy=why, temperature_edge=why, memory_used=why)
    run("snapshot", "--root", machine.root, tmp_path / "s.tar")
    assert run_json("--root", tmp_path / "s.tar") == document


def test_a_failing_table_leaves_hwmon(machine):
    machine.set(f"gpu_metrics read {errno.EIO}")
    assert_reads(readings(machine.root), power=34, energy="read_failed")


@pytest.mark.parametrize("status", ["suspended", "suspending"])
def test_a_sleeping_gpu_is_left_asleep(machine, tmp_path, status):
    write(
        device_folder(machine.backing, 2),
        {"power/runtime_status": status, "ras/umc_err_count": "ue: 0\nce: 0"},
    )
    assert set(brief(readings(machine.root, 2)).values()) <= {"asleep", "unsupported"}
    assert powers(run_json("--root", machine.root)) == [34, 35, "asleep", 37]
    assert "asleep" in run("--root", machine.root).stdout
    assert run_json("info", "--root", machine.root)["gpus"][2]["ecc"]["why"] == "asleep"
    assert_snapshot_agrees(machine.root, tmp_path / "s.tar")
    touched = {path.split(machine.address[2])[1] for path in machine.reads() if machine.address[2] in path}
    assert "/power/runtime_status" in touched
    assert not [path for path in touched if any(name in path for name in SENSORS)]


def test_runtime_status_is_read_before_every_read(machine):
    run("metric", "--gpu", 1, "--root", machine.root)
    reads = machine.reads()
    sensed = [i for i, path in enumerate(reads) if any(name in path for name in SENSORS)]
    assert len(sensed) > 10
    assert {reads[i - 1].rsplit("/", 1)[1] for i in sensed} == {"runtime_status"}


def test_a_gpu_whose_sleep_cannot_be_told_is_not_read(machine):
    machine.set(f"{machine.address[0]}/power read {errno.EIO}")
    assert powers(run_json("--root", machine.root))[0] == "read_failed"


def test_falling_asleep_during_a_read_is_no_reset(machine):
    machine.set("gpu_metrics delay 300", *machine.on_sensors(0, f"read {errno.EBUSY}"))
    reader = subprocess.Popen(
        [COMMAND, "metric", "energy", "-g0", "--json", "--root", machine.root], stdout=subprocess.PIPE
    )
    while not machine.log.exists() or not any("gpu_metrics" in path for path in machine.reads()):
        time.sleep(0.005)
    write(device_folder(machine.backing, 0), {"power/runtime_status": "suspended"})
    assert_reads(json.loads(reader.communicate()[0])["gpus"][0]["readings"], energy="asleep")


@pytest.mark.parametrize("files", ["gpu_metrics", "hwmon", "power/", ""])
def test_a_hung_gpu_costs_only_its_own_readings(machine, files):
    machine.set(f"{machine.address[0]}/{files} hang 0", f"{machine.address[2]}/{files} hang 0")
    # run() waits for the end of the pipes as well as for the exit.
    document = run_json("--root", machine.root, *QUICK)
    assert powers(document) == ["timed_out", 35, "timed_out", 37]
    assert [gpu["target"] for gpu in document["gpus"]] == ["gfx908"] * 4


@pytest.mark.parametrize("command", ["list", "info", "metric", "ps", "pcie"])
def test_every_command_ends_beside_a_hung_gpu(machine, command):
    machine.set(f"{machine.address[1]}/ hang 0", "nodes/3/ hang 0")
    assert run(command, "--root", machine.root, "--timeout", "300ms", status=None).stdout


@pytest.mark.parametrize("files", ["gpu_metrics", "vbios_version", "power/", ""])
def test_a_snapshot_records_a_hang(machine, tmp_path, files):
    machine.set(f"{machine.address[1]}/{files} hang 0")
    run("snapshot", "--root", machine.root, tmp_path / "s.tar", *QUICK)
    for command in ("list", "info", "ps"):
        assert run_json(command, "--root", tmp_path / "s.tar") == run_json(
            command, "--root", machine.root, *QUICK
        )


def test_a_slow_gpu_is_waited_for(machine):
    machine.set("gpu_metrics delay 200")
    assert powers(run_json("--root", machine.root, "--timeout", "20s")) == [34, 35, 36, 37]


def test_a_watch_outlives_a_hang_and_a_reset(machine):
    with watch(machine.root, *QUICK) as watcher:
        wait_for(watcher, [34, 35, 36, 37])
        machine.set(f"{machine.address[1]}/gpu_metrics hang 0")
        wait_for(watcher, [34, "timed_out", 36, 37])
        asked = sum(f"{machine.address[1]}/gpu_metrics" in path for path in machine.reads())
        for _ in range(10):
            wait_for(watcher, [34, "timed_out", 36, 37])
        assert sum(f"{machine.address[1]}/gpu_metrics" in path for path in machine.reads()) == asked
        machine.set(*machine.on_sensors(1, f"read {errno.EPERM}"))
        wait_for(watcher, [34, "in_reset", 36, 37])
        machine.set()
        wait_for(watcher, [34, 35, 36, 37])
        watcher.terminate()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_it_and_frees_the_pipe_despite_a_hang(machine, ending):
    machine.set(f"{machine.address[1]}/gpu_metrics hang 0")
    with watch(machine.root, *QUICK) as watcher:
        wait_for(watcher, [34, "timed_out", 36, 37])
        watcher.send_signal(ending)
        watcher.communicate(timeout=NEVER)
        assert watcher.returncode == -ending


def test_a_container_may_not_read_other_gpus_nodes(machine):
    machine.set(f"nodes/3/ read {errno.EPERM}")
    gpus = run_json("info", "--root", machine.root)["gpus"]
    assert [gpu["compute_units"] for gpu in gpus] == [120, None, 120, 120]
    assert "container" in gpus[1]["notes"][0]


def test_a_refused_listing_is_recorded(machine, tmp_path):
    write(machine.backing, {"proc/77/fd/3": "", "proc/77/comm": "private"})
    machine.set(f"proc/77/fd list {errno.EACCES}")
    assert "could not be inspected" in run("ps", "--root", machine.root).stdout
    assert_snapshot_agrees(machine.root, tmp_path / "s.tar")


def test_what_a_container_hides_is_unknown(emulated, faulty):
    mounted = faulty(emulated(2, "mi300x"))
    write(device_folder(mounted.backing, 0), {"current_compute_partition": "CPX"})
    mounted.set(f"nodes/3/ read {errno.EPERM}")
    gpus = run_json("info", "--root", mounted.root)["gpus"]
    assert [gpu["links"][0]["type"] for gpu in gpus] == [None, None]
    assert (gpus[0]["compute_units"], gpus[0]["partitions"][0]["compute_units"]) == (None, 304)


def test_a_gpu_that_hung_at_the_start_is_read_once_it_answers(machine):
    machine.set(f"{machine.address[0]}/revision hang 0")
    with watch(machine.root, *QUICK) as watcher:
        wait_for(watcher, ["timed_out", 35, 36, 37])
        machine.set()
        wait_for(watcher, [34, 35, 36, 37])
        watcher.terminate()


def test_a_gpu_that_wakes_meanwhile_is_recorded_as_asleep(machine, tmp_path):
    folder = device_folder(machine.backing, 0)
    write(folder, {"power/runtime_status": "suspended"})
    machine.set("gpu_metrics delay 200")
    recorder = subprocess.Popen([COMMAND, "snapshot", "--root", machine.root, tmp_path / "s.tar"])
    while not machine.log.exists() or not any("gpu_metrics" in path for path in machine.reads()):
        time.sleep(0.005)
    write(folder, {"power/runtime_status": "active"})
    assert recorder.wait(timeout=NEVER) == 0
    assert_reads(readings(tmp_path / "s.tar"), power="asleep", memory_total="asleep")

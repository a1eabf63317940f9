"""`measure` on emulated machines in real time. Its accuracy is tested on a virtual clock, in meter_test.cpp."""

import csv
import fcntl
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as xml

import pytest

from support.amd import MI100_STALL, add_device, device_folder, table
from support.harness import COMMAND, PROJECT, environment, flowing, run, write
from support.live_firmware import Firmware


@pytest.fixture
def root(emulated):
    return emulated(2)


def measure(root, *arguments, **options):
    return json.loads(run("measure", "--root", root, "--json", *arguments, **options).stderr)


def start(root, *arguments):
    return subprocess.Popen(
        [COMMAND, "measure", "--root", root, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job has it ignored.
    )


def assert_draws(figure, watts):
    assert figure["joules_low"] <= watts * figure["seconds"] <= figure["joules_high"]
    assert figure["joules"] == pytest.approx(watts * figure["seconds"], rel=0.1)


def said(figure):
    return " ".join(figure["notes"])


def test_a_sound_counter_serves_beside_a_frozen_one(root):
    with Firmware(root, lambda: 200):
        report = measure(root, "--", "sleep", "1")
    sound, frozen = report["gpus"]
    assert_draws(sound, 200)
    assert_draws(frozen, 35)
    assert sound["method"] != "power" and frozen["method"] == "power" and "stalled" in said(frozen)
    assert report["total"]["joules"] == pytest.approx(sound["joules"] + frozen["joules"])
    assert report["seconds"] >= 1 and report["status"] == 0


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (lambda j: MI100_STALL, "stalled"),
        (lambda j: 0, "always 0"),
        (lambda j: 5 + 4 * j, "disagreed"),
        (lambda j: 5 + 65536 * j, "jumped"),
    ],
)
def test_a_faulty_counter_gives_way_to_power(root, counts, words):
    with Firmware(root, lambda: 200, counts):
        (gpu,) = measure(root, "--gpu", 0, "--for", "0.7")["gpus"]
    assert_draws(gpu, 200)
    assert gpu["method"] == "power" and words in said(gpu)


def test_unknown_is_never_zero(root):
    write(device_folder(root, 0), {"power/runtime_status": "suspended"})
    add_device(root, 0x67DF, driver="vfio-pci", address="0000:70:00.0")
    report = measure(root, "--for", "0.2")
    asleep, awake, reserved = report["gpus"]
    assert [(gpu["joules"], gpu["joules_low"], gpu["method"]) for gpu in (asleep, reserved)] == [
        (None, None, None)
    ] * 2
    assert "asleep" in said(asleep) and "virtual machine" in said(reserved)
    assert (report["total"]["joules"], report["total"]["complete"]) == (awake["joules"], False)
    assert measure(root, "--gpu", 0, "--for", "0.1")["total"]["joules"] is None


def test_shared_sensors_count_once_and_scopes_are_said(tmp_path):
    for address, watts in (("0000:c1:00.0", 400), ("0000:c6:00.0", 0)):
        add_device(
            tmp_path, 0x740C, {"gpu_metrics": table("1.3", average_socket_power=watts)}, address=address
        )
    add_device(tmp_path, 0x1586, {"gpu_metrics": table("3.0", average_socket_power=50000)})
    report = measure(tmp_path, "--for", "0.2")
    assert report["total"]["mean_watts"] == pytest.approx(450) and report["total"]["complete"]
    assert [words in said(gpu) for gpu, words in zip(report["gpus"], ("CPU", "both dies", "first die"))] == [
        True
    ] * 3


def test_other_processes_are_named(root):
    write(root, {"sys/class/kfd/kfd/proc/77/vram_10000": 4096, "proc/77/comm": "ollama"})
    assert ["ollama (PID 77)" in said(gpu) for gpu in measure(root, "--for", "0.05")["gpus"]] == [True, False]


def test_a_hung_gpu_costs_only_its_own_figure(root, faulty):
    mounted = faulty(root)
    mounted.set(f"{device_folder(root, 0).name}/gpu_metrics hang 0")
    hung, sound = measure(mounted.root, "--timeout", "1s", "--for", "1")["gpus"]
    assert hung["joules"] is None and "in time" in said(hung)
    assert_draws(sound, 35)


def test_cpu_packages(root):
    for name, kind in (
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl-mmio:0", "package-0"),
    ):
        write(
            root / "sys/class/powercap" / name,
            {"name": kind, "energy_uj": 900000, "max_energy_range_uj": 1000000},
        )
    counter = root / "sys/class/powercap/intel-rapl:0/energy_uj"
    steps = "; ".join(f"echo {n:06} 1<> {counter}; sleep 0.05" for n in (950000, 0, 50000, 100000))
    (cpu,) = measure(root, "--", "sh", "-c", f"sleep 0.1; {steps}")["cpus"]
    assert (
        cpu["name"] == "package-0" and 0 < cpu["joules"] < 1
    )  # A wrap that was missed would make it negative or unknown.


def test_streams_arguments_and_status_pass_through(root):
    script = 'cat; echo "$@"; echo trouble >&2; exit 7'
    done = run(
        "measure",
        "--root",
        root,
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "--json",
        "--",
        "a b",
        stdin="in\n",
        status=7,
    )
    assert done.stdout == "in\n--json -- a b\n"
    assert (
        done.stderr.startswith("trouble\n") and "exit status 7" in done.stderr and "All GPUs" in done.stderr
    )
    assert max(map(len, done.stderr.splitlines())) <= 80
    run("measure", "--root", root, "--", "sh", "-c", "kill -PIPE $$", status=128 + signal.SIGPIPE)
    assert "No such file" in run("measure", "--root", root, "--", "no-such-command", status=127).stderr
    run("measure", "--root", root, "--", root, status=126)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_the_run_still_reports(root, ending):
    with start(
        root,
        "--json",
        "--",
        "sh",
        "-c",
        "trap 'kill $!; exit 42' INT TERM HUP; sleep 60 >&- 2>&- & echo ready; wait",
    ) as child:
        child.stdout.readline()
        child.send_signal(ending)
        report = json.loads(child.communicate(timeout=20)[1])
    assert (child.returncode, report["interrupted"]) == (42, True) and report["gpus"][0]["joules"] > 0


def test_pid_ends_with_the_process(root):
    with subprocess.Popen(["sleep", "2"]) as other:
        assert 0 < measure(root, "--pid", other.pid)["seconds"] < 20
        assert other.poll() == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "/no/such/folder/report"], "cannot write"),
        (["-o", "/proc/report"], "cannot write"),
        (["--plot", "/"], "Is a directory"),
        (["--trace", "/dev/full"], "No space"),
        (["-o", "x-{job}"], "{job}"),
        (["-o", "same", "--trace", "./same"], "in use"),
        (["--repeat", "0"], "--repeat"),
        (["--price", "cheap"], "--price"),
        (["--for", "1"], "with a command"),
        (["--gpu", "9"], "no GPU"),
        (["--nonsense"], "no option"),
    ],
)
def test_bad_options_are_refused_before_the_command_starts(root, tmp_path, arguments, words):
    done = run("measure", "--root", root, *arguments, "--", "touch", "ran", status=125, cwd=tmp_path)
    assert words in done.stderr and not (tmp_path / "ran").exists()


def test_repeats_baseline_and_factors(root, tmp_path):
    options = [
        "--repeat",
        3,
        "--warmup",
        1,
        "--cooldown",
        "10ms",
        "--baseline",
        "0.1",
        "--price",
        0.5,
        "--co2",
        400,
    ]
    done = run(
        "measure",
        "--root",
        root,
        *options,
        "-o",
        tmp_path / "r.json",
        "--",
        "sh",
        "-c",
        "echo run; sleep 0.1",
    )
    assert done.stdout == "run\n" * 4 and "warm-up 1 of 1" in done.stderr and "run 3 of 3" in done.stderr
    report = json.loads((tmp_path / "r.json").read_text())
    total = report["total"]
    assert total["joules"] == pytest.approx(sum(one["total"]["joules"] for one in report["runs"]) / 3)
    assert (total["cost"], total["co2_grams"]) == pytest.approx(
        (total["watt_hours"] / 2000, total["watt_hours"] * 0.4)
    )
    assert report["gpus"][0]["idle_watts"] == pytest.approx(34) and total[
        "joules_above_idle"
    ] == pytest.approx(0, abs=1e-6)
    assert total["joules_deviation"] >= 0


def test_a_failed_run_ends_the_repeats_and_spoils_no_mean(root, tmp_path):
    done = run(
        "measure",
        "--root",
        root,
        "--repeat",
        3,
        "-o",
        tmp_path / "r.json",
        "--",
        "mkdir",
        tmp_path / "once",
        status=1,
    )
    report = json.loads((tmp_path / "r.json").read_text())
    assert "run 3" not in done.stderr and "Only 1 of 3" in report["notes"][0]


def test_start_and_stop(root, tmp_path):
    state = {"GPUKEEL_STATE_DIR": tmp_path / "state"}
    run("measure", "--root", root, "--start", "job.1", env=state)
    assert (
        "running already" in run("measure", "--root", root, "--start", "job.1", env=state, status=125).stderr
    )
    time.sleep(0.3)
    run(
        "measure",
        "--stop",
        "job.1",
        "-o",
        tmp_path / "{job}-{rank}.json",
        env=state | {"SLURM_JOB_ID": 7, "SLURM_PROCID": 3},
    )
    report = json.loads((tmp_path / "7-3.json").read_text())
    assert report["seconds"] >= 0.3
    assert_draws(report["gpus"][1], 35)
    assert "no meter" in run("measure", "--stop", "job.1", env=state, status=125).stderr
    assert "an ID has" in run("measure", "--start", "../x", env=state, status=125).stderr


def test_merging_counts_each_gpus_time_once(tmp_path):
    def saved(name, host, started, seconds):
        joules = 100 * seconds
        gpu = {
            "gpu": 0,
            "pci_address": "0000:03:00.0",
            "joules": joules,
            "joules_low": joules - 1,
            "joules_high": joules + 1,
            "method": "counter",
        }
        write(
            tmp_path,
            {
                name: json.dumps(
                    {"schema": 1, "host": host, "started": started, "seconds": seconds, "gpus": [gpu]}
                )
            },
        )
        return tmp_path / name

    files = [
        saved("a", "n1", 0, 10),
        saved("b", "n1", 1, 8),
        saved("c", "n1", 5, 10),
        saved("d", "n1", 20, 2),
        saved("e", "n2", 0, 10),
    ]
    merged = json.loads(run("measure", "--merge", *files, files[0], "--json").stdout)
    assert [(gpu["host"], gpu["joules"], gpu["seconds"]) for gpu in merged["gpus"]] == [
        ("n1", 1700, 17),
        ("n2", 1000, 10),
    ]
    assert merged["total"]["joules"] == 2700 and merged["seconds"] == 22
    unknown = files[3].read_text().replace('"joules": 200', '"joules": null')
    assert not json.loads(run("measure", "--merge", files[0], "-", "--json", stdin=unknown).stdout)["total"][
        "complete"
    ]
    assert "n2 GPU 0" in run("measure", "--merge", *files).stdout
    assert "not JSON" in run("measure", "--merge", files[0], "-", stdin="sleep: 1 s", status=125).stderr


def test_a_trace_replays_to_the_same_figures_and_plots(root, tmp_path):
    trace, plot = tmp_path / "t.csv", tmp_path / "p.svg"
    name = tmp_path / '=<b>&"x,y'
    write(tmp_path, {name.name: "sleep 0.5"})
    name.chmod(0o755)
    with Firmware(root, lambda: 200):
        live = measure(root, "--trace", trace, "--plot", plot, "--", name)
    assert name.name in "".join(xml.parse(plot).getroot().itertext())
    as_a_spreadsheet_saves_it = "\ufeff" + trace.read_text().replace(",", ";").replace(".", ",").replace(
        "\n", "\r\n"
    )
    for text in (trace.read_text(), as_a_spreadsheet_saves_it):
        again = json.loads(run("measure", "--replay", "-", "--json", "--plot", plot, stdin=text).stdout)
        assert again["name"] == name.name
        assert [gpu["joules"] for gpu in again["gpus"]] == pytest.approx(
            [gpu["joules"] for gpu in live["gpus"]], rel=0.01
        )
    assert "format 2" in run("measure", "--replay", "-", stdin="gpukeel-trace,2,0,,,,x\n", status=125).stderr
    assert (
        "line 3"
        in run("measure", "--replay", "-", stdin="gpukeel-trace,1,0\n\nsample,0,x\n", status=125).stderr
    )


def test_a_real_trace_of_format_1_agrees_with_its_raw_counter():
    """An H200: a second's baseline, then a program that starts slowly and multiplies matrices."""
    trace = PROJECT / "tests/fixtures/h200-trace-1.csv.gz"
    rows = list(csv.DictReader(gzip.decompress(trace.read_bytes()).decode().splitlines()))
    rest, rested, begin, end = (i for i, row in enumerate(rows) if row["event"] in ("begin", "end"))
    raw = float(rows[end + 1]["joules"]) - float(rows[begin - 1]["joules"])
    report = json.loads(run("measure", "--replay", trace, "--json").stdout)
    (gpu,) = report["gpus"]
    assert (report["name"], gpu["name"], gpu["method"]) == ("python3", "NVIDIA H200", "counter")
    assert report["seconds"] == pytest.approx(10.8315, abs=1e-3)
    assert gpu["joules"] == pytest.approx(raw, rel=0.01)
    idle = [float(row["watts"]) for row in rows[rest + 1 : rested]]
    assert gpu["idle_watts"] == pytest.approx(sum(idle) / len(idle), rel=0.05)


def test_a_killed_run_keeps_its_trace(root, tmp_path):
    trace = tmp_path / "t.csv"
    with start(root, "--trace", trace, "--for", "60") as child:
        while not trace.exists() or trace.read_text().partition("begin")[2].count("sample") < 100:
            time.sleep(0.02)
        child.kill()
    text = flowing(run("measure", "--replay", "-", stdin=trace.read_text() + "sample,0,9").stdout)
    assert "34 W" in text and "killed run" in text


def test_the_librarys_windows_nest_across_threads(root, library):
    ask = library(root)
    outer, *inner = json.loads(ask("windows"))
    assert len(inner) == 4 and all(one["seconds"] < outer["seconds"] for one in inner)
    for report in (outer, *inner):
        assert_draws(report["gpus"][1], 35)


def test_a_signal_to_the_group_arrives_once(root):
    script = "import os, signal, time; signal.signal(10, lambda *_: os.write(1, b'x')); print(flush=True); time.sleep(1)"
    command = [COMMAND, "measure", "--root", root, "-o", os.devnull, "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child:
        child.stdout.readline()
        os.killpg(child.pid, signal.SIGUSR1)
        assert child.stdout.read() == b"x"


def test_ctrl_c_ends_it_by_the_signal_so_that_a_shell_loop_stops(root):
    command = [str(COMMAND), "measure", "--root", str(root), "--", "sh", "-c", "echo ready; exec sleep 60"]
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(command[0], command)
    os.read(terminal, 100)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    assert b"interrupted" in os.read(terminal, 4096)
    os.close(terminal)


def test_a_stalled_trace_reader_does_not_cost_the_report(emulated, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 32768)
    assert "incomplete" in measure(emulated(8), "--trace", tmp_path / "pipe", "--for", "4")["notes"][0]
    os.close(reader)

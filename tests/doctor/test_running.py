"""`doctor -- CMD` and `--probe`, on the real HIP runtime over a mock of KFD, and on stand-ins."""

import json
import signal
import subprocess
import sys

import pytest

from support import gpu_code, hip_runtime
from support.amd import add_device
from support.doctor import diagnose, ids
from support.fake_runtimes import fake_cuda, fake_hip, fake_nvml
from support.harness import COMMAND, IN_ROOT, environment, missing, run, write
from support.hip_runtime import Gpu


def test_the_command_runs_with_error_logs_on_and_its_output_is_passed_on(emulated):
    script = 'echo "level $AMD_LOG_LEVEL $NCCL_DEBUG $MINE"; echo "Pcie atomics not enabled" >&2; exit 4'
    done = run(
        "doctor",
        "--json",
        "--root",
        emulated(),
        "--",
        "env",
        "MINE=x",
        "sh",
        "-c",
        script,
        status=1,
        env={"NCCL_DEBUG": "INFO"},
    )
    assert done.stderr == "level 1 INFO x\nPcie atomics not enabled\n"
    assert json.loads(done.stdout)["findings"][0]["evidence"] == ["output:2: Pcie atomics not enabled"]


def watch(root, *command):
    return json.loads(run("doctor", "--json", "--root", root, "--", *command, status=None).stdout)


def test_a_command_that_works_is_fine_whatever_words_it_prints(emulated):
    assert watch(emulated(), "echo", "0 failed, nothing hangs", "--json")["answer"] == "fine"


def test_a_silent_crash_is_joined_with_the_machine_as_the_command_saw_it(emulated):
    root, crash = emulated(), ["sh", "-c", "kill -SEGV $$"]
    (symptom,) = watch(root, *crash)["undecided"]
    assert (symptom["evidence"], symptom["command"]) == (
        "sh: crashed: Segmentation fault",
        "gpukeel doctor --probe",
    )
    assert ids(watch(root, "HSA_OVERRIDE_GFX_VERSION=10.3.0", *crash)) == ["gfx-override-wrong"]


def test_the_program_is_checked_when_it_fails(emulated, tmp_path):
    program = gpu_code.link(tmp_path / "program", gpu_code.hip_object("gfx906"), shared=False)
    (finding,) = watch(emulated(), program)["findings"]
    assert finding["id"] == "no-code-for-target" and "gpukeel check --gpu 0" in finding["evidence"][0]


def test_a_process_that_is_left_behind_is_not_waited_for(emulated):
    assert watch(emulated(), "sh", "-c", "yes & exit 0")["answer"] == "fine"


def test_a_command_that_is_interrupted_is_still_diagnosed(emulated):
    script = "import time; print('NCCL WARN Missing \"iommu=pt\" from kernel command line'); time.sleep(50)"
    words = [COMMAND, "doctor", "--json", "--root", emulated(2), "--", sys.executable, "-c", script]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()) as doctor:
        assert b"NCCL" in doctor.stderr.readline()
        doctor.send_signal(signal.SIGTERM)
        assert ids(json.loads(doctor.communicate(timeout=30)[0])) == ["iommu-not-passthrough"]


@pytest.mark.parametrize(
    ("gpu", "built", "cause"),
    [
        (Gpu("gfx1100", atomics=False), "gfx1100", "pcie-atomics-missing"),
        (Gpu("gfx1031"), "gfx1030", "no-code-for-target"),
        (Gpu("gfx1100"), "gfx1100", None),
    ],
)
def test_what_the_real_runtime_logs_is_understood(tmp_path, gpu, built, cause):
    hip = hip_runtime.installed()
    program = hip.link(tmp_path / "program", gpu_code.hip_object(built, "-DSAY"))
    outcome = hip.launch(hip_runtime.machine(tmp_path / "root", gpu), program, "_ZN4talk3sayEi")
    write(tmp_path, {"log": outcome.log})
    assert ids(diagnose(tmp_path / "log")) == ([cause] if cause else [])


@pytest.fixture(params=["hip", "cuda"])
def probe(request, emulated):
    root = emulated(2)
    settings = {"LD_LIBRARY_PATH": fake_hip(), "FAKE_HIP": "a;b"}
    if request.param == "cuda":
        for link in root.glob("sys/bus/pci/devices/*"):
            link.unlink()
        for i in range(2):
            add_device(root, 0x20B0, address=f"0000:a{i}:00.0", vendor=0x10DE, driver="nvidia")
        subprocess.run(
            ["rm", "-r", root / "sys/class/kfd", root / "sys/class/drm", root / "sys/bus/pci/drivers/amdgpu"],
            check=True,
        )
        settings = {"LD_LIBRARY_PATH": f"{fake_cuda()}:{fake_nvml()}", "FAKE_CUDA": "a;b"}

    def ask(*arguments, start=None, **variables):
        variables |= {f"FAKE_{request.param.upper()}": start} if start else {}
        words = [*IN_ROOT, root, COMMAND, "doctor", "--json", *arguments]
        done = subprocess.run(
            words, capture_output=True, env=environment(**settings | variables), timeout=60, check=False
        )
        if done.returncode == 125:
            missing("user namespaces")
        answer = json.loads(done.stdout)
        found = [one for root in answer["findings"] for one in (root, *root["consequences"])]
        answer["findings"] = [one for one in found if one["evidence"][0].startswith("probe")]
        return answer

    ask.runtime = request.param
    return ask


def test_a_probe_of_working_gpus(probe):
    answer = probe("--probe")
    assert answer["findings"] == [] and "on 2 of 2 devices, and in 2 of 2 directions" in answer["probed"][0]


def test_nothing_is_probed_unasked(probe):
    assert probe(start="crash")["probed"] == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"start": "crash"}, "starting"),
        ({"start": "hang"}, "it hangs"),
        ({"FAKE_MEMORY": "full"}, "alloc"),
        ({"FAKE_MEMORY": "flips"}, "1 of 262144 words came back changed"),
        ({"FAKE_MEMORY": "peer-lost"}, "device 0 to device 1"),
        ({"FAKE_MEMORY": "peer-hangs"}, "it hangs"),
    ],
)
def test_a_probe_that_fails(probe, settings, words):
    (finding,) = probe("--probe", "--timeout", "1.5s" if "hangs" in words else "30s", **settings)["findings"]
    assert finding["id"] == "probe-failed" and words in finding["evidence"][0].lower()


def test_the_legacy_way_to_share_is_tried_where_it_is_asked_for(probe):
    answer = probe("--probe", FAKE_MEMORY="no-export", HSA_ENABLE_IPC_MODE_LEGACY=1)
    assert ids(answer)[:1] == (["ipc-mode-mismatch"] if probe.runtime == "hip" else [])

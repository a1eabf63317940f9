"""The doctor on pasted text."""

import gzip
import random
import re
import subprocess
import textwrap

import pytest

from doctor.texts import CASES, FAULT, GGML, IOMMU
from support.doctor import all_ids, commands, diagnose, first_cause, ids, of_text
from support.harness import corpus, flowing, refusal, run, write
from support.pastes import SHAPES

ATOMICS = "kfd kfd: skipped device 1002:67df, PCI rejects atomics"
DENIED = "Unable to open /dev/kfd read-write: Permission denied"


def stamped(stamp):
    return lambda text: "".join(f"{stamp}{line}\n" for line in text.splitlines())


def cut_at(width):
    return lambda text: "".join(
        line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line) or 1, width)
    )


def filled(width):
    return lambda text: "\n".join(textwrap.fill(line, width) for line in text.splitlines())


ALL_SHAPES = SHAPES | {
    "dmesg": stamped("[ 1234.567890] "),
    "journal": stamped("Mar 03 04:44:24 box app[77]: "),
    "ci": stamped("2026-03-03T04:44:24.1234567Z "),
    "compose": stamped("web-1  | "),
    "cut at 80": cut_at(80),
    "cut at 60": cut_at(60),
    "filled to 50": filled(50),
    "filled and quoted": lambda text: SHAPES["quoted"](filled(72)(text)),
    "filled and stamped": lambda text: stamped("[12:00:01] ")(filled(100)(text)),
    "all at once": lambda text: SHAPES["utf-16"](
        SHAPES["quoted"](SHAPES["coloured"](stamped("[ 9.1] ")(text)))
    ),
}


def judged_each(folder, texts, shape):
    for name, text in texts.items():
        changed = shape(text)
        (folder / name).write_bytes(changed if isinstance(changed, bytes) else changed.encode())
    return {one["input"]: one for one in diagnose("--each", *texts, cwd=folder)["reports"]}


@pytest.mark.parametrize("cause", CASES)
def test_a_cause_fires_and_its_near_miss_does_not(cause):
    fires, near = CASES[cause]
    finding = of_text(fires)["findings"][0]
    assert (finding["id"], finding["severity"]) == (cause, "advice" if cause == "numa-balancing" else "fault")
    assert finding["problem"].endswith(".") and finding["evidence"][0].startswith("stdin")
    assert finding["fix"] and finding["confirm"]["command"] and finding["sources"]
    subprocess.run(
        ["bash", "-n"], input=finding["fix"] + "\n" + finding["confirm"]["command"], text=True, check=True
    )
    assert cause not in all_ids(of_text(near))


def test_every_cause_that_text_can_show_has_a_case():
    assert {one["id"] for one in diagnose("--explain")["causes"]} - set(CASES) == {
        "gpu-missing",
        "probe-failed",
    }


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_the_corpus_in_any_shape(tmp_path, shape):
    folder = corpus("reports")
    rows = [line.split("\t") for line in (folder / "expected.tsv").read_text().splitlines() if line[0] != "#"]
    texts = {row[0]: (folder / row[0]).read_text(encoding="utf-8-sig") for row in rows}
    answers = judged_each(tmp_path, texts, ALL_SHAPES[shape])
    assert {name: first_cause(answer) for name, answer in answers.items()} == {row[0]: row[1] for row in rows}


@pytest.mark.parametrize("shape", ALL_SHAPES)
def test_the_cases_in_any_shape(tmp_path, shape):
    answers = judged_each(tmp_path, {cause: texts[0] for cause, texts in CASES.items()}, ALL_SHAPES[shape])
    assert {cause: (all_ids(answer) or ["none"])[0] for cause, answer in answers.items()} == {
        cause: cause for cause in CASES
    }


@pytest.mark.parametrize(
    "text",
    [
        "I don't get `PCI rejects atomics`.",
        "There is no 'PCI rejects atomics' line in dmesg.",
        "Do you see `PCI rejects atomics` in dmesg?",
        "Please check whether the log says PCI rejects atomics.",
        "$ dmesg | grep 'PCI rejects atomics'",
        "The `PCI rejects atomics` message is not there.",
        f"If you see this:\n\n```\n{ATOMICS}\n```",
        "RX 7900 XTX\nTry HSA_OVERRIDE_GFX_VERSION=10.3.0",
    ],
)
def test_a_denied_or_suggested_line_is_no_evidence(text):
    assert of_text(text)["findings"] == []


@pytest.mark.parametrize(
    "lead",
    [
        "I get",
        "It does not work, I only get",
        "Can you help? I see",
        "My first try ends in:\n\n",
        "As you can see:\n\n",
        "For example:\n\n",
        "Today there is an error I've never had:",
        "F x.cc:34] Fetching a value instead of handling error Internal: failed call: Internal:",
    ],
)
def test_a_reported_line_is_evidence(lead):
    assert ids(of_text(f"{lead} {ATOMICS}")) == ["pcie-atomics-missing"]


@pytest.mark.parametrize(
    "text",
    [
        "[ 3.9] [drm] Initialized amdgpu 3.57.0 for 0000:03:00.0 on minor 1\n[ 5.0] Loading of unsigned module is rejected",
        "amdgpu is fine.\n\nzfs: Loading of unsigned module is rejected",
        "Error! Bad return status for module build on kernel: 6.12.9 (x86_64)\n"
        "Consult /var/lib/dkms/zfs/2.2/build/make.log for more information.\n\nSetting up amdgpu-dkms",
        "EDAC MC0: 1 UE uncorrectable ECC error on DIMM_A1",
        "thermal thermal_zone0: acpitz: critical temperature reached, shutting down",
        "xe 0000:03:00.0: [drm] device wedged, needs recovery",
        "My SSD fell off the bus. The Radeon RX 6800 is fine.",
        "HTTPError: API error 802: quota exceeded",
        "GPU 0: RTX A6000\n\t Link 0: 14.062 GB/s\nGPU 2: RTX A6000\n\t Link 0: <inactive>",
        "amd-smi: the power stays constant at 300 W in the burn test, as expected",
        "03:00.0 VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI] Navi 31\n"
        "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16\n\t\tLnkSta:\tSpeed 16GT/s, Width x16\n"
        "04:00.0 Non-Volatile memory controller: Samsung Electronics Co Ltd NVMe SSD\n"
        "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x4\n\t\tLnkSta:\tSpeed 16GT/s, Width x2 (downgraded)",
        'I had "hipErrorNoBinaryForGpu" but that was fixed by an upgrade.',
    ],
)
def test_what_is_not_the_gpus_trouble_is_no_fault(text):
    assert ids(of_text(text)) == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("The NVIDIA driver on your system is too old (found version 11040).", "nvidia-driver-too-old"),
        ("Failed to initialize NVML: Driver/library version mismatch", "nvidia-driver-mismatch"),
        (
            "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
            "driver-not-loaded",
        ),
    ],
)
@pytest.mark.parametrize(
    "processor", ["Ryzen 7 5800H with Radeon Graphics", "Ryzen 7 7840HS with Radeon 780M"]
)
def test_a_processors_radeon_does_not_rule_nvidia_out(processor, line, cause):
    assert ids(of_text(f"{processor}\n\n{line}")) == [cause]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        (f"{DENIED}\n\ncrw------- 1 root root 235, 0 /dev/kfd", "udev", "stat -c"),
        (f"{DENIED}\n\nI am not using Docker or any container.", "usermod", "docker"),
        (f"docker0: port 1(veth1) entered blocking state\n\n{DENIED}", "usermod", "docker"),
        ("I moved away from WSL. RX 7900 XT.\n\nROCk module is NOT loaded", "modprobe", "WSL"),
        ("AssertionError: Torch not compiled with CUDA enabled", "For an NVIDIA GPU", "GPU is AMD"),
        ("ImportError: libGL.so.1: cannot open shared object file", "libGL.so.1", "rocm.conf"),
        ("WSL2, RTX 4070\n\nNVML: Driver/library version mismatch", "wsl.exe", "modprobe"),
    ],
)
def test_a_fix_suits_what_the_text_shows(text, wanted, unwanted):
    fix = of_text(text)["findings"][0]["fix"]
    assert wanted in fix and unwanted not in fix


def test_separate_records_are_quoted_apart():
    text = "[ 1.0] kfd: starting\n[ 2.0] a line that is the longest of these three records\n[ 3.0] PCI rejects atomics"
    assert of_text(text)["findings"][0]["evidence"] == ["stdin:3: PCI rejects atomics"]


def test_a_report_leaves_out_names_and_keys_in_their_usual_forms():
    text = (
        'OSError: /nfs/homes/jsmith2/libamdhip64.so.6: cannot open shared object file {"api_key": "abcd1234"} https://bob:pw@x.org/\n\n'
        "uid=1000(kpetrov) gid=1000(kpetrov) groups=1000(kpetrov)\n\ncrw-rw---- 1 root render 235, 0 /dev/kfd\n\nNo HIP GPUs are available"
    )
    report = run("doctor", "--markdown", "-", stdin=text, status=1).stdout
    assert "uid=1000(NAME)" in report and not re.search("jsmith2|abcd1234|bob|kpetrov", report)


def test_each_machine_of_a_thread_is_judged_alone():
    thread = (
        f"ann opened this issue on Mar 3\n\nRX 7900 XTX\n{DENIED}\n\n"
        "bob commented on Mar 4\n\nSame here with my RX 6700 XT and HSA_OVERRIDE_GFX_VERSION=10.3.0\n"
        "ROCk module is NOT loaded, possibly no GPU devices\n"
    )
    found = [(one["id"], one["machine"]) for one in of_text(thread)["findings"]]
    assert found == [
        ("kfd-permission", "the reporter's machine"),
        ("driver-not-loaded", "the machine of line 6"),
    ]


def test_a_consequence_goes_under_its_cause():
    (finding,) = of_text("ROCk module is NOT loaded\n" + CASES["dkms-build-failed"][0])["findings"]
    assert [finding["id"], *(one["id"] for one in finding["consequences"])] == [
        "dkms-build-failed",
        "driver-not-loaded",
    ]


def test_a_guess_gives_way_to_a_stated_cause():
    two_gpus = GGML.format(0, "Radeon RX 7900 XTX", "gfx1100") + GGML.format(
        1, "AMD Radeon Graphics", "gfx1036"
    )
    guess = of_text(two_gpus + "Segmentation fault")
    assert guess["findings"][0]["basis"] == "likely" and guess["undecided"][0]["command"]
    assert all_ids(of_text(two_gpus + CASES["host-libs-mismatch"][0] + "\nSegmentation fault")) == [
        "host-libs-mismatch"
    ]


def test_rccls_warning_alone_is_advice():
    answer = of_text(IOMMU + "RuntimeError: shapes do not match")
    assert (ids(answer), ids(answer, "advice")) == ([], ["iommu-not-passthrough"])


def test_an_ambiguous_failure_names_its_candidates_and_one_command():
    (open_one,) = of_text("MI50\nRuntimeError: No HIP GPUs are available")["undecided"]
    assert {"kfd-permission", "driver-not-loaded"} < set(open_one["candidates"])
    assert not [one for one in open_one["candidates"] if one.startswith(("nvidia", "wsl"))]
    assert run("doctor", "-", stdin=FAULT, status=3).stdout.endswith("Next, run: gpukeel doctor -- COMMAND\n")


def test_a_harmless_line_is_called_so():
    done = run(
        "doctor", "-", stdin="/opt/amdgpu/share/libdrm/amdgpu.ids: No such file or directory", status=0
    )
    assert "harmless" in done.stdout and done.stdout.endswith("No fault found in the text.\n")


def test_text_of_nothing_known():
    assert run("doctor", "-", stdin="", status=3).stdout.endswith("no failure that gpukeel knows.\n")


def test_evidence_has_its_file_and_line(tmp_path):
    write(tmp_path, {"a.log": f"one\n\n\ntwo\n\x1b[31m{DENIED}\x1b[0m"})
    assert diagnose("a.log", cwd=tmp_path)["findings"][0]["evidence"] == [f"a.log:5: {DENIED}"]


def test_files_are_one_report_unless_each_is_asked(tmp_path):
    write(tmp_path, {"gpu": "RX 6800", "log.gz": gzip.compress(b"Found no NVIDIA driver on your system")})
    assert ids(diagnose("gpu", "log.gz", cwd=tmp_path)) == ["wrong-framework-build"]
    assert [ids(one) for one in diagnose("--each", "gpu", "log.gz", cwd=tmp_path)["reports"]] == [[], []]


def test_each_goes_on_after_a_file_that_cannot_be_read(tmp_path):
    write(tmp_path, {"b": DENIED})
    done = run("doctor", "--each", "a", "b", cwd=tmp_path, status=2)
    assert "No such file" in done.stderr and "==> b <==\nfault: kfd-permission" in done.stdout


def test_the_local_machine_plays_no_part(emulated):
    settings = {"GPUKEEL_ROOT": emulated(), "HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert ids(of_text(FAULT, env=settings)) == []
    assert ids(of_text(FAULT, "--machine", env=settings)) == ["gfx-override-wrong"]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        (DENIED, "usermod", "docker"),
        (f"$ docker exec x rocminfo\n{DENIED}", "--group-add", "usermod"),
        (f"In an LXC guest:\n{DENIED}", "pct set", "docker run"),
        (
            "$ apptainer exec x.sif rocminfo\n" + CASES["container-no-devices"][0],
            "--bind /dev/kfd",
            "docker run",
        ),
        ("On WSL2:\nROCk module is NOT loaded", "libhsa-runtime64", "modprobe"),
        ("In a QEMU guest:\n" + CASES["pci-bar-unassigned"][0], "X-PciMmio64Mb", "Above 4G"),
        ("Fedora 43\n" + CASES["firmware-missing"][0], "dnf reinstall amd-gpu-firmware", "apt"),
        ("Debian 12\n" + CASES["firmware-missing"][0], "firmware-amd-graphics", "dnf"),
        ("Arch Linux\n" + CASES["firmware-missing"][0], "mkinitcpio", "apt"),
        (CASES["firmware-missing"][0], "The distribution is not known", "dnf"),
        (CASES["blas-kernels-missing"][0], "HSA_OVERRIDE_GFX_VERSION=10.3.0", "TARGET"),
        (CASES["blas-kernels-missing"][0].replace("gfx1031", "gfx1010"), "rocBLAS gfx1010", "HSA_OVERRIDE"),
        (CASES["library-unsupported-target"][0], "No release will add it", "or later"),
    ],
)
def test_a_fix_suits_the_place(text, wanted, unwanted):
    fix = of_text(text)["findings"][0]["fix"]
    assert wanted in fix and unwanted not in fix


@pytest.mark.parametrize(
    "evil",
    ["$(reboot)", "`reboot`", ";reboot;", "'\"", "\x1b]0;x\x07", "\x9b2J", "\u202e", "|reboot", "\\\n"],
)
def test_no_text_reaches_a_fix_or_steers_a_terminal(tmp_path, evil):
    texts = {}
    for cause, (text, _) in CASES.items():
        for mark in ("libhipblas", "gfx103", "navi10", "HSA_OVERRIDE_GFX_VERSION=", "0000:", " "):
            if mark in text:
                texts[f"{cause}-{len(texts)}"] = f"{evil} " + text.replace(mark, mark + evil, 1) + f" {evil}"
    answers = judged_each(tmp_path, texts, str)
    known = {line for one in diagnose("--explain")["causes"] for line in commands(one) if evil in line}
    lines = [line for answer in answers.values() for one in answer["findings"] for line in commands(one)]
    assert len(lines) > 50 and not [line for line in lines if evil in line and line not in known]
    for form in ([], ["--markdown"]):
        shown = run("doctor", "--each", *texts, *form, cwd=tmp_path, status=1).stdout
        assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_a_line_deep_in_a_long_log_is_found_with_its_number():
    filler = "step 17 of the job went well, with loss 0.25\n" * 100_000
    (evidence,) = of_text(f"{filler}{DENIED}\n{filler}")["findings"][0]["evidence"]
    assert evidence.startswith(f"stdin:100001: {DENIED}")


def test_a_long_log_keeps_its_beginning_and_a_phrases_first_use():
    filler = "step 17 of the job went well, with loss 0.25\n" * 50_000
    answer = of_text(f"RX 6700 XT\n{filler}{DENIED}\n{filler}{DENIED} again\n{filler}")
    assert [line.split(":")[1] for line in answer["findings"][0]["evidence"]] == ["50002", "100003"]
    assert "gfx1031" in of_text(f"RX 6700 XT\n{filler}invalid device function")["findings"][0]["problem"]


@pytest.mark.parametrize("kind", ["one line", "junk", "phrases"])
def test_odd_bulk_is_read_to_its_end(kind):
    bulk = {
        "one line": b"x" * 4_000_000,
        "junk": b"\1" + random.Random(1).randbytes(4_000_000),
        "phrases": b"it hangs; docker " * 250_000,
    }[kind]
    (finding,) = of_text(bulk + b". " + DENIED.encode())["findings"]
    assert finding["id"] == "kfd-permission" and len(finding["evidence"][0]) < 500


def test_the_bug_report_has_no_personal_details():
    secrets = [
        "marisol",
        "lab-rack7",
        "10.20.30.40",
        "hunter2",
        "hf_" + "a1" * 12,
        "GPU-348ba3512c265e5a",
        "2001:db8:0:1:2:3:4:5",
    ]
    text = (
        f"marisol@lab-rack7:~$ TOKEN=hunter2 run {secrets[4]} 10.20.30.40 {secrets[5]} {secrets[6]}: {DENIED}\n"
        'marisol is not member of "render" group ``` @everyone\n'
        "ImportError: /home/marisol/env/lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found"
    )
    page = run("doctor", "--markdown", "-", stdin=text, status=1).stdout
    assert not [one for one in secrets if one in page]
    assert (
        "/home/NAME/env/lib/libstdc++.so.6" in page
        and "### fault: `kfd-permission`" in page
        and "3.4.30" in page
    )


def test_explain():
    assert "Secure Boot" in flowing(run("doctor", "--explain", "secure-boot-unsigned").stdout)
    assert len(run("doctor", "--explain").stdout.split("nvidia-")) > 4
    assert "did you mean kfd-permission?" in refusal("doctor", "--explain", "kfd-permision")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.txt"], "No such file"),
        (["-", "-"], "only once"),
        (["--each"], "needs the files"),
        (["--expect", "8"], "gpus=N"),
        (["--json", "--markdown"], "cannot be used with"),
        (["--gpu", "0"], "whole machine"),
        (["--example", "--probe"], "own GPUs"),
        (["--"], "no command"),
        (["--", "no-such-program"], "cannot run no-such-program"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in refusal("doctor", *arguments)


def test_text_on_standard_input_without_a_dash_is_pointed_out(tmp_path):
    assert "gpukeel doctor -" in run("doctor", "--example", stdin=DENIED).stderr

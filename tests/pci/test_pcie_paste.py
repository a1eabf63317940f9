"""pcie FILE, on texts written here and on what lspci prints for invented machines."""

import gzip
import lzma
import subprocess

import pytest

from support import pci_machine as pci
from support.harness import flowing, program, refusal, run, run_json
from support.pastes import SHAPES

AMD = "Advanced Micro Devices, Inc. [AMD/ATI]"
TREE = f"""\
-[0000:00]-+-00.0  Intel Corporation Device 4c43
           +-01.0-[01-03]----00.0-[02-03]----00.0-[03]--+-00.0  {AMD} Navi 32 [Radeon RX 7700 XT / 7800 XT]
           |                                            \\-00.1  {AMD} Navi 31 HDMI/DP Audio
           +-14.0  Intel Corporation Tiger Lake-H USB 3.2 Gen 2x1 xHCI Host Controller
           +-1c.0-[04]----00.0  Realtek Semiconductor Co., Ltd. RTL8125 2.5GbE Controller
           \\-1f.0  Intel Corporation Device 4387
"""
PORT = """\
\t\tDevCap2: Completion Timeout: Range ABC, TimeoutDis+ NROPrPrP- LTR+
\t\t\t AtomicOpsCap: Routing- 32bit- 64bit- 128bitCAS-
\t\tDevCtl2: Completion Timeout: 50us to 50ms, TimeoutDis- LTR+ OBFF Disabled, ARIFwd-
\t\t\t AtomicOpsCtl: ReqEn+ EgressBlck+
"""
GOOD_PORT = PORT.replace("32bit- 64bit-", "32bit+ 64bit+")
GPU_LINES = "\t\t\t AtomicOpsCap: 32bit+ 64bit+ 128bitCAS-\n\t\t\t AtomicOpsCtl: ReqEn-\n"
COMPLAINT = "[    4.100000] amdgpu 0000:03:00.0: amdgpu: PCIE atomic ops is not supported\n"
START = """\
[    4.000000] [drm] initializing kernel modesetting (IP DISCOVERY 0x1002:0x747E 0x1002:0x0000 0xC8).
[    4.010000] amdgpu 0000:03:00.0: amdgpu: Fetched VBIOS from VFCT
[    4.200000] [drm] Detected VRAM RAM=16368M, BAR=256M
[    4.900000] [drm] Initialized amdgpu 3.54.0 20150101 for 0000:03:00.0 on minor 0
"""
PORT_FORMS = {
    "bare": PORT,
    "one line": "AtomicOpsCap: Routing- 32bit- 64bit- 128bitCAS-\n",
    "heading": "00:01.0 PCI bridge: Intel Corporation Device 4c01 (rev 01)\n" + PORT,
    "command": "me@box:~$ sudo lspci -vvs 00:01.0 | grep -E 'Atomic|Dev...2'\n[sudo] password for me:\n"
    + PORT,
    "short command": "# lspci -s 0:1 -vvv\n" + PORT,
    "prose": "The root port (00:01.0) has:\n\n" + PORT,
    "prose about the GPU": "The port above my GPU at 03:00.0 has:\n\n" + PORT,
    "after the GPU's own": f"GPU\n\n{GPU_LINES}\nand the bridge\n\n{PORT}",
    "right after the GPU's heading": f"03:00.0 VGA compatible controller: {AMD} Device 747e\n" + PORT,
    "setpci": "$ sudo setpci -s 00:01.0 CAP_EXP+0x24.l CAP_EXP+28.w\n00080837\n04c0\n",
    "setpci -v": "$ sudo setpci -v -s 00:01.0 CAP_EXP+24.L\n0000:00:01.0 (cap 10 @40) @64 = 00080837\n",
    "cut mid-word": PORT.replace("64bit", "64b\nit").replace("AtomicOpsCtl", "Atomic\nOpsCtl"),
}


def judge(text, status=None, *more):
    return run_json("pcie", "-", *more, stdin=text, status=status)


def blamed(gpu):
    return [(blocker["pci_address"][5:], blocker["why"]) for blocker in gpu["blockers"]]


@pytest.mark.parametrize("form", PORT_FORMS)
def test_a_tree_a_port_and_a_log_line_in_any_order(form):
    port = PORT_FORMS[form]
    for parts in ([COMPLAINT, TREE, port], [port, TREE, COMPLAINT], [TREE, COMPLAINT, port]):
        for gap in ("", "\n"):
            (gpu,) = judge(gap.join(parts), 1)["gpus"]
            assert (gpu["pci_address"], gpu["atomics"], gpu["path_atomics"]) == ("0000:03:00.0", "no", "no")
            assert blamed(gpu) == [("00:01.0", "root-no-completer")]
            assert gpu["advice"][0]["id"] == "no-setting"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", ["bare", "heading", "command"])
def test_reshaped_fragments(shape, form):
    (gpu,) = judge(SHAPES[shape]("\n".join([COMPLAINT, TREE, PORT_FORMS[form]])), 1)["gpus"]
    assert gpu["evidence"] == ["kernel-log", "registers"]
    assert blamed(gpu) == [("00:01.0", "root-no-completer")]
    assert len(gpu["path"]) == 3


def test_the_text_marks_the_port_and_says_what_was_assumed():
    text = run("pcie", "-", stdin=TREE + PORT + COMPLAINT, status=1).stdout
    assert [line.split()[1] for line in text.splitlines() if "<- BLOCKS" in line] == ["0000:00:01.0"]
    for words in ("taken for those of 0000:00:01.0", "device printf", "OpenCL", "Never force the bits"):
        assert words in flowing(text)
    assert max(map(len, text.splitlines())) <= 80


def test_a_tree_and_a_log_line_leave_one_suspect():
    (gpu,) = judge(TREE + COMPLAINT, 1)["gpus"]
    assert (gpu["blockers"], gpu["next_command"]) == ([], "sudo lspci -nnvvxxx")
    assert [(one["pci_address"], one["evidence"]) for one in gpu["suspects"]] == [
        ("0000:00:01.0", "elimination")
    ]


def test_a_tree_without_names_gets_its_gpu_from_the_log():
    tree = "".join(
        line.split("  Intel")[0].split("  Adv")[0].split("  Real")[0] + "\n" for line in TREE.splitlines()
    )
    assert blamed(judge(tree + PORT + COMPLAINT, 1)["gpus"][0]) == [("00:01.0", "root-no-completer")]


def test_a_shortened_tree():
    document = judge("".join(line for line in TREE.splitlines(True) if "AMD" in line) + PORT, 1)
    assert blamed(document["gpus"][0]) == [("00:01.0", "root-no-completer")]
    assert any("lacks its first line" in note for note in document["notes"])


def test_lines_of_two_ports_are_not_shared_out():
    document = judge(TREE + PORT + GOOD_PORT, 3)
    assert document["gpus"][0]["blockers"] == []
    assert [(port["pci_address"], port["atomics"]) for port in document["ports"]] == [
        (None, "no"),
        (None, "yes"),
    ]


def test_lines_that_fit_two_gpus_are_not_given_to_either():
    tree = TREE.replace(
        "Realtek Semiconductor Co., Ltd. RTL8125 2.5GbE Controller", f"{AMD} Ellesmere [Radeon RX 580]"
    )
    document = judge(tree + PORT, 3)
    assert [gpu["path_atomics"] for gpu in document["gpus"]] == ["unknown", "unknown"]
    document = judge(tree + "[drm] PCIE atomic ops is not supported\n", 1)
    assert [gpu["atomics"] for gpu in document["gpus"]] == ["unknown", "unknown"]
    assert "not which of them" in document["notes"][0]
    document = judge(tree + "kfd kfd: amdgpu: skipped device 1002:67df, PCI rejects atomics\n", 1)
    assert [gpu["atomics"] for gpu in document["gpus"]] == ["unknown", "no"]


def test_a_complaint_tells_whose_port_the_lines_are():
    tree = TREE.replace("Realtek Semiconductor Co., Ltd. RTL8125 2.5GbE Controller", f"{AMD} Device 67df")
    gpus = judge(tree + PORT + COMPLAINT, 1)["gpus"]
    assert [blamed(gpu) for gpu in gpus] == [[("00:01.0", "root-no-completer")], []]


def test_setpci_on_the_gpu_says_nothing_of_its_port():
    (gpu,) = judge(TREE + "$ setpci -s 03:00.0 CAP_EXP+24.l\n0071099f\n", 3)["gpus"]
    assert {port["atomics"] for port in gpu["path"]} == {"unknown"}
    assert "bare offset" in judge(TREE + "$ setpci -s 00:01.0 64.l\n00080837\n", 3)["notes"][0]


def test_another_ports_lines_do_not_blame_the_gpus():
    assert judge(f"{TREE}$ sudo lspci -vv -s 00:1c.0\n{PORT}", 3)["gpus"][0]["blockers"] == []


def test_a_gpus_own_lines_decide_nothing():
    document = judge(TREE + GPU_LINES, 3)
    assert "a device's own" in document["notes"][0]


def test_a_port_alone():
    for text, address in ((PORT, None), (PORT_FORMS["command"], "0000:00:01.0")):
        (port,) = judge(text, 1)["ports"]
        assert (port["pci_address"], port["type"], port["why"]) == (address, "root", "root-no-completer")
    assert judge(GOOD_PORT, 3)["ports"][0]["atomics"] == "yes"
    assert "no GPU below it has them" in flowing(run("pcie", "-", stdin=PORT, status=1).stdout)


def test_a_port_and_a_log_line_without_a_tree():
    (gpu,) = judge(COMPLAINT + PORT_FORMS["command"], 1)["gpus"]
    assert (gpu["path_atomics"], gpu["blockers"][0]["evidence"]) == ("unknown", "assumed")


@pytest.mark.parametrize(
    ("line", "address", "breaks"),
    [
        (COMPLAINT, "0000:03:00.0", "hostcall"),
        (
            "Jan 05 08:40:51 box kernel: amdgpu 000d:03:00.0: PCIE atomic ops is not supported",
            "000d:03:00.0",
            "hostcall",
        ),
        ("[drm] PCIE atomic ops is not supported", None, "hostcall"),
        (
            ":1:rocvirtual.cpp :2902: 15 us: Pcie atomics not enabled, hostcall not supported",
            None,
            "hostcall",
        ),
        ("kfd kfd: skipped device 1002:67df, PCI rejects atomics", None, "All of ROCm"),
        ("kfd kfd: amdgpu: skipped device 1002:731f, PCI rejects atomics 142<145", None, "firmware 145"),
    ],
)
def test_a_log_line_alone(line, address, breaks):
    (gpu,) = judge(line, 1)["gpus"]
    assert (gpu["pci_address"], gpu["atomics"], gpu["path_atomics"]) == (address, "no", "unknown")
    assert breaks in gpu["breaks"][0]


def test_silence_counts_only_in_a_log_that_would_show_the_complaint():
    (gpu,) = judge(START, 0)["gpus"]
    assert (gpu["evidence"], gpu["bar"]["covers_vram"]) == (["kernel-log"], False)
    for word in ("drm", "amdgpu"):
        judge("".join(line for line in START.splitlines(True) if word in line), 3)
    judge(START.replace("3.54.0", "3.27.0"), 3)


def test_only_the_last_boot_counts():
    boot = "[    0.000000] Linux version 6.8.0\n"
    assert "several boots" in judge(boot + COMPLAINT + boot + START, 0)["notes"][0]


def test_forced_bits_are_called_out():
    text = pci.Machine(pci.root(pci.navi(), id="8086:4c01")).dump() + COMPLAINT
    (gpu,) = judge(text, 1)["gpus"]
    assert (gpu["atomics"], gpu["path_atomics"]) == ("no", "yes")
    assert "forced" in gpu["notes"][0]


def test_a_port_shown_twice_and_differently():
    heading = "00:01.0 PCI bridge: Intel Corporation Device 4c01\n"
    assert "twice and differently" in judge(TREE + heading + PORT + heading + GOOD_PORT, 1)["notes"][0]


def test_an_apu_is_exempt_unless_its_kernel_complains():
    text = pci.Machine(pci.root(pci.gpu("1002:1638"), id="1022:1635", slot="08.1", capabilities=0)).dump()
    (gpu,) = judge(text, 0)["gpus"]
    assert (gpu["atomics"], gpu["path_atomics"], gpu["apu_exempt"]) == ("yes", "no", True)
    (gpu,) = judge(text + "[drm] PCIE atomic ops is not supported\n", 1)["gpus"]
    assert gpu["advice"][0]["id"] == "newer-kernel"


def test_links_from_the_log():
    log = """\
pci 0000:00:01.1: [1022:1483] type 01 class 0x060400
pci 0000:01:00.0: [1002:67df] type 00 class 0x030000
pci 0000:01:00.0: 31.504 Gb/s available PCIe bandwidth, limited by 8.0 GT/s PCIe x4 link at 0000:00:01.1 \
(capable of 126.016 Gb/s with 8.0 GT/s PCIe x16 link)
pci 0000:00:01.1: PCI bridge to [bus 01]
[drm] Not enough PCI address space for a large BAR.
"""
    (gpu,) = judge(log, 3)["gpus"]
    assert (gpu["likely"], gpu["link"]["width"], gpu["link"]["card_width"]) == ("yes", 4, 16)
    assert "Above 4G" in flowing(run("pcie", "-", stdin=log, status=3).stdout)


def machines():
    """Each with its blockers, nearest the GPU first."""
    no_completer = ("00:01.0", "root-no-completer")
    return {
        "fine": (pci.root(pci.navi(), control=pci.EGRESS_BLOCKED), []),
        "root": (pci.rocket_lake(pci.navi()), [no_completer]),
        "one width": (pci.root(pci.gpu(), capabilities=pci.COMPLETES_32 | pci.ROUTES), [no_completer]),
        "version 1": (pci.root(pci.gpu(), version=1), [no_completer]),
        "downstream": (pci.root(pci.switch(pci.navi(), down=0)), [("02:00.0", "no-routing")]),
        "egress": (
            pci.root(pci.switch(pci.gpu(), control=pci.EGRESS_BLOCKED)),
            [("01:00.0", "egress-blocked")],
        ),
        "all": (
            pci.rocket_lake(pci.switch(pci.gpu(), up=0, down=0)),
            [("02:00.0", "no-routing"), ("01:00.0", "no-routing"), no_completer],
        ),
    }


@pytest.mark.parametrize("name", machines())
@pytest.mark.parametrize("size", [256, 4096])
def test_hex_dumps(name, size):
    top, blockers = machines()[name]
    (gpu,) = judge(pci.Machine(top).dump(size), 1 if blockers else 0)["gpus"]
    assert blamed(gpu) == blockers
    assert gpu["bar"]["bytes"] == (8 * pci.GIB if size == 4096 else None)


def lspci(tmp_path, machine, *options):
    (tmp_path / "dump").write_text(machine.dump())
    command = [program("lspci"), "-F", tmp_path / "dump", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", machines())
@pytest.mark.parametrize("options", ["-vv", "-vvvnn", "-vvn", "-vvDk", "-vvPP", "-vvP", "-xxxx", "-vvvxxxx"])
def test_lspcis_decoding_agrees_with_ours(tmp_path, name, options):
    machine = pci.Machine(machines()[name][0])
    (ours,), (theirs,) = judge(machine.dump())["gpus"], judge(lspci(tmp_path, machine, options))["gpus"]
    for key in ("pci_address", "atomics", "path_atomics", "link", "bar", "requester_enabled"):
        assert theirs[key] == ours[key], key
    assert blamed(theirs) == blamed(ours)


@pytest.mark.parametrize("options", ["-tv", "-tvnn", "-tvn", "-v", "-PP", "-x"])
def test_forms_without_registers_give_the_path(tmp_path, options):
    machine = pci.Machine(
        pci.root(pci.switch(pci.navi(), pci.gpu("10de:2204"))), pci.root(pci.gpu(), slot="03.1")
    )
    paths = [
        [(gpu["pci_address"], [port["pci_address"] for port in gpu["path"]]) for gpu in document["gpus"]]
        for document in (judge(machine.dump(), 0), judge(lspci(tmp_path, machine, options), 3))
    ]
    assert paths[0] == paths[1]
    assert len(paths[0]) == 3


def test_old_and_filtered_lspci(tmp_path):
    lines = lspci(tmp_path, pci.Machine(pci.rocket_lake(pci.navi())), "-vv").splitlines(True)
    (gpu,) = judge("".join(line for line in lines if "AtomicOps" not in line), 3)["gpus"]
    assert gpu["path_gap"] == "atomic-fields-not-printed"
    filtered = "".join(line for line in lines if "AtomicOps" in line or not line.startswith("\t"))
    assert blamed(judge(filtered + TREE, 1)["gpus"][0]) == [("00:01.0", "root-no-completer")]


def test_a_conventional_gpu():
    machine = pci.Machine(
        pci.Device("1022:9602", None, "01.0", below=(pci.gpu("1002:9715", None, slot="05.0"),))
    )
    assert blamed(judge(machine.dump(), 1)["gpus"][0]) == [("01:05.0", "not-pcie")]


def test_several_files_compressed_or_not(tmp_path):
    files = {
        "tree.xz": lzma.compress(TREE.encode()),
        "port.gz": gzip.compress(PORT.encode("utf-16")),
        "log": COMPLAINT.encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    document = run_json("pcie", *files, cwd=tmp_path, status=1, env={"GPUKEEL_ROOT": "/nowhere"})
    assert document["gpus"][0]["evidence"] == ["kernel-log", "registers"]


def test_choosing_a_gpu():
    text = pci.Machine(pci.root(pci.gpu()), pci.root(pci.gpu(), slot="1c.0", capabilities=0)).dump()
    assert [gpu["index"] for gpu in judge(text, 0, "--gpu", "0")["gpus"]] == [0]
    assert [gpu["index"] for gpu in judge(text, 1, "--gpu", "02:00.0")["gpus"]] == [1]
    assert 'no GPU "7"' in refusal("pcie", "-", "--gpu", "7", stdin=text)


def test_a_paste_cannot_steer_the_terminal():
    text = f"03:00.0 VGA compatible controller: {AMD} Navi 31 [Evil\x1b]0;title\x07\u202e\x08\x9b2J]\n"
    output = run("pcie", "-", stdin=text, status=3).stdout
    assert "Evil" in output
    assert output.replace("\n", "").isprintable()


def test_refusals(tmp_path):
    for text in ("", "My GPU does not work at 10:30.\n", bytes(range(256))):
        assert "sudo lspci" in refusal("pcie", "-", stdin=text)
    assert "cannot open" in refusal("pcie", tmp_path / "missing")
    assert "cannot be used with a FILE" in refusal("pcie", "-", "--example", stdin=TREE)
    assert "limit of 32 MiB" in refusal("pcie", "-", stdin=gzip.compress(b"x" * (33 << 20)))
    run("snapshot", "--example", "-o", tmp_path / "s.tar.gz")
    assert "--root" in refusal("pcie", tmp_path / "s.tar.gz")
    many = "".join(f"{n:04x}:01:00.0 0300: 1002:744c\n" for n in range(300))
    assert "limit of 256 GPUs" in refusal("pcie", "-", stdin=many)


@pytest.mark.parametrize(
    "mention",
    [
        '$ sudo dmesg | grep "PCIE atomic ops is not supported"',
        "Do you see `PCIE atomic ops is not supported`?",
        "I don't get the Pcie atomics not enabled error.",
    ],
)
def test_a_message_that_is_sought_or_denied_is_no_evidence(mention):
    assert judge(f"{TREE}\n{mention}\n", 3)["gpus"][0]["atomics"] == "unknown"


@pytest.mark.parametrize(
    ("log", "atomics"),
    [
        (START, "yes"),
        ("$ dmesg | grep -E 'amdgpu|drm'\n" + START, "yes"),
        ("$ dmesg | grep -E 'drm|VBIOS'\n" + START, "unknown"),
        (START.replace("[    4.2", "...\n[    4.2"), "unknown"),
        (START.replace("[    4.2", "[snip]\n[    4.2"), "unknown"),
    ],
)
def test_silence_counts_only_in_a_whole_log(log, atomics):
    assert judge(log)["gpus"][0]["atomics"] == atomics


@pytest.mark.parametrize(
    "lines", ["Yours should be:\n" + GOOD_PORT, "PCI bridge: AMD Internal PCIe GPP Bridge\n" + PORT]
)
def test_lines_that_may_be_another_ports_decide_nothing(lines):
    assert judge(f"{TREE}\n{lines}", 3)["gpus"][0]["atomics"] == "unknown"


@pytest.mark.parametrize(
    "lines",
    [
        "The GPU is in the top slot (network at 04:00.0)\n" + PORT,
        "My network card is on 00:1c.0. The GPU's port says:\n" + PORT,
        "The GPU has `AtomicOpsCap: 32bit+ 64bit+` but 00:01.0 has `AtomicOpsCap: Routing- 32bit- 64bit- 128bitCAS-`.",
    ],
)
def test_other_addresses_in_the_prose_do_not_mislead(lines):
    assert blamed(judge(f"{COMPLAINT}{TREE}\n{lines}", 1)["gpus"][0]) == [("00:01.0", "root-no-completer")]


def test_advice_on_a_mere_suspect_is_hedged():
    assert "only if the suspect" in judge(COMPLAINT + TREE, 1)["gpus"][0]["advice"][0]["text"]


def test_qemus_display_shows_a_guest():
    tree = TREE.replace("Intel Corporation Device 4387", "Device 1234:1111")
    assert judge(COMPLAINT + tree, 1)["gpus"][0]["advice"][0]["id"] == "vm-setting"

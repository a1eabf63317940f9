"""pcie on invented machines in sysfs, with and without root's view of them."""

import ctypes
import json
import os
import tarfile

import pytest

from support import pci_machine as pci
from support.harness import LIBRARY, SANITIZED, assert_snapshot_agrees, flowing, link, run, run_json, write

NODES = "sys/class/kfd/kfd/topology/nodes"


@pytest.fixture
def survey(tmp_path):
    """Judges a machine, and checks that its snapshot says the same."""

    def look(*top, status=None, as_root=True, files=None):
        root = pci.Machine(*top).sysfs(tmp_path / "root", as_root)
        write(root, files or {})
        assert_snapshot_agrees(root, tmp_path / "snapshot.tar")
        text = run("pcie", "--root", root, status=status).stdout
        assert max(map(len, text.splitlines())) <= 80
        return run_json("pcie", "--root", root, status=status) | {"text": flowing(text)}

    return look


def blamed(gpu):
    return [(one["pci_address"][5:], one["why"], one["evidence"]) for one in gpu["blockers"]]


def test_root_reads_the_registers(survey):
    (gpu,) = survey(pci.rocket_lake(pci.navi(kfd_flags=13)), status=1)["gpus"]
    assert (gpu["atomics"], gpu["path_atomics"], gpu["evidence"]) == ("no", "no", ["kfd-flags", "registers"])
    assert blamed(gpu) == [("00:01.0", "root-no-completer", "registers")]
    assert gpu["next_command"] is None


def test_without_root_kfd_answers_and_the_table_points(survey):
    document = survey(pci.rocket_lake(pci.navi(kfd_flags=13)), status=1, as_root=False)
    (gpu,) = document["gpus"]
    assert (gpu["atomics"], gpu["path_atomics"], gpu["path_gap"]) == ("no", "unknown", "needs-root")
    assert blamed(gpu) == [("00:01.0", "root-no-completer", "port-table")]
    assert (gpu["blockers"][0]["samples"], gpu["next_command"]) == (2, "sudo gpukeel pcie")
    assert "by the port table" in document["text"]


def test_a_chipset_port_that_the_table_lacks(survey):
    (gpu,) = survey(pci.root(pci.navi(kfd_flags=13), id="8086:43b8", slot="1c.0"), as_root=False)["gpus"]
    assert (blamed(gpu), gpu["advice"][0]["id"]) == (
        [("00:1c.0", "root-no-completer", "port-table")],
        "cpu-slot",
    )


@pytest.mark.parametrize(("port", "likely"), [("1022:1483", "yes"), ("8086:4c01", "no"), ("abcd:0001", None)])
def test_the_table_alone_is_only_a_hint(survey, port, likely):
    (gpu,) = survey(pci.root(pci.navi(driver="vfio-pci"), id=port), status=3, as_root=False)["gpus"]
    assert (gpu["atomics"], gpu["likely"], gpu["blockers"]) == ("unknown", likely, [])


@pytest.mark.parametrize(
    ("flags", "atomics"),
    [(1, "yes"), (3, "yes"), (5, "yes"), (9, "yes"), (13, "no"), (0, "unknown"), (12, "unknown")],
)
def test_kfds_flags(survey, flags, atomics):
    (gpu,) = survey(pci.root(pci.navi(kfd_flags=flags)), as_root=False)["gpus"]
    assert (gpu["atomics"], gpu["kfd_flags"]) == (atomics, flags)


def test_a_gpu_that_kfd_left_out(survey):
    (gpu,) = survey(pci.root(pci.gpu(), id="abcd:0001"), status=3, as_root=False)["gpus"]
    assert (gpu["likely"], gpu["evidence"]) == ("no", ["kfd-absence"])


@pytest.mark.parametrize(("flags", "bits", "atomics"), [(13, pci.COMPLETES, "no"), (1, 0, "yes")])
def test_kfd_outranks_the_registers_and_says_so(survey, flags, bits, atomics):
    (gpu,) = survey(pci.root(pci.navi(kfd_flags=flags), capabilities=bits))["gpus"]
    assert gpu["atomics"] == atomics != gpu["path_atomics"]
    assert "forced" in gpu["notes"][0]


def test_xgmi_to_the_cpu_needs_no_pcie_atomics(survey):
    files = {f"{NODES}/1/io_links/0/properties": "type 11\nnode_to 0\nflags 1"}
    (gpu,) = survey(pci.rocket_lake(pci.gpu("1002:7408", kfd_flags=1)), status=0, files=files)["gpus"]
    assert (gpu["evidence"], gpu["path_atomics"], gpu["notes"]) == (["xgmi"], "no", [])


@pytest.mark.parametrize(
    ("top", "advice"),
    [
        (pci.rocket_lake(pci.gpu()), "no-setting"),
        (pci.root(pci.gpu("1002:67b1", kfd_flags=13)), "no-setting"),
        (pci.root(pci.switch(pci.gpu(), id="1022:57ad", down_id="1022:57a3", down=0)), "cpu-slot"),
        (pci.root(pci.switch(pci.gpu(), id="1b21:1184", up=0, down=0)), "bypass-switch"),
        (pci.root(pci.switch(pci.gpu(), control=pci.EGRESS_BLOCKED)), "egress"),
        (
            pci.root(pci.switch(pci.navi(), id="8086:15ea", up=0, down=0), id="8086:7ec4", capabilities=0),
            "thunderbolt",
        ),
        (pci.root(pci.gpu(), id="abcd:0001", capabilities=0), "cpu-slot-or-none"),
        (pci.root(pci.gpu(), id="1b36:000c", capabilities=0), "vm-setting"),
        (pci.root(pci.gpu(), id="15ad:07a0", capabilities=0), "vm-no-setting"),
        (pci.root(pci.gpu("1002:74b5", kfd_flags=13), id="1b36:000c"), "vf-host"),
    ],
)
def test_advice(survey, top, advice):
    (gpu,) = survey(top, status=1)["gpus"]
    assert (gpu["advice"][0]["id"], gpu["advice"][-1]["id"]) == (advice, "do-not-force")


def test_a_guest_that_was_given_the_audio_function_too(survey):
    document = survey(
        pci.root(pci.gpu("1002:744c", kfd_flags=13), pci.audio(), id="1b36:000c", capabilities=0)
    )
    assert "its audio function was passed with it" in document["text"]
    assert document["gpus"][0]["link"]["why"] == "card-switch"


def test_a_gpu_on_the_root_bus(survey):
    (gpu,) = survey(pci.gpu("1002:738c", slot="10.0"), status=3)["gpus"]
    assert (gpu["path"], gpu["path_gap"]) == ([], "no-root-port")


def test_a_virtual_function_is_not_judged_by_its_path(tmp_path):
    machine = pci.Machine(pci.root(pci.gpu("1002:740f")))
    root = machine.sysfs(tmp_path)
    link(root, f"{machine.gpus[0].path}/physfn", machine.devices[1].path)
    (gpu,) = run_json("pcie", "--root", root, status=3)["gpus"]
    assert (gpu["virtual_function"], gpu["path_atomics"]) == (True, "no")


def test_nvidia_only_describes_the_slot(survey):
    document = survey(pci.rocket_lake(pci.gpu("10de:2204")), status=0)
    assert (document["gpus"][0]["atomics"], document["gpus"][0]["advice"]) == ("no", [])
    assert "CUDA does not need them" in document["text"]


def test_a_machine_without_gpus(survey):
    document = survey(pci.root(), status=0)
    assert document["gpus"] == []
    assert "No AMD or NVIDIA GPU" in document["text"]


@pytest.mark.parametrize("as_root", [True, False])
@pytest.mark.parametrize(
    ("now", "card", "slot", "narrowed", "slowed"),
    [
        ((4, 8), (4, 8), (4, 16), False, False),
        ((3, 4), (4, 16), (3, 4), False, False),
        ((4, 4), (4, 16), (4, 16), True, False),
        ((1, 16), (4, 16), (5, 16), False, True),
    ],
)
def test_the_slots_link(survey, as_root, now, card, slot, narrowed, slowed):
    top = pci.root(pci.navi(link=now, link_max=card), link=now, link_max=slot)
    found = survey(top, as_root=as_root)["gpus"][0]["link"]
    assert (found["generation"], found["width"], found["gpu_width"]) == (*now, 16)
    assert (found["max_generation"], found["max_width"]) == tuple(map(min, card, slot))
    assert (found["narrowed"], found["slowed"]) == (narrowed, slowed)


def test_a_narrower_link_further_up(survey):
    found = survey(pci.root(pci.switch(pci.navi(), link=(4, 4)), link=(4, 4)))["gpus"][0]["link"]
    assert (found["width"], found["bottleneck"]) == (
        16,
        {"pci_address": "0000:00:01.0", "generation": 4, "width": 4},
    )


@pytest.mark.parametrize("as_root", [True, False])
@pytest.mark.parametrize("size", [256 * pci.MIB, 8 * pci.GIB])
def test_resizable_bar(survey, as_root, size):
    bar = survey(pci.root(pci.gpu(bar=size)), as_root=as_root)["gpus"][0]["bar"]
    assert (bar["bytes"], bar["covers_vram"]) == (size, size == 8 * pci.GIB)
    assert bar["max_bytes"] == (8 * pci.GIB if as_root else None)


def two_slots(port, first=None, second=None):
    return [
        pci.root(first or pci.gpu(kfd_flags=1), id=port),
        pci.root(second or pci.gpu(kfd_flags=1), id=port, slot="03.0"),
    ]


def listed(there, back):
    """KFD's p2p_links. Each node has one to a CPU, so that the folder is there."""
    files = {f"{NODES}/{node}/p2p_links/0/properties": "type 2\nnode_to 0\nflags 1" for node in (1, 2)}
    for node, flags in ((1, there), (2, back)):
        if flags is not None:
            files[f"{NODES}/{node}/p2p_links/1/properties"] = f"type 2\nnode_to {3 - node}\nflags {flags}"
    return files


@pytest.mark.parametrize(
    ("top", "files", "answer", "why"),
    [
        (two_slots("8086:1901"), listed(3, 3), "yes", "driver"),
        (two_slots("1022:1483"), listed(3, None), "yes", "one-way"),
        (two_slots("1022:1483"), listed(19, 19), "no", "driver"),
        (two_slots("1022:1483"), listed(None, None), "no", "driver"),
        (two_slots("8086:1901"), listed(None, None), "no", "no-route"),
        (two_slots("1022:1483"), {}, "yes", "rules"),
        (two_slots("8086:2030"), {}, "yes", "rules"),
        (two_slots("abcd:0001"), {}, "unknown", "route-unknown"),
        (two_slots("1022:1483"), {"sys/module/amdgpu/parameters/pcie_p2p": "N"}, "no", "disabled"),
        (two_slots("1022:1483", pci.gpu(bar=256 * pci.MIB)), {}, "no", "small-bar"),
        (two_slots("1022:1483", pci.gpu("10de:2204")), {}, "no", "vendors"),
        (two_slots("1022:1483", pci.gpu(driver="vfio-pci")), {}, "no", "no-driver"),
        ([pci.root(pci.switch(pci.gpu(), pci.gpu()), id="8086:1901")], {}, "yes", "rules"),
        ([pci.root(pci.switch(pci.gpu(), pci.gpu(), redirects=True), id="8086:1901")], {}, "no", "no-route"),
    ],
)
def test_peer_to_peer(survey, top, files, answer, why):
    assert survey(*top, files=files)["peers"] == [{"gpus": [0, 1], "peer_to_peer": answer, "why": why}]


def test_eight_gpus_share_their_advice(survey):
    top = [pci.root(pci.navi(kfd_flags=13), slot=f"{n + 1:02x}.0", capabilities=0) for n in range(8)]
    document = survey(*top, status=1)
    assert len(document["peers"]) == 28
    assert [document["text"].count(words) for words in ("<- BLOCKS", "Never force", "Every pair")] == [
        8,
        1,
        1,
    ]


def test_emulated_instincts(emulated):
    document = run_json("pcie", "--root", emulated(4), "--gpu", "1")
    assert [(gpu["index"], gpu["atomics"]) for gpu in document["gpus"]] == [(1, "yes")]
    assert [(pair["gpus"], pair["why"]) for pair in document["peers"]] == [
        ([0, 1], "xgmi"),
        ([1, 2], "xgmi"),
        ([1, 3], "xgmi"),
    ]


def recorded_files(root, archive):
    run("snapshot", "--root", root, "-o", archive)
    with tarfile.open(archive) as tar:
        return {one.name: tar.extractfile(one).read() for one in tar if one.isfile()}


def test_what_sleeps_is_not_read(tmp_path):
    machine = pci.Machine(pci.root(pci.navi(kfd_flags=1)))
    root = machine.sysfs(tmp_path / "root")
    write(root, {f"{device.path}/power/runtime_status": "suspended" for device in machine.devices[2:]})
    (gpu,) = run_json("pcie", "--root", root)["gpus"]
    assert (gpu["atomics"], gpu["path_gap"], gpu["link"]["why"]) == ("yes", "asleep", "asleep")
    # A snapshot holds every file that was read.
    waking = [
        name
        for name in recorded_files(root, tmp_path / "s.tar")
        if name.endswith(("config", "_speed", "_width"))
    ]
    assert {name.split("/")[-2] for name in waking} == {"0000:00:01.0"}
    assert_snapshot_agrees(root, tmp_path / "s.tar")


def test_a_snapshot_holds_no_serial_numbers(tmp_path):
    root = pci.Machine(pci.root(pci.navi())).sysfs(tmp_path / "root")
    configs = [
        data for name, data in recorded_files(root, tmp_path / "s.tar").items() if name.endswith("/config")
    ]
    assert [len(data) for data in configs] == [4096] * 4
    assert not any(secret in data for data in configs for secret in (pci.SERIAL, pci.VPD))


def test_the_example():
    document = run_json("pcie", "--example", status=1)
    assert document["example"]
    assert [gpu["atomics"] for gpu in document["gpus"]] == ["no", "no", "unknown"]


@pytest.mark.skipif(SANITIZED, reason="a sanitized library cannot be loaded into Python")
def test_the_c_interface_gives_the_commands_documents(tmp_path):
    library = ctypes.CDLL(str(LIBRARY))
    machine = pci.Machine(pci.rocket_lake(pci.navi(kfd_flags=13)))
    root, text = machine.sysfs(tmp_path), machine.dump().encode("utf-16")
    handle, out = ctypes.c_void_p(), ctypes.c_char_p()

    def document(status):
        assert status == 0
        parsed = json.loads(out.value)
        library.gpukeel_free(out)
        return parsed

    def of_text(data):
        return library.gpukeel_pcie_text_json(data, ctypes.c_size_t(len(data or b"")), ctypes.byref(out))

    assert library.gpukeel_open(os.fsencode(root), ctypes.byref(handle)) == 0
    assert document(library.gpukeel_pcie_json(handle, ctypes.byref(out))) == run_json(
        "pcie", "--root", root, status=1
    )
    library.gpukeel_close(handle)
    assert document(of_text(text)) == run_json("pcie", "-", stdin=text, status=1)
    assert (of_text(b"hello"), of_text(None), out.value) == (101, 101, None)
    assert library.gpukeel_pcie_json(None, ctypes.byref(out)) == 100
    library.gpukeel_free(None)


def test_the_cpus_other_ports_tell_whether_moving_the_card_would_help(emulated):
    root = emulated(1, "rx7900xt")
    (port,) = root.glob("sys/devices/pci0000:10/0000:10:01.0")
    write(port, {"vendor": "0x8086", "device": "0x43c4", "config": b""})
    write(root, {"sys/class/kfd/kfd/topology/nodes/1/io_links/0/properties": "type 2\nnode_to 0\nflags 13"})
    for cpu_port, advice in (("0x4c01", "no-setting"), ("0x460d", "cpu-slot")):
        write(port.with_name("0000:10:06.0"), {"vendor": "0x8086", "device": cpu_port, "class": "0x060400"})
        assert run_json("pcie", "--root", root, status=1)["gpus"][0]["advice"][0]["id"] == advice

"""Which devices are GPUs, and what they are called."""

import shutil
import subprocess

import pytest

from support.amd import add_device, brief, device_folder
from support.harness import (
    COMMAND,
    IN_ROOT,
    assert_snapshot_agrees,
    environment,
    flowing,
    link,
    missing,
    run,
    run_json,
    write,
)


@pytest.mark.parametrize(
    ("model", "name", "target", "units", "watts"),
    [
        ("mi100", "Instinct MI100", "gfx908", 120, 34),
        ("mi300x", "Instinct MI300X", "gfx942", 304, 140),
        ("rx7900xt", "Radeon RX 7900 XT", "gfx1100", 84, 30),
    ],
)
def test_emulated_machines(emulated, tmp_path, model, name, target, units, watts):
    root = emulated(3, model)
    gpus = run_json("--root", root)["gpus"]
    assert [(gpu["index"], gpu["name"], gpu["target"], gpu["compute_units"]) for gpu in gpus] == [
        (i, name, target, units) for i in range(3)
    ]
    assert [gpu["readings"]["power"]["value"] for gpu in gpus] == [watts, watts + 1, watts + 2]
    assert [gpu["uuid"] for gpu in gpus] == [f"GPU-5eed00000000a00{i}" for i in range(3)]
    assert_snapshot_agrees(root, tmp_path / "s.tar.gz")


def test_a_tree_mounted_on_sys_reads_as_a_live_machine(emulated):
    root = emulated(2)
    command = [*IN_ROOT, root, COMMAND, "metric"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)
    if done.returncode == 125:
        missing("user namespaces")
    assert done.stdout == run("metric", "--root", root).stdout


def test_many_gpus_fit_a_low_limit_of_descriptors(emulated):
    command = f"ulimit -n 300 && exec {COMMAND} metric -m power,memory_used -w 1ms -n 70 --csv --root {emulated(80)}"
    rows = subprocess.run(
        ["sh", "-c", command], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert [row.split(",")[4] for row in rows[-160::2]] == [str(34 + i) for i in range(80)]


@pytest.mark.parametrize(
    ("driver", "why", "words"),
    [(None, "no_driver", "no driver"), ("vfio-pci", "passed_through", "bound to vfio-pci")],
)
@pytest.mark.parametrize(("vendor", "device"), [(0x1002, 0x66A1), (0x10DE, 0x2330)])
def test_gpus_that_cannot_be_read_are_listed(tmp_path, vendor, device, driver, why, words):
    add_device(tmp_path, device, vendor=vendor, driver=driver)
    (gpu,) = run_json("--root", tmp_path)["gpus"]
    assert (gpu["driver"], set(brief(gpu["readings"]).values())) == (driver, {why})
    assert words in run("--root", tmp_path).stdout.splitlines()[1]


def test_other_functions_are_no_gpus(tmp_path):
    add_device(tmp_path, 0x7146, driver="radeon")
    add_device(tmp_path, 0x7166, address="0000:03:00.1", driver=None, kind=0x038000)
    add_device(tmp_path, 0xAB30, address="0000:03:00.2", driver="snd_hda_intel", kind=0x040300)
    add_device(
        tmp_path, 0x22A3, address="0000:05:00.0", vendor=0x10DE, driver="nvidia-nvswitch", kind=0x068000
    )
    add_device(tmp_path, 0x74B5, address="0000:03:02.0", driver="vfio-pci", kind=0x120000)
    link(tmp_path, "sys/devices/pci0000:00/0000:03:02.0/physfn", "sys/devices/pci0000:00/0000:03:00.0")
    assert [gpu["pci_address"] for gpu in run_json("--root", tmp_path)["gpus"]] == ["0000:03:00.0"]


def test_a_root_with_only_drm_cards(emulated):
    root = emulated(2)
    shutil.rmtree(root / "sys/bus/pci/devices")
    assert [gpu["readings"]["power"]["value"] for gpu in run_json("--root", root)["gpus"]] == [34, 35]


def test_partitions_are_one_gpu(emulated):
    root = emulated(1, "mi300x")
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    whole = (nodes / "1/properties").read_text().replace("simd_count 1216", "simd_count 608")
    write(
        nodes, {"1/properties": whole.replace("location_id 4864", "location_id 4865"), "2/properties": whole}
    )
    (gpu,) = run_json("--root", root)["gpus"]
    assert [(part["index"], part["kfd_node"], part["compute_units"]) for part in gpu["partitions"]] == [
        (0, 2, 152),
        (1, 1, 152),
    ]
    assert gpu["compute_units"] == 304


def test_names_of_gpus_that_our_table_lacks(tmp_path):
    root = tmp_path / "root"
    for number, files in enumerate([{"product_name": "AMD Instinct MI999"}, {"revision": "0xc1"}, {}, {}]):
        add_device(root, 0x7F00 + number, files, address=f"0000:0{number}:00.0")
    write(
        root,
        {
            "usr/share/libdrm/amdgpu.ids": "7F01,\tC0,\tAMD Radeon Wrong\n7F01,\tC1,\tAMD Radeon RX 11\n7AAA,\t00,\tUnused",
            "usr/share/misc/pci.ids": "1001  Other\n\t7f02  Wrong\n1002  AMD\n# note\n\t7f02  Navi 99 [Radeon RX 12]\n\t7aaa  Unused",
        },
    )
    names = [gpu["name"] for gpu in run_json("--root", root)["gpus"]]
    assert names == ["Instinct MI999", "Radeon RX 11", "Radeon RX 12", "AMD device 7f03"]
    assert_snapshot_agrees(root, tmp_path / "s.tar")
    assert b"Unused" not in (tmp_path / "s.tar").read_bytes()


def test_an_override_never_changes_the_target(emulated):
    (gpu,) = run_json("info", "--root", emulated(), env={"HSA_OVERRIDE_GFX_VERSION": "10.3.0"})["gpus"]
    assert gpu["target"] == "gfx908"
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in gpu["notes"][0]


def test_info(emulated):
    root = emulated(8)
    write(
        device_folder(root, 0),
        {
            "ras/umc_err_count": "ue: 1\nce: 7\nde: 0",
            "ras/gfx_err_count": "ue: 0\nce: 2",
            "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P",
            "fw_version/smc_fw_version": "0x00361d00",
            "fw_version/uvd_fw_version": "0x00000000",
        },
    )
    caches = {
        f"caches/{i}/properties": f"level 1\nsize 16\ncache_line_size 64\ntype {kind}"
        for i, kind in enumerate((9, 9, 10))
    }
    write(root / "sys/class/kfd/kfd/topology/nodes/2", caches)
    gpu = run_json("info", "--root", root)["gpus"][0]
    assert (gpu["isa"], gpu["xnack"], gpu["wave_size"]) == (
        "amdgcn-amd-amdhsa--gfx908:sramecc+",
        "per-process",
        64,
    )
    assert (gpu["numa_node"], gpu["shader_engines"], gpu["max_clock_hz"]) == (0, 8, 1502e6)
    assert [(pool["segment"], pool["bytes"]) for pool in gpu["pools"]] == [
        ("global", 32 << 30),
        ("group", 65536),
    ]
    assert [(cache["kind"], cache["count"]) for cache in gpu["caches"]] == [("data", 2), ("instruction", 1)]
    assert (gpu["ecc"]["corrected"], gpu["ecc"]["uncorrected"], gpu["ecc"]["retired_pages"]) == (9, 1, 2)
    assert set(gpu["firmware"]) == {"mec", "sdma", "smc", "vbios"}
    assert [(one["type"], one["through"]) for one in gpu["links"]] == [("xgmi", None)] * 3 + [
        ("pcie", "sockets")
    ] * 4
    text = flowing(run("info", "-g", 0, "--root", root).stdout)
    assert "GPUs 1-3: XGMI, 50 GB/s" in text and "9 corrected, 1 uncorrected" in text


def test_a_missing_ecc_block_leaves_no_total(emulated):
    root = emulated()
    write(
        device_folder(root, 0),
        {"ras/umc_err_count": "Query currently inaccessible", "ras/gfx_err_count": "ue: 0\nce: 0"},
    )
    ecc = run_json("info", "--root", root)["gpus"][0]["ecc"]
    assert (ecc["uncorrected"], ecc["why"]) == (None, "read_failed")


@pytest.mark.parametrize(
    ("devices", "files", "words"),
    [
        ([], {}, "No PCI device can be seen"),
        ([], {"dev/dxg": ""}, "WSL2"),
        ([], {".dockerenv": ""}, "container"),
        ([(0x8086, 0x030000)], {}, "0000:03:00.0 (Intel)"),
        ([(0x1AF4, 0x020000)], {}, "virtual machine"),
        ([(0x8086, 0x060000)], {}, "power cables"),
    ],
)
def test_without_a_gpu_it_says_why(tmp_path, devices, files, words):
    root = tmp_path / "root"
    (root / "sys").mkdir(parents=True)
    write(root, files)
    for vendor, kind in devices:
        add_device(root, 0x1234, vendor=vendor, kind=kind, driver=None)
    text = flowing(run("--root", root).stdout)
    assert "No AMD or NVIDIA GPU" in text and words in text and "--example" in text
    document = run_json("--root", root)
    assert document["gpus"] == [] and words in " ".join(document["notes"])
    assert_snapshot_agrees(root, tmp_path / "s.tar")


def test_ecc_of_the_newer_kind(emulated):
    root = emulated(1, "mi300x")
    pages = "0x00000001 : 0x00001000 : R\n" * 200
    write(device_folder(root, 0), {"ras/aca_umc": "ue: 3\nce: 0\nde: 7", "ras/gpu_vram_bad_pages": pages})
    ecc = run_json("info", "--root", root)["gpus"][0]["ecc"]
    assert (ecc["uncorrected"], ecc["deferred"], ecc["retired_pages"]) == (3, 7, 200)

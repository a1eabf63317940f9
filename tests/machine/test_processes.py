import os

import pytest

from support.amd import device_folder
from support.harness import assert_snapshot_agrees, flowing, run, run_json, write

MIB = 1 << 20
KFD = "sys/class/kfd/kfd/proc"


@pytest.fixture
def root(emulated):
    return emulated(2)


def open_file(root, pid, descriptor, target, fdinfo="pos:\t0", name="worker"):
    status = f"Name:\t{name}\nUid:\t1000\t1000\t1000\t1000\nGroups:\t44"
    write(root / f"proc/{pid}", {f"fdinfo/{descriptor}": fdinfo, "comm": name, "status": status})
    (root / f"proc/{pid}/fd").mkdir(exist_ok=True)
    os.symlink(target, root / f"proc/{pid}/fd/{descriptor}")


def open_gpu(root, pid, descriptor, gpu, client, lines, **options):
    head = f"pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t{device_folder(root, gpu).name}\ndrm-client-id:\t{client}\n"
    open_file(root, pid, descriptor, f"/dev/dri/renderD{128 + gpu}", head + lines, **options)


def enter_container(root):
    (root / "proc/self/ns").mkdir(parents=True)
    os.symlink("pid:[4026532999]", root / "proc/self/ns/pid")


def rows(root, *keys):
    assert_snapshot_agrees(root, root.with_suffix(".tar"))
    return [tuple(row[key] for key in keys) for row in run_json("ps", "--root", root)["processes"]]


def test_each_client_counts_once(root):
    lines = "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\ndrm-engine-gfx:\t1500000000 ns"
    for pid, descriptor in ((10, 3), (10, 4), (11, 3)):
        open_gpu(root, pid, descriptor, 0, 7, lines)
    open_gpu(root, 10, 5, 0, 8, lines)
    open_gpu(
        root, 10, 6, 1, 7, "drm-total-vram:\t9 MiB\ndrm-resident-vram:\t5 MiB\ndrm-engine-capacity-enc:\t2"
    )
    assert rows(
        root, "gpu", "pid", "memory_bytes", "shared_memory_bytes", "engine_seconds", "shared_with"
    ) == [
        (0, 10, 4 * MIB, 2 * MIB, {"gfx": 3}, [11]),
        (1, 10, 5 * MIB, None, {}, []),
    ]
    assert len(run_json("ps", "--gpu", 1, "--root", root)["processes"]) == 1


def test_kfd_and_fdinfo_are_one_process_and_presence_is_not_use(root):
    write(
        root / KFD / "20",
        {"vram_10000": 100 * MIB, "vram_11111": 0, "queues/0/gpuid": 10000, "stats_10000/cu_occupancy": 60},
    )
    for pid in (19, 20):  # 19 inherited the descriptor.
        open_gpu(root, pid, 3, 0, 1, "drm-memory-vram:\t104448 KiB")
    open_gpu(root, 20, 4, 1, 2, "drm-memory-vram:\t0 KiB")
    assert rows(
        root, "gpu", "pid", "host_pid", "name", "uid", "memory_bytes", "compute_units_in_use", "sources"
    ) == [(0, 20, 20, "worker", 1000, 102 * MIB, 60, ["fdinfo", "kfd"])]


def test_a_driver_without_figures_gives_no_zeros(root):
    open_file(root, 30, 3, "/dev/dri/card2")
    open_file(root, 31, 3, "/dev/dri/card0")  # The management controller's.
    assert rows(root, "gpu", "pid", "memory_bytes") == [(1, 30, None)]


def test_a_host_pid_is_not_taken_for_a_local_one(root):
    enter_container(root)
    write(root / KFD / "40", {"vram_10000": MIB})
    open_file(root, 40, 3, "/dev/null", name="bystander")
    assert rows(root, "pid", "host_pid", "name") == [(None, 40, None)]
    text = flowing(run("ps", "--root", root).stdout)
    assert "host:40" in text and "container" in text


def test_a_pasid_joins_host_and_local_pids(root):
    enter_container(root)
    write(root / KFD / "90210", {"vram_10000": MIB, "pasid": 32771})
    open_gpu(root, 7, 3, 0, 1, "pasid:\t32771\ndrm-memory-vram:\t1024 KiB")
    assert rows(root, "pid", "host_pid", "memory_bytes") == [(7, 90210, MIB)]


def test_a_partitions_node_names_no_pci_device(emulated):
    root = emulated(1, "mi300x")
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    second = (
        (nodes / "1/properties").read_text().replace("id 4864", "id 4865").replace("minor 128", "minor 129")
    )
    write(nodes, {"2/properties": second})
    open_file(
        root,
        50,
        3,
        "/dev/dri/renderD129",
        "drm-driver:\tamdgpu\ndrm-client-id:\t1\ndrm-memory-vram:\t1024 KiB",
    )
    assert rows(root, "gpu", "partitions") == [(0, [1])]


def test_a_hung_fdinfo_costs_only_its_own_figures(root, faulty):
    open_gpu(root, 60, 3, 0, 1, "drm-memory-vram:\t1024 KiB")
    open_gpu(root, 60, 4, 1, 2, "drm-memory-vram:\t1024 KiB")
    mounted = faulty(root)
    mounted.set("fdinfo/3 hang 0")
    document = run_json("ps", "--root", mounted.root, "--timeout", "1s")
    assert [(row["gpu"], row["memory_bytes"]) for row in document["processes"]] == [(0, None), (1, MIB)]
    assert "in time" in document["notes"][0]


def test_a_root_without_proc_says_so(root):
    assert "no record of /proc" in run_json("ps", "--root", root)["notes"][0]


def test_a_snapshot_holds_nothing_private(root, tmp_path):
    open_gpu(root, 10, 3, 0, 7, "drm-memory-vram:\t2048 KiB\ndrm-client-name:\tSECRET")
    open_file(root, 10, 4, "/home/SECRET/thesis.tex")
    open_file(root, 987654, 3, "/dev/null", name="SECRET")
    write(
        root,
        dict.fromkeys(
            [
                "proc/10/cmdline",
                "proc/10/environ",
                "etc/hostname",
                "etc/passwd",
                "proc/sys/kernel/hostname",
                "sys/class/dmi/id/product_serial",
            ],
            "SECRET",
        ),
    )
    write(device_folder(root, 0), {"serial_number": "SECRET", "vpd": "SECRET"})
    run(
        "snapshot",
        "--root",
        root,
        tmp_path / "s.tar",
        env={"TOKEN": "SECRET", "HSA_PATH": "SECRET", "HIP_VISIBLE_DEVICES": "1"},
    )
    held = (tmp_path / "s.tar").read_bytes()
    assert [word for word in (b"SECRET", b"987654", b"Groups", str(tmp_path).encode()) if word in held] == []
    assert run_json("snapshot", "--list", tmp_path / "s.tar")["variables"] == {"HIP_VISIBLE_DEVICES": "1"}


def test_the_desktop_not_logind_owns_its_client(root):
    for pid, name in ((1, "systemd"), (700, "systemd-logind"), (1817, "gnome-shell")):
        open_gpu(root, pid, 9, 0, 4, "drm-memory-vram:\t1024 KiB", name=name)
    assert rows(root, "name", "shared_with") == [("gnome-shell", [1, 700])]


def test_a_counter_that_went_below_zero_is_no_size(root):
    write(root / KFD / "20", {"vram_10000": 2**64 - 4096})
    assert rows(root, "pid", "memory_bytes") == [(20, None)]

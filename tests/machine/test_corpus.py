"""Recordings of real machines."""

import json
import tarfile

import pytest

from support.amd import brief
from support.harness import assert_snapshot_agrees, corpus, run_json

LABELS = {
    "edge": "temperature_edge",
    "temp1": "temperature_edge",
    "junction": "temperature_hotspot",
    "mem": "temperature_memory",
}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """(archive, the same unpacked, what is expected) for each."""
    folder = corpus("machines")
    found = []
    for name, expected in json.loads((folder / "expected.json").read_text())["machines"].items():
        unpacked = tmp_path_factory.mktemp(name)
        with tarfile.open(folder / f"{name}.tar.xz") as archive:
            archive.extractall(unpacked)
        found.append((folder / f"{name}.tar.xz", unpacked, expected))
    assert found
    return found


def check_identity(gpu, expected):
    assert (gpu["pci_address"], gpu["pci_id"], gpu["driver"]) == (
        expected["bdf"],
        expected["pci_id"],
        expected["driver"],
    )
    assert set(gpu["drm_nodes"]) == set(expected["drm"])
    assert gpu["compute_units"] == expected["cu_count"]
    assert expected["gfx_target"] in (None, gpu["target"])
    assert len(gpu["partitions"]) == len(expected["kfd"])
    for partition, node in zip(gpu["partitions"], expected["kfd"]):
        assert partition == {
            "index": node["partition"],
            "uuid": None if node["uuid"] == "GPU-XX" else node["uuid"],
            "compute_units": node["cu_count"],
            "kfd_node": node["node"],
            "kfd_gpu_id": node["gpu_id"],
            "render_minor": node["render_minor"],
        }
        assert gpu["target"] == (node["gfx_target"] or "gfx900")
        assert gpu["wave_size"] == node["wavefront_size"]
        assert (gpu["sramecc"] == "on") == node["sramecc_bit"]
        banks = [pool["bytes"] for pool in gpu["pools"] if pool["segment"] == "global"]
        assert banks == ([node["memory_bank_bytes"]] if node["memory_bank_bytes"] else [])


def check_readings(found, expected):
    values = {name: one["value"] for name, one in found.items()}
    assert values["memory_total"] == expected["vram_bytes"]
    assert values["memory_used"] == expected["vram_used_bytes"]
    assert values["memory_shared_total"] == expected["gtt_bytes"]
    assert values["busy"] == expected["busy_percent"]
    assert values["power_cap"] == expected["power_cap_w"]
    assert values["power_average"] == expected["power1_average_w"]
    assert values["power"] == (expected["power1_input_w"] or expected["power_w"])
    assert values["temperature_edge"] == expected["temperature_c"]
    for label, celsius in expected["temperatures_c"].items():
        assert values[LABELS[label]] == (celsius or None)  # 0 is how a card says that it has no such sensor.


def test_every_expected_value(machines, tmp_path):
    for archive, unpacked, expected in machines:
        gpus = run_json("info", "--root", archive)["gpus"]
        assert len(gpus) == len(expected["gpus"]), archive
        with_tables = run_json("list", "--root", archive)["gpus"]
        # The expected readings are hwmon's, so the tables are put aside for a moment.
        tables = list(unpacked.glob("sys/devices/*/*/gpu_metrics"))
        versions = [run_json("metric", path)["version"] for path in tables if path.stat().st_size]
        assert versions == [
            gpu["gpu_metrics_version"] for gpu in expected["gpus"] if gpu["gpu_metrics_version"]
        ]
        moved = [path.rename(path.with_name("aside")) for path in tables]
        without = run_json("list", "--root", unpacked)["gpus"]
        for path in moved:
            path.rename(path.with_name("gpu_metrics"))
        for gpu, full, plain, wanted in zip(gpus, with_tables, without, expected["gpus"]):
            check_identity(gpu, wanted)
            check_readings(plain["readings"], wanted)
            for name in ("power", "temperature_edge", "temperature_hotspot", "busy"):
                hwmon = brief(plain["readings"])[name]
                assert brief(full["readings"])[name] == (
                    hwmon if isinstance(hwmon, str) else pytest.approx(hwmon, abs=1)
                )


def test_a_machine_its_archive_and_its_snapshot_agree(machines, tmp_path):
    for archive, unpacked, _ in machines:
        assert run_json("info", "--root", archive) == run_json("info", "--root", unpacked)
        assert_snapshot_agrees(unpacked, tmp_path / "snapshot.tar.zst")

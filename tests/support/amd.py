"""Builds gpu_metrics tables from the layout table, and small AMD machines."""

import csv
import shutil
import struct
from collections import defaultdict

from support.harness import PROJECT, link, run_json, write

_lines = (PROJECT / "data/gpu_metrics_layouts.tsv").read_text().splitlines()
LAYOUTS = defaultdict(list)
for _row in csv.DictReader((line for line in _lines if not line.startswith("#")), delimiter="\t"):
    LAYOUTS[_row["version"]].append(_row)

MI100_STALL = 8589935


def table(version, **fields):
    """A table with all ones, as the driver leaves it, but for these fields. A list fills an array."""
    rows = LAYOUTS[version]
    blob = bytearray(b"\xff" * int(rows[0]["table_size"]))
    struct.pack_into("<HBB", blob, 0, len(blob), *map(int, version.split(".")))
    if version == "1.9":
        fields["attr_count"] = len(rows) - 1
    for row in rows:
        offset, width = int(row["offset"]), int(row["element_bytes"])
        if row["attr_word"] != "-":
            struct.pack_into("<Q", blob, offset - 8, int(row["attr_word"], 16))
        values = fields.pop(row["field"], [])
        for i, value in enumerate(values if isinstance(values, list) else [values]):
            blob[offset + i * width : offset + (i + 1) * width] = value.to_bytes(width, "little")
    assert not fields, f"version {version} has no {fields}"
    return bytes(blob)


def add_device(
    root, device, files=(), *, address="0000:03:00.0", vendor=0x1002, driver="amdgpu", kind=0x030000
):
    """Adds a PCI device, and gives its folder."""
    path = f"sys/devices/pci0000:00/{address}"
    identity = {"vendor": f"{vendor:#06x}", "device": f"{device:#06x}", "class": f"{kind:#08x}"}
    write(root / path, identity | {"power/runtime_status": "active"} | dict(files))
    link(root, f"sys/bus/pci/devices/{address}", path)
    if driver:
        (root / f"sys/bus/pci/drivers/{driver}").mkdir(parents=True, exist_ok=True)
        link(root, f"{path}/driver", f"sys/bus/pci/drivers/{driver}")
    return root / path


def split_into_eight(root):
    """Gives each GPU of an emulated MI300X machine seven more KFD nodes, as CPX mode does."""
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    for node in [node for node in sorted(nodes.iterdir()) if int((node / "gpu_id").read_text())]:
        for part in range(1, 8):
            copy = shutil.copytree(node, nodes / str(len(list(nodes.iterdir()))))
            facts = {
                key: int(value)
                for key, value in map(str.split, (node / "properties").read_text().splitlines())
            }
            facts |= {key: facts[key] + part for key in ("location_id", "drm_render_minor", "unique_id")}
            text = "\n".join(f"{key} {value}" for key, value in facts.items())
            write(copy, {"properties": text, "gpu_id": int((node / "gpu_id").read_text()) + part})


def device_folder(root, index):
    """Of an emulated machine's GPU."""
    return sorted(root.glob("sys/bus/pci/drivers/amdgpu/*:*"))[index].resolve()


def readings(root, index=0, **options):
    return run_json("list", "--root", root, **options)["gpus"][index]["readings"]


def brief(found):
    """Each reading as its value, or as its reason."""
    return {name: one["why"] if one["value"] is None else one["value"] for name, one in found.items()}


def assert_reads(found, **expected):
    assert {name: brief(found)[name] for name in expected} == expected

"""pcie on recordings of real machines."""

import csv
import lzma

import pytest

from support.harness import assert_snapshot_agrees, corpus, run_json
from support.pastes import SHAPES

GAPS = {
    "upstream-bridges-not-in-text": {"bridges-missing"},
    "capabilities-not-shown": {"capabilities-not-shown", "needs-root"},
}


def expected():
    with (corpus("pci") / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    return rows


def beside(row, kind):
    return corpus("pci") / f"{row['file'].split('.')[0]}.{kind}.txt"


def text_of(path):
    data = path.read_bytes()
    return (lzma.decompress(data) if path.suffix == ".xz" else data).decode(errors="replace")


def gpu_of(row, *files, **options):
    gpus = run_json("pcie", *files, status=None, **options)["gpus"]
    found = [gpu for gpu in gpus if gpu["pci_address"] == row["gpu_bdf"]]
    assert len(found) == 1, row["file"]
    return found[0]


def path_of(gpu):
    return ">".join(port["pci_address"] for port in gpu["path"]) or "-"


def check(row, gpu):
    blockers = [] if row["blockers"] == "-" else row["blockers"].split(",")
    assert gpu["path_atomics"] == row["verdict"], row
    assert path_of(gpu) == row["path_to_root"], row
    assert [(one["pci_address"], one["why"]) for one in gpu["blockers"]] == [
        (one.split("[")[0], one.split("=")[1]) for one in blockers
    ], row
    for found, wanted in zip(gpu["blockers"], blockers):
        assert found["pci_id"] is None or f"[{found['pci_id']}]" in wanted, row
    assert gpu["pci_id"] in (None, row["vendor_device"]), row
    assert gpu["apu_exempt"] == (row["apu_exempt"] == "yes"), row
    assert gpu["atomics"] == ("yes" if gpu["apu_exempt"] else row["verdict"]), row
    assert gpu["requester_enabled"] == {"+": True, "-": False, "?": None}[row["gpu_reqen"]], row
    if row["verdict"] == "unknown":
        assert gpu["path_gap"] in GAPS.get(row["reason"], {row["reason"]}), row


def test_every_row():
    for row in expected():
        check(row, gpu_of(row, corpus("pci") / row["file"]))


def test_no_other_gpus_and_no_doubts():
    rows = expected()
    for name in {row["file"] for row in rows}:
        document = run_json("pcie", corpus("pci") / name, status=None)
        assert [gpu["pci_address"] for gpu in document["gpus"]] == [
            r["gpu_bdf"] for r in rows if r["file"] == name
        ]
        assert document["notes"] == [], name


@pytest.mark.parametrize("shape", SHAPES)
def test_every_row_reshaped(shape):
    for row in expected():
        check(row, gpu_of(row, "-", stdin=SHAPES[shape](text_of(corpus("pci") / row["file"]))))


@pytest.mark.parametrize("shape", ["as it is", "quoted", "wrapped", "utf-16"])
def test_the_kernel_log_alone_and_with_lspci(shape):
    rows = [row for row in expected() if row["kernel_log"] != "-"]
    assert rows
    for row in rows:
        log, lspci = SHAPES[shape](text_of(beside(row, "dmesg"))), corpus("pci") / row["file"]
        for files in (["-"], ["-", lspci], [lspci, "-"]):
            gpu = gpu_of(row, *files, stdin=log)
            assert gpu["atomics"] == row["kernel_log"], row
            assert "kernel-log" in gpu["evidence"], row
            assert gpu["path_atomics"] == (row["verdict"] if len(files) == 2 else "unknown"), row
            assert row["path_to_root"] in ("-", path_of(gpu)), row


@pytest.mark.parametrize("shape", SHAPES)
def test_trees_give_the_same_paths(shape):
    rows = [row for row in expected() if beside(row, "tree").exists()]
    assert rows
    for row in rows:
        gpu = gpu_of(row, "-", stdin=SHAPES[shape](text_of(beside(row, "tree"))))
        assert (path_of(gpu), gpu["path_atomics"]) == (row["path_to_root"], "unknown"), row


def test_the_slot_link_is_not_the_one_inside_the_card():
    link = run_json("pcie", corpus("pci") / "amd-73ff-a.lspci.txt")["gpus"][0]["link"]
    assert (link["width"], link["max_width"], link["gpu_width"], link["narrowed"]) == (8, 8, 16, False)


def test_the_report_of_a_port_and_a_log_line():
    (gpu,) = run_json("pcie", corpus("reports") / "rx7900xt-present-state.txt", status=1)["gpus"]
    assert (gpu["pci_address"], gpu["atomics"]) == ("0000:03:00.0", "no")
    assert [blocker["pci_address"] for blocker in gpu["blockers"]] == ["0000:00:01.0"]


def test_recorded_machines(tmp_path):
    for name, atomics in {"mi210-x8": "yes", "phoenix": "yes", "rx6600": "unknown"}.items():
        archive = corpus("machines") / f"{name}.tar.xz"
        gpus = run_json("pcie", "--root", archive, status=0 if atomics == "yes" else 3)["gpus"]
        assert {gpu["atomics"] for gpu in gpus} == {atomics}
        assert_snapshot_agrees(archive, tmp_path / "again.tar")

"""Snapshots as files: their forms, and archives that must be refused."""

import gzip
import io
import json
import os
import subprocess
import tarfile
import zipfile

import pytest

from support.amd import assert_reads, device_folder, readings
from support.harness import COMMAND, PROJECT, assert_snapshot_agrees, program, refusal, run, run_json, write

ENDINGS = [".tar", ".tar.gz", ".tar.zst", ".tar.xz"]


def entry(name, content=b"", kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, target, len(content)
    return info, content


def symbolic(name, target):
    return entry(name, kind=tarfile.SYMTYPE, target=target)


def archive_of(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, content in (entry("sys/x"), *entries):
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def manifest(**members):
    return entry("gpukeel-snapshot.json", json.dumps(members).encode())


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_form_is_read_by_us_and_by_tar(emulated, tmp_path, ending):
    root, archive, unpacked = emulated(2), tmp_path / f"s{ending}", tmp_path / "unpacked"
    assert_snapshot_agrees(root, archive)
    assert run_json("--root", "-", stdin=archive.read_bytes()) == run_json("--root", root)
    unpacked.mkdir()
    program({".tar.zst": "zstd", ".tar.xz": "xz"}.get(ending, "tar"))
    subprocess.run(["tar", "-xf", archive, "-C", unpacked], check=True)
    assert run_json("info", "--root", unpacked) == run_json("info", "--root", root)
    assert_snapshot_agrees(archive, tmp_path / "again.tar")


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("top", [".", "my machine"])
def test_archives_that_people_make(emulated, tmp_path, form, top):
    root = emulated(2)
    with tarfile.open(tmp_path / "t.tgz", "w:gz", format=form) as archive:
        archive.add(root, top)
    assert run_json("--root", tmp_path / "t.tgz") == run_json("--root", root)


def test_this_machine_agrees_with_its_snapshot(tmp_path):
    run("snapshot", tmp_path / "s.tar")
    live, replayed = (run_json("info", *where) for where in ([], ["--root", tmp_path / "s.tar"]))
    assert live == replayed


def test_format_1_recorded_on_an_h200():
    snapshot = PROJECT / "tests/fixtures/h200-format-1.tar.gz"
    (gpu,) = run_json("info", "--root", snapshot)["gpus"]
    assert (gpu["name"], gpu["target"], gpu["compute_units"]) == ("NVIDIA H200", "sm_90", 132)
    assert_reads(
        readings(snapshot), power_cap=700, busy=100, memory_total=143771 << 20, fan_duty="unsupported"
    )
    assert [(row["name"], row["sources"]) for row in run_json("ps", "--root", snapshot)["processes"]] == [
        ("python3", ["nvml"])
    ]


def test_a_snapshots_own_variables_apply(emulated, tmp_path):
    run("snapshot", "--root", emulated(), tmp_path / "with.tar", env={"HSA_OVERRIDE_GFX_VERSION": "9.0.6"})
    run("snapshot", "--root", tmp_path / "mi100-x1", tmp_path / "without.tar")
    caller = {"HSA_OVERRIDE_GFX_VERSION": "1.2.3"}
    assert "9.0.6" in run("info", "--root", tmp_path / "with.tar", env=caller).stdout
    assert "HSA_" not in run("info", "--root", tmp_path / "without.tar", env=caller).stdout


def test_it_lists_what_it_holds(emulated, tmp_path):
    run("snapshot", "--root", emulated(), tmp_path / "s.tar")
    listed = run_json("snapshot", "--list", tmp_path / "s.tar")
    with tarfile.open(tmp_path / "s.tar") as archive:
        members = archive.getmembers()
    assert listed["format"] == 1
    assert {one["path"] for one in listed["entries"]} == {one.name for one in members[1:] if not one.isdir()}
    assert {(one.uid, one.uname, one.gname) for one in members} == {(0, "", "")}
    assert "gpu_metrics" in run("snapshot", "--list", "--root", tmp_path / "mi100-x1", cwd=tmp_path).stdout
    assert not list(tmp_path.glob("gpukeel-*"))


def test_writing_loses_nothing(tmp_path):
    for _ in range(2):
        run("snapshot", "--example", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["gpukeel-snapshot-2.tar.gz", "gpukeel-snapshot.tar.gz"]
    assert "EXAMPLE" in run("--root", tmp_path / "gpukeel-snapshot.tar.gz").stdout
    assert "No such file" in refusal("snapshot", "--example", tmp_path / "no/s.tar")
    assert ".tar.zst" in refusal("snapshot", "--example", tmp_path / "notes.txt")

    old = tmp_path / "old.tar"
    old.write_text("precious")
    assert "--list" in refusal("snapshot", "--example", old)
    full = subprocess.run(
        ["sh", "-c", f"trap '' XFSZ; ulimit -f 8; exec {COMMAND} snapshot --example -o {old}"],
        capture_output=True,
        check=False,
    )
    assert (full.returncode, old.read_text(), len(os.listdir(tmp_path))) == (2, "precious", 3)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_or_damaged_archive_is_refused(tmp_path, ending):
    path = tmp_path / f"s{ending}"
    run("snapshot", "--example", path)
    whole = path.read_bytes()
    for size in (0, 100, 512, 1024, len(whole) // 2, len(whole) - (1024 if ending == ".tar" else 1)):
        assert "cut short" in refusal("--root", "-", stdin=whole[:size]), size
    assert refusal("--root", "-", stdin=whole[:40] + bytes([whole[40] ^ 1]) + whole[41:])


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([entry("../escaped")], "leads outside"),
        ([entry("sys/../../escaped")], "leads outside"),
        ([entry("/etc/escaped")], "leads outside"),
        ([symbolic("sys/link", "/etc/passwd")], "leads outside"),
        ([symbolic("sys/link", "../../etc")], "leads outside"),
        ([symbolic("sys/link", "../..")], "leads outside"),
        ([symbolic("sys/a/up", "../.."), symbolic("sys/link", "a/up/../sys")], "leads outside"),
        ([symbolic("proc/1/fd/3", "/etc/passwd")], "leads outside"),
        ([entry("sys/hard", kind=tarfile.LNKTYPE, target="/etc/passwd")], "leads outside"),
        ([symbolic("sys/link", "x"), entry("sys/link/file")], "through a link"),
        ([symbolic("sys/a", "b"), symbolic("sys/b", "a")], "circle"),
        ([entry("sys/" + "a/" * 100 + "b")], "limit of 64"),
        ([entry("sys/" + "a" * 2000)], "limit of 1024"),
        ([manifest(format=2)], "newer gpukeel"),
        ([manifest(format=1, errors=[7])], "damaged"),
        ([entry("gpukeel-snapshot.json", b"[" * 100000)], "nested deeper"),
    ],
)
def test_a_hostile_archive_is_refused_and_nothing_is_written(tmp_path, entries, words):
    assert words in refusal("--root", "-", stdin=archive_of(*entries), cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert os.listdir(tmp_path) == []


def test_huge_archives_are_refused():
    claim = tarfile.TarInfo("sys/huge")
    claim.size = 1 << 40
    assert "limit of 16 MiB" in refusal("--root", "-", stdin=claim.tobuf(tarfile.GNU_FORMAT))
    big, zeros = entry("sys/big", bytes(15 << 20))
    assert "limit of 256 MiB" in refusal("--root", "-", stdin=gzip.compress(big.tobuf() + zeros, 1) * 200)
    links = [entry(f"sys/{i}", kind=tarfile.LNKTYPE, target="sys/big") for i in range(20)]
    assert "limit of 256 MiB" in refusal("--root", "-", stdin=archive_of((big, zeros), *links))
    many = gzip.compress(entry("sys/x")[0].tobuf() * 10000, 1) * 26
    assert "limit of 250000 entries" in refusal("--root", "-", stdin=many)
    assert refusal("--root", "/dev/zero")


def test_other_files_are_named_for_what_they_are(tmp_path):
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as packed:
        packed.writestr("sys/x", "")
    assert "zip file" in refusal("--root", tmp_path / "s.zip")
    assert "not a tar archive" in refusal("--root", "-", stdin="some text\n" * 100)
    assert "no sys/ folder" in refusal("--root", tmp_path)
    assert "GPUKEEL_ROOT" in refusal(env={"GPUKEEL_ROOT": tmp_path / "missing"})


def test_a_folders_links_stay_inside_it(emulated, tmp_path):
    root = emulated()
    (tmp_path / "outside").write_text("99\n")
    for name, target in (
        ("mem_info_vram_used", tmp_path / "outside"),
        ("mem_info_gtt_used", "../" * 8 + "outside"),
    ):
        (device_folder(root, 0) / name).unlink()
        (device_folder(root, 0) / name).symlink_to(target)
    assert (device_folder(root, 0) / "mem_info_gtt_used").read_text() == "99\n"
    assert_reads(readings(root), memory_used="unsupported", memory_shared_used="unsupported")


def test_uuids_can_be_masked(emulated, tmp_path):
    root, archive = emulated(2), tmp_path / "s.tar"
    write(
        root / "nvml",
        {"devices": "0000:a0:00.0", "0000:a0:00.0/name": "A100", "0000:a0:00.0/uuid": "GPU-5eed-1"},
    )
    run(
        "snapshot",
        "--mask-uuids",
        "--root",
        root,
        archive,
        env={"ROCR_VISIBLE_DEVICES": "GPU-5eed00000000a000"},
    )
    secrets = [b"5eed", str(0x5EED00000000A000).encode(), str(0x5EED00000000B000).encode()]
    assert [secret for secret in secrets if secret in archive.read_bytes()] == []
    masked, real = (run_json("info", "--root", one)["gpus"] for one in (archive, root))
    assert len({gpu["uuid"] for gpu in masked} - {None}) == 3
    assert [gpu["pools"] for gpu in masked] == [gpu["pools"] for gpu in real]

"""Writes first inputs for the fuzz targets: those in fuzz/seeds, and more made from the example machine.

usage: seeds.py PATH/TO/gpukeel FOLDER
"""

import importlib
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]


def nvidia_sketch() -> bytes:
    with tarfile.open(PROJECT / "tests/fixtures/h200-format-1.tar.gz") as archive:
        files = {one.name: archive.extractfile(one) for one in archive if one.name.startswith("nvml/")}
        texts = {name: file.read().decode().strip() for name, file in files.items() if file}
    lines = [f"{name} = {text}" for name, text in texts.items() if text]
    address = next(name.split("/")[1] for name in texts if ":" in name)
    return "\n".join([f"nvml/devices = {address}", *lines]).encode()


def seed_hostcall(folder: Path) -> None:
    """Small code that calls, asserts and prints. The stubs stand in for the device library."""
    source = """
    #define DEVICE extern "C" __attribute__((device, noinline))
    struct dim3 { unsigned x, y, z; };
    extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
    DEVICE void ring() { __builtin_amdgcn_s_sendmsg(1, ((int*)__builtin_amdgcn_implicitarg_ptr())[20]); }
    DEVICE void __assert_fail() { ring(); __builtin_trap(); }
    __attribute__((global)) void asserts(int x) { if (x) __assert_fail(); }
    __attribute__((global)) void prints(void (*f)()) { ring(); f(); }
    """
    for target, name, flags in [
        ("hostcall", "gfx906", ["-O0", "--no-gpu-bundle-output", "-fvisibility=default"]),
        ("hostcall", "gfx1030", ["-O2", "--no-gpu-bundle-output"]),
        ("hostcall", "gfx1200", ["-O0", "--no-gpu-bundle-output"]),
        ("patch", "gfx906", ["-O2", "--no-gpu-bundle-output"]),
        ("patch", "gfx1030", ["-O2"]),
        ("patch", "gfx1100", ["-O2", "--offload-compress"]),
    ]:
        (folder / target).mkdir(parents=True, exist_ok=True)
        hip = ["-x", "hip", "-nogpuinc", "-nogpulib", "--cuda-device-only", f"--offload-arch={name}"]
        command = ["clang++-19", *hip, *flags, "-", "-o", str(folder / target / name)]
        subprocess.run(command, input=source, text=True, check=True)


def seed_contents(folder: Path) -> None:
    """One small file of each format, made as the tests make them."""
    sys.path.insert(0, str(PROJECT / "tests"))
    containers, code = (importlib.import_module(f"support.{name}") for name in ("containers", "gpu_code"))
    one = code.code_object("gfx906", "-O0").read_bytes()
    plain = containers.bundle({"gfx906": one})
    library = code.link(
        code.scratch_folder() / "k.so",
        code.hip_object("gfx906"),
        "-s",
        "-Wl,-z,noseparate-code,-rpath,$ORIGIN",
    )
    ptx = b".version 8.0\n.target sm_80\n.entry k()\n"
    entry = struct.pack(
        "<HHIQIIHHI8xQ8xQ", 1, 0, 64, len(ptx) + 2, len(ptx) + 2, 0, 0, 8, 80, 0x2000, len(ptx)
    )
    files = {
        "object": one,
        "library": library.read_bytes(),
        "offload": code.hip_object("gfx906", "-fgpu-rdc", "--offload-new-driver").read_bytes(),
        "windows": code.hip_object("gfx906", "--target=x86_64-pc-windows-msvc").read_bytes(),
        "yaml": containers.object_with_notes([("AMD", 10, b"Kernels:\n  - Name: k\n")], 2),
        "kpack": containers.kpack({"k#0": {"gfx906": one}}),
        "kpack-plain": containers.kpack({"k#0": {"gfx906": one}}, packed=False),
        "aks2": containers.aks2([one]),
        "ptx": ptx,
        "fat": struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 66 + len(ptx))
        + entry
        + bytes([0xF0, len(ptx) - 15])
        + ptx,
        "cubin": library.read_bytes()[:18] + b"\xbe" + library.read_bytes()[19:],
        "bundle": plain,
        "compressed-1": containers.compressed(plain, 1, "zlib"),
        "compressed-3": containers.compressed(plain, 3),
    }
    for target in ("contents", "harvest"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / "contents" / name).write_bytes(content)
    members = {
        "k/librocblas.so": files["library"],
        "k/rocblas/library/TensileLibrary_gfx906.dat": b"0",
        "k/k.co": one,
    }
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        containers.wheel(folder / f"harvest/{method}.whl", "k", members, method)
    for command in (
        ["tar", "cf", "../harvest/tar"],
        ["tar", "czf", "../harvest/tgz"],
        ["ar", "rc", "../harvest/ar"],
    ):
        subprocess.run([*command, "bundle", "ptx"], cwd=folder / "contents", check=True)


def main() -> None:
    gpukeel, folder = sys.argv[1], Path(sys.argv[2])
    if (PROJECT / "fuzz/seeds").is_dir():
        shutil.copytree(PROJECT / "fuzz/seeds", folder, dirs_exist_ok=True)

    def seed(path: str, content: bytes) -> None:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)

    seed_hostcall(folder)
    seed_contents(folder)
    for cause, texts in importlib.import_module("doctor.texts").CASES.items():
        seed(f"doctor_text/{cause}", "\n\nbob commented on Mar 4\n".join(texts).encode())
    seed(
        "doctor_text/survey",
        b"node_refused\ta\tb\t/dev/kfd EACCES 660 1 held x\nchecked\ta\tb\tno-code-for-target 0 no\n",
    )
    seed("share_messages/question", b"GKSH\1".ljust(36, b"\0"))
    seed("share_messages/answer", struct.pack("<BB2xI3Q104x4Q", 0, 2, 2, 8192, 8, 64, 0, 4096, 4096, 4096))
    seed("scan_parsers/maps", b"1-2 r-xp 0 0:0 1 /a b (deleted)\n")
    seed(
        "scan_parsers/answer",
        b"status 0\nversion 13000\ndevice 0\naddress 0:3:0.0\nuuid GPU-1\ntarget gfx1100\n",
    )
    seed("scan_parsers/list", b"0,GPU-ab,0x1")
    seed("scan_parsers/target", b"gfx90a:xnack+")
    seed("scan_parsers/name", b"_Z1fIiEvT_")
    seed("scan_parsers/cache", b"glibc-ld.so.cache1.1\1".ljust(72, b"\0"))
    seed("machine/example", (PROJECT / "data/example_machine.txt").read_bytes())
    seed("machine/nvidia", nvidia_sketch())
    layouts = (PROJECT / "data/gpu_metrics_layouts.tsv").read_text()
    for major, minor, size in set(re.findall(r"^(\d)\.(\d)\t(\d+)", layouts, re.M)):
        header = struct.pack("<HBBI", int(size), int(major), int(minor), 1)
        seed(f"gpu_metrics/{major}.{minor}", header.ljust(int(size), b"\x01"))
    seed("small_parsers/fdinfo", b"drm-pdev:\t0000:03:00.0\ndrm-memory-vram:\t4 KiB\ndrm-engine-gfx:\t5 ns\n")
    seed("small_parsers/ids", b"1002  AMD\n\t744c  Navi 31 [RX]\n744C,\tCC,\tRX\n")
    seed("small_parsers/dump", b"0000000 0078 0301\n*\n0000010 ffff\n0000012\n")
    (folder / "snapshot").mkdir(exist_ok=True)
    for ending in ("tar", "tar.gz", "tar.xz", "tar.zst"):
        command = [gpukeel, "snapshot", "--example", "-o", str(folder / f"snapshot/example.{ending}")]
        subprocess.run(command, capture_output=True, check=True)
    seed("trace/example", b"")
    seed("energy_report/example", b"")
    outputs = ["--trace", str(folder / "trace/example"), "-o", str(folder / "energy_report/example")]
    subprocess.run([gpukeel, "measure", "--example", "--json", "--for", "0.1", *outputs], check=True)
    error = b'{"call": "read", "path": "a", "error": "EIO"}'
    seed("manifest/small", b'{"format": 1, "time": 1.5, "variables": {"A": "b"}, "errors": [%s]}' % error)


if __name__ == "__main__":
    main()

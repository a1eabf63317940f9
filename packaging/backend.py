"""Builds the wheel and the sdist, as PEP 517 asks. It needs CMake and a C++ compiler, and no Python package.

The setting build-dir names a CMake build to take the files from: pip wheel -C build-dir=build/release .
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
_CMAKE = (PROJECT / "CMakeLists.txt").read_text()
VERSION: str = re.findall(r"project\(gpukeel VERSION (\S+)", _CMAKE)[0]
SUMMARY: str = re.findall(r'DESCRIPTION "(.*?)"', _CMAKE)[0]
RELEASE = f"gpukeel-{VERSION}"
OLDEST_GLIBC = 34
# 1980, before which a zip file has no dates, so that two builds of one source are alike.
TIME = int(os.environ.get("SOURCE_DATE_EPOCH", 315532800))

# What is linked in, and where Debian keeps its licence. Boost's asks for no notice beside compiled code.
LINKED = {
    "ncurses": "libncurses-dev",
    "CLI11": "libcli11-dev",
    "expected": "libexpected-dev",
    "fmt": "libfmt-dev",
    "json": "nlohmann-json3-dev",
    "liblzma": "liblzma-dev",
    "libstdc++": "libstdc++6",
    "zlib": "zlib1g-dev",
    "zstd": "libzstd-dev",
}
# All that a Linux system may be expected to have.
SYSTEM_LIBRARIES = re.compile(r"(libc|libm|libz|libgcc_s|ld-linux.*)\.so\.\d")


def licences() -> dict[str, bytes]:
    """Of what is linked in, as far as this system has them."""
    paths = {name: Path("/usr/share/doc", package, "copyright") for name, package in LINKED.items()}
    return {f"{name}.txt": path.read_bytes() for name, path in paths.items() if path.exists()}


def install(build: Path, prefix: Path) -> None:
    subprocess.run(
        ["cmake", "--install", build, "--prefix", prefix, "--strip"], check=True, stdout=subprocess.DEVNULL
    )


def files_in(folder: Path) -> Iterator[Path]:
    return (
        path for path in sorted(folder.rglob("*")) if not path.is_dir() and "__pycache__" not in path.parts
    )


def glibc_needed(folder: Path) -> int | None:
    """The minor version that the programs and libraries there need; None if they need more than the system's own."""
    elves = [path for path in files_in(folder) if path.read_bytes()[:4] == b"\x7fELF"]
    about = subprocess.check_output(
        ["readelf", "--dynamic", "--version-info", "--wide", *elves],
        text=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    if not all(map(SYSTEM_LIBRARIES.fullmatch, re.findall(r"\(NEEDED\).*\[(.*)\]", about))):
        return None
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", about)), default=None)


def _metadata() -> bytes:
    fields = [
        "Metadata-Version: 2.1",
        "Name: gpukeel",
        f"Version: {VERSION}",
        f"Summary: {SUMMARY}",
        "License: MIT",
        "Classifier: Operating System :: POSIX :: Linux",
        "Classifier: Typing :: Typed",
        "Requires-Python: >=3.9",
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", ""]).encode() + (PROJECT / "README.md").read_bytes()


def _compile(build: Path) -> None:
    if not shutil.which("cmake"):
        raise SystemExit("gpukeel is built from source here, which needs CMake 3.25 and g++ 12 or later")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(min(len(os.sched_getaffinity(0)), 16))
    for arguments in (
        ["-S", str(PROJECT), "-B", str(build), "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"],
        ["--build", str(build), "--parallel", jobs],
    ):
        if subprocess.run(["cmake", *arguments], check=False).returncode != 0:
            raise SystemExit("gpukeel could not be built; CMake says why above")


def _write_wheel(path: Path, entries: dict[str, Path | bytes]) -> None:
    record = []
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, data: bytes, is_program: bool = False) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for name, source in entries.items():
            data = source if isinstance(source, bytes) else source.read_bytes()
            add(name, data, data.startswith((b"\x7fELF", b"#!")))
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{name},sha256={digest},{len(data)}\n")
        add(f"{RELEASE}.dist-info/RECORD", "".join([*record, f"{RELEASE}.dist-info/RECORD,,\n"]).encode())


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as name:
        given = (config_settings or {}).get("build-dir")
        build, prefix = Path(given or f"{name}/build"), Path(name, "prefix")
        if not given:
            _compile(build)
        install(build, prefix)
        glibc = glibc_needed(prefix)
        tag = f"py3-none-{'linux' if glibc is None else f'manylinux_2_{glibc}'}_{platform.machine()}"
        entries: dict[str, Path | bytes] = {
            str(path.relative_to(PROJECT / "python")): path for path in files_in(PROJECT / "python/gpukeel")
        }
        entries["gpukeel/libgpukeel.so"] = next(prefix.rglob(f"libgpukeel.so.{VERSION}"))
        # The command itself is the script, so that it starts without Python.
        entries[f"{RELEASE}.data/scripts/gpukeel"] = prefix / "bin/gpukeel"
        for folder in ("libexec/gpukeel", "share/man", "share/bash-completion", "share/zsh", "share/fish"):
            entries |= {
                f"{RELEASE}.data/data/{path.relative_to(prefix)}": path for path in files_in(prefix / folder)
            }
        about = {f"licenses/{file}": text for file, text in licences().items()}
        about["licenses/LICENSE"] = (PROJECT / "LICENSE").read_bytes()
        about["METADATA"] = _metadata()
        about["WHEEL"] = (
            f"Wheel-Version: 1.0\nGenerator: gpukeel\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
        )
        entries |= {f"{RELEASE}.dist-info/{file}": data for file, data in about.items()}
        wheel = Path(name, f"{RELEASE}-{tag}.whl")
        _write_wheel(wheel, entries)
        publish(wheel, Path(wheel_directory))
        return wheel.name


def publish(file: Path, folder: Path) -> None:
    """Either all of it appears there, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{file.name}.{os.getpid()}"
    shutil.copyfile(file, draft)
    draft.replace(folder / file.name)


def write_tar(path: Path, top: str, folder: Path, files: list[Path], more: dict[str, bytes]) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name in sorted([*(str(file.relative_to(folder)) for file in files), *more]):
            entry, source = tarfile.TarInfo(f"{top}/{name}"), folder / name
            entry.mtime = TIME
            if name not in more and source.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(source)
                archive.addfile(entry)
                continue
            data = more[name] if name in more else source.read_bytes()
            entry.size, entry.mode = (
                len(data),
                0o755 if name not in more and source.stat().st_mode & 0o100 else 0o644,
            )
            archive.addfile(entry, io.BytesIO(data))


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    parts = "apps bench cmake data docs examples fuzz include packaging python src tests tools"
    single = ".clang-format .clang-tidy CMakeLists.txt CMakePresets.json LICENSE README.md dev pyproject.toml"
    files = [path for part in parts.split() for path in files_in(PROJECT / part)] + [
        PROJECT / file for file in single.split()
    ]
    with tempfile.TemporaryDirectory() as name:
        sdist = Path(name, f"{RELEASE}.tar.gz")
        write_tar(sdist, RELEASE, PROJECT, files, {"PKG-INFO": _metadata()})
        publish(sdist, Path(sdist_directory))
        return sdist.name

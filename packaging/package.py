"""Makes the tarball, the .deb, the .rpm, the wheel and the sdist from one build.

usage: package.py BUILD_FOLDER OUTPUT_FOLDER
"""

import gzip
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from backend import (
    LINKED,
    OLDEST_GLIBC,
    PROJECT,
    RELEASE,
    SUMMARY,
    VERSION,
    build_sdist,
    build_wheel,
    files_in,
    glibc_needed,
    install,
    licences,
    publish,
    write_tar,
)

DESCRIPTION = """A command and a C library that read AMD and NVIDIA GPUs without root or ROCm,
measure their energy, and tell whether a program will run on them, and why not."""


def tarball(prefix: Path, work: Path) -> Path:
    name = f"{RELEASE}-linux-{platform.machine()}"
    write_tar(work / f"{name}.tar.gz", name, prefix, list(files_in(prefix)), {})
    return work / f"{name}.tar.gz"


def system_root(prefix: Path, root: Path) -> Path:
    """Gives its /usr."""
    usr = root / "usr"
    shutil.copytree(prefix, usr, symlinks=True)
    for page in list(usr.glob("share/man/man1/*.1")):
        Path(f"{page}.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
        page.unlink()
    return usr


def deb(prefix: Path, work: Path, glibc: int) -> Path:
    root = work / "deb"
    usr = system_root(prefix, root)
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    (usr / "share/doc/gpukeel/LICENSE").rename(usr / "share/doc/gpukeel/copyright")
    shutil.copytree(
        PROJECT / "python/gpukeel",
        usr / "lib/python3/dist-packages/gpukeel",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    fields = {
        "Package": "gpukeel",
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": "The gpukeel project",
        "Installed-Size": sum(path.lstat().st_size for path in files_in(usr)) // 1024,
        "Depends": f"libc6 (>= 2.{glibc}), libgcc-s1, zlib1g",
        "Suggests": "python3 (>= 3.9)",
        "Section": "utils",
        "Priority": "optional",
        "Description": f"{SUMMARY}\n{DESCRIPTION}".replace("\n", "\n "),
    }
    control = root / "DEBIAN"
    control.mkdir()
    (control / "control").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    (control / "triggers").write_text("activate-noawait ldconfig\n")
    (control / "shlibs").write_text(f"libgpukeel 0 gpukeel (>= {VERSION})\n")
    # Python leaves these behind when root imports the package.
    (control / "prerm").write_text(
        "#!/bin/sh\nfind /usr/lib/python3/dist-packages/gpukeel -name __pycache__ -prune -exec rm -r {} + 2>/dev/null || true\n"
    )
    (control / "prerm").chmod(0o755)
    package = work / f"gpukeel_{VERSION}_{architecture}.deb"
    subprocess.run(
        ["dpkg-deb", "--root-owner-group", "-Zxz", "-z3", "--build", root, package],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return package


def rpm(prefix: Path, work: Path) -> Path:
    usr = system_root(prefix, work / "rpm")
    if (usr / "lib").exists():  # The loader looks in lib64 there.
        (usr / "lib").rename(usr / "lib64")
    own = [path for path in usr.rglob("gpukeel") if path.is_dir()]
    listed = [*own, *(path for path in files_in(usr) if not set(own) & set(path.parents))]
    specification = [
        "Name: gpukeel",
        f"Version: {VERSION}",
        "Release: 1",
        f"Summary: {SUMMARY}",
        "License: MIT",
        "%global __os_install_post %{nil}",
        "%global _build_id_links none",
        "%global __provides_exclude_from ^/usr/libexec/",
        "%global __requires_exclude ^/usr/bin/pkg-config$",
        f"%description\n{DESCRIPTION}",
        f"%install\ncp -a '{usr}' '%{{buildroot}}/'",
        "%post -p /sbin/ldconfig",
        "%postun -p /sbin/ldconfig",
        "%files",
        *(f"/{path.relative_to(usr.parent)}" for path in listed),
    ]
    (work / "gpukeel.spec").write_text("\n".join(specification) + "\n")
    settings = [f"--define={name} {work}/top" for name in ("_topdir", "_tmppath", "_dbpath")]
    done = subprocess.run(
        ["rpmbuild", "-bb", *settings, work / "gpukeel.spec"], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return next(work.glob("top/RPMS/*/*.rpm"))


def main() -> int:
    build, output = map(Path, sys.argv[1:])
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        work, prefix = Path(name), Path(name, "prefix")
        install(build, prefix)
        glibc, texts = glibc_needed(prefix), licences()
        if glibc is None or len(texts) < len(LINKED):
            sys.exit(
                "packages are made on Debian, from a release build: they carry what is linked in, and its licences"
            )
        if glibc > OLDEST_GLIBC:
            print(
                f"these packages need glibc 2.{glibc}; made on Debian 12, they need only 2.{OLDEST_GLIBC}",
                file=sys.stderr,
            )
        (prefix / "share/doc/gpukeel/licenses").mkdir()
        for file, text in texts.items():
            (prefix / "share/doc/gpukeel/licenses" / file).write_bytes(text)
        for package in (tarball(prefix, work), deb(prefix, work, glibc), rpm(prefix, work)):
            publish(package, output)
            print(output / package.name)
    print(output / build_wheel(str(output), {"build-dir": str(build)}))
    print(output / build_sdist(str(output)))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Each package, used outside the checkout.

The routes that compile the whole project take minutes each, and run only with GPUKEEL_FROM_SOURCE=1.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.harness import BUILD, PROJECT, SANITIZED, environment, program, write

pytestmark = pytest.mark.skipif(SANITIZED, reason="about the release build")
FROM_SOURCE = bool(os.environ.get("GPUKEEL_FROM_SOURCE"))

CONSUMER = """#include <gpukeel/gpukeel.h>
#include <stdio.h>
int main(void) {
  gpukeel_machine* machine; gpukeel_meter* meter; gpukeel_window window; gpukeel_energy energy;
  if (gpukeel_open(NULL, &machine) || gpukeel_meter_open(machine, &meter) || gpukeel_window_begin(meter, "", &window) ||
      gpukeel_window_end(meter, window) || gpukeel_window_energy(meter, window, 0, &energy)) return 1;
  printf("%s %.0f", gpukeel_gpu_property(machine, 0, GPUKEEL_NAME), energy.peak_watts);
  return 0;
}"""
IN_PYTHON = "import gpukeel as g\nwith g.measure() as m: pass\nprint(m.gpus[0].gpu.name, round(m.gpus[0].peak_watts), end='')"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    program("rpmbuild"), program("dpkg-deb")
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([sys.executable, "-B", PROJECT / "packaging/package.py", BUILD, folder], check=True)
    return lambda pattern: next(folder.glob(pattern))


@pytest.fixture
def outside(emulated, tmp_path):
    """Runs a command in a folder of its own, with an MI100 for a machine, and gives its output."""
    root = emulated()

    def run(*command, **more):
        variables = {
            k: v
            for k, v in environment(GPUKEEL_ROOT=root, **more).items()
            if k in more or not k.startswith(("PYTHON", "LD_"))
        }
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, env=variables, cwd=tmp_path, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def assert_command_works(outside, prefix, *command):
    command = command or [prefix / "bin/gpukeel"]
    assert "Instinct MI100" in outside(*command, "list")
    outside(*command, "measure", "-o", "run.json", "--", "sleep", "0.1")
    assert json.loads(outside("cat", "run.json"))["gpus"][0]["mean_watts"] == pytest.approx(34, rel=0.01)
    assert str(prefix) in outside(*command, "guard", "--bridge", "--", "printenv", "LD_AUDIT")
    assert (
        any(prefix.glob("share/man/man1/gpukeel-measure.1*"))
        and (prefix / "share/bash-completion/completions/gpukeel").exists()
    )


def assert_builds_with_cmake(outside, folder, lines, *options):
    start = "cmake_minimum_required(VERSION 3.25)\nproject(consumer C)"
    write(
        folder,
        {
            "main.c": CONSUMER,
            "CMakeLists.txt": f"{start}\n{lines}\nadd_executable(main main.c)\ntarget_link_libraries(main gpukeel::gpukeel)",
        },
    )
    outside("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    outside("cmake", "--build", folder / "build")
    assert outside(folder / "build/main") == "Instinct MI100 34"


def assert_library_works(outside, prefix, folder):
    (library,) = prefix.glob("lib*/libgpukeel.so.0")
    assert_builds_with_cmake(
        outside,
        folder / "found",
        "find_package(gpukeel 0.1 REQUIRED)",
        f"-Dgpukeel_DIR={library.parent}/cmake/gpukeel",
    )
    flags = outside(
        program("pkg-config"), "--cflags", "--libs", "gpukeel", PKG_CONFIG_PATH=library.parent / "pkgconfig"
    )
    outside("cc", folder / "found/main.c", *flags.split(), "-o", "main")
    assert outside(folder / "main", LD_LIBRARY_PATH=library.parent) == "Instinct MI100 34"


def assert_wheel_works(outside, folder, source):
    outside(sys.executable, "-m", "venv", "--without-pip", "env")
    outside(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "env/bin/python",
        "install",
        "--no-index",
        "--no-cache-dir",
        source,
    )
    python = folder / "env/bin/python"
    assert_command_works(outside, folder / "env")
    assert outside(python, "-c", IN_PYTHON) == "Instinct MI100 34" and "MI100" in outside(
        python, "-m", "gpukeel"
    )
    assert outside(python, "-c", "import importlib.util as u; print(u.find_spec('amdsmi'))") == "None\n"
    # A worker that is another Python, without the package.
    worker = "import amdsmi, os; amdsmi.amdsmi_init(); print(os.system('rocm-smi --help >/dev/null'))"
    assert (
        outside(
            python,
            "-m",
            "gpukeel.amdsmi",
            "-c",
            f"import os; os.execl({sys.executable!r}, {sys.executable!r}, '-c', {worker!r})",
        )
        == "0\n"
    )


def test_the_wheel(packages, outside, tmp_path):
    wheel = packages("*.whl")
    assert re.fullmatch(r"gpukeel-[\d.]+-py3-none-manylinux_2_34_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert b"Requires-Dist" not in archive.read(next(name for name in names if name.endswith("METADATA")))
    assert "gpukeel/py.typed" in names and sum("/licenses/" in name for name in names) == 10
    assert_wheel_works(outside, tmp_path, wheel)


def test_the_wheel_in_a_plain_folder(packages, outside, tmp_path):
    outside(sys.executable, "-m", "pip", "install", "--no-index", "--target", "site", packages("*.whl"))
    assert_command_works(
        outside, tmp_path / "site", "env", "PYTHONPATH=site", sys.executable, "-m", "gpukeel"
    )


def test_the_tarball_from_a_home_folder(packages, outside, tmp_path):
    outside("tar", "xf", packages("*-linux-*.tar.gz"))
    prefix = next(tmp_path.glob("gpukeel-*")).rename(tmp_path / "my-tools")
    assert_command_works(outside, prefix)
    assert_library_works(outside, prefix, tmp_path)
    assert b"Facebook" in (prefix / "share/doc/gpukeel/licenses/zstd.txt").read_bytes()
    assert not [
        path for path in prefix.rglob("*") if path.is_file() and str(PROJECT).encode() in path.read_bytes()
    ]


def test_the_deb(packages, outside, tmp_path):
    outside("dpkg-deb", "-x", packages("*.deb"), "root")
    assert outside("dpkg-deb", "-f", packages("*.deb"), "Depends") == "libc6 (>= 2.34), libgcc-s1, zlib1g\n"
    prefix = tmp_path / "root/usr"
    assert_command_works(outside, prefix)
    assert_library_works(outside, prefix, tmp_path)
    assert (
        outside(
            sys.executable,
            "-c",
            IN_PYTHON,
            PYTHONPATH=prefix / "lib/python3/dist-packages",
            LD_LIBRARY_PATH=prefix / "lib",
        )
        == "Instinct MI100 34"
    )


def test_the_rpm(packages, outside, tmp_path):
    outside("sh", "-c", f'rpm2cpio "$0" | {program("cpio")} -id', packages("*.rpm"))
    assert_command_works(outside, tmp_path / "usr")
    assert_library_works(outside, tmp_path / "usr", tmp_path)
    needs = outside("rpm", "--dbpath", tmp_path / "db", "-qpR", packages("*.rpm"))
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) == 34 and "stdc++" not in needs


def test_the_sdist_has_all_that_the_build_reads(packages, outside, tmp_path):
    with tarfile.open(packages("gpukeel-[0-9]*[0-9].[0-9].tar.gz")) as archive:
        archive.extractall(tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    outside("cmake", "-S", source, "-B", "build", "-G", "Ninja", "-DGPUKEEL_TESTS=ON")
    assert "Name: gpukeel" in (source / "PKG-INFO").read_text() and os.access(source / "dev", os.X_OK)
    taken = f"from backend import *; print(build_wheel('.', {{'build-dir': '{BUILD}'}}))"
    wheel = outside(sys.executable, "-c", taken, PYTHONPATH=source / "packaging").strip()
    assert (tmp_path / wheel).read_bytes() == packages("*.whl").read_bytes()


FETCH = f"include(FetchContent)\nFetchContent_Declare(gpukeel SOURCE_DIR {PROJECT})\nFetchContent_MakeAvailable(gpukeel)"


def test_as_part_of_another_project_it_adds_only_the_library(outside, tmp_path):
    write(tmp_path, {"CMakeLists.txt": f"cmake_minimum_required(VERSION 3.25)\nproject(consumer C)\n{FETCH}"})
    outside("cmake", "-S", ".", "-B", "build", "-G", "Ninja")
    targets = outside("ninja", "-C", "build", "-t", "targets", "all")
    assert "libgpukeel.so" in targets and "gpukeel_cli" not in targets and "unit_tests" not in targets
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "build/CMakeCache.txt").read_text()


if FROM_SOURCE:

    def test_fetch_content(outside, tmp_path):
        assert_builds_with_cmake(
            outside, tmp_path, FETCH.replace("SOURCE_DIR ", "GIT_TAG HEAD GIT_REPOSITORY file://")
        )

    def test_pip_from_git(outside, tmp_path):
        assert_wheel_works(outside, tmp_path, f"git+file://{PROJECT}")


def test_what_is_missing_is_named(tmp_path):
    done = subprocess.run(
        ["cmake", "-S", PROJECT, "-B", tmp_path, "-DCMAKE_IGNORE_PATH=/usr/include;/include"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode != 0 and re.search("Debian, Ubuntu: libfmt-dev .*libcli11-dev", done.stderr)
    # A system with neither apt nor a compiler.
    (tmp_path / "bin").mkdir()
    for name in ("bash", "dirname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    done = subprocess.run(
        [PROJECT / "dev", "build"],
        capture_output=True,
        text=True,
        env={"PATH": tmp_path / "bin"},
        check=False,
    )
    assert done.returncode == 1 and "not on the PATH: c++ cmake ninja" in done.stderr

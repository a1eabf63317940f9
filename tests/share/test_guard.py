"""The guard's launcher and library, and the bridge, on stand-ins for each runtime."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.doctor import all_ids, of_text
from support.gpu_code import tool
from support.harness import BUILD, COMMAND, SANITIZED, environment, missing, program, run, write
from support.sharing import (
    BRIDGE,
    CHUNK,
    EVERY_HIP,
    GUARD,
    REAL_CUDA,
    WITH_DESCRIPTORS,
    WITHOUT_VMM,
    Peer,
    assert_shared,
    hip_stand_in,
    stand_in,
)

LIBRARY = BUILD / "lib/libgpukeel_guard.so"
on_each_vendor = pytest.mark.parametrize("runtime", ["6.2", "cuda"])


def test_the_stand_in_fails_a_test_as_the_driver_fails_the_machine():
    library, variables = stand_in("7.0")
    peer = Peer(library, **variables)
    with pytest.raises(AssertionError, match="UNSAFE"):
        peer.get_handle(peer.vmm())
    with pytest.raises(AssertionError):
        peer.end()


@pytest.mark.parametrize("runtime", [*EVERY_HIP, "6.0 static", "7.0 static", "7.12 static", "cuda"])
def test_only_vmm_memory_is_refused(start, runtime):
    owner, peer = start(runtime, GUARD), start(runtime, GUARD)
    first = owner.allocate()
    mapping = None if runtime.split()[0] in WITHOUT_VMM else owner.vmm(2)
    # Without ROCr, an older HIP cannot tell the second from a mapping.
    for plain in [first] + [owner.allocate()] * (runtime != "7.0 static"):
        status, handle = owner.get_handle(plain + CHUNK - 1)
        assert status == 0 and owner.log() == ""
        assert_shared(owner, plain, peer, peer.open_handle(handle)[1], [0])
    assert runtime == "cuda" or owner.call("GetLastError") == [0]
    if mapping:
        assert [owner.get_handle(mapping + offset)[0] for offset in (0, 8, CHUNK, 2 * CHUNK - 1)] == [1] * 4
        assert runtime == "cuda" or owner.call("GetLastError") == [1]
        assert owner.log().count("gpukeel guard,") == 1
        assert re.search(f"VMM memory at {mapping:#x}.*guard --bridge", owner.log(), re.S)


@pytest.mark.parametrize("runtime", ["7.0", "7.0 static"])
def test_a_pending_error_outlasts_the_probe(start, runtime):
    owner = start(runtime, GUARD)
    plain = owner.allocate()
    assert [owner.call("SetDevice", 7), owner.get_handle(plain)[0], owner.call("GetLastError")] == [
        [101],
        0,
        [101],
    ]


def test_two_copies_of_a_runtime_and_one_that_was_closed(tmp_path):
    copies = [shutil.copy(hip_stand_in("static"), tmp_path / f"libamdhip64-{i:x}.so") for i in range(12)]
    script = """
import _ctypes, sys
from ctypes import *
def statuses(hip):
    plain, mapping, physical, size = c_void_p(), c_void_p(), c_void_p(), c_size_t(1 << 21)
    hip.hipMalloc(byref(plain), size), hip.hipMemAddressReserve(byref(mapping), size)
    hip.hipMemCreate(byref(physical), size, (c_int * 8)(1, 0, 1)), hip.hipMemMap(mapping, size, c_size_t(0), physical)
    return [hip.hipIpcGetMemHandle(create_string_buffer(64), one) for one in (plain, mapping)]
for path in sys.argv[1:]:
    _ctypes.dlclose(CDLL(path)._handle)
print([statuses(hip) for hip in list(map(CDLL, sys.argv[1:9]))] == [[0, 1]] * 8, flush=True)
CDLL(sys.argv[9])
"""
    done = run("guard", "--", "/usr/bin/python3", "-c", script, *copies)
    assert (
        done.stdout == "True\n"
        and done.stderr.count("cannot be hooked") == 1
        and copies[8].name in done.stderr
    )


def test_symbols_beside_code_with_the_old_hash_table_and_another_file_name(start, tmp_path):
    sources = [Path(__file__).parents[1] / f"support/vram/{name}.c" for name in ("hip", "rocr", "vram")]
    flags = "-Wl,-z,noseparate-code,--hash-style=sysv,-soname,libamdhip64.so.7"
    tool("cc", "-shared", "-fPIC", flags, *sources, "-o", tmp_path / "renamed.so")
    owner = start(tmp_path / "renamed.so", GUARD)
    assert [owner.get_handle(pointer)[0] for pointer in (owner.vmm(), owner.allocate())] == [1, 0]
    assert not re.search(r"rwxp.*renamed", Path(f"/proc/{owner.process.pid}/maps").read_text())


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_callers_name_stays_text(tmp_path, form):
    hip, program = hip_stand_in(), tmp_path / 'a\x1b[31m"\\\nb'
    tool("cc", Path(__file__).with_name("report.c"), hip, f"-Wl,-rpath,{hip.parent}", "-o", program)
    said = run("guard", *form, "--", program).stderr
    assert "a?[31m???b," in said
    assert not form or json.loads(said)["id"] == "ipc-on-vmm"
    assert all_ids(of_text(said)) == ["ipc-on-vmm"]


def test_other_preloads_are_kept_and_still_called(tmp_path):
    source = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int hipIpcGetMemHandle(void* a, void* b) { fputs("saver\\n", stderr); return ((int (*)(void*, void*))dlsym(RTLD_NEXT, __func__))(a, b); }
"""
    write(tmp_path, {"saver.c": source})
    hip, saver = hip_stand_in(), tmp_path / "saver.so"
    tool("cc", "-shared", "-fPIC", tmp_path / "saver.c", "-o", saver)
    tool(
        "cc", Path(__file__).with_name("report.c"), hip, f"-Wl,-rpath,{hip.parent}", "-o", tmp_path / "report"
    )
    for before, preload in [
        (GUARD, saver),
        ([], f"{saver} {LIBRARY}"),
        ([], f"{LIBRARY} {saver}"),
        (GUARD, f"{LIBRARY} {saver}"),
    ]:
        done = subprocess.run(
            [*before, "env", f"LD_PRELOAD={preload}", tmp_path / "report"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert (
            done.stdout == "0 1 1 1\n"
            and done.stderr.count("saver\n") == 3
            and done.stderr.count("VMM memory at") == 1
        )


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator_still_starts(allocator):
    if allocator not in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True):
        missing(allocator)
    script = "import threading; threading.Thread(target=print, args=[open('/proc/self/maps').read()]).start()"
    done = run("guard", "--", "env", f"LD_PRELOAD={allocator}", "/usr/bin/python3", "-c", script)
    assert allocator in done.stdout and done.stderr == ""


def test_the_library_needs_no_other_and_does_nothing_without_a_runtime():
    assert "NEEDED" not in subprocess.check_output([program("readelf"), "-d", LIBRARY], text=True)
    bridge = subprocess.check_output(["readelf", "-d", LIBRARY.with_name("libgpukeel_bridge.so")], text=True)
    assert SANITIZED or "libstdc++" not in bridge

    def files(*launcher):
        done = subprocess.run(
            [*launcher, "sh", "-c", "cat /proc/self/maps; ls /proc/self/fd"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stderr == ""
        return sorted({line.split()[-1] for line in done.stdout.splitlines()} - {str(LIBRARY)})

    assert files(*BRIDGE) == files()


def test_the_command_takes_the_launchers_place():
    script = "echo $$; trap; cat; exit 42"
    with subprocess.Popen(
        [*GUARD, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:
        assert shell.communicate("given")[0] == f"{shell.pid}\ngiven" and shell.returncode == 42
    assert run("guard", "--", "sh", "-c", "kill -PIPE $$", status=None).returncode == -signal.SIGPIPE
    assert run("guard", "--", "echo", "--json", "--help").stdout == "--json --help\n"
    assert run("guard", "--bridge", "echo", "--json", "--", "a").stdout == "--json -- a\n"


def test_settings_of_the_loader_are_kept_and_not_repeated():
    variables = {
        "GLIBC_TUNABLES": "glibc.malloc.check=0",
        "LD_AUDIT": f"/nowhere/{LIBRARY.name}:/other.so",
        "LD_PRELOAD": "",
    }
    done = run("guard", "--", *BRIDGE, "printenv", *variables, "GPUKEEL_GUARD", env=variables)
    assert done.stdout.split("\n") == [
        "glibc.malloc.check=0",
        f"/other.so:{LIBRARY}",
        "",
        "bridge",
        "",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 125, "needs a command"),
        (["--brigde", "--", "true"], 125, "did you mean --bridge"),
        (["--gpu", "0", "--", "true"], 125, "no --gpu"),
        (["--", "/dev/null"], 126, "cannot run"),
        (["--", "no-such-command"], 127, "cannot run no-such-command"),
    ],
)
def test_its_own_failures(arguments, status, words):
    assert words in run("guard", *arguments, status=status).stderr


def test_it_never_runs_a_command_unguarded(tmp_path):
    folder = tmp_path / "a b"
    folder.mkdir()

    def attempt(*options):
        done = subprocess.run(
            [folder / "gpukeel", "guard", *options, "--", "true"],
            capture_output=True,
            text=True,
            env=environment(),
            check=False,
        )
        return done.returncode, done.stderr

    shutil.copy(COMMAND, folder)
    assert attempt()[0] == 125 and LIBRARY.name in attempt()[1]
    shutil.copy(LIBRARY, folder)
    assert attempt() == (0, "") and "libgpukeel_bridge.so" in attempt("--bridge")[1]
    folder = folder.rename(tmp_path / "a:b")
    assert attempt()[0] == 125


@pytest.mark.parametrize("runtime", [*WITH_DESCRIPTORS, "cuda"])
def test_the_bridge_carries_a_memory_savers_buffer(start, runtime):
    owner, peer = start(runtime, BRIDGE), start(runtime, BRIDGE)
    base, plain = owner.vmm(3, handle_type=0), owner.allocate()
    # As for plain memory, the handle of an interior pointer opens at the start of its block.
    for pointer, block, places in [
        (base + 4096, base, [0, CHUNK, 3 * CHUNK - 8]),
        (base + CHUNK + 8, base + CHUNK, [0, CHUNK]),
        (plain + 8, plain, [0]),
    ]:
        status, handle = owner.get_handle(pointer)
        assert status == 0 and owner.get_handle(pointer)[1][:32] == handle[:32]
        assert owner.open_handle(handle)[0] == 201
        status, opened = peer.open_handle(handle)
        assert status == 0 and peer.open_handle(handle) == [0, opened]
        peer.must("IpcCloseMemHandle", opened)
        assert_shared(owner, block, peer, opened, places)
        peer.must("IpcCloseMemHandle", opened)
        assert peer.classify(opened).kind == "unknown"
    assert owner.log() == peer.log() == ""


@pytest.mark.parametrize("runtime", ["6.2", "7.0", "7.2", "cuda"])
def test_the_bridge_stops_at_the_end_of_a_reservation(start, runtime):
    owner, peer = start(runtime, BRIDGE), start(runtime, BRIDGE)
    _, base, _ = owner.vmm(2), owner.vmm(2), owner.vmm(2)
    opened = peer.open_handle(owner.get_handle(base)[1])[1]
    assert [peer.classify(opened + i * CHUNK).kind for i in range(-1, 3)] == [
        "unknown",
        "vmm",
        "vmm",
        "unknown",
    ]


@on_each_vendor
def test_handles_into_one_reservation_are_mapped_once(start, runtime):
    owner, peer = start(runtime, BRIDGE), start(runtime, BRIDGE)
    base, order = owner.vmm(6), [3, 5, 0, 1]
    opened = [peer.open_handle(owner.get_handle(base + i * CHUNK + 8)[1])[1] for i in order]
    assert [pointer - opened[2] for pointer in opened] == [i * CHUNK for i in order]
    for pointer in opened[1:]:
        peer.must("IpcCloseMemHandle", pointer)
    handle = owner.get_handle(base + 3 * CHUNK)[1]
    owner.unmap(base)
    owner.unmap(base + 4 * CHUNK), owner.map(base + 4 * CHUNK)
    assert_shared(owner, base + 3 * CHUNK, peer, peer.open_handle(handle)[1], [0])
    assert_shared(owner, base + 3 * CHUNK, peer, opened[0], [0])
    assert_shared(
        owner, base + 4 * CHUNK, peer, peer.open_handle(owner.get_handle(base + 4 * CHUNK)[1])[1], [0]
    )


def test_a_rocr_that_is_not_the_one_under_hip_is_not_believed(start):
    foreign = hip_stand_in().with_name("libhsa-runtime64.so.1")
    owner, peer = start("7.12 static", [*GUARD, "env", f"LD_PRELOAD={foreign}"]), start("7.12 static")
    base = owner.vmm()
    assert owner.get_handle(base)[0] == 1
    assert_shared(owner, base, peer, peer.take(owner.export(base).token).pointer, [0])


def test_a_librarys_constructor_may_use_the_bridge(tmp_path):
    write(
        tmp_path,
        {
            "early.c": 'int report(const char*); __attribute__((constructor)) void early(void) { report("call"); }'
        },
    )
    hip, sources = hip_stand_in(), [Path(__file__).with_name("report.c"), tmp_path / "early.c"]
    tool("cc", "-shared", "-fPIC", *sources, hip, f"-Wl,-rpath,{hip.parent}", "-o", tmp_path / "early.so")
    done = run(
        "guard", "--bridge", "/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{tmp_path}/early.so')"
    )
    assert done.stdout == (
        "0 1 1 1\n" if SANITIZED else "0 0 0 0\n"
    )  # A sanitized bridge does not load there.


STORAGE = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
extern __thread char first[], second[];
static void* deep(void* depth) { return __builtin_frame_address(0); }
int main(int count, char** words) {
  static _Alignas(4096) char stack[1 << 21];
  pthread_attr_t settings;
  pthread_t thread;
  void* place;
  pthread_attr_init(&settings), pthread_attr_setstack(&settings, stack, sizeof stack);
  pthread_create(&thread, &settings, deep, 0), pthread_join(thread, &place);
  printf("%ld %s %s\\n", stack + sizeof stack - (char*)place + first[0] + second[0], words[count - 1], getenv("GLIBC_TUNABLES"));
}
"""


@pytest.mark.parametrize("size", [8, 3000, 500_000])
@pytest.mark.parametrize("model", ["initial-exec", "global-dynamic"])
def test_libraries_get_their_thread_storage_and_threads_keep_their_stack(tmp_path, size, model):
    write(tmp_path, {"main.c": STORAGE, "script": f"#!{tmp_path}/main"})
    for name in ("first", "second"):
        write(
            tmp_path,
            {f"{name}.c": f"__thread char {name}[{size}]; char* at_{name}(void) {{ return {name}; }}"},
        )
        tool(
            "cc",
            "-shared",
            "-fPIC",
            f"-ftls-model={model}",
            tmp_path / f"{name}.c",
            "-o",
            tmp_path / f"{name}.so",
        )
    tool("cc", *(tmp_path / one for one in ("main.c", "first.so", "second.so")), "-o", tmp_path / "main")
    (tmp_path / "script").chmod(0o755)
    for name in ("main", "script"):
        command = ["env", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=600", tmp_path / name, "last"]
        (bare, *same), (guarded, *rest) = (
            subprocess.check_output([*before, *command]).split() for before in ([], GUARD)
        )
        assert rest == same and int(guarded) - int(bare) < 1024


def test_on_cuda_the_bridge_crosses_a_gap(start):
    owner, peer = start("cuda", BRIDGE), start("cuda", BRIDGE)
    base = owner.reserve(6)
    for i in (0, 1, 4):
        owner.map(base + i * CHUNK)
    handle = owner.get_handle(base)[1]
    owner.unmap(base + CHUNK)
    opened = peer.open_handle(handle)[1]
    assert_shared(owner, base, peer, opened, [0, 4 * CHUNK])
    assert peer.classify(opened + CHUNK).kind == "unknown"


def test_cudas_own_way_of_finding_functions_is_hooked(start):
    owner = start("cuda", BRIDGE)
    find = owner.call("GetProcAddress_v2", b"cuGetProcAddress\0", "&", 12000, 0, 0)[2]
    export = owner.call(find, b"cuIpcGetMemHandle\0", "&", 12000, 0, 0)[2]
    status, handle = owner.call(export, bytes(64), owner.vmm())
    assert (status, handle[:4]) == (0, b"GKSH")


@pytest.mark.parametrize("runtime", [*EVERY_HIP, "cuda"])
def test_a_process_without_the_bridge_refuses_its_handle(start, runtime):
    owner = start("cuda" if runtime == "cuda" else "6.2", BRIDGE)
    handle = owner.get_handle(owner.vmm())[1]
    bare, guarded = start(runtime), start(runtime, GUARD)
    assert bare.open_handle(handle) == guarded.open_handle(handle) == [1, 0]
    assert "must run under gpukeel guard --bridge" in guarded.log()


@on_each_vendor
def test_a_pause_of_the_memory_saver_frees_the_memory_and_ends_the_handle(start, runtime):
    owner, peer = start(runtime, BRIDGE), start(runtime, BRIDGE)
    base, before = owner.reserve(2), None
    for _ in range(3):
        owner.map(base, 0), owner.map(base + CHUNK, 0)
        handle = owner.get_handle(base)[1]
        opened = peer.open_handle(handle)[1]
        assert_shared(owner, base, peer, opened, [CHUNK])
        owner.write(base, 7)
        owner.unmap(base), owner.unmap(base + CHUNK)
        assert peer.read(opened) == 7
        peer.must("IpcCloseMemHandle", opened)
        assert peer.open_handle(handle)[0] == 1
        before = before or (owner.holdings(), peer.holdings())
        assert (owner.holdings(), peer.holdings()) == before
    assert REAL_CUDA or "fake-vram" not in "".join(
        map(os.readlink, Path(f"/proc/{owner.process.pid}/fd").iterdir())
    )
    assert peer.log().count("the owner has ended or released") == 1


@pytest.mark.parametrize(
    ("runtime", "kind", "words"), [("6.1", "vmm", "before 6.2"), ("7.2", "pool", "pool")]
)
def test_what_the_bridge_cannot_carry_is_still_refused(start, runtime, kind, words):
    owner = start(runtime, BRIDGE)
    assert owner.get_handle(owner.allocate(kind))[0] == 1
    assert re.search(f"cannot carry it either: .*{words}", owner.log())


def test_the_bridge_keeps_the_runtimes_rules_for_flags_and_the_last_error(start):
    owner, peer = start("6.2", BRIDGE), start("6.2", BRIDGE, device=1, FAKE_GPUS="1,0")
    base = owner.vmm()
    owner.call("SetDevice", 7)
    handle = owner.get_handle(base)[1]
    assert owner.call("GetLastError") == [0]
    assert peer.open_handle(handle, flags=0)[0] == 1
    assert peer.open_handle(handle)[0] == 0 and peer.call("GetLastError") == [0]


def test_under_the_bridge_cuda_memory_needs_no_handle_type_for_the_library_either(start):
    owner, peer = start("cuda", BRIDGE), start("cuda")
    base = owner.vmm(handle_type=0)
    assert_shared(owner, base, peer, peer.take(owner.export(base).token).pointer, [0])

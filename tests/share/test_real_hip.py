"""The guard and the sharing calls on the real HIP runtime, over a mock driver that shares no memory."""

import functools
import subprocess
import sys

import pytest

from support import hip_runtime
from support.gpu_code import scratch_folder, tool
from support.harness import BUILD, IN_ROOT, PROJECT, SANITIZED, missing
from support.hip_runtime import Gpu
from support.sharing import BRIDGE, CHUNK, GUARD, Refused

LIBRARY = BUILD / "lib/libgpukeel_guard.so"
PLUG_IN = """
import ctypes, os, sys
deep = sys.argv[3] == "deep"
if deep:
    ctypes.CDLL(sys.argv[2])  # Bound deeply itself, the runtime would miss the mock.
sys.exit(ctypes.CDLL(sys.argv[1], os.RTLD_LOCAL | os.RTLD_DEEPBIND * deep).report(b"call"))
"""
CTYPES = """
import sys
from ctypes import *
hip, size = CDLL(sys.argv[1]), c_size_t(2 << 20)
plain, mapping, physical, zero = c_void_p(), c_void_p(), c_void_p(), c_size_t(0)
assert not hip.hipMalloc(byref(plain), size)
assert not hip.hipMemAddressReserve(byref(mapping), size, zero, zero, zero)
assert not hip.hipMemCreate(byref(physical), size, (c_int * 8)(1, 0, 1), zero)
assert not hip.hipMemMap(mapping, size, zero, physical, zero)
print(*[hip.hipIpcGetMemHandle(create_string_buffer(64), one) for one in (plain, mapping, mapping)], hip.hipGetLastError())
"""


@functools.cache
def built(name, *flags):
    hip, path = hip_runtime.installed(), scratch_folder() / name
    tool(
        "cc",
        *flags,
        PROJECT / "tests/share/report.c",
        hip.library,
        f"-Wl,--allow-shlib-undefined,-rpath,{hip.libraries}",
        "-o",
        path,
    )
    return path


def plug_in(binding):
    return [
        sys.executable,
        "-c",
        PLUG_IN,
        built("liballreduce.so", "-shared", "-fPIC"),
        hip_runtime.installed().library,
        binding,
    ]


def replacing_the_preload():
    return ["sh", "-c", 'LD_PRELOAD="libm.so.6 $0" exec "$1"', hip_runtime.installed().mock, built("linked")]


# Each gives the command, and has the name that the notice must give for the caller.
ROUTES = {
    "linked": (lambda: [built("linked")], "/linked"),
    "bound at once": (lambda: [built("now", "-Wl,-z,now")], "/now"),
    "no PLT": (lambda: [built("direct", "-fno-plt")], "/direct"),
    "address taken": (lambda: [built("taken", "-DTAKES_ADDRESS")], "/taken"),
    "address taken, no PIE": (lambda: [built("fixed", "-DTAKES_ADDRESS", "-no-pie", "-fno-pie")], "/fixed"),
    **{
        name: (lambda name=name: [built("linked"), name], "/linked")
        for name in ("dlsym", "dlvsym", "hipGetProcAddress", "ROCr")
    },
    "RTLD_LOCAL": (lambda: plug_in("local"), "liballreduce.so"),
    "RTLD_DEEPBIND": (lambda: plug_in("deep"), "liballreduce.so"),
    "ctypes": (lambda: [sys.executable, "-c", CTYPES, hip_runtime.installed().library], "ctypes"),
    "a child with another LD_PRELOAD": (replacing_the_preload, "/linked"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return hip_runtime.machine(tmp_path_factory.mktemp("share") / "root", Gpu("gfx1100"), Gpu("gfx1100"))


def statuses(done):
    assert done.returncode == 0, done.stderr
    return [int(word) for word in done.stdout.split()]


def behind(launcher, hip):
    """The mock is for the command alone, as a sanitizer in the launcher must come first."""
    return ["env", "-u", "LD_PRELOAD", *launcher, "env", f"LD_PRELOAD={hip.mock}"]


@pytest.mark.parametrize("route", ROUTES)
def test_what_succeeds_bare_is_refused_under_the_guard(root, route):
    hip, (command, caller) = hip_runtime.installed(), ROUTES[route]
    assert statuses(hip.run(root, *command())) == [0, 0, 0, 0]
    done = hip.run(root, *behind(GUARD, hip), *command())
    assert statuses(done) == ([0, 0x1001, 0x1001, 0] if route == "ROCr" else [0, 1, 1, 1])
    (notice,) = [line for line in done.stderr.splitlines() if line.startswith("gpukeel guard")]
    assert "VMM" in notice and caller in notice and "turn off the memory saver" in done.stderr


@pytest.mark.parametrize("route", ["linked", "no PLT", "dlsym", "RTLD_LOCAL", "RTLD_DEEPBIND", "ctypes"])
def test_the_library_also_guards_when_it_is_preloaded(root, route):
    hip = hip_runtime.installed()
    done = hip.run(root, *ROUTES[route][0](), LD_PRELOAD=f"{LIBRARY} {hip.mock}")
    assert statuses(done) == [0, 1, 1, 1] and done.stderr.count("gpukeel guard,") == 1


@pytest.fixture
def real(start, root):
    if SANITIZED:
        pytest.skip("the mock and the sanitizers replace the same functions")
    hip = hip_runtime.installed()
    if subprocess.run([*IN_ROOT, root, "true"], check=False).returncode != 0:
        missing("the right to make a mount namespace")
    newer_libstdcxx = f"LD_LIBRARY_PATH={hip.libraries}"
    return lambda under=(), **more: start(
        hip.library, [*IN_ROOT, root, *behind(under, hip), newer_libstdcxx], **more
    )


def test_each_kind_is_told_and_the_last_error_stays(real):
    peer = real(device=1)
    blocks = [(kind, peer.allocate(kind)) for kind in ("vmm", "plain", "host", "managed", "pool", "vmm")]
    registered = peer.ask("keep", "00" * 9000)[0]
    peer.must("HostRegister", registered, 9000, 0)
    unmapped = peer.reserve(1)
    assert peer.call("SetDevice", 7) == [101]
    for kind, base in blocks:
        for offset in (0, 4104, CHUNK - 1):
            assert peer.classify(base + offset) == (
                kind.replace("pool", "plain"),
                1,
                base + offset,
                CHUNK - offset,
                base,
                CHUNK,
                offset,
            )
    assert peer.classify(registered + 5)[:6:4] == ("host", registered)
    assert {peer.classify(pointer).kind for pointer in (unmapped, 4096, 2**64 - 1)} == {"unknown"}
    assert peer.call("GetLastError") == [101]


def test_mappings_travel_between_processes_and_a_remap_is_noticed(real):
    owner, peer = real(device=1), real(HIP_VISIBLE_DEVICES="1")
    base = owner.vmm(3, handle_type=0)
    offered = owner.export(base + 8, 3 * CHUNK - 8)
    share = peer.take(offered.token)
    assert (share.device, share.offset, peer.classify(share.base + 2 * CHUNK).kind) == (0, 8, "vmm")
    assert peer.is_current(share)
    owner.unmap(base + CHUNK)
    owner.map(base + CHUNK)
    assert not peer.is_current(share)
    peer.release(share)
    assert peer.classify(share.base).kind == "unknown"
    plain = owner.allocate()
    offered = owner.export(plain + 8)
    owner.free(plain)
    owner.allocate()
    with pytest.raises(Refused, match="withdrawn"):
        peer.take(offered.token)


def test_the_bridge_and_a_process_without_it(real):
    owner, peer, bare = real(BRIDGE), real(BRIDGE), real()
    base = owner.vmm(2, handle_type=0)
    status, handle = owner.get_handle(base + 8)
    assert status == 0 and bare.open_handle(handle) == [1, 0]
    status, pointer = peer.open_handle(handle)
    assert status == 0 and peer.must("MemGetAddressRange", "&", "&", pointer + CHUNK + 8) == pointer + CHUNK
    assert [peer.call("IpcCloseMemHandle", pointer) for _ in range(2)] == [[0], [1]]


def test_an_unmapped_reservation_is_kept_from_the_driver(real):
    for peer, status in [(real(), 0), (real(GUARD), 0x1001)]:
        assert peer.call("hsa_amd_ipc_memory_create", peer.reserve(1), CHUNK, bytes(32))[0] == status

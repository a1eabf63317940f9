"""Processes that share GPU memory: tests/share/peer.cpp on a stand-in from vram/, or on a real runtime.

With GPUKEEL_REAL_CUDA=1, "cuda" is this machine's own GPU, and kernels do the reading and writing.
"""

import collections
import functools
import os
import struct
import subprocess
import tempfile
from pathlib import Path

from support.fake_runtimes import CUDA_HEADERS
from support.gpu_code import scratch_folder, tool
from support.harness import BUILD, COMMAND, PROJECT, environment, missing

CHUNK = 2 << 20
REAL_CUDA = bool(os.environ.get("GPUKEEL_REAL_CUDA"))
SOURCES = PROJECT / "tests/support/vram"
GUARD, BRIDGE = [COMMAND, "guard", "--"], [COMMAND, "guard", "--bridge", "--"]
KINDS = ["unknown", "plain", "vmm", "pool", "managed", "host"]

# A release for each set of quirks. One with "static" has ROCr linked into it, out of reach.
WITHOUT_VMM = ["5.7", "6.0"]
WITH_DESCRIPTORS = ["6.2", "7.0", "7.1", "7.2", "7.11", "7.12", "7.13", "7.15"]
EVERY_HIP = [*WITHOUT_VMM, "6.1", *WITH_DESCRIPTORS]

COPY_KERNEL = b"""
.version 7.0
.target sm_52
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from) {
  .reg .u64 t, f, v;
  ld.param.u64 t, [to];
  ld.param.u64 f, [from];
  ld.u64 v, [f];
  st.u64 [t], v;
  ret;
}
\0"""

Memory = collections.namedtuple("Memory", "kind device pointer bytes base base_bytes offset")
Share = collections.namedtuple("Share", ["number", *Memory._fields, "token"], defaults=[None])


class Refused(Exception):
    """Its text is the status's name and the cause."""


def _library(folder, name, *inputs):
    tool("cc", "-shared", "-fPIC", "-O1", f"-Wl,-soname,{name},-rpath,{folder}", *inputs, "-o", folder / name)
    return folder / name


@functools.cache
def hip_stand_in(form="shared"):
    folder = scratch_folder()
    rocr = [SOURCES / "rocr.c", SOURCES / "vram.c", *["-DWITHOUT_VMM"] * (form == "old")]
    if form == "static":
        (folder / "map").write_text("{ global: hip*; vram_live; local: *; };")
        rocr.append(f"-Wl,--version-script={folder / 'map'}")
    else:
        rocr = [_library(folder, "libhsa-runtime64.so.1", *rocr)]
    return _library(folder, "libamdhip64.so.6", SOURCES / "hip.c", *rocr)


@functools.cache
def cuda_stand_in():
    if not (CUDA_HEADERS / "cuda.h").exists():
        missing("cuda.h, which micromamba installs")
    sources = [SOURCES / "cuda.c", SOURCES / "vram.c"]
    return _library(scratch_folder(), "libcuda.so.1", "-isystem", CUDA_HEADERS, "-Wl,-Bsymbolic", *sources)


def stand_in(runtime):
    """The library and the variables for "cuda", "6.2" or "7.12 static"."""
    if runtime == "cuda":
        return "libcuda.so.1" if REAL_CUDA else cuda_stand_in(), {}
    version, _, form = runtime.partition(" ")
    major, minor = map(int, version.split("."))
    library = hip_stand_in(form or ("old" if major < 6 else "shared"))
    return library, {"FAKE_HIP_VERSION": major * 10**7 + minor * 10**5}


class Peer:
    def __init__(self, library, under=(), **variables):
        self.is_cuda = "cuda" in Path(library).name
        self.errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*under, BUILD / "bin/share_peer", library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            env=environment(**variables),
        )
        self.device, self.kernel = 0, None

    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    def end(self):
        self.process.communicate(timeout=30)
        log = self.log()
        self.errors.close()
        assert self.process.returncode in (0, -9), log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def tell(self, *words):
        print(
            *(f"x:{w.hex()}" if isinstance(w, bytes) else w for w in words),
            file=self.process.stdin,
            flush=True,
        )

    def listen(self):
        line = self.process.stdout.readline()
        assert line, self.log()
        if line.startswith("refused "):
            raise Refused(line[8:].strip())
        return [bytes.fromhex(word[2:]) if word[0] == "x" else int(word) for word in line.split()]

    def ask(self, *words):
        self.tell(*words)
        return self.listen()

    def call(self, name, *arguments):
        """The status and the outputs. A name with a capital first gets the runtime's prefix."""
        prefix = ("cu" if self.is_cuda else "hip") if str(name)[0].isupper() else ""
        return self.ask("call", f"{prefix}{name}", *arguments)

    def must(self, name, *arguments):
        """The first output, if there is one."""
        status, *outputs = self.call(name, *arguments)
        assert status == 0, f"{name} gave {status}\n{self.log()}"
        return outputs[0] if outputs else None

    def use(self, device=0):
        self.device = device
        self.must("Init", 0)
        if self.is_cuda:
            self.must("CtxSetCurrent", self.must("DevicePrimaryCtxRetain", "&", device))
        else:
            self.must("SetDevice", device)
        return self

    def allocate(self, kind="plain", size=CHUNK):
        names = {
            "plain": ("Malloc", "MemAlloc_v2"),
            "host": ("HostMalloc", "MemHostAlloc"),
            "managed": ("MallocManaged", "MemAllocManaged"),
            "pool": ("MallocAsync", "MemAllocAsync"),
        }
        return (
            self.vmm(size // CHUNK)
            if kind == "vmm"
            else self.must(names[kind][self.is_cuda], "&", size, int(kind == "managed"))
        )

    def free(self, pointer):
        self.must("MemFree_v2" if self.is_cuda else "Free", pointer)

    def reserve(self, chunks):
        return self.must("MemAddressReserve", "&", chunks * CHUNK, 0, 0, 0)

    def map(self, pointer, handle_type=1, size=CHUNK):
        handle = self.must("MemCreate", "&", size, struct.pack("4i16x", 1, handle_type, 1, self.device), 0)
        self.must("MemMap", pointer, size, 0, handle, 0)
        self.must("MemSetAccess", pointer, size, struct.pack("3i", 1, self.device, 3), 1)
        self.must("MemRelease", handle)

    def unmap(self, pointer):
        self.must("MemUnmap", pointer, CHUNK)

    def vmm(self, chunks=1, handle_type=1):
        start = self.reserve(chunks)
        for i in range(chunks):
            self.map(start + i * CHUNK, handle_type)
        return start

    def _copy_by_kernel(self, to=None, source=None):
        if not self.kernel:
            self.kernel = self.must(
                "ModuleGetFunction", "&", self.must("ModuleLoadData", "&", COPY_KERNEL), b"copy\0"
            )
            self.scratch = self.allocate("host", 4096)
        places = [
            self.ask("keep", struct.pack("Q", one or self.scratch).hex() + "00" * 16)[0]
            for one in (to, source)
        ]
        self.must("LaunchKernel", self.kernel, 1, 1, 1, 1, 1, 1, 0, 0, struct.pack("2Q", *places), 0)
        self.must("CtxSynchronize")

    def write(self, pointer, value):
        if self.is_cuda and REAL_CUDA:
            self._copy_by_kernel()
            self.must("Memcpy", self.scratch, struct.pack("Q", value), 8)
            self._copy_by_kernel(to=pointer)
        else:
            self.must("Memcpy", pointer, struct.pack("Q", value), 8)

    def read(self, pointer):
        if self.is_cuda and REAL_CUDA:
            self._copy_by_kernel(source=pointer)
            pointer = self.scratch
        return self.must("Memcpy", "&", pointer, 8)

    def classify(self, pointer):
        kind, *rest = self.ask("classify", pointer)
        return Memory(KINDS[kind], *rest)

    def share(self):
        number, kind, *rest = self.listen()
        return Share(number, KINDS[kind], *rest)

    def export(self, pointer, size=0):
        self.tell("export", pointer, size)
        return self.share()

    def take(self, token, device=-1, seconds=0):
        self.tell("import", token, device, seconds)
        return self.share()

    def is_current(self, share, seconds=0):
        return self.ask("check", share.number, seconds) == [1]

    def release(self, *shares):
        for share in shares:
            self.ask("release", share.number)

    def get_handle(self, pointer):
        return self.call("IpcGetMemHandle", bytes(64), pointer)

    def open_handle(self, handle, flags=1):
        return self.call("IpcOpenMemHandle" + "_v2" * self.is_cuda, "&", f"h:{handle.hex()}", flags)

    def holdings(self):
        """What a leak would change: descriptors, and the GPU's memory and addresses."""
        if self.is_cuda and REAL_CUDA:
            memory = self.must("MemGetInfo_v2", "&", "&")
        else:
            memory = self.call("vram_live", "&", "&")
        return len(os.listdir(f"/proc/{self.process.pid}/fd")), memory


def assert_shared(one, its_pointer, other, pointer, places):
    """Each sees what the other writes, at these offsets."""
    for turn, (writer, at, reader, there) in enumerate(
        [(one, its_pointer, other, pointer), (other, pointer, one, its_pointer)]
    ):
        values = [int.from_bytes(os.urandom(4), "little") * 2 + turn for _ in places]
        for place, value in zip(places, values):
            writer.write(at + place, value)
        assert [reader.read(there + place) for place in places] == values

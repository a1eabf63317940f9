"""Run a command on a tree that emulated_root.py wrote.

  in_root.py DIR CMD...

It gives CMD a private mount namespace: DIR/sys on /sys, and a small /dev
with an empty /dev/shm and none of the host's GPUs. It needs root or
unprivileged user namespaces. The files are ordinary ones: rewrite them in
place, from inside or outside, to change what a running program reads.
Exit status: CMD's; 125 if the namespace could not be set up, 126 or 127 if CMD
could not be started.
"""

import ctypes
import os
import signal
import sys

from emulated_root import MARKER, fail


def enter_namespace(root):
    clone_newns, clone_newuser = 0x20000, 0x10000000
    ms_rdonly, ms_remount, ms_bind, ms_move, ms_rec, ms_private = 1, 0x20, 0x1000, 0x2000, 0x4000, 0x40000
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mount.argtypes = [ctypes.c_char_p] * 3 + [ctypes.c_ulong, ctypes.c_char_p]

    def check(result, what):
        if result != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)

    def mount(source, target, flags, fstype=b"none", options=None):
        check(libc.mount(os.fsencode(source), os.fsencode(target), fstype, flags, options), f"mount {target}")

    def bind_new(source, target):
        if os.path.isdir(source):
            os.mkdir(target)
        else:
            open(target, "x").close()
        mount(source, target, ms_bind | ms_rec)

    uid, gid = os.geteuid(), os.getegid()
    check(libc.unshare(clone_newns | (clone_newuser if uid else 0)), "unshare")
    if uid:
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{uid} {uid} 1"),
            ("gid_map", f"{gid} {gid} 1"),
        ):
            with open(f"/proc/self/{name}", "w") as out:
                out.write(text)
    # Nothing below may run unless this succeeded: it is what keeps the mounts off the host.
    mount("none", "/", ms_rec | ms_private)

    # libc counts processors here, so this part stays the host's, read-only.
    cpu = f"{root}/sys/devices/system/cpu"
    mount("/sys/devices/system/cpu", cpu, ms_bind | ms_rec)
    kept = os.statvfs(cpu).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
    mount("none", cpu, ms_remount | ms_bind | ms_rdonly | kept)
    mount(f"{root}/sys", "/sys", ms_bind | ms_rec)

    # The new /dev is put together on top of DIR/dev, whose entries stay reachable by descriptor.
    stage = f"{root}/dev"
    extras, covered = os.listdir(stage), os.open(stage, os.O_PATH)
    mount("tmpfs", stage, 0, b"tmpfs", b"mode=755")
    for name in extras:
        bind_new(f"/proc/self/fd/{covered}/{name}", f"{stage}/{name}")
    for name in ("null", "zero", "full", "random", "urandom", "tty", "pts", "ptmx"):
        if os.path.exists(f"/dev/{name}") and name not in extras:
            bind_new(f"/dev/{name}", f"{stage}/{name}")
    for name, target in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
        os.symlink(f"/proc/self/fd{target}", f"{stage}/{name}")
    os.mkdir(f"{stage}/shm")
    os.chmod(f"{stage}/shm", 0o1777)
    mount(stage, "/dev", ms_move)


def run(directory, command):
    root = os.path.realpath(directory)
    if not os.path.isfile(os.path.join(root, MARKER)):
        fail(f"{directory} has no {MARKER}; write it with emulated_root.py", 125)
    try:
        enter_namespace(root)
    except OSError as error:
        fail(f"cannot set up the mount namespace: {error}", 125)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        fail(f"{command[0]}: {error.strerror}", 127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        fail("usage: in_root.py DIR CMD...", 2)
    run(sys.argv[1], sys.argv[2:])

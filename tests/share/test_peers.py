"""Peers that die, stall or lie, owners that take their memory back, and what is left afterwards."""

import contextlib
import os
import random
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
import time

import pytest

from support.harness import SANITIZED
from support.sharing import CHUNK, REAL_CUDA, Refused, assert_shared

on_each_vendor = pytest.mark.parametrize("runtime", ["6.2", "cuda"])
of_each_kind = pytest.mark.parametrize("kind", ["plain", "vmm"])


def socket_of(token):
    return b"\0gpukeel-share-" + token[8:16].hex().encode()


def visit(token):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(20)
    connection.connect(socket_of(token))
    return connection


def answer_to(token, question):
    with visit(token) as connection:
        connection.send(question)
        answer, files, _, _ = socket.recv_fds(connection, 4096, 64)
    for file in files:
        os.close(file)
    return answer, len(files)


def eventually(condition):
    """The kernel frees a dead process's memory, and the owner drops a connection, a moment later."""
    limit = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.01)


@contextlib.contextmanager
def impostor(*answers):
    """Gives the token of an owner that answers each question with the next (bytes, files), or None to hang up."""
    token = b"GKSH\1\0\0\0" + os.urandom(24)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(socket_of(token))
        listener.listen()
        listener.settimeout(20)

        def serve():
            for answer in answers:
                with listener.accept()[0] as connection:
                    connection.recv(64)
                    if answer:
                        socket.send_fds(connection, [answer[0]], answer[1])
            listener.close()

        thread = threading.Thread(target=serve)
        thread.start()
        yield token
        thread.join()


def offer(span, pieces, count=None, kind=2, offset=0, size=None):
    head = struct.pack(
        "<BB2xI3Q104x", 0, kind, len(pieces) if count is None else count, span, offset, size or span
    )
    return head + b"".join(struct.pack("<2Q", *piece) for piece in pieces)


@pytest.fixture
def memory():
    with open(os.memfd_create("chunk"), "wb") as file:
        file.truncate(CHUNK)
        yield file.fileno()


@on_each_vendor
@of_each_kind
def test_a_released_or_dead_owner(start, runtime, kind):
    owner, peer = start(runtime), start(runtime)
    base = owner.allocate(kind)
    first, second = owner.export(base), owner.export(base)
    share = peer.take(first.token)
    owner.release(first)
    with pytest.raises(Refused, match="withdrawn .*released"):
        peer.take(first.token)
    assert not peer.is_current(share)
    assert_shared(owner, base, peer, share.pointer, [0])
    owner.write(base, 7)
    owner.kill()
    with pytest.raises(Refused, match="withdrawn .*has ended"):
        peer.take(second.token)
    assert kind == "plain" or peer.read(share.pointer) == 7
    peer.release(share)


@on_each_vendor
@pytest.mark.parametrize("remaps", [False, True])
def test_an_owner_that_unmaps_or_remaps(start, runtime, remaps):
    owner, peer = start(runtime), start(runtime)
    base = owner.vmm(2)
    offered = owner.export(base, 2 * CHUNK)
    share = peer.take(offered.token)
    owner.write(base + CHUNK, 7)
    assert owner.is_current(offered) and peer.is_current(share)
    owner.unmap(base + CHUNK)
    if remaps:
        owner.map(base + CHUNK)
        owner.write(base + CHUNK, 8)
        assert_shared(owner, base, peer, peer.take(owner.export(base, 2 * CHUNK).token).pointer, [CHUNK])
    assert peer.read(share.pointer + CHUNK) == 7
    assert not peer.is_current(share) and not owner.is_current(offered)
    with pytest.raises(Refused, match="withdrawn .*remapped"):
        peer.take(offered.token)


@on_each_vendor
def test_a_freed_block_is_not_taken_for_its_successor(start, runtime):
    owner, peer = start(runtime), start(runtime)
    base = owner.allocate()
    token = owner.export(base).token
    owner.free(base)
    assert owner.allocate() == base
    with pytest.raises(Refused, match="withdrawn .*freed"):
        peer.take(token)


@on_each_vendor
def test_a_stopped_owner(start, runtime):
    owner, peer = start(runtime), start(runtime)
    token = owner.export(owner.vmm()).token
    share = peer.take(token)
    before = peer.holdings()
    owner.process.send_signal(signal.SIGSTOP)
    os.waitpid(owner.process.pid, os.WUNTRACED)
    try:
        with pytest.raises(Refused, match="no_answer"):
            peer.take(token, seconds=0.1)
        with pytest.raises(Refused, match="no_answer"):
            peer.is_current(share, seconds=0.1)
    finally:
        owner.process.send_signal(signal.SIGCONT)
    assert peer.holdings() == before and peer.is_current(share)


def test_importers_that_stall_or_talk_nonsense_hold_nobody_up(start):
    owner, peer = start("6.2"), start("6.2")
    token = owner.export(owner.vmm()).token
    before = owner.holdings()
    question = token + bytes(4)
    assert answer_to(token, question)[1] == 1
    assert answer_to(token, token[:16] + bytes(20)) == (b"\1", 0)
    assert answer_to(token, token + struct.pack("<I", 70000))[1] == 0
    for nonsense in (b"\0", question[:-1], question + b"\0", question * 1000):
        assert answer_to(token, nonsense) == (b"", 0)
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(visit(token)) for _ in range(200)]
        socket.send_fds(silent[-1], [b"take these"], [0, 1, 2])
        silent[-2].send(question)  # And never reads.
        assert peer.take(token).bytes == CHUNK
        eventually(lambda: owner.holdings() == before)


LIES = {
    "nonsense": lambda f: [(b"\0" * 7, [f])],
    "too long": lambda f: [(b"\0" * 5000, [f])],
    "a descriptor short": lambda f: [(offer(2 * CHUNK, [(0, CHUNK), (CHUNK, CHUNK)]), [f])],
    "too many descriptors": lambda f: [(offer(CHUNK, [(0, CHUNK)]), [f] * 100)],
    "larger than its file": lambda f: [(offer(2 * CHUNK, [(0, 2 * CHUNK)]), [f])],
    "beyond its span": lambda f: [(offer(CHUNK, [(2**64 - CHUNK, 2 * CHUNK)]), [f])],
    "a gap": lambda f: [(offer(2 * CHUNK, [(0, CHUNK)]), [f])],
    "an unknown kind": lambda f: [(offer(CHUNK, [], kind=5), [])],
    "an overlap between answers": lambda f: [
        (offer(65 * CHUNK, [(i * CHUNK, CHUNK) for i in range(64)], 65), [f] * 64),
        (offer(65 * CHUNK, [(0, CHUNK)], 65), [f]),
    ],
}


@pytest.mark.parametrize("lie", LIES)
def test_an_owner_that_lies(start, memory, lie):
    peer = start("6.2")
    with impostor((offer(CHUNK, [(0, CHUNK)]), [memory])) as token:
        peer.release(peer.take(token, device=0))
    before = peer.holdings()
    with impostor(*LIES[lie](memory)) as token, pytest.raises(Refused, match="bad_input"):
        peer.take(token, device=0)
    assert peer.holdings() == before


def test_an_owner_that_hangs_up_is_asked_again(start, memory):
    with impostor(None, None, (offer(CHUNK, [(0, CHUNK)]), [memory])) as token:
        assert start("6.2").take(token, device=0).bytes == CHUNK


def test_an_owner_that_goes_between_two_answers(start, memory):
    peer = start("6.2")
    before = peer.holdings()
    first = LIES["an overlap between answers"](memory)[0]
    for answers in (
        [None],
        [first, None],
        [first],
        [first, (offer(66 * CHUNK, [(64 * CHUNK, CHUNK)], 65), [memory])],
    ):
        with impostor(*answers) as token, pytest.raises(Refused, match="withdrawn"):
            peer.take(token, device=0)
        assert peer.holdings() == before


AS_ANOTHER_USER = """
import os, socket, sys
os.setuid(4242)
name, question = map(bytes.fromhex, sys.argv[1:])
own = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
try:
    if question:
        own.connect(name)
        own.send(question)
    else:
        own.bind(name)
        own.listen()
        print(flush=True)
        own = own.accept()[0]
    print(own.recv(4096))
except ConnectionError:
    print(b"")
"""


def test_another_user_gets_neither_the_memory_nor_the_secret(start):
    if os.getuid() != 0:
        pytest.skip("needs root, to become another user")
    owner = start("6.2")
    token = owner.export(owner.vmm()).token
    command = [sys.executable, "-c", AS_ANOTHER_USER]
    assert subprocess.check_output([*command, socket_of(token).hex(), (token + bytes(4)).hex()]) == b"b''\n"
    token = token[:8] + os.urandom(24)
    with subprocess.Popen([*command, socket_of(token).hex(), ""], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(Refused, match="other_user"):
            owner.take(token)
        assert other.stdout.read() == b"b''\n"


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need descriptors of their own")
def test_running_out_of_descriptors(start):
    owner, peer = start("6.2"), start("6.2")
    base = owner.vmm(40)
    token = owner.export(base, 20 * CHUNK).token
    for process, attempt in [
        (peer, lambda: peer.take(token)),
        (owner, lambda: owner.export(base, 40 * CHUNK)),
    ]:
        before, limits = process.holdings(), resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.prlimit(process.process.pid, resource.RLIMIT_NOFILE, (12, limits[1]))
        with pytest.raises(Refused, match="call_failed .*ulimit -n"):
            attempt()
        resource.prlimit(process.process.pid, resource.RLIMIT_NOFILE, limits)
        assert process.holdings() == before


def test_offers_of_the_same_mappings_take_no_more_descriptors(start):
    owner = start("6.2")
    base = owner.vmm(4)
    owner.export(base, 4 * CHUNK)
    before = owner.holdings()
    for i in range(50):
        owner.export(base + i * 4096, 3 * CHUNK)
    assert owner.holdings() == before


def test_a_forked_worker_keeps_nothing_of_the_offers(start):
    owner, peer = start("6.2"), start("6.2")
    base = owner.vmm(3)
    files = owner.holdings()[0]
    token = owner.export(base, 3 * CHUNK).token
    (child,) = owner.ask("fork")
    assert len(os.listdir(f"/proc/{child}/fd")) == files
    assert peer.take(token).bytes == 3 * CHUNK
    owner.kill()
    with pytest.raises(Refused, match="withdrawn"):
        peer.take(token)


def cycle(owner, peer, kind, chunks=2):
    base = owner.allocate(kind, chunks * CHUNK)
    offered = owner.export(base + 8, chunks * CHUNK - 8)
    share = peer.take(offered.token)
    owner.release(offered)
    peer.release(share)
    free(owner, base, kind, chunks)


def free(owner, base, kind, chunks):
    if kind == "plain":
        return owner.free(base)
    for i in range(chunks):
        owner.unmap(base + i * CHUNK)
    owner.must("MemAddressFree", base, chunks * CHUNK)


@on_each_vendor
def test_ten_thousand_cycles_leave_nothing(start, runtime):
    owner, peer = start(runtime), start(runtime)
    before = None
    for turn in range(10_002 if runtime == "6.2" and not SANITIZED or REAL_CUDA else 302):
        if turn == 2:  # A real runtime opens some files at their first use.
            before = owner.holdings(), peer.holdings()
        cycle(owner, peer, ["plain", "vmm"][turn % 2])
    assert (owner.holdings(), peer.holdings()) == before


@on_each_vendor
@of_each_kind
@pytest.mark.parametrize("victim", ["owner", "importer"])
def test_a_peer_killed_at_each_step_leaves_nothing(start, runtime, kind, victim):
    survivor, dice, chunks = start(runtime), random.Random(1), 70
    before = None
    for step in ["never", "after export", *["during import"] * 4, "after import", "during release"]:
        doomed = start(runtime)
        owner, peer = (doomed, survivor) if victim == "owner" else (survivor, doomed)
        base = owner.allocate(kind, chunks * CHUNK)
        offered, share = owner.export(base, chunks * CHUNK), None
        if step == "after export":
            doomed.kill()
        if peer is survivor or step != "after export":
            peer.tell("import", offered.token, -1, 0)
        if step == "during import":
            time.sleep(dice.uniform(0, 0.02 if REAL_CUDA else 0.002))
            doomed.kill()
        if peer.process.returncode is None:
            try:
                share = peer.share()
            except Refused as refusal:
                assert victim == "owner" and str(refusal).startswith("withdrawn")
        if step in ("never", "during release"):
            doomed.tell("release", (offered if doomed is owner else share).number)
        if step == "never":
            doomed.listen()
        doomed.kill()
        if survivor is owner:
            owner.release(offered)
            free(owner, base, kind, chunks)
        elif share:
            peer.release(share)
        if before is None:
            time.sleep(2 if REAL_CUDA else 0)
            before = survivor.holdings()
        eventually(lambda before=before: survivor.holdings() == before)

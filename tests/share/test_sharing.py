"""Classifying, exporting and importing, between real processes on stand-ins for each runtime."""

import subprocess

import pytest

from support.harness import program
from support.sharing import CHUNK, EVERY_HIP, REAL_CUDA, WITH_DESCRIPTORS, WITHOUT_VMM, Refused, assert_shared

everywhere = pytest.mark.parametrize("runtime", [*EVERY_HIP, "6.0 static", "7.12 static", "cuda"])
with_vmm = pytest.mark.parametrize("runtime", [*WITH_DESCRIPTORS, "7.11 static", "7.12 static", "cuda"])
on_each_vendor = pytest.mark.parametrize("runtime", ["6.2", "cuda"])
needs_stand_in = pytest.mark.skipif(REAL_CUDA, reason="needs several GPUs, or faults")


def has_vmm(runtime):
    return runtime.split()[0] not in WITHOUT_VMM


@everywhere
def test_each_kind_is_told_without_a_trace(start, runtime):
    peer = start(runtime)
    # The plain block comes straight after the mapping, and before the next.
    kinds = ["vmm", "plain", "vmm", "host", "managed"] if has_vmm(runtime) else ["plain", "host", "managed"]
    blocks = [(kind, peer.allocate(kind)) for kind in kinds]
    before = peer.holdings()
    for kind, base in blocks:
        for offset in (0, 1, 4104, CHUNK - 1):
            assert peer.classify(base + offset) == (
                kind,
                0,
                base + offset,
                CHUNK - offset,
                base,
                CHUNK,
                offset,
            )
    assert peer.holdings() == before
    for pointer in [
        0,
        1,
        peer.ask("keep", "00")[0],
        2**64 - 1,
        *[peer.reserve(1) for _ in range(has_vmm(runtime))],
    ]:
        assert peer.classify(pointer) == ("unknown", -1, 0, 0, 0, 0, 0)


@pytest.mark.parametrize("runtime", ["5.7", "6.2", "7.0", "7.15"])
@pytest.mark.parametrize("error", [0, 101])
def test_the_last_error_and_the_device_stay_as_they_were(start, runtime, error):
    owner, peer = start(runtime), start(runtime, device=1)
    kind = "vmm" if has_vmm(runtime) else "plain"
    token, own = owner.export(owner.allocate(kind)).token, peer.allocate()
    assert peer.call("SetDevice", 7 if error else 1) == [error]
    peer.classify(own), peer.classify(1)
    shares = [peer.export(own), peer.take(token)]
    assert all(map(peer.is_current, shares))
    peer.release(*shares)
    assert (peer.call("GetLastError"), peer.must("GetDevice", "&")) == ([error], 1)


def test_cuda_needs_no_current_context_and_is_left_without(start):
    owner, peer = start("cuda"), start("cuda", device=None)
    blocks = [owner.allocate("plain"), owner.allocate("vmm")]
    owner.must("CtxSetCurrent", 0)
    shares = [peer.take(owner.export(block).token) for block in blocks]
    assert owner.must("CtxGetCurrent", "&") == peer.must("CtxGetCurrent", "&") == 0
    for block, share in zip(blocks, shares):
        assert_shared(owner.use(), block, peer.use(), share.pointer, [0])


@pytest.mark.parametrize("runtime", ["6.2", "7.0", "7.1", "7.15", "cuda"])
def test_a_pools_blocks(start, runtime):
    owner = start(runtime)
    # On 7.0 only their place gives the first two away, and only to an export.
    blocks = [owner.allocate("pool", size) for size in (CHUNK, CHUNK, 1000)]
    if runtime == "6.2":
        peer = start(runtime)
        return assert_shared(owner, blocks[1], peer, peer.take(owner.export(blocks[1]).token).pointer, [0])
    assert [owner.classify(block).kind for block in blocks[2 if runtime == "7.0" else 0 :]] in (
        ["pool"],
        ["pool"] * 3,
    )
    before = owner.holdings()
    for block in blocks:
        with pytest.raises(Refused, match="not_shareable .*pool.*allocate it with"):
            owner.export(block)
    assert owner.holdings() == before


@everywhere
def test_plain_memory_from_an_interior_pointer(start, runtime):
    owner, peer = start(runtime), start(runtime)
    owner.allocate(size=512)
    base = owner.allocate(size=5000)
    offered = owner.export(base + 1024, 2048)
    share = peer.take(offered.token)
    assert offered[1:8] == ("plain", 0, base + 1024, 2048, base, 5000, 1024)
    assert share[1:8] == ("plain", 0, share.base + 1024, 2048, share.base, 5000, 1024)
    assert_shared(owner, base + 1024, peer, share.pointer, [0, 2040])


@with_vmm
@pytest.mark.parametrize("chunks", [1, 3, 130])
def test_a_range_of_mappings_from_an_interior_pointer(start, runtime, chunks):
    owner, peer = start(runtime), start(runtime)
    pointer, size = owner.vmm(chunks + 2) + CHUNK + 4096, chunks * CHUNK - 8192
    offered = owner.export(pointer, size)
    share = peer.take(offered.token)
    assert share[1:8] == ("vmm", 0, share.base + 4096, size, share.base, chunks * CHUNK, 4096)
    assert_shared(owner, pointer, peer, share.pointer, [*range(0, size, CHUNK), size - 8])


@on_each_vendor
def test_mappings_of_different_sizes_and_a_size_of_zero(start, runtime):
    owner, peer = start(runtime), start(runtime)
    base = owner.reserve(4)
    owner.map(base, size=3 * CHUNK)
    owner.map(base + 3 * CHUNK)
    assert owner.export(base + CHUNK).bytes == 2 * CHUNK
    assert_shared(
        owner, base, peer, peer.take(owner.export(base, 4 * CHUNK).token).pointer, range(0, 4 * CHUNK, CHUNK)
    )


@pytest.mark.parametrize("runtime", WITH_DESCRIPTORS)
def test_amd_needs_no_handle_type(start, runtime):
    owner, peer = start(runtime), start(runtime)
    base = owner.vmm(2, handle_type=0)
    assert_shared(owner, base, peer, peer.take(owner.export(base, 2 * CHUNK).token).pointer, [0, CHUNK])


def test_a_runtime_with_the_newer_convention_carried_back(start):
    owner, peer = start("7.0"), start("7.0", FAKE_FAULT="backport")
    base = owner.vmm()
    assert_shared(owner, base, peer, peer.take(owner.export(base).token).pointer, [0])


@needs_stand_in
@pytest.mark.parametrize("runtime", ["6.2", "7.1", "7.15", "cuda"])
@pytest.mark.parametrize("kind", ["plain", "vmm"])
def test_ranks_that_see_different_gpus(start, runtime, kind):
    owner = start(runtime, device=2, FAKE_GPUS="0,1,2")
    base = owner.allocate(kind)
    token = owner.export(base).token
    for gpus, device in [("2", 0), ("0,2", 1)]:
        peer = start(runtime, FAKE_GPUS=gpus)
        share = peer.take(token)
        assert share.device == device
        assert_shared(owner, base, peer, share.pointer, [0])
    blind = start(runtime, FAKE_GPUS="1")
    with pytest.raises(Refused, match="no_such_gpu .*0000:05:00.0.*make it visible"):
        blind.take(token)
    with pytest.raises(Refused, match="call_failed .* 101"):
        blind.take(token, device=5)
    assert blind.take(token, device=0).device == -1


def test_two_containers_with_the_same_pid(start):
    under = [program("unshare"), "--pid", "--fork"]
    if subprocess.run([*under, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to make a PID namespace")
    owner, peer = (start("6.2", under, ASAN_OPTIONS="detect_leaks=0") for _ in range(2))
    base = owner.allocate()
    assert peer.open_handle(owner.get_handle(base)[1])[0] == 201
    assert_shared(owner, base, peer, peer.take(owner.export(base).token).pointer, [0])


@on_each_vendor
def test_a_token_serves_many_importers_and_its_owner(start, runtime):
    owner, peers = start(runtime), [start(runtime), start(runtime)]
    for kind in ("plain", "vmm"):
        base = owner.allocate(kind)
        token = owner.export(base + 8).token
        first, again, other = peers[0].take(token), peers[0].take(token), peers[1].take(token)
        peers[0].release(first)
        assert_shared(peers[0], again.pointer, peers[1], other.pointer, [0])
        with pytest.raises(Refused, match="bad_argument .*own, on device 0"):
            owner.take(token, device=1)
        own = owner.take(token)
        owner.release(own)
        assert own.pointer == base + 8 and peers[1].is_current(other)
        peers[0].release(again), peers[1].release(other)


@everywhere
def test_what_cannot_be_shared_is_refused_with_a_way_out(start, runtime):
    owner = start(runtime)
    cases = [
        (owner.allocate("host"), 0, "host memory; share it with memfd_create"),
        (owner.allocate("managed"), 0, "managed memory.*allocate it with (hip|cuda)Malloc"),
        (owner.ask("keep", "00")[0], 0, "no memory at"),
        (owner.allocate(), CHUNK + 1, f"only {CHUNK} of the {CHUNK + 1} bytes .* in one allocation"),
        (owner.allocate(), 2**64 - 1, "in one allocation"),
    ]
    if has_vmm(runtime):
        gap = owner.reserve(3)
        owner.map(gap), owner.map(gap + 2 * CHUNK)
        cases += [
            (gap, 3 * CHUNK, "6.2" if runtime == "6.1" else "are mapped"),
            (gap + CHUNK, 0, "no memory at"),
        ]
    if runtime == "cuda" or runtime == "7.12 static":
        cases.append((owner.vmm(handle_type=0), 0, "MemCreate for .*(POSIX_FILE|PosixFile)"))
    before = owner.holdings()
    for pointer, size, words in cases:
        with pytest.raises(Refused, match=f"not_shareable .*{words}"):
            owner.export(pointer, size)
    assert owner.holdings() == before


def test_without_rocr_a_doubtful_block_is_not_touched(start):
    owner, peer = start("7.0 static"), start("7.0 static")
    mapping, plain = owner.vmm(), owner.allocate()
    assert_shared(owner, mapping, peer, peer.take(owner.export(mapping).token).pointer, [0])
    with pytest.raises(Refused, match="not_shareable .*cannot safely tell"):
        owner.export(plain)


@needs_stand_in
@pytest.mark.parametrize("runtime", ["6.2", "7.15", "cuda"])
@pytest.mark.parametrize("fault", ["import", "map", "access"])
def test_a_failure_in_the_runtime_leaves_nothing(start, runtime, fault):
    owner, peer = start(runtime), start(runtime, FAKE_FAULT=fault)
    token, before = owner.export(owner.vmm(3), 3 * CHUNK).token, peer.holdings()
    with pytest.raises(Refused, match=f"call_failed .*Mem(Set)?{fault.title()}"):
        peer.take(token)
    assert peer.holdings() == before


def test_a_refused_legacy_export_names_the_usual_cure(start):
    owner = start("6.2", FAKE_FAULT="export")
    with pytest.raises(
        Refused, match="call_failed hipIpcGetMemHandle gave error 1 .*HSA_ENABLE_IPC_MODE_LEGACY=0"
    ):
        owner.export(owner.allocate())


def test_misuse_is_a_status(start, tmp_path):
    owner, bare = start("6.2"), start(tmp_path / "absent.so", device=None)
    token = owner.export(owner.allocate()).token
    for peer, arguments, words in [
        (bare, [token], "no_runtime .*libamdhip64"),
        (owner, [bytes(32)], "bad_input .*no token"),
        (owner, [token[:4] + b"\2" + token[5:]], "bad_input .*later gpukeel"),
        (owner, [token, -2], "bad_argument"),
        (owner, [token, 0, -1], "bad_argument .*negative"),
    ]:
        with pytest.raises(Refused, match=words):
            peer.take(*arguments)
    with pytest.raises(Refused, match="bad_argument"):
        owner.export(0)


@on_each_vendor
def test_many_threads(start, runtime):
    owner, peer = start(runtime), start(runtime)
    token, own = owner.export(owner.vmm(2), 2 * CHUNK).token, peer.vmm()
    before = peer.holdings()
    peer.ask("race", token, own)
    assert peer.holdings() == before

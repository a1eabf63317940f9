"""The Python package."""

import asyncio
import contextvars
import copy
import ctypes
import json
import os
import pickle
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support import gpu_code, sharing
from support.amd import add_device, device_folder, readings, table
from support.harness import PROJECT, run, run_json, write
from support.live_firmware import Firmware
from support.python_package import python, script, unsanitized

pytestmark = unsanitized


@pytest.fixture
def root(emulated, monkeypatch):
    made = emulated(2)
    monkeypatch.setenv("GPUKEEL_ROOT", str(made))
    return made


def test_importing_it_imports_nothing_else():
    assert (
        script("import sys; known = set(sys.modules); import gpukeel; print(set(sys.modules) - known)")
        == "{'gpukeel'}\n"
    )
    assert (
        python("-m", "gpukeel", "--version").stdout
        == f"gpukeel {script('import gpukeel; print(gpukeel.__version__)')}"
    )


def test_every_name_is_there_and_documented(gpukeel):
    assert all(getattr(gpukeel, name).__doc__ for name in gpukeel.__all__)
    page = (PROJECT / "docs/python.md").read_text()
    assert [name for name in gpukeel.__all__ if not re.search(rf"\b{name}\b", page)] == []
    with pytest.raises(AttributeError):
        gpukeel.Mashine  # noqa: B018


def test_our_declarations_are_the_headers(gpukeel, tmp_path):
    from gpukeel import _answers, _gpu, _library, _sharing
    from gpukeel.amdsmi import _counter

    lines = ["#include <gpukeel/gpukeel.h>"]
    for name, ours in [
        ("check_options", _answers.CheckOptions),
        ("memory", _sharing.MemoryFields),
        ("energy", _counter.EnergyFields),
    ]:
        lines.append(f"static_assert(sizeof(gpukeel_{name}) == {ctypes.sizeof(ours)});")
        lines += [
            f"static_assert(offsetof(gpukeel_{name}, {field}) == {getattr(ours, field).offset});"
            for field, _ in ours._fields_
        ]
    lines += [
        f"static_assert(GPUKEEL_NOTE_{note.upper()} == 1 << {bit});" for bit, note in enumerate(_gpu.NOTES)
    ]
    lines += [
        f"static_assert(GPUKEEL_MEMORY_IS_{kind.upper()} == {number});"
        for number, kind in enumerate(_sharing.KINDS)
    ]
    lines.append("template <class R, class... A> constexpr int count(R (*)(A...)) { return sizeof...(A); }")
    lines += [
        f"static_assert(count(gpukeel_{name}) == {len(types) - 1});"
        for name, types in _library.SIGNATURES.items()
    ]
    write(tmp_path, {"check.cpp": "\n".join(lines)})
    gpu_code.tool("c++", "-std=c++17", "-fsyntax-only", "-I", PROJECT / "include", tmp_path / "check.cpp")


def test_gpus_and_readings_are_the_commands(gpukeel, root):
    machine = gpukeel.Machine()
    for gpu, listed in zip(machine.gpus, run_json("list", "--root", root)["gpus"]):
        assert all(
            getattr(gpu, key) == listed[key]
            for key in ("index", "name", "vendor", "pci_address", "pci_id", "uuid", "target", "driver")
        )
        for name, one in readings(root, gpu.index).items():
            ours = gpu.read(name)
            assert getattr(gpu, name) == ours.value == pytest.approx(one["value"])
            assert (ours.unit, ours.source, ours.why, list(ours.notes)) == (
                one["unit"],
                one.get("source"),
                one.get("why"),
                one.get("notes", []),
            )
        assert machine.gpu(gpu.pci_address) is machine.gpu(gpu.uuid) is machine.gpu(gpu.index) is gpu
    assert machine.info() == run_json("info", "--root", root) and machine.gpus[1].info()["index"] == 1
    assert machine.map() == run_json("map", "--root", root) and machine.processes() == []
    assert gpukeel.pcie() == run_json("pcie", "--root", root)


def test_a_reading_is_fresh_or_none_with_its_reason(gpukeel, root):
    gpu = gpukeel.Machine().gpus[0]
    write(
        device_folder(root, 0),
        {"gpu_metrics": table("1.3", average_socket_power=250, average_gfx_activity=0)},
    )
    assert (gpu.power, gpu.why("power"), str(gpu.read("power"))) == (250, None, "250 W")
    assert gpu.read("busy") and gpu.busy == 0
    write(device_folder(root, 0), {"power/runtime_status": "suspended"})
    assert (gpu.power, gpu.why("power"), bool(gpu.read("power"))) == (None, "asleep", False)
    assert "asleep" in repr(gpu.machine) and gpu.read("power").message


def test_names_stay_text(gpukeel, tmp_path):
    add_device(tmp_path, 0x1234, {"product_name": "<b>x\x1b[31m"})
    machine = gpukeel.Machine(tmp_path)
    with gpukeel.measure("<i>\n", machine=machine) as m:
        pass
    for one in (machine, machine.gpus[0], m):
        assert "\x1b" not in repr(one) and not re.search("<b>|<i>|\x1b", one._repr_html_())
    assert m.joules is None and not m.complete and m.notes and "unknown" in repr(m)


def test_mistakes_name_their_cause(gpukeel, root):
    machine = gpukeel.Machine()
    for attempt, error, words in [
        (lambda: gpukeel.Machine(root / "nowhere"), gpukeel.Error, "nowhere"),
        (lambda: machine.gpu(2), gpukeel.Error, "2"),
        (lambda: machine.gpu("0\0"), ValueError, "null"),
        (lambda: machine.gpus[0].read("powr"), ValueError, "there are power"),
        (lambda: setattr(machine.gpus[0], "power_cap", 100), AttributeError, "only reads"),
        (lambda: gpukeel.measure(0), TypeError, "gpus=0"),
        (lambda: gpukeel.measure(sync="tf"), ValueError, "jax"),
        (lambda: gpukeel.measure().joules, RuntimeError, "not been started"),
        (lambda: gpukeel.measure(lambda: (yield)), TypeError, "generator"),
        (lambda: gpukeel.gpu_for("cpu"), ValueError, "not a GPU"),
        (lambda: gpukeel.gpu_for(7), gpukeel.Error, "7"),
        (lambda: gpukeel.check(root / "nowhere.so", gpu="gfx906"), gpukeel.Error, "nowhere.so"),
        (lambda: gpukeel.support("voodoo"), gpukeel.Error, "voodoo"),
        (lambda: gpukeel.Import(b"short"), ValueError, "32 bytes"),
    ]:
        with pytest.raises(error, match=words) as caught:
            attempt()
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_windows_nest_and_choose_gpus(gpukeel, root):
    watts, ended = [100], []
    with Firmware(root, lambda: watts[0]) as firmware:
        with gpukeel.measure("outer", on_end=ended.append) as outer:
            start = firmware.joules
            time.sleep(0.3)
            assert 0 < outer.joules_low <= outer.joules <= outer.joules_high
            watts[0] = 300
            with gpukeel.measure("inner", gpus=0) as inner:
                time.sleep(0.6)
            true = firmware.joules - start
        assert outer[0].joules == pytest.approx(true, rel=0.1) and inner.mean_watts == pytest.approx(
            300, rel=0.1
        )
        assert (
            outer.joules == sum(one.joules for one in outer) and outer[1].method == "power" and outer.complete
        )
    assert list(outer.children) == [inner] and ended == [outer] and [one.gpu.index for one in inner] == [0]
    assert json.loads(json.dumps(outer.to_dict()))["children"][0]["joules"] == inner.joules
    assert re.search(r"outer .* J.*GPU 0 .*GPU 1 .*inner", repr(outer), re.S)
    with pytest.raises(KeyError):
        inner[1]
    with pytest.raises(RuntimeError, match="used once"):
        outer.start()


def test_the_decorator_measures_each_call(gpukeel, root):
    @gpukeel.measure
    def countdown(n):
        """Its own words."""
        if n == 0:
            raise KeyError
        return countdown(n - 1)

    @gpukeel.measure("nap", gpus=[1])
    async def nap():
        await asyncio.sleep(0.2)
        return 7

    async def both():
        return await asyncio.gather(nap(), nap())

    with pytest.raises(KeyError):
        countdown(2)
    first, second, third = countdown.measurements
    assert (list(first.children), list(second.children), countdown.__doc__) == (
        [second],
        [third],
        "Its own words.",
    )
    assert first.name.endswith("countdown") and first.seconds == first.seconds
    assert asyncio.run(both()) == [7, 7]
    assert all(
        one.seconds >= 0.2 and not one.children and one.mean_watts == pytest.approx(35, rel=0.01)
        for one in nap.measurements
    )


def fake_torch(monkeypatch, hip, waits):
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        current_device=lambda: 1,
        device_count=lambda: 2,
        memory_reserved=lambda i: i,
        synchronize=waits.append,
    )
    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(cuda=cuda, version=SimpleNamespace(hip=hip, cuda=not hip))
    )


def test_a_window_waits_for_the_framework_at_both_ends(gpukeel, root, monkeypatch):
    waits = []
    fake_torch(monkeypatch, "6.4", waits)
    arrays = [
        SimpleNamespace(is_deleted=lambda gone=gone: gone, block_until_ready=lambda: waits.append("jax"))
        for gone in (True, False)
    ]
    monkeypatch.setitem(
        sys.modules, "jax", SimpleNamespace(effects_barrier=lambda: None, live_arrays=lambda: arrays)
    )
    for options in ({}, {"sync": None}, {"sync": "jax"}, {"sync": lambda: waits.append("own")}):
        with gpukeel.measure(**options):
            waits.append("work")
    assert waits == [1, "work", 1, "work", "jax", "work", "jax", "own", "work", "own"]


class TorchDevice:
    type = "cuda"

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


def test_a_device_is_found_behind_the_masks(gpukeel, root, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1,0")
    assert [gpukeel.gpu_for(one).index for one in (0, "1", "cuda:0", "hip:1", None)] == [1, 0, 1, 0, 1]
    add_device(root, 0x2330, address="0000:f1:00.0", vendor=0x10DE, driver="nvidia")
    mixed = gpukeel.Machine()
    with pytest.raises(gpukeel.Error, match="runtime="):
        mixed.gpu_for(0)
    jax = SimpleNamespace(
        local_hardware_id=1, platform="gpu", client=SimpleNamespace(platform_version="rocm 60400")
    )
    assert [mixed.gpu_for(0, "hip").index, mixed.gpu_for(SimpleNamespace(device=jax)).index] == [1, 0]
    fake_torch(monkeypatch, "6.4", [])
    devices = [TorchDevice("cuda:0"), TorchDevice("cuda"), SimpleNamespace(device=TorchDevice("cuda:1"))]
    assert [mixed.gpu_for(one).index for one in devices] == [1, 0, 0]


def test_check_support_and_doctor_give_the_commands_documents(gpukeel, root):
    code = gpu_code.hip_object("gfx906")
    answer = gpukeel.check(code, gpu=["gfx906", "RX 6700 XT"], atomics=False)
    assert answer == run_json("check", code, "--gpu", "gfx906,RX 6700 XT", "--atomics", "no", status=1)
    assert "Runs on gfx1031: no\n  no-code-for-target" in repr(answer)
    gpu = gpukeel.Machine().gpus[1]
    assert [one["gpu"] for one in gpukeel.check(code, gpu=gpu)["verdicts"]] == [1]
    answer = gpukeel.support("mi50", "rocWMMA")
    assert answer == run_json("support", "mi50", "rocWMMA", status=None) and "incompatible" in repr(answer)
    assert (
        "gfx908" in repr(gpukeel.support(gpu))
        and "gfx1030" in repr(gpukeel.support())
        and "gfx908" in repr(gpukeel.support(machine=gpu.machine))
    )
    assert "gfx1030" in repr(gpukeel.support("rocblas")) and "gfx906" in repr(
        gpukeel.support("mi50", "gfx1100")
    )
    assert gpukeel.doctor() == run_json("doctor", "--root", root)
    answer = gpukeel.doctor(RuntimeError("Unable to open /dev/kfd read-write: Permission denied"))
    assert repr(answer).startswith("fault: kfd-permission") and "usermod" in repr(answer)


def test_many_threads_and_a_close_among_them(gpukeel, root):
    machine = gpukeel.Machine()

    def work(turn):
        if turn % 20 == 0:
            machine.close()
        with gpukeel.measure(machine=machine) as m:
            assert {machine.gpus[turn % 2].power for _ in range(300)} == {34 + turn % 2}
        return m

    with ThreadPoolExecutor(8) as pool:
        assert all(m.joules > 0 and not m.children for m in pool.map(work, range(40)))


def test_fork_and_spawn(root, tmp_path):
    write(
        tmp_path,
        {
            "main.py": """
import gpukeel, multiprocessing, os, sys, threading, time
def measured(gpu):
    with gpukeel.measure(gpus=gpu) as m:
        time.sleep(0.05)
    return round(m.mean_watts), gpu.power
def read_for_good(gpu):
    while gpu.power:
        pass
if __name__ == "__main__":
    gpus = gpukeel.default_machine().gpus
    threading.Thread(target=read_for_good, args=gpus[:1], daemon=True).start()
    with gpukeel.measure() as outer:
        for how in ("fork", "spawn"):
            with multiprocessing.get_context(how).Pool(2) as pool:
                print(pool.map(measured, gpus), flush=True)
        for _ in range(30):
            if os.fork() == 0:
                assert gpus[0].power == 34 and "not started" in repr(outer)
                sys.exit()
            assert os.wait()[1] == 0
    print(round(outer.mean_watts))
"""
        },
    )
    done = python("-W", "ignore", tmp_path / "main.py", GPUKEEL_ROOT=root)
    assert (done.stdout, done.stderr) == ("[(34, 34.0), (35, 35.0)]\n" * 2 + "69\n", "")


def test_a_window_in_a_garbage_cycle_outlives_its_sampler(root):
    text = """
        import gc, gpukeel
        for _ in range(3):
            cycle = [gpukeel.Machine()]
            cycle += [gpukeel.measure(machine=cycle[0]).start(), cycle]
            del cycle
            gc.collect()
    """
    script(text, MALLOC_PERTURB_=165)


def test_an_ended_window_can_be_sent_and_does_not_keep_the_sampler(gpukeel, root):
    threads = len(os.listdir("/proc/self/task"))
    with gpukeel.measure("outer") as outer:
        with gpukeel.measure("inner", gpus=1), pytest.raises(TypeError, match="has ended"):
            pickle.dumps(outer)
        late = contextvars.copy_context()
    late.run(gpukeel.measure(lambda: None))
    gpukeel.default_machine().close()
    assert len(os.listdir("/proc/self/task")) <= threads
    for other in (pickle.loads(pickle.dumps(outer)), copy.deepcopy(outer)):
        assert other.to_dict() == outer.to_dict() and [child.name for child in other.children] == ["inner"]
        assert outer.gpus[0].gpu in other and outer.gpus[0].gpu not in other.children[0]


def test_a_users_code_passes_a_type_checker(tmp_path):
    pytest.importorskip("mypy")
    code = """
import gpukeel
@gpukeel.measure("step")
def step(size: int) -> str:
    return "x" * size
class Model:
    @gpukeel.measure
    def fit(self, size: int) -> int:
        return size
joules: "float | None" = step.measurements[-1].gpus[Model().fit(len(step(1)))].gpu.power
step("wrong")
gpukeel.Machine().gpus[0].power + 1
"""
    write(tmp_path, {"user.py": code})
    said = python(
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        PROJECT / "build/mypy-user",
        "user.py",
        status=1,
        cwd=tmp_path,
    ).stdout
    assert re.findall(r"^(\S+): error", said, re.M) == ["user.py:11", "user.py:12"], said


def test_a_snapshot(gpukeel, root, tmp_path):
    run("snapshot", "--root", root, "-o", tmp_path / "s.tar.gz")
    with gpukeel.Machine(tmp_path / "s.tar.gz") as machine:
        assert pickle.loads(pickle.dumps(machine.gpus[1])) == machine.gpus[1]
    assert machine.gpus[1].power == 35


def test_sharing():
    text = f"""
        import ctypes, gpukeel, subprocess, sys, types
        hip, pointer = ctypes.CDLL("{sharing.hip_stand_in()}"), ctypes.c_void_p()
        hip.hipMalloc(ctypes.byref(pointer), ctypes.c_size_t(4096))
        about = dict(data=(pointer.value + 16, False), shape=(2, 3), typestr="<f4")
        print(gpukeel.classify(pointer).kind, gpukeel.classify(id(hip)).kind)
        peer = '''
        import ctypes, gpukeel, sys
        ctypes.CDLL(sys.argv[1])
        shared = gpukeel.Import(bytes.fromhex(sys.argv[2]))
        about = shared.__cuda_array_interface__
        ctypes.memmove(about["data"][0], b"hello", 5)
        print(about["shape"], shared.is_current())
        '''
        with gpukeel.Export(types.SimpleNamespace(__cuda_array_interface__=about)) as offered:
            sys.stdout.flush()
            subprocess.run([sys.executable, "-c", peer, hip._name, offered.token.hex()], check=True)
        print(ctypes.string_at(pointer.value + 16, 5), offered.is_current())
        for attempt in (lambda: gpukeel.Import(offered.token), lambda: gpukeel.Export(pointer, 5000)):
            try:
                attempt()
            except gpukeel.Error as error:
                print(error.status)
    """
    assert script(text) == "plain unknown\n(24,) True\nb'hello' False\nwithdrawn\nnot_shareable\n"

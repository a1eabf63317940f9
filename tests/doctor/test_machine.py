"""The doctor on the state of emulated and recorded machines."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import emulated_root, gpu_code
from support.amd import MI100_STALL, add_device, device_folder, table
from support.doctor import all_ids, commands, diagnose, ids, of_text
from support.harness import COMMAND, assert_snapshot_agrees, corpus, environment, link, program, run, write
from support.hip_runtime import NODES

GIB = 1 << 30
KERNEL = "6.14.0-1-generic"
NO_GPU = "RuntimeError: No HIP GPUs are available"
SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


class Lab:
    """A machine in a folder. Each function below harms it, or with bad=False does something that looks alike."""

    def __init__(self, root):
        self.root, self.variables, self.arguments, self.text = root, {}, [], None

    def gpus(self, count=1, model="mi100", *targets):
        emulated_root.make(str(self.root), count, model, device_files=True)
        self.write({"proc/sys/kernel/osrelease": KERNEL})
        for index, version in enumerate(targets):
            self.set_node(index, gfx_target_version=version)
        return self

    def write(self, files):
        write(self.root, files)

    def node(self, index):
        nodes = sorted((self.root / NODES).iterdir(), key=lambda path: int(path.name))
        return [path for path in nodes if (path / "gpu_id").read_text().strip() != "0"][index]

    def set_node(self, index, file="properties", **values):
        path = self.node(index) / file
        known = dict(line.split() for line in path.read_text().splitlines())
        path.write_text(emulated_root.properties(**(known | values)) + "\n")

    def device(self, index=0):
        return device_folder(self.root, index)

    def lone(self, device=0x744C, files=(), **options):
        self.write({"proc/sys/kernel/osrelease": KERNEL, "dev/null": ""})
        return add_device(self.root, device, files, **{"driver": None} | options)

    def library(self, path, *parts):
        return gpu_code.link(self.root / path, *parts)

    def rocm(self, release="6.4.1", *parts):
        self.variables["LD_LIBRARY_PATH"] = f"/opt/rocm-{release}/lib"
        return self.library(f"opt/rocm-{release}/lib/libamdhip64.so.6", *parts)

    def torch(self, version, hip=None, cuda=None):
        self.variables["VIRTUAL_ENV"] = "/env"
        site = "env/lib/python3.12/site-packages"
        self.write(
            {
                "env/pyvenv.cfg": "",
                f"{site}/torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\nhip: Optional[str] = {hip!r}",
            }
        )

    def log(self, line, age=60):
        self.write({"proc/uptime": "200000.0 1.0", "dev/kmsg": f"3,1,{(200000 - age) * 10**6},-;{line}"})

    def wsl(self, runtime):
        self.write(
            {
                "proc/sys/kernel/osrelease": "6.6.87.2-microsoft-standard-WSL2",
                "dev/dxg": "",
                "sys/x": "",
                "usr/lib/libhsa-runtime64.so.1": runtime,
            }
        )

    def program(self, targets, *more):
        self.arguments = [
            "--program",
            gpu_code.link(self.root.parent / "libwork.so", gpu_code.hip_object(targets), *more),
        ]

    def ask(self, root=None):
        arguments = ["--root", root or self.root, *self.arguments]
        return (
            diagnose(*arguments, env=self.variables)
            if self.text is None
            else of_text(self.text, *arguments, env=self.variables)
        )


def no_code_for_target(lab, bad):
    lab.gpus().program("gfx906" if bad else "gfx908")


def blas_kernels_missing(lab, bad):
    lab.gpus().library("usr/lib/librocblas.so.4")
    lab.write({f"usr/lib/rocblas/library/TensileLibrary_lazy_{'gfx90a' if bad else 'gfx908'}.dat": ""})


def driver_not_loaded(lab, bad):
    lab.lone(driver=None if bad else "vfio-pci")


def dkms_build_failed(lab, bad):
    lab.lone()
    lab.write(
        {
            "var/lib/dkms/amdgpu/6.8.5/"
            + ("build/make.log" if bad else f"{KERNEL}/x86_64/log"): "x.c:1: error: no"
        }
    )


def igpu_selected(lab, bad):
    lab.gpus(2, "rx7900xt", 110000, 100306).program("gfx1100")
    write(lab.device(1), {"device": "0x164e"})
    if not bad:
        lab.variables["ROCR_VISIBLE_DEVICES"] = "0"


def container_no_devices(lab, bad):
    lab.gpus(2).write({".dockerenv": "", "dev/kfd" if bad else "dev/dri/renderD129": None})


def pcie_atomics_missing(lab, bad):
    lab.gpus(1, "rx7900xt").set_node(0, "io_links/0/properties", flags=13 if bad else 1)
    lab.text = "HIP error: the operation cannot be performed in the present state"


def wrong_framework_build(lab, bad):
    lab.gpus().torch(*(("2.9.0+cu128", None, "12.8") if bad else ("2.9.0+rocm6.4", "6.4.43482")))


def gfx_override_wrong(lab, bad):
    lab.gpus(1, "rx7900xt", 110000 if bad else 100301).variables["HSA_OVERRIDE_GFX_VERSION"] = "10.3.0"


def shared_library_missing(lab, bad):
    needed = lab.gpus().library("opt/rocm-6.4.1/lib/libhsa-runtime64.so.1")
    lab.rocm("6.4.1", "-Wl,--no-as-needed", needed)
    if bad:
        needed.unlink()


def mixed_rocm_versions(lab, bad):
    lab.gpus().library("opt/rocm-6.2.0/lib/libhsa-runtime64.so.1")
    lab.rocm("6.4.1", "-Wl,--no-as-needed", lab.library("opt/rocm-6.4.1/lib/libhsa-runtime64.so.1"))
    if bad:
        (lab.root / "opt/rocm-6.4.1/lib/libhsa-runtime64.so.1").unlink()
    lab.variables["LD_LIBRARY_PATH"] += ":/opt/rocm-6.2.0/lib"


def gpu_hang_reset(lab, bad):
    lab.gpus().write({"sys/class/devcoredump/devcd1/failing_device/vendor": "0x1002" if bad else "0x8086"})


def strix_halo(lab):
    lab.gpus(1, "rx7900xt", 110501).set_node(0, cwsr_size=1)
    write(lab.device(), {"device": "0x1586"})
    return lab


def apu_memory_limit(lab, bad):
    write(strix_halo(lab).device(), {"mem_info_vram_total": 96 * GIB})
    lab.set_node(0, "mem_banks/0/properties", size_in_bytes=(15 if bad else 96) * GIB)


def wsl_runtime_mismatch(lab, bad):
    lab.wsl("/dev/kfd" if bad else "/dev/dxg")


def wsl_unsupported_gpu(lab, bad):
    lab.wsl("/dev/dxg" if bad else "/dev/kfd")


def cxx_headers_missing(lab, bad):
    lab.gpus().write(
        {
            "opt/rocm/bin/hipcc": "",
            "opt/rocm/amdgcn/bitcode/ocml.bc": "",
            f"usr/include/c++/{11 if bad else 12}/cmath": "",
        }
    )
    lab.write({f"usr/lib/gcc/x86_64-linux-gnu/{number}/crtbegin.o": "" for number in (11, 12)})


def runtime_pm(lab, bad):
    write(lab.gpus().device(), {"power/runtime_status": "error" if bad else "suspended"})


def gpu_too_old(lab, bad):
    lab.lone(0x6818, driver="radeon")
    lab.write({"usr/share/misc/pci.ids": "1002  AMD\n\t6818  Pitcairn XT [Radeon HD 7870]"})
    lab.text = NO_GPU if bad else None


def secure_boot_unsigned(lab, bad):
    lab.lone()
    lab.write({f"var/lib/dkms/amdgpu/6.8.5/{KERNEL}/x86_64/log": "", SECURE_BOOT: b"\6\0\0\0" + bytes([bad])})


def firmware_regression(lab, bad):
    write(strix_halo(lab).device(), {"fw_version/mes_fw_version": "0x00000083" if bad else "0x00000080"})


def kernel_runtime_mismatch(lab, bad):
    strix_halo(lab).rocm("7.1.0" if bad else "7.2.0")


def iommu_not_passthrough(lab, bad):
    for index in range(2):
        write(
            lab.gpus(2).device(index) if index == 0 else lab.device(index),
            {"iommu_group/type": "DMA-FQ" if bad else "identity"},
        )
    lab.text = "The RCCL test hangs."


def visible_devices_conflict(lab, bad):
    lab.gpus(4).variables |= {"ROCR_VISIBLE_DEVICES": "2", "HIP_VISIBLE_DEVICES": "2" if bad else "0"}


def host_libs_mismatch(lab, bad):
    def libstdcxx(folder, newest):
        write(lab.root.parent, {"f.c": "void f(void) {}", "f.map": f"GLIBCXX_3.4.{newest} {{ global: f; }};"})
        return lab.library(
            f"{folder}/libstdc++.so.6",
            "-fPIC",
            lab.root.parent / "f.c",
            f"-Wl,--version-script={lab.root.parent}/f.map",
        )

    write(lab.root.parent, {"g.c": "void f(void); void g(void) { f(); }"})
    lab.gpus().rocm("6.4.1", "-fPIC", lab.root.parent / "g.c", libstdcxx("usr/lib", 30))
    libstdcxx("conda/lib", 29 if bad else 30)
    lab.variables["CONDA_PREFIX"] = "/conda"


def firmware_missing(lab, bad):
    lab.lone()
    lab.write(
        {
            "sys/module/amdgpu/refcnt": 0,
            f"lib/firmware/amdgpu/{'navi10_sos.bin' if bad else 'gc_11_0_0_me.bin.zst'}": "",
        }
    )


def pci_bar_unassigned(lab, bad):
    lab.lone(
        files={
            "resource": f"{'0x0 0x0 0x0' if bad else '0x1000 0x1fff 0x200'}\n0x0 0x0 0x0\n0x2000 0x2fff 0x200"
        }
    )


def device_libs_missing(lab, bad):
    lab.gpus().write(
        {"opt/rocm/bin/hipcc": "", f"opt/rocm/{'other' if bad else 'lib/llvm/amdgcn/bitcode'}/ocml.bc": ""}
    )


def opencl_icd_broken(lab, bad):
    lab.gpus().write(
        {
            "opt/rocm-6.4.1/lib/libamdocl64.so": "",
            "etc/OpenCL/vendors/amd.icd": f"/opt/rocm-6.{2 if bad else 4}.1/lib/libamdocl64.so",
        }
    )


def stale_telemetry(lab, bad):
    write(
        lab.gpus().device(),
        {"gpu_metrics": table("1.3", average_socket_power=34, energy_accumulator=MI100_STALL - (not bad))},
    )


def ipc_mode_mismatch(lab, bad):
    lab.gpus().variables["HSA_ENABLE_IPC_MODE_LEGACY"] = int(bad)


def ipc_on_vmm(lab, bad):
    vram_leaked(lab, bad)
    lab.log("RIP: 0010:amdttm_bo_unpin+0x72/0x90 [amdttm]")


def numa_balancing(lab, bad):
    lab.gpus(2).write({"proc/sys/kernel/numa_balancing": int(bad)})


def nvidia(lab):
    lab.lone(0x2330, vendor=0x10DE, driver="nvidia", kind=0x030200)
    return lab


def nvidia_driver_too_old(lab, bad):
    nvidia(lab).torch("2.9.0+cu130", cuda="13.0")
    lab.write({"nvml/cuda_version": 12040 if bad else 13000})


def nvidia_driver_mismatch(lab, bad):
    nvidia(lab).library("usr/lib/libnvidia-ml.so.570.1.2")
    link(lab.root, "usr/lib/libnvidia-ml.so.1", "usr/lib/libnvidia-ml.so.570.1.2")
    lab.write(
        {
            "proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {'565.1.2' if bad else '570.1.2'}  Mon"
        }
    )


def nvidia_fabric_manager(lab, bad):
    add_device(
        nvidia(lab).root,
        0x22A3,
        address="0000:07:00.0",
        vendor=0x10DE,
        driver="nvidia-nvswitch",
        kind=0x068000,
    )
    lab.write({"proc/1/comm": "systemd", "proc/77/comm": "sleep" if bad else "nv-fabricmanage"})


def ecc_errors(lab, bad):
    write(lab.gpus().device(), {"ras/umc_err_count": f"ue: {int(bad)}\nce: 12"})


def fabric_link_down(lab, bad):
    write(
        lab.gpus(2, "mi300x").device(),
        {"gpu_metrics": table("1.7", xgmi_link_status=[1, 1, 1, 0 if bad else 0xFFFF])},
    )


def pcie_link_degraded(lab, bad):
    for folder in (lab.gpus().device().parents[1], lab.device().parents[2]):
        write(folder, {"current_link_width": 2} if bad else {"current_link_speed": "2.5 GT/s PCIe"})
        write(folder, {"config": (folder / "config").read_bytes()[:64]})


def overheating(lab, bad):
    write(lab.gpus().device(), {"gpu_metrics": table("1.3", temperature_hotspot=101 if bad else 94)})
    write(next(lab.device().glob("hwmon/*")), {"temp2_crit": 100000, "temp2_label": "junction"})


def nvidia_xid(lab, bad):
    nvidia(lab).log("NVRM: Xid (PCI:0000:03:00): 119, pid=7, Timeout waiting for RPC", 60 if bad else 100000)


def vram_leaked(lab, bad):
    write(lab.gpus().device(), {"mem_info_vram_used": (20 if bad else 1) * GIB})


def gpu_missing(lab, bad):
    lab.gpus(7 if bad else 8).arguments = ["--expect", "gpus=8"]


HARMS = {
    name.replace("_", "-"): harm
    for name, harm in list(globals().items())
    if getattr(getattr(harm, "__code__", None), "co_varnames", ())[:2] == ("lab", "bad")
}
ADVICE = {"apu-memory-limit", "stale-telemetry", "ipc-mode-mismatch", "numa-balancing"}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path.resolve() / "root")


@pytest.mark.parametrize("cause", HARMS)
def test_a_cause_fires_on_a_machine_and_on_its_snapshot(lab, tmp_path, cause):
    HARMS[cause](lab, True)
    answer = lab.ask()
    finding = answer["findings"][0]
    assert (finding["id"], finding["severity"]) == (cause, "advice" if cause in ADVICE else "fault")
    assert finding["evidence"] and finding["fix"]
    run("snapshot", "--root", lab.root, "-o", tmp_path / "s.tar", env=lab.variables)
    lab.variables = {}
    assert lab.ask(tmp_path / "s.tar")["findings"] == answer["findings"]


@pytest.mark.parametrize("cause", HARMS)
def test_a_near_miss_on_a_machine(lab, cause):
    HARMS[cause](lab, False)
    assert cause not in all_ids(lab.ask())


@pytest.mark.parametrize(("model", "count"), [("mi100", 1), ("mi100", 8), ("mi300x", 8), ("rx7900xt", 2)])
def test_a_healthy_machine_has_no_finding(emulated, model, count):
    root = emulated(count, model)
    assert diagnose("--root", root)["findings"] == []
    assert run("doctor", root).stdout.endswith(f"No fault found on {count} GPU{'s' * (count > 1)}.\n")


def test_no_recorded_machine_has_a_fault():
    reports = diagnose("--each", *sorted(corpus("machines").glob("*.tar.*")))["reports"]
    assert (
        len(reports) > 10
        and {one["input"]: one["answer"] for one in reports if one["answer"] != "fine"} == {}
    )


def test_a_snapshot_says_the_same(lab, tmp_path):
    ecc_errors(lab, True)
    assert_snapshot_agrees(lab.root, tmp_path / "s.tar.gz", more=[["doctor"]])


@pytest.mark.parametrize(("mode", "step"), [(0o060, "SELinux"), (0o000, "udevadm trigger")])
def test_a_device_file_that_is_refused(lab, mode, step):
    lab.gpus().write({"etc/group": f"render:x:{os.getgid()}:"})
    # Root is refused only without its right to override modes.
    plain = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []

    def ask():
        return subprocess.run(
            [*plain, COMMAND, "doctor", lab.root],
            capture_output=True,
            text=True,
            env=environment(),
            check=False,
        )

    assert ask().returncode == 0
    (lab.root / "dev/kfd").chmod(mode)
    said = ask().stdout
    assert said.startswith("fault: kfd-permission") and "(mode " in said and step in said


@pytest.mark.parametrize(
    ("refusal", "step"),
    [
        ("/dev/kfd EACCES 660 110 outside render", 'sudo usermod -aG render "$USER"'),
        ("/dev/kfd EACCES 660 110 listed render", "newgrp render"),
        ("/dev/kfd EACCES 660 110 listed $(x)", "newgrp GROUP"),
    ],
)
def test_the_fix_follows_the_users_groups(lab, tmp_path, refusal, step):
    lab.gpus().write({"doctor/survey": f"node_refused\t/dev/kfd\trefused\t{refusal}\na_later_sign\tx\ty\tz"})
    archive = shutil.make_archive(tmp_path / "s", "tar", lab.root)
    assert commands(lab.ask(archive)["findings"][0]) == [step]


@pytest.mark.parametrize("place", ["docker", "vm"])
def test_a_container_that_lost_its_nvidia_gpus(lab, tmp_path, place):
    nvidia(lab).write(
        {
            "doctor/survey": f"node_refused\t/dev/nvidiactl\trefused\t/dev/nvidiactl EPERM 666 0 held root\nplace\tx\ty\t{place}"
        }
    )
    found = ids(lab.ask(shutil.make_archive(tmp_path / "s", "tar", lab.root)))
    assert found == ["nvidia-container-lost-gpu" if place == "docker" else "kfd-permission"]


def test_what_is_no_fault_in_itself_can_still_be_a_cause(lab):
    lab.lone(driver="vfio-pci")
    assert lab.ask()["answer"] == "fine"
    lab.text = NO_GPU
    assert "echo 0000:03:00.0 | sudo tee /sys/bus/pci/drivers_probe" in commands(lab.ask()["findings"][0])


def test_a_sleeping_gpu_is_the_cause_of_empty_readings_and_is_left_asleep(lab, faulty):
    runtime_pm(lab, False)
    mounted = faulty(lab.root)
    assert lab.ask(mounted.root)["answer"] == "fine"
    assert not [
        path
        for path in mounted.reads()
        if re.search("gpu_metrics|hwmon/.*_input|pp_dpm|ras/|/config", path) and lab.device().name in path
    ]
    lab.text = 'Expected integer value from monitor, but got ""'
    assert commands(lab.ask()["findings"][0]) == [
        f"echo on | sudo tee /sys/bus/pci/devices/{lab.device().name}/power/control"
    ]


def test_missing_atomics_and_the_iommu_are_advice_without_a_failure(lab):
    iommu_not_passthrough(lab, True)
    lab.set_node(0, "io_links/0/properties", flags=13)
    lab.text = None
    assert (ids(lab.ask()), sorted(ids(lab.ask(), "advice"))) == (
        [],
        ["iommu-not-passthrough", "pcie-atomics-missing"],
    )


def test_a_gpu_that_kfd_left_out_is_a_fault_and_is_not_counted(lab):
    shutil.rmtree(lab.gpus(2).node(1))
    lab.arguments = ["--expect", "gpus=2"]
    answer = lab.ask()
    assert all_ids(answer) == ["driver-not-loaded", "gpu-missing"]
    assert "GPU 1" in answer["findings"][0]["problem"] and "modprobe" not in answer["findings"][0]["fix"]


@pytest.mark.parametrize("bad", [True, False])
def test_a_hip_that_is_older_than_the_gpu(lab, bad):
    runtime = lab.gpus(1, "rx7900xt", 120001).rocm("6.4.1", "-Wl,-soname,libamdhip64.so.6")
    runtime.symlink_to(runtime.rename(f"{runtime}.{1 if bad else 4}.40091").name)
    lab.program("gfx1201", "-Wl,--no-as-needed", runtime)
    lab.variables["LD_LIBRARY_PATH"] = runtime.parent
    assert ids(lab.ask()) == ["library-unsupported-target"] * bad


def test_an_expected_gpu_that_vfio_holds(lab):
    lab.lone(driver="vfio-pci")
    lab.arguments = ["--expect", "gpus=1"]
    answer = lab.ask()
    assert all_ids(answer) == ["driver-not-loaded", "gpu-missing"] and "vfio" in answer["findings"][0]["fix"]


def test_the_mask_that_hides_the_gpus_is_the_one_to_unset(lab):
    lab.gpus(2).variables = {"ROCR_VISIBLE_DEVICES": "5", "HIP_VISIBLE_DEVICES": "0"}
    assert commands(lab.ask()["findings"][0]) == ["unset ROCR_VISIBLE_DEVICES"]


def test_another_devices_dump_is_no_hang(lab):
    lab.gpus().write({"sys/class/devcoredump/devcd1/failing_device/uevent": "DRIVER=btusb"})
    assert lab.ask()["findings"] == []


def test_a_blacklist_is_quoted_with_its_file(lab):
    lab.lone()
    lab.write(
        {
            "etc/modprobe.d/x.conf": "# blacklist nvidia\nblacklist amdgpu",
            "etc/os-release": 'ID="rocky"\nID_LIKE="rhel fedora"',
        }
    )
    (finding,) = lab.ask()["findings"]
    assert "/etc/modprobe.d/x.conf: blacklist amdgpu" in finding[
        "evidence"
    ] and "sudo dracut --force" in commands(finding)


def test_a_stack_that_is_not_in_use_is_not_judged(lab):
    lab.gpus().rocm()
    add_device(lab.root, 0x1C82, address="0000:a1:00.0", vendor=0x10DE, driver=None)
    lab.write({"var/lib/dkms/vboxdrv/7.0/build/make.log": "error: no"})
    assert lab.ask()["findings"] == []


def test_memory_that_a_process_holds_is_no_leak(lab):
    vram_leaked(lab, True)
    gpu_id = (lab.node(0) / "gpu_id").read_text().strip()
    lab.write({f"sys/devices/virtual/kfd/kfd/proc/4242/vram_{gpu_id}": 20 * GIB})
    assert lab.ask()["findings"] == []


@pytest.mark.parametrize(("state", "severity"), [("R", "advice"), ("P", "fault"), ("F", "fault")])
def test_retired_pages(lab, state, severity):
    write(lab.gpus().device(), {"ras/gpu_vram_bad_pages": f"0x00000001 : 0x00001000 : {state}"})
    assert ids(lab.ask(), severity) == ["ecc-errors"]


def test_a_gpu_that_hangs_is_named_and_the_others_are_judged(lab, faulty):
    write(lab.gpus(2).device(1), {"ras/umc_err_count": "ue: 1\nce: 0"})
    mounted = faulty(lab.root)
    mounted.set(f"{lab.device(0).name}/gpu_metrics hang 0")
    lab.arguments = ["--timeout", "1s"]
    found = {one["id"]: one["problem"] for one in lab.ask(mounted.root)["findings"]}
    assert "GPU 0" in found["gpu-not-responding"] and "GPU 1" in found["ecc-errors"]


def test_a_missing_library_is_looked_for(lab):
    lab.gpus().write({"opt/rocm-7.0.0/lib/libhipblas.so.3": ""})
    lab.text = "error while loading shared libraries: libhipblas.so.3: cannot open shared object file"
    assert (
        commands(lab.ask()["findings"][0])[0]
        == "echo /opt/rocm-7.0.0/lib | sudo tee /etc/ld.so.conf.d/rocm.conf"
    )
    lab.text = lab.text.replace("so.3", "so.2")
    assert "ROCm here has libhipblas.so.3" in lab.ask()["findings"][0]["fix"]


def test_a_machine_without_gpus(lab):
    lab.write({"sys/bus/pci/devices/.keep": ""})
    assert run("doctor", lab.root, status=3).stdout.endswith("none to judge.\n")
    assert ids(diagnose(lab.root, "--expect", "gpus=1")) == ["gpu-missing"]


def test_the_library_gives_the_same_documents(lab, library):
    ecc_errors(lab, True)
    machine, pasted = json.loads(library(lab.root)("doctor"))
    assert machine == lab.ask() and pasted["findings"][0]["evidence"] == ["text:1: PCI rejects atomics"]

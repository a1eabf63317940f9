"""For each cause, a text in which it is the first finding, and one that only comes near. All are invented."""

ROCMINFO = "Agent 2\n  Name: {target}\n  Marketing Name: {name}\n"
GGML = "  Device {}: {}, {} (0x1), VMM: no, Wave Size: 32\n"
FAULT = "Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x7f00. Reason: Page not present.\n"
IOMMU = 'n1:7:7 [0] NCCL WARN Missing "iommu=pt" from kernel command line which can lead to system instablity or hang!\n'
WSL = "Linux 6.6.87.2-microsoft-standard-WSL2\n"
ENERGY = "{{'energy_accumulator': {}, 'counter_resolution': 15.3}}\n"

CASES = {
    "no-code-for-target": (
        "RX 6700 XT\nRuntimeError: HIP error: invalid device function",
        "RX 6700 XT\nRuntimeError: HIP error: invalid argument",
    ),
    "blas-kernels-missing": (
        "rocBLAS error: Cannot read /x/TensileLibrary.dat: Illegal seek for GPU arch : gfx1031",
        "rocBLAS: loaded /x/TensileLibrary_lazy_gfx1030.dat",
    ),
    "kfd-permission": (
        "ROCk module is loaded\nUnable to open /dev/kfd read-write: Permission denied",
        'Unable to open /dev/kfd read-write: Cannot allocate memory\nsam is not member of "video" group',
    ),
    "driver-not-loaded": (
        "ROCk module is NOT loaded, possibly no GPU devices",
        "RX 7900 XT\nNVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
    ),
    "dkms-build-failed": (
        "Building amdgpu-6.8.5\nError! Bad return status for module build on kernel: 6.14.0 (x86_64)",
        "Building vboxdrv-7.0\nError! Bad return status for module build on kernel: 6.14.0 (x86_64)",
    ),
    "igpu-selected": (
        GGML.format(0, "Radeon RX 7900 XTX", "gfx1100")
        + GGML.format(1, "AMD Radeon Graphics", "gfx1036")
        + "Segmentation fault",
        GGML.format(0, "Radeon RX 7900 XTX", "gfx1100") + GGML.format(1, "AMD Radeon Graphics", "gfx1036"),
    ),
    "container-no-devices": (
        "ROCk module is loaded\nUnable to open /dev/kfd read-write: No such file or directory",
        "ROCk module is NOT loaded\nUnable to open /dev/kfd read-write: No such file or directory",
    ),
    "pcie-atomics-missing": (
        "kfd kfd: skipped device 1002:67df, PCI rejects atomics",
        "NCCL WARN CUDA error 401 'the operation cannot be performed in the present state'",
    ),
    "wrong-framework-build": (
        "On my RX 6800:\nRuntimeError: Found no NVIDIA driver on your system.",
        "On my RTX 3060:\nRuntimeError: Found no NVIDIA driver on your system.",
    ),
    "gfx-override-wrong": (
        "RX 7900 XTX\n$ export HSA_OVERRIDE_GFX_VERSION=10.3.0\n" + FAULT,
        "RX 6700 XT\n$ export HSA_OVERRIDE_GFX_VERSION=10.3.0\n" + FAULT,
    ),
    "shared-library-missing": (
        "./main: error while loading shared libraries: libhipblas.so.3: cannot open shared object file",
        "NCCL INFO NET/Plugin: librccl-net.so: cannot open shared object file: No such file or directory",
    ),
    "mixed-rocm-versions": (
        "File /opt/rocm-6.4.1/bin/x\n/opt/rocm-6.2.0/lib/libamdhip64.so.6: undefined symbol: hsa_amd_vmem_map",
        "$ ls -d /opt/rocm*\n/opt/rocm-6.2.0 /opt/rocm-6.4.1",
    ),
    "gpu-hang-reset": (
        "amdgpu 0000:03:00.0: amdgpu: ring comp_1.0.1 timeout, signaled seq=5, emitted seq=7",
        "amdgpu 0000:03:00.0: amdgpu: ring comp_1.0.1 uses VM inv eng 4 on hub 0",
    ),
    "apu-memory-limit": (
        "Radeon 780M, 64 GB\nHIP out of memory. GPU 0 has a total capacity of 4.00 GiB",
        "RX 7600, 64 GB\nHIP out of memory. GPU 0 has a total capacity of 7.98 GiB",
    ),
    "wsl-runtime-mismatch": (
        WSL
        + ROCMINFO.format(target="gfx1100", name="AMD Radeon RX 7900 XT")
        + "RuntimeError: No HIP GPUs are available",
        ROCMINFO.format(target="gfx1100", name="AMD Radeon RX 7900 XT")
        + "RuntimeError: No HIP GPUs are available",
    ),
    "wsl-unsupported-gpu": (
        "WSL environment detected.\nhsa_init Failed, possibly no supported GPU devices",
        "hsa_init Failed, possibly no supported GPU devices",
    ),
    "wsl-no-smi": (
        WSL + "ERROR:root:Driver not initialized (amdgpu not found in modules)",
        "ERROR:root:Driver not initialized (amdgpu not found in modules)",
    ),
    "library-unsupported-target": (
        "MI50\nrocwmma/internal/config.hpp:76:15: error: static assertion failed: Unsupported architecture",
        "UserWarning: Attempting to use hipBLASLt on an unsupported architecture! Overriding blas backend to hipblas",
    ),
    "cxx-headers-missing": (
        "__clang_hip_runtime_wrapper.h:50:10: fatal error: 'cmath' file not found",
        "main.hip:1:10: fatal error: 'mine.h' file not found",
    ),
    "runtime-pm": (
        'Expected integer value from monitor, but got ""',
        "WARNING: AMD GPU device(s) is/are in a low-power state. Check power control/runtime_status",
    ),
    "gpu-too-old": (
        "kfd kfd: amdgpu: TAHITI  not supported in kfd",
        "An RX 7900 XT computes.\nkfd kfd: amdgpu: TAHITI  not supported in kfd",
    ),
    "secure-boot-unsigned": (
        "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service",
        "SecureBoot enabled\namdkcl: module verification failed: signature and/or required key missing - tainting kernel",
    ),
    "firmware-regression": (
        "gfx1151\nMES feature version: 1, firmware version: 0x00000083\n" + FAULT,
        "gfx1151\nMES feature version: 1, firmware version: 0x00000080\n" + FAULT,
    ),
    "kernel-runtime-mismatch": ("gfx1151, ROCm 7.1.0\n" + FAULT, "gfx1151, ROCm 7.2.0\n" + FAULT),
    "iommu-not-passthrough": ("With two GPUs the job hangs.\n" + IOMMU, "With two GPUs the job hangs.\n"),
    "visible-devices-conflict": (
        "ROCR_VISIBLE_DEVICES=3\nHIP_VISIBLE_DEVICES=3\nRuntimeError: No HIP GPUs are available",
        "ROCR_VISIBLE_DEVICES=3\nRuntimeError: No HIP GPUs are available",
    ),
    "host-libs-mismatch": (
        "ImportError: /env/lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by libamdhip64.so)",
        "$ strings libstdc++.so.6\nversion `GLIBCXX_3.4.30'",
    ),
    "firmware-missing": (
        "Direct firmware load for amdgpu/navi10_sos.bin failed with error -2\namdgpu: Fatal error during GPU init",
        "Direct firmware load for amdgpu/navi10_ta.bin failed with error -2",
    ),
    "pci-bar-unassigned": (
        "pci 0000:83:00.0: BAR 0: no space for [mem size 0x800000000]\namdgpu: probe of 0000:83:00.0 failed with error -12",
        "pci 0000:83:00.0: BAR 0: no space for [mem size 0x800000000]\npci 0000:83:00.0: BAR 0: assigned [mem 0x0-0x1]",
    ),
    "device-libs-missing": (
        "clang: error: cannot find ROCm device library; provide its path via '--rocm-path'",
        "clang: found ROCm device library in /opt/rocm/amdgcn/bitcode",
    ),
    "opencl-icd-broken": (
        "rocminfo lists the card.\nERROR: clGetPlatformIDs(-1001)",
        "ERROR: clGetPlatformIDs(-1001)",
    ),
    "stale-telemetry": (
        "Polling amdsmi under load:\n" + ENERGY.format(4411) * 3,
        "Polling amdsmi under load:\n" + "".join(map(ENERGY.format, (4411, 4502, 4610))),
    ),
    "ipc-mode-mismatch": (
        "HSA_ENABLE_IPC_MODE_LEGACY=1\nNCCL WARN hipIpcGetMemHandle failed : invalid argument",
        "HSA_ENABLE_IPC_MODE_LEGACY=1\nhipIpcGetMemHandle: Returned hipSuccess",
    ),
    "ipc-on-vmm": (
        "We allocate with hipMemCreate and share with hipIpcGetMemHandle. Afterwards the VRAM is never freed.",
        "We allocate with hipMalloc and share with hipIpcGetMemHandle. Afterwards the VRAM is never freed.",
    ),
    "numa-balancing": (
        "NCCL WARN NUMA auto balancing enabled which can lead to variability in the RCCL performance!",
        "kernel.numa_balancing = 0",
    ),
    "wsl-no-bdf": (
        WSL + "what(): AMDSMI_STATUS_NOT_SUPPORTED in amdsmi_get_gpu_bdf_id",
        WSL + "what(): AMDSMI_STATUS_NOT_SUPPORTED in amdsmi_get_gpu_fan_speed",
    ),
    "nvidia-driver-mismatch": (
        "Failed to initialize NVML: Driver/library version mismatch",
        "On my MI50:\nFailed to initialize NVML: Driver/library version mismatch",
    ),
    "nvidia-driver-too-old": (
        "The NVIDIA driver on your system is too old (found version 11040).",
        "On my RX 6800:\nCUDA driver version is insufficient for CUDA runtime version",
    ),
    "nvidia-container-lost-gpu": (
        "$ docker exec job nvidia-smi\nFailed to initialize NVML: Unknown Error",
        "$ nvidia-smi\nFailed to initialize NVML: Unknown Error",
    ),
    "nvidia-fabric-manager": (
        "cudaGetDeviceCount(): Error 802: system not yet initialized",
        "nvidia-fabricmanager.service: active (running)",
    ),
    "ecc-errors": (
        "amdgpu 0000:03:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block",
        "amdgpu 0000:03:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block",
    ),
    "fabric-link-down": ("Link 0: 25 GB/s\nLink 1: <inactive>", "Link 0: <inactive>\nLink 1: <inactive>"),
    "pcie-link-degraded": (
        "LnkSta: Speed 16GT/s, Width x2 (downgraded)",
        "LnkSta: Speed 2.5GT/s (downgraded), Width x16",
    ),
    "overheating": ("HW Thermal Slowdown : Active", "HW Thermal Slowdown : Not Active"),
    "nvidia-xid": (
        "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.",
        "r8169 0000:05:00.0 eth0: RTL8168h, XID 541, IRQ 79",
    ),
    "vram-leaked": (
        "| N/A  33C  P0  60W / 400W | 39000MiB / 40960MiB | 0%  Default |\n|  No running processes found  |",
        "| N/A  33C  P0  60W / 400W | 4MiB / 40960MiB | 0%  Default |\n|  No running processes found  |",
    ),
    "gpu-not-responding": (
        "Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost.",
        "GPU 0000:3B:00.0: Product Name : NVIDIA A100",
    ),
}

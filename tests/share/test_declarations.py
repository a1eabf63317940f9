"""Our declarations against the vendors' headers, and the example, which is compiled with them."""

import subprocess
from pathlib import Path

import pytest

from support.fake_runtimes import CUDA_HEADERS
from support.gpu_code import tool
from support.harness import BUILD, PROJECT, SANITIZED, environment, missing, write
from support.sharing import BRIDGE, GUARD, cuda_stand_in, hip_stand_in

HEADERS = {"hip": Path("/usr/include/hip/hip_runtime_api.h"), "cuda": CUDA_HEADERS / "cuda.h"}
FLAGS = {"hip": ["-D__HIP_PLATFORM_AMD__"], "cuda": ["-DWITH_CUDA", "-isystem", CUDA_HEADERS]}
ATTRIBUTES = {
    "its_context": "CONTEXT",
    "its_type": "MEMORY_TYPE",
    "its_buffer_id": "BUFFER_ID",
    "is_managed": "IS_MANAGED",
    "its_device": "DEVICE_ORDINAL",
    "its_range_start": "RANGE_START_ADDR",
    "its_range_size": "RANGE_SIZE",
    "its_handle_types": "ALLOWED_HANDLE_TYPES",
    "its_pool": "MEMPOOL_HANDLE",
}
EQUALS = {
    "hip": {
        **{ours: f"HIP_POINTER_ATTRIBUTE_{theirs}" for ours, theirs in ATTRIBUTES.items()},
        "suits_legacy_handles": "HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE",
        "invalid_value": "hipErrorInvalidValue",
        "invalid_context": "hipErrorInvalidContext",
        "on_device": "hipMemLocationTypeDevice",
        "read_and_write": "hipMemAccessFlagsProtReadWrite",
        "posix_descriptor": "hipMemHandleTypePosixFileDescriptor",
        "device_type": "hipMemoryTypeDevice + (HIP_VERSION_MAJOR < 6)",
        "sizeof(LegacyHandle)": "sizeof(hipIpcMemHandle_t)",
        "sizeof(Access)": "sizeof(hipMemAccessDesc)",
        "sizeof(hip::PointerAttributes)": "sizeof(hipPointerAttribute_t)",
        "offsetof(hip::PointerAttributes, device)": "offsetof(hipPointerAttribute_t, device)",
        "offsetof(hip::PointerAttributes, is_managed)": "offsetof(hipPointerAttribute_t, isManaged)",
        "hsa::invalid_argument": "HSA_STATUS_ERROR_INVALID_ARGUMENT",
        "hsa::invalid_agent": "HSA_STATUS_ERROR_INVALID_AGENT",
        "hsa::unknown_pointer": "HSA_EXT_POINTER_TYPE_UNKNOWN",
        "offsetof(hsa::PointerInfo, start)": "offsetof(hsa_amd_pointer_info_t, agentBaseAddress)",
        "offsetof(hsa::PointerInfo, size)": "offsetof(hsa_amd_pointer_info_t, sizeInBytes)",
    },
    "cuda": {
        **{ours: f"CU_POINTER_ATTRIBUTE_{theirs}" for ours, theirs in ATTRIBUTES.items()},
        "suits_legacy_handles": "CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE",
        "its_mapping_start": "CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR",
        "its_mapping_size": "CU_POINTER_ATTRIBUTE_MAPPING_SIZE",
        "lazy_peer_access": "CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS",
        "sizeof(LegacyHandle)": "sizeof(CUipcMemHandle)",
        "sizeof(Access)": "sizeof(CUmemAccessDesc)",
        "sizeof(AllocationProperties)": "sizeof(CUmemAllocationProp)",
        "offsetof(AllocationProperties, handle_types)": "offsetof(CUmemAllocationProp, requestedHandleTypes)",
        "offsetof(AllocationProperties, location)": "offsetof(CUmemAllocationProp, location)",
    },
}


@pytest.fixture(params=HEADERS)
def vendor(request):
    return request.param if HEADERS[request.param].exists() else missing(HEADERS[request.param].name)


def test_our_declarations_are_the_vendors(vendor, tmp_path):
    lines = [
        f'#include "{one}"'
        for one in [HEADERS[vendor], *["hsa/hsa_ext_amd.h"] * (vendor == "hip"), "host/memory_api.hpp"]
    ]
    lines += ["using namespace keel::host; using namespace memory;"]
    lines += [f"static_assert({ours} == {theirs});" for ours, theirs in EQUALS[vendor].items()]
    write(tmp_path, {"check.cpp": "\n".join(lines)})
    tool("c++", "-std=c++20", "-fsyntax-only", "-I", PROJECT / "src", *FLAGS[vendor], tmp_path / "check.cpp")


@pytest.mark.skipif(SANITIZED, reason="about the release build")
def test_the_example(vendor, tmp_path):
    runtime, example = hip_stand_in() if vendor == "hip" else cuda_stand_in(), tmp_path / "share"
    libraries = [runtime, BUILD / "lib/libgpukeel.so", f"-Wl,-rpath,{runtime.parent}:{BUILD / 'lib'}"]
    tool(
        "c++",
        "-std=c++17",
        "-Wall",
        "-Werror",
        "-I",
        PROJECT / "include",
        *FLAGS[vendor],
        PROJECT / "examples/share.cpp",
        *libraries,
        "-o",
        example,
    )

    def outcome(*command):
        return subprocess.run(
            command, capture_output=True, text=True, env=environment(), timeout=60, check=False
        )

    for done in (outcome(example), outcome(*BRIDGE, example, "legacy")):
        assert (done.returncode, done.stdout, done.stderr) == (
            0,
            "the owner's data arrived\nthe importer's data arrived\n",
            "",
        )
    refused = outcome(*GUARD, example, "legacy")
    assert refused.returncode == 1 and "VMM" in refused.stderr and "gave 1" in refused.stderr
    assert "only under gpukeel guard" in outcome(example, "legacy").stderr

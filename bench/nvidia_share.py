"""On a machine with an NVIDIA GPU, nvcc and PyTorch: runs unmodified programs that export VMM memory by a legacy
handle, bare, under the guard and under the bridge.

usage: nvidia_share.py BUILD_FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]

# What a memory saver does: cudaMalloc gives VMM memory, in chunks and with no handle type.
SAVER = """
#include <cuda.h>
extern "C" int SAVER_MALLOC(void** pointer, size_t size) {
  const size_t chunk = 2 << 20;
  size = (size + chunk - 1) / chunk * chunk;
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr start;
  if (cuMemAddressReserve(&start, size, 0, 0, 0)) return 2;
  for (size_t at = 0; at < size; at += chunk) {
    CUmemGenericAllocationHandle physical;
    if (cuMemCreate(&physical, chunk, &properties, 0) || cuMemMap(start + at, chunk, 0, physical, 0)) return 2;
    cuMemRelease(physical);
  }
  *pointer = (void*)start;
  return cuMemSetAccess(start, size, &access, 1) ? 2 : 0;
}
"""

# nvcc links CUDA's runtime statically, so that no symbol of it can be hooked.
KERNELS = """
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
const int count = 5 << 20;
__global__ void step(int* numbers, int from) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (from > 0 && numbers[i] != i + from) __trap();
  numbers[i] = i + from + 1;
}
int run(void* numbers, int from) { return step<<<count / 256, 256>>>((int*)numbers, from), cudaDeviceSynchronize(); }
int main() {
  int ends[2], status = 1;
  cudaIpcMemHandle_t handle;
  void* numbers;
  if (pipe(ends) == 0 && fork() == 0) {
    close(ends[1]);
    return read(ends[0], &handle, 64) != 64 || cudaIpcOpenMemHandle(&numbers, handle, 1) || run(numbers, 1) || cudaIpcCloseMemHandle(numbers);
  }
  if (cudaFree(0) || SAVER_MALLOC(&numbers, count * 4) || run(numbers, 0) || cudaIpcGetMemHandle(&handle, numbers)) return 1;
  return write(ends[1], &handle, 64) != 64 || wait(&status) < 0 || status || run(numbers, 2);
}
"""

TORCH = """
import torch, torch.multiprocessing as mp
def add(numbers):
    assert torch.equal(numbers.cpu(), torch.arange(1000, 5 << 20))
    numbers += 7
    torch.cuda.synchronize()
if __name__ == "__main__":
    numbers = torch.arange(5 << 20, device="cuda")[1000:]
    worker = mp.get_context("spawn").Process(target=add, args=[numbers])
    worker.start()
    worker.join()
    assert worker.exitcode == 0 and torch.equal(numbers.cpu(), torch.arange(1000, 5 << 20) + 7)
"""


def behaves(name: str, command: list[str], works: bool, says_vmm: bool) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    right = (done.returncode == 0, "given VMM memory" in done.stderr) == (works, says_vmm)
    print(
        "ok   " if right else "WRONG",
        name,
        "works" if done.returncode == 0 else "fails",
        "" if right else done.stderr[-1500:],
        flush=True,
    )
    return right


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    guard = [str(build / "bin/gpukeel"), "guard"]
    with tempfile.TemporaryDirectory() as name:

        def compiled(file: str, source: str, *flags: str) -> str:
            Path(name, file).write_text(source)
            subprocess.run(
                ["nvcc", "-arch=native", file, *flags, "-lcuda", "-o", file + ".out"], cwd=name, check=True
            )
            return f"{name}/{file}.out"

        saver = compiled(
            "saver.cpp", SAVER, "-DSAVER_MALLOC=cudaMalloc", "-shared", "-Xcompiler=-fPIC", "-cudart=none"
        )
        library = [f"-I{PROJECT}/include", f"-L{build}/lib", "-lgpukeel", f"-Xlinker=-rpath,{build}/lib"]
        example = compiled("share.cpp", (PROJECT / "examples/share.cpp").read_text(), "-DWITH_CUDA", *library)
        Path(name, "tensors.py").write_text(TORCH)
        torch = [sys.executable, f"{name}/tensors.py"]
        results = [
            behaves("the example", [example], True, False),
            behaves(
                "the example's legacy calls, bridged",
                [*guard, "--bridge", "--", example, "legacy"],
                True,
                False,
            ),
            behaves("PyTorch on plain memory, guarded", [*guard, "--", *torch], True, False),
        ]
        for what, command in [
            ("static runtime", [compiled("kernels.cu", SAVER + KERNELS)]),
            ("PyTorch with a saver", ["env", f"LD_PRELOAD={saver}", *torch]),
        ]:
            results += [
                behaves(f"{what}, bare", command, False, False),
                behaves(f"{what}, guarded", [*guard, "--", *command], False, True),
                behaves(f"{what}, bridged", [*guard, "--bridge", "--", *command], True, False),
            ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

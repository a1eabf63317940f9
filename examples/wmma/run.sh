#!/usr/bin/env bash
# Builds benchmark.cpp for this machine's GPU, and runs it.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage() {
  cat <<'TEXT'
usage: run.sh [TARGET] [SIZE] [COMPILER FLAGS]
  TARGET  gfx906, sm_86 and so on, or host for the model; by default this machine's GPUs
  SIZE    the side of the matrices, a multiple of 128 (4096)
AMD needs clang 19 or later with lld, and libamdhip64.so; CLANG and ROCM_PATH say where. NVIDIA needs nvcc.
HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES chooses among several GPUs.
TEXT
}

fail() {
  echo "run.sh: $*" >&2
  exit 2
}

amd_targets() {
  local major minor step version
  if [[ ${HSA_OVERRIDE_GFX_VERSION:-} =~ ^([0-9]+)\.([0-9]+)\.([0-9]+)$ ]]; then
    major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]} step=${BASH_REMATCH[3]}
    printf 'gfx%d%x%x\n' "$major" "$minor" "$step"
    return
  fi
  { cat "${GPUKEEL_ROOT:-}"/sys/class/kfd/kfd/topology/nodes/*/properties 2>/dev/null || true; } |
    awk '$1 == "gfx_target_version" && $2 >= 90000 { print $2 }' | sort -u | while read -r version; do
    printf 'gfx%d%x%x\n' $((version / 10000)) $((version / 100 % 100)) $((version % 100))
  done
}

find_clang() {
  local name major names=("${ROCM_PATH:-/opt/rocm}/llvm/bin/clang++" amdclang++ clang++-{22,21,20,19} clang++)
  [[ -z ${CLANG:-} ]] || names=("$CLANG")
  for name in "${names[@]}"; do
    major=$("$name" -dumpversion 2>/dev/null) || continue
    ((${major%%.*} >= 19)) && echo "$name" && return
  done
  fail "${CLANG:-clang} is missing or older than 19; on Debian: apt install clang-19 lld-19 clang-tools-19"
}

find_hip() {
  local folder library folders
  IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}"
  for folder in "${ROCM_PATH:-/opt/rocm}/lib" "${folders[@]}" /usr/lib/*-linux-gnu /usr/lib64 /usr/lib; do
    for library in "$folder"/libamdhip64.so{,.?}; do
      [[ -e $library ]] && echo "$library" && return
    done
  done
  fail "libamdhip64.so was not found; set ROCM_PATH"
}

target='' size=() flags=()
for word; do
  case $word in
    -h | --help) usage && exit ;;
    gfx* | sm_* | host) target=$word ;;
    [0-9]*) size=("$word") ;;
    -*) flags+=("$word") ;;
    *) fail "\"$word\" is not a target, a size or a flag; see --help" ;;
  esac
done
[[ $target ]] || target=$(amd_targets | paste -sd,)
[[ $target || ! -e /dev/nvidiactl ]] || target=native
[[ $target ]] || fail "no GPU was found; name a target, or host"

# From the project's folder, or from an installed share/doc/gpukeel.
for include in "$here"/../../include "$here"/../../../../../include; do
  [[ -e $include/gpukeel/wmma ]] && break
done
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
common=(-std=c++17 "-I$include" "${flags[@]}" "$here/benchmark.cpp" -o "$folder/benchmark" -ldl)
echo "building for $target" >&2
case $target in
  host) "${CXX:-c++}" -O1 "${common[@]}" ;;
  gfx*)
    clang=$(find_clang)
    hip=$(find_hip)
    "$clang" -x hip -O3 -nogpuinc -nogpulib -no-hip-rt "--offload-arch=$target" -include gpukeel/wmma/keywords.hpp \
      "${common[@]}" -x none "$hip" -Xlinker -rpath -Xlinker "$(dirname "$hip")" -Wl,--allow-shlib-undefined
    ;;
  *)
    command -v nvcc >/dev/null || fail "nvcc is not on the PATH"
    nvcc -x cu -O3 "-arch=$target" "${common[@]}"
    ;;
esac
"$folder/benchmark" "${size[@]}"

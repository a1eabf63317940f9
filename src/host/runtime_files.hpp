// What HIP and CUDA say about their devices, as files of text, so that snapshots hold it like anything else:
//
//   runtime/hip, runtime/cuda    asked in a child process, under this one's variables
//   runtime/NAME-all             the same without the variables that hide or disguise GPUs
//   runtime/NAME-here            asked in this process, if it has loaded the runtime; else as the first
//
// Each line is a key and a value. "device" and "agent" begin a record. In place of all else, "failure" says
// why a runtime that is installed did not answer. Without one, the errno is ELIBACC. "masks" is "set" or
// "changed" where this process has loaded the runtime, and may have started it under variables that hide
// GPUs.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace keel::host {

inline bool is_runtime_file(std::string_view path) { return path.starts_with("runtime/"); }
OrErrno<std::string> read_runtime_file(std::string_view path);

// Loads "hip" or "cuda" for good, so only for a child process. Gives what `work` makes of dlopen's handle, a
// "failure" line, or nothing if it is not installed.
std::string with_runtime(std::string_view name, std::function<std::string(void*)> work);

}  // namespace keel::host

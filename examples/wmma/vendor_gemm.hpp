// The same product by rocBLAS or cuBLAS, if the library is installed.
#pragma once

#include <dlfcn.h>

#include <functional>

#include "runtime.hpp"

namespace example {

using VendorGemm = std::function<void(const void* a, const void* b, float* c, int m, int n, int k)>;

#if defined(__CUDACC__) && !defined(__HIP__)
constexpr const char* vendor_name = "cuBLAS";
#else
constexpr const char* vendor_name = "rocBLAS";
#endif

inline void* open_library(const std::string& name, int newest, int oldest) {
  void* library = ::dlopen(name.c_str(), RTLD_NOW);
  for (int version = newest; library == nullptr && version >= oldest; --version) {
    library = ::dlopen((name + '.' + std::to_string(version)).c_str(), RTLD_NOW);
  }
  return library;
}

template <class... Arguments>
void call(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library, name));
  if (function == nullptr) throw std::runtime_error(std::string(vendor_name) + " lacks " + name);
  const int status = function(arguments...);
  if (status != 0) throw std::runtime_error(std::string(name) + " gave status " + std::to_string(status));
}

// Both libraries go by columns, so they are asked for the transpose: transpose(b) x transpose(a).
inline VendorGemm find_vendor_gemm() {
  static const float one = 1, zero = 0;
  void* handle = nullptr;
#if defined(__CUDACC__) && !defined(__HIP__)
  void* const library = open_library("libcublas.so", 14, 11);
  if (library == nullptr) return {};
  call(library, "cublasCreate_v2", &handle);
  return [=](const void* a, const void* b, float* c, int m, int n, int k) {
    constexpr int as_it_is = 0, transposed = 1, halves = 2, floats = 0, sums_in_f32 = 68, any_algorithm = -1;
    call(library, "cublasGemmEx", handle, transposed, as_it_is, n, m, k, &one, b, halves, k, a, halves, k,
         &zero, c, floats, n, sums_in_f32, any_algorithm);
  };
#else
  void* const library = on_gpu ? open_library("librocblas.so", 6, 0) : nullptr;
  if (library == nullptr) return {};
  call(library, "rocblas_create_handle", &handle);
  return [=](const void* a, const void* b, float* c, int m, int n, int k) {
    constexpr int as_it_is = 111, transposed = 112, halves = 150, floats = 151, any_algorithm = 0;
    call(library, "rocblas_gemm_ex", handle, transposed, as_it_is, n, m, k, &one, b, halves, k, a, halves, k,
         &zero, c, floats, n, c, floats, n, floats, any_algorithm, 0, 0U);
  };
#endif
}

}  // namespace example

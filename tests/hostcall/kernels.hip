// Each kernel's name begins with the use that gpukeel must find in it.
#ifdef WITHOUT_HEADERS  // Debian's HIP headers are too old for newer compilers and targets.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
using U = unsigned long;
struct dim3 {
  unsigned x, y, z;
};
extern "C" {
int hipLaunchKernel(const void*, dim3, dim3, void**, U, void*);
__device__ int printf(const char*, ...);
__device__ U __ockl_fprintf_stderr_begin();
__device__ U __ockl_fprintf_append_string_n(U, const char*, U, unsigned);
__device__ U __ockl_fprintf_append_args(U, unsigned, U, U, U, U, U, U, U, unsigned);
__device__ void* __ockl_dm_alloc(U);
__device__ void __ockl_dm_dealloc(void*);
}
__device__ inline void* malloc(U size) { return __ockl_dm_alloc(size); }
__device__ inline void free(void* memory) { __ockl_dm_dealloc(memory); }
__device__ inline U say(U message, const char* text, bool last) {
  U size = 1;
  while (text[size - 1] != 0) ++size;
  return __ockl_fprintf_append_string_n(message, text, size, last);
}
#ifdef INLINE_ASSERT
__attribute__((always_inline)) static
#else
extern "C" __attribute__((noinline))
#endif
    __device__ void
    __assert_fail(const char* what, const char* file, unsigned line, const char* function) {
  const char format[] = "%s:%u: %s: Device-side assertion `%s' failed.\n";
  U message = say(say(__ockl_fprintf_stderr_begin(), format, false), file, false);
  message = __ockl_fprintf_append_args(message, 1, line, 0, 0, 0, 0, 0, 0, 0);
  say(say(message, function, false), what, true);
  __builtin_trap();
}
#define assert(condition) ((condition) ? void() : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#else
#include <hip/hip_runtime.h>

#include <cassert>
#endif

#define KERNEL extern "C" __global__ void
#define HELPER __device__ __attribute__((noinline))
#define LANE __builtin_amdgcn_workitem_id_x()

HELPER int twice(int x) { return 2 * x; }
HELPER int thrice(int x) { return 3 * x; }
HELPER int tail(int x) { return twice(x + 1); }
HELPER int recurse(int x) { return x < 2 ? x : recurse(x - 1) + recurse(x - 2); }
HELPER int checked(int x) {
  assert(x > 0);
  return x;
}
HELPER int loud(int x) {
  printf("%d\n", x);
  return x;
}
HELPER int loud_tail(int x) { return loud(x + 1); }
HELPER int pong(int x);
HELPER int ping(int x) { return x > 0 ? pong(x - 1) + 1 : 0; }
HELPER int pong(int x) { return x == 7 ? loud(x) : ping(x) * 2; }
// The next function in the file is what a walk would run into, if it took this for one that returns.
[[noreturn]] HELPER void stop() { __builtin_trap(); }
HELPER void stop_unless(int x) {
  if (x == 0) stop();
}

KERNEL never_plain(int* p) { p[LANE] += 1; }
KERNEL never_empty() {}
KERNEL never_calls(int* p) { p[LANE] = tail(p[1]) + recurse(p[2]); }
KERNEL never_repeats(int* p) { p[0] = twice(p[1]) + thrice(p[2]) + twice(p[3]) + thrice(p[4]) + twice(p[5]); }
KERNEL never_loops(int* p) {
  for (int i = 0; i < p[0]; ++i) p[i] = p[i] > 0 ? twice(i) : thrice(i);
}
KERNEL never_traps(int* p) {
  stop_unless(p[LANE]);
  if (p[1] == 0) __builtin_trap();
}
KERNEL never_large_frame(int* p) {
  volatile int own[3000];
  own[p[0]] = twice(p[1]) + twice(p[2]);
}

KERNEL assert_uniform(int* p) {
  assert(p[0] > 0);
  p[1] = 2;
}
KERNEL assert_divergent(int* p) {
  assert(p[LANE] > 0);
  p[LANE] = twice(p[1]);
  assert(p[2] != 3);
}
KERNEL assert_in_loop(int* p) {
  for (int i = 0; i < p[LANE]; ++i) {
    assert(p[i] != 1);
    p[i] = twice(i);
  }
}
KERNEL assert_in_helper(int* p) { p[LANE] = checked(p[1]) + checked(p[2]); }

KERNEL printf_plain(int x) { printf("x=%d\n", x); }
KERNEL printf_in_helper(int* p) { p[LANE] = loud_tail(p[1]); }
KERNEL printf_in_recursion(int* p) { p[LANE] = ping(p[1]); }
KERNEL printf_and_assert(int* p) {
  assert(p[LANE] > 0);
  if (p[1] == 1) printf("one\n");
  assert(p[2] > 0);
}
KERNEL printf_then_trap(int* p) {
  if (p[LANE] == 0) {
    printf("zero\n");
    __builtin_trap();
  }
}
KERNEL printf_then_assert(int* p) {
  if (p[0] == 0) {
    printf("zero\n");
    assert(false);
  }
}
KERNEL printf_call_then_assert(int* p) {
  if (p[0] == 0) {
    loud(p[1]);
    assert(false);
  }
}
KERNEL printf_or_not(int* p) { p[0] = p[1] > 0 ? twice(p[2]) : loud(p[2]); }

KERNEL malloc_plain(int** p) { *p = static_cast<int*>(malloc(64)); }
KERNEL malloc_free(int** p) { free(*p); }

extern "C" __device__ void __ockl_sanitizer_report(long, long, long, long, long, long, long, long);
extern "C" __device__ long __attribute__((vector_size(16))) __ockl_call_host_function(long, long, long, long,
                                                                                      long, long, long, long);
KERNEL sanitizer_report(long x) { __ockl_sanitizer_report(x, 0, 0, 0, 0, 0, 0, 0); }
KERNEL other_host_function(long x) { __ockl_call_host_function(x, 0, 0, 0, 0, 0, 0, 0); }

struct Shape {
  __device__ virtual int area() const = 0;
};
__device__ int (*variable)(int) = twice;
KERNEL undecidable_argument(int* p, int (*f)(int)) { p[0] = twice(p[1]) + f(p[2]); }
KERNEL undecidable_variable(int* p) { p[0] = variable(p[1]); }
KERNEL undecidable_virtual(int* p, Shape** shapes) {
  assert(p[0] > 0);
  p[LANE] = shapes[LANE]->area();
}
KERNEL undecidable_choice(int* p, int (*f)(int)) { p[0] = (p[1] > 0 ? f : twice)(p[2]); }

// A workgroup on the host. Each thread is a fiber, which runs until it needs the others.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// Present under AddressSanitizer, which must be told of a change of stack.
extern "C" __attribute__((weak)) void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" __attribute__((weak)) void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
extern "C" __attribute__((weak)) void __asan_unpoison_memory_region(const volatile void*, std::size_t);

namespace gpukeel::wmma {

struct dim3 {
  std::uint32_t x, y, z;

  constexpr dim3(std::uint32_t first = 1, std::uint32_t second = 1, std::uint32_t third = 1)
      : x(first), y(second), z(third) {}
};

// The kernel did what a GPU would not have done right.
struct kernel_error : std::runtime_error {
  explicit kernel_error(const std::string& cause) : std::runtime_error("gpukeel/wmma: " + cause) {}
};

namespace fibers {

// Those of the kernel's thread that is running.
inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

// Runs once for a wave, when all its lanes have asked for it, with what each of them brought.
using Collective = void (*)(void* const* lanes);

class Workgroup {
 public:
  static constexpr std::size_t stack_bytes = 1 << 20;

  Workgroup(dim3 grid, dim3 block, std::uint32_t lanes, std::function<void()> kernel)
      : lanes_(lanes), kernel_(std::move(kernel)), threads_(std::size_t{block.x} * block.y * block.z) {
    if (running() != nullptr) throw kernel_error("a kernel may not launch another");
    stacks_ = static_cast<char*>(::mmap(nullptr, threads_.size() * stack_bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0));
    if (stacks_ == MAP_FAILED) throw kernel_error("there is no memory for the threads' stacks");
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    for (std::size_t i = 0; i < threads_.size(); ++i) ::mprotect(stacks_ + i * stack_bytes, page, PROT_NONE);
    running() = this;
    gridDim = grid;
    blockDim = block;
  }
  Workgroup(const Workgroup&) = delete;
  Workgroup& operator=(const Workgroup&) = delete;
  ~Workgroup() {
    running() = nullptr;
    // Threads that were left after an error still have their frames marked.
    if (failed_ && __asan_unpoison_memory_region != nullptr) {
      __asan_unpoison_memory_region(stacks_, threads_.size() * stack_bytes);
    }
    ::munmap(stacks_, threads_.size() * stack_bytes);
  }

  static Workgroup& current() {
    if (running() == nullptr) throw kernel_error("on the host, device code runs only inside launch()");
    return *running();
  }

  // One wave after another, each as far as it gets: a missing barrier then gives a wrong result.
  void run() {
    for (std::size_t i = 0; i < threads_.size(); ++i) prepare(i);
    failed_ = true;
    for (bool at_barrier = true; at_barrier;) {
      at_barrier = false;
      for (std::size_t first = 0; first < threads_.size(); first += lanes_) at_barrier |= run_wave(first);
    }
    failed_ = false;
  }

  // These are for the kernel's threads.
  std::uint32_t thread() const { return current_; }
  void barrier() { meet(nullptr, nullptr); }
  void meet(Collective collective, void* brought) {
    Thread& self = threads_[current_];
    self.collective = collective;
    self.brought = brought;
    void* frames = nullptr;
    leave(&frames, home_stack_, home_bytes_);
    ::swapcontext(&self.context, &home_);
    arrive(frames, nullptr, nullptr);
  }

 private:
  struct Thread {
    ucontext_t context{};
    Collective collective = nullptr;  // What it waits for. Null for the barrier.
    void* brought = nullptr;
    bool ended = false;
  };

  static Workgroup*& running() {
    thread_local Workgroup* group = nullptr;
    return group;
  }

  static void leave(void** frames, const void* stack, std::size_t bytes) {
    if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(frames, stack, bytes);
  }
  static void arrive(void* frames, const void** stack, std::size_t* bytes) {
    if (__sanitizer_finish_switch_fiber != nullptr) __sanitizer_finish_switch_fiber(frames, stack, bytes);
  }

  static void thread_main() {
    Workgroup& group = *running();
    arrive(nullptr, &group.home_stack_, &group.home_bytes_);
    try {
      group.kernel_();
    } catch (...) {
      group.failure_ = std::current_exception();
    }
    Thread& self = group.threads_[group.current_];
    self.collective = nullptr;
    self.ended = true;
    leave(nullptr, group.home_stack_, group.home_bytes_);
  }

  void prepare(std::size_t index) {
    Thread& thread = threads_[index];
    thread.ended = false;
    ::getcontext(&thread.context);
    thread.context.uc_stack.ss_sp = stacks_ + index * stack_bytes;
    thread.context.uc_stack.ss_size = stack_bytes;
    thread.context.uc_link = &home_;
    ::makecontext(&thread.context, thread_main, 0);
    thread.context.uc_stack = {};  // Or AddressSanitizer would clear the whole stack's shadow at each switch.
  }

  void resume(std::size_t index) {
    current_ = static_cast<std::uint32_t>(index);
    threadIdx = {current_ % blockDim.x, current_ / blockDim.x % blockDim.y,
                 current_ / blockDim.x / blockDim.y};
    void* frames = nullptr;
    leave(&frames, stacks_ + index * stack_bytes, stack_bytes);
    ::swapcontext(&home_, &threads_[index].context);
    arrive(frames, nullptr, nullptr);
    if (failure_) std::rethrow_exception(failure_);
  }

  // True if a lane waits at the barrier.
  bool run_wave(std::size_t first) {
    for (;;) {
      Collective wanted = nullptr;
      bool alive = false;
      std::uint32_t present = 0;
      void* brought[64]{};
      for (std::size_t i = first; i < first + lanes_ && i < threads_.size(); ++i) {
        if (!threads_[i].ended) resume(i);
        alive |= !threads_[i].ended;
        if (wanted == nullptr) wanted = threads_[i].collective;
        if (wanted != nullptr && threads_[i].collective == wanted) brought[present++] = threads_[i].brought;
      }
      if (wanted == nullptr) return alive;
      if (present != lanes_) {
        throw kernel_error("only " + std::to_string(present) + " of the " + std::to_string(lanes_) +
                           " lanes of wave " + std::to_string(first / lanes_) +
                           " reached a call that needs them all");
      }
      wanted(brought);
    }
  }

  std::uint32_t lanes_, current_ = 0;
  std::function<void()> kernel_;
  std::vector<Thread> threads_;
  char* stacks_ = nullptr;
  ucontext_t home_{};
  const void* home_stack_ = nullptr;
  std::size_t home_bytes_ = 0;
  std::exception_ptr failure_;
  bool failed_ = false;
};

}  // namespace fibers
}  // namespace gpukeel::wmma

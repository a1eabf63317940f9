#include "host/runtime_trial.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/strings.hpp"
#include "host/child_call.hpp"
#include "host/runtime_api.hpp"
#include "host/runtime_files.hpp"
#include "host/symbols.hpp"

namespace keel::host {
namespace {

constexpr std::size_t trial_words = std::size_t{1} << 18U, trial_bytes = trial_words * sizeof(std::uint32_t);
constexpr int most_trial_devices = 128;
constexpr std::size_t journal_room = std::size_t{4} << 20U;

// The child writes "KIND DEVICE PEER " as a step begins, and its failure and a line feed as it ends. The
// memory is shared, so the parent sees how far a child came that never returns.
class Trial {
 public:
  Trial(void* library, bool is_hip, char* journal) : library_(library), is_hip_(is_hip), journal_(journal) {}

  void run(bool share) {
    int count = 0;
    if (!step(TrialStep::Kind::start, 0, 0, [&] { return start(count); })) return;
    devices_.resize(static_cast<std::size_t>(std::min(count, most_trial_devices)));
    std::vector<int> working;
    for (int i = 0; i < std::ssize(devices_); ++i) {
      const auto round_trip = [&] {
        return allocate(i) && fill(i, pattern(i, i)) && holds(i, pattern(i, i));
      };
      if (step(TrialStep::Kind::device, i, i, round_trip)) working.push_back(i);
    }
    for (const int from : working) {
      for (const int to : working) {
        if (from != to) step(TrialStep::Kind::pair, from, to, [&] { return copy_between(from, to); });
      }
    }
    if (!share || !is_hip_ || working.empty()) return;
    step(TrialStep::Kind::share, working[0], working[0], [&] {
      std::array<char, 64> handle{};
      return choose(working[0]) && call("hipIpcGetMemHandle", handle.data(), at(working[0]).memory);
    });
  }

 private:
  struct Device {
    int handle = 0;
    void* context = nullptr;
    void* memory = nullptr;
  };
  using Words = std::vector<std::uint32_t>;

  Device& at(int ordinal) { return devices_[static_cast<std::size_t>(ordinal)]; }

  void note(std::string_view text) { used_ += text.copy(journal_ + used_, journal_room - 1 - used_); }

  template <class Work>
  bool step(TrialStep::Kind kind, int device, int peer, Work work) {
    note(formatted("{} {} {} ", static_cast<char>(kind), device, peer));
    const bool worked = work();
    note("\n");
    return worked;
  }

  std::string name_of_status(int status) const {
    const char* name = nullptr;
    if (!is_hip_) {
      call_by_name(library_, "cuGetErrorName", status, &name);
    } else if (void* function = ::dlsym(library_, "hipGetErrorName")) {
      name = reinterpret_cast<const char* (*)(int)>(function)(status);
    }
    return name != nullptr ? name : formatted("error {}", status);
  }

  template <class... Args>
  bool call(const char* name, Args... arguments) {
    const int status = call_by_name(library_, name, arguments...);
    if (status == -1) note(formatted("the runtime has no {}", name));
    if (status != -1 && status != 0) note(formatted("{} gave {}", name, name_of_status(status)));
    return status == 0;
  }

  bool start(int& count) {
    if (is_hip_ ? !call("hipGetDeviceCount", &count)
                : !call("cuInit", 0U) || !call("cuDeviceGetCount", &count)) {
      return false;
    }
    if (count <= 0) note("no GPU was found");
    return count > 0;
  }

  bool choose(int device) {
    return is_hip_ ? call("hipSetDevice", device) : call("cuCtxSetCurrent", at(device).context);
  }

  bool allocate(int ordinal) {
    Device& device = at(ordinal);
    if (!is_hip_ && (!call("cuDeviceGet", &device.handle, ordinal) ||
                     !call("cuDevicePrimaryCtxRetain", &device.context, device.handle))) {
      return false;
    }
    return choose(ordinal) && call(is_hip_ ? "hipMalloc" : "cuMemAlloc_v2", &device.memory, trial_bytes);
  }

  // Different for every step and every word, so that a copy that never happened shows.
  static Words pattern(int from, int to) {
    Words words(trial_words);
    auto state = static_cast<std::uint32_t>(from * most_trial_devices + to + 1);
    for (std::uint32_t& word : words) word = state = state * 1664525U + 1013904223U;
    return words;
  }

  bool fill(int device, const Words& words) {
    if (!choose(device)) return false;
    return is_hip_ ? call("hipMemcpy", at(device).memory, words.data(), trial_bytes, hip::host_to_device)
                   : call("cuMemcpyHtoD_v2", at(device).memory, words.data(), trial_bytes);
  }

  bool holds(int device, const Words& wanted) {
    Words words(trial_words);
    if (!choose(device) ||
        !(is_hip_ ? call("hipMemcpy", words.data(), at(device).memory, trial_bytes, hip::device_to_host)
                  : call("cuMemcpyDtoH_v2", words.data(), at(device).memory, trial_bytes))) {
      return false;
    }
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < words.size(); ++i) wrong += words[i] != wanted[i] ? 1U : 0U;
    if (wrong > 0) note(formatted("{} of {} words came back changed", wrong, words.size()));
    return wrong == 0;
  }

  // Peer access is turned on where it can be, as collective libraries do. Without it the copy goes by the
  // CPU.
  bool copy_between(int from, int to) {
    const Words words = pattern(from, to);
    if (!fill(from, words)) return false;
    if (is_hip_) {
      call_by_name(library_, "hipDeviceEnablePeerAccess", to, 0U);
      return call("hipMemcpyPeer", at(to).memory, to, at(from).memory, from, trial_bytes) &&
             call("hipDeviceSynchronize") && holds(to, words);
    }
    call_by_name(library_, "cuCtxEnablePeerAccess", at(to).context, 0U);
    return call("cuMemcpyPeer", at(to).memory, at(to).context, at(from).memory, at(from).context,
                trial_bytes) &&
           call("cuCtxSynchronize") && holds(to, words);
  }

  void* library_;
  bool is_hip_;
  char* journal_;
  std::size_t used_ = 0;
  std::vector<Device> devices_;
};

std::vector<TrialStep> steps_in(std::string_view journal) {
  std::vector<TrialStep> steps;
  for (std::string_view line : split(journal, '\n')) {
    TrialStep& step = steps.emplace_back();
    step.kind = static_cast<TrialStep::Kind>(line[0]);
    take_word(line);
    step.device = static_cast<int>(parse_unsigned(take_word(line)).value_or(0));
    step.peer = static_cast<int>(parse_unsigned(take_word(line)).value_or(0));
    if (!trim(line).empty()) step.failure = trim(line);
  }
  return steps;
}

}  // namespace

std::vector<TrialStep> try_runtime(std::string_view name, bool share, std::chrono::milliseconds limit) {
  const auto failed_start = [](std::string_view why) {
    return std::vector<TrialStep>{{TrialStep::Kind::start, 0, 0, std::string(why)}};
  };
  void* const room = ::mmap(nullptr, journal_room, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return failed_start(describe_errno(errno));
  const std::unique_ptr<char, void (*)(char*)> journal(static_cast<char*>(room),
                                                       [](char* start) { ::munmap(start, journal_room); });
  const auto answer = call_in_child(
      [&] {
        return with_runtime(name, [&](void* library) {
          Trial(library, name == "hip", journal.get()).run(share);
          return std::string("done");
        });
      },
      limit);
  std::vector<TrialStep> steps = steps_in(journal.get());
  if (answer && *answer) {
    std::string_view text = **answer;
    return take_word(text) == "failure" ? failed_start(trim(text)) : steps;
  }
  if (steps.empty()) steps.emplace_back();
  steps.back().failure =
      answer ? answer->error().message
      : answer.error() == ETIMEDOUT
          ? formatted("it hangs: no end within {:g} s", std::chrono::duration<double>(limit).count())
          : describe_errno(answer.error());
  return steps;
}

}  // namespace keel::host

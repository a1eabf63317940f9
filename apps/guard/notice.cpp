#include "guard/notice.hpp"

namespace keel::guard {

namespace {

// glibc passes these to constructors.
__attribute__((constructor)) void read_settings(int /*count*/, char** /*words*/, char** variables) {
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    const char* value = after(*variables, "GPUKEEL_GUARD=");
    if (value == nullptr) continue;
    const char* rest = after(value, "bridge");
    settings.bridge = rest != nullptr && (*rest == '\0' || *rest == ',');
    while (*value != '\0' && *value != ',') ++value;
    settings.json = equals(value, ",json");
  }
}

// Written in one piece, so that those of several ranks do not mix.
class Notice {
 public:
  explicit Notice(const char* id) {
    if (settings.json) {
      *this << R"({"schema": 1, "id": ")" << id << R"(", "pid": )";
      number(static_cast<Address>(system_call(SYS_getpid)), 10) << R"(, "message": ")";
    } else {
      *this << "gpukeel guard, process ";
      number(static_cast<Address>(system_call(SYS_getpid)), 10) << ": ";
    }
  }
  Notice(const Notice&) = delete;
  Notice& operator=(const Notice&) = delete;
  ~Notice() {
    for (const char* end = settings.json ? "\"}\n" : "\n"; *end != '\0'; ++end) text_[size_++] = *end;
    system_call(SYS_write, 2, address_of(text_), size_);
  }

  Notice& operator<<(const char* words) {
    for (; *words != '\0'; ++words) put(*words);
    return *this;
  }

  Notice& next_line() { return *this << (settings.json ? " " : "\n  "); }

  // For what is not our own text.
  Notice& foreign(const char* words) {
    constexpr unsigned longest = 400;
    for (unsigned i = 0; i < longest && words[i] != '\0'; ++i) {
      const char c = words[i];
      put(c >= ' ' && c <= '~' && c != '"' && c != '\\' ? c : '?');
    }
    return *this;
  }

  Notice& number(Address value, Address radix) {
    if (value >= radix) number(value / radix, radix);
    put("0123456789abcdef"[value % radix]);
    return *this;
  }

  Notice& call(const Process& process, const Call& made) {
    const char* file = process.file_at(made.caller);
    (*this << made.function << ", called from ")
        .foreign(file != nullptr && *file != '\0' ? file : "unknown code");
    return *this << (file != nullptr && after(file_name(file), "libffi") != nullptr
                         ? " (so by ctypes or the like),"
                         : ",");
  }

 private:
  void put(char c) {
    if (size_ < sizeof text_ - 4) text_[size_++] = c;
  }

  char text_[2048];
  std::size_t size_ = 0;
};

// A forked worker has its own turn.
bool is_first_time(long& told_in) {
  const long process = system_call(SYS_getpid);
  return __atomic_exchange_n(&told_in, process, __ATOMIC_RELAXED) != process;
}

}  // namespace

void tell_of_refusal(const Process& process, Role role, const Call& call, Address pointer,
                     const char* why_no_bridge) {
  static long told_in = 0;
  if (!is_first_time(told_in)) return;
  Notice notice("ipc-on-vmm");
  (notice.call(process, call) << " was given VMM memory at 0x").number(pointer, 16)
      << ", and returns an error.";
  notice.next_line() << (role == Role::cuda
                             ? "A legacy IPC handle cannot carry memory from cuMemCreate."
                             : "A legacy IPC handle cannot carry memory from hipMemCreate. Before ROCm 7.13, "
                               "trying can crash the kernel and lose VRAM until a reboot.");
  if (*why_no_bridge != '\0') {
    (notice.next_line() << "The bridge cannot carry it either: ").foreign(why_no_bridge) << ".";
  } else if (role != Role::rocr) {
    notice.next_line() << "To make it work as it is, run all its processes under: gpukeel guard --bridge";
  }
  notice.next_line() << "You can also turn off the memory saver (or PyTorch's expandable_segments) or the "
                        "custom all-reduce, or share by file descriptor, as gpukeel_share_export does.";
}

void tell_of_unopened(const Process& process, const Call& call, const char* why) {
  static long told_in = 0;
  if (!is_first_time(told_in)) return;
  Notice notice("bridge-not-opened");
  (notice.call(process, call) << " cannot open the bridge's handle to VMM memory: ").foreign(why) << ".";
}

void tell_of_unguarded(const Image& runtime) {
  static long told_in = 0;
  if (!is_first_time(told_in)) return;
  Notice("not-guarded").foreign(runtime.path)
      << " cannot be hooked, so nothing keeps it from exporting VMM memory.";
}

}  // namespace keel::guard

// One process of the tests of sharing. It opens the runtime that it is given, and answers a line for each
// line.
//
//   call NAME ARG...   NAME may be an address. ARG is a number, & for an output, x:HEX for a buffer, or h:HEX
//   for
//                      a legacy handle as the second of three. Gives the status, and then the outputs and
//                      buffers.
//   keep HEX           gives the address of those bytes
//   classify POINTER, export POINTER BYTES, import TOKEN DEVICE SECONDS, check NUMBER SECONDS, release NUMBER
//   race TOKEN POINTER imports, exports and releases on several threads
//   fork               makes a child that releases all shares, and then waits for the end of the input
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <variant>

#include <gpukeel/gpukeel.hpp>

namespace {

using Word = std::uint64_t;

std::string bytes_of(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i + 1 < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

std::string digits_of(std::string_view bytes) {
  std::string digits;
  for (const char c : bytes) {
    for (const unsigned shift : {4U, 0U}) {
      digits += "0123456789abcdef"[static_cast<unsigned char>(c) >> shift & 15U];
    }
  }
  return digits;
}

template <class T>
T next(std::istream& words) {
  T value{};
  words >> value;
  return value;
}

template <class Plain>
Plain from_digits(const std::string& digits) {
  Plain value{};
  bytes_of(digits).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

Word word_of(const void* pointer) { return reinterpret_cast<Word>(pointer); }
void* pointer_of(Word word) { return reinterpret_cast<void*>(word); }  // NOLINT(performance-no-int-to-ptr)

struct Handle {
  std::array<char, 64> bytes;
};

// The functions are called with more arguments than they take.
__attribute__((no_sanitize("undefined"))) void call(void* library, std::istream& words) {
  const auto name = next<std::string>(words);
  void* function = name[0] <= '9' ? pointer_of(std::stoull(name)) : ::dlsym(library, name.c_str());
  if (function == nullptr) throw gpukeel::Error(GPUKEEL_BAD_ARGUMENT, "there is no " + name);
  std::array<Word, 11> arguments{};
  std::deque<std::variant<Word, std::string>> outputs;
  std::optional<Handle> handle;
  std::size_t count = 0;
  for (std::string word; words >> word; ++count) {
    if (word == "&") {
      arguments.at(count) = word_of(&std::get<Word>(outputs.emplace_back(Word{0})));
    } else if (word[0] == 'x') {
      arguments.at(count) =
          word_of(std::get<std::string>(outputs.emplace_back(bytes_of(word.substr(2)))).data());
    } else if (word[0] == 'h') {
      handle = from_digits<Handle>(word.substr(2));
    } else {
      arguments.at(count) = std::stoull(word);
    }
  }
  std::cout << (handle ? reinterpret_cast<int (*)(Word, Handle, Word)>(function)(arguments[0], *handle,
                                                                                 arguments[2])
                       : std::apply(
                             [&](auto... all) {
                               return reinterpret_cast<int (*)(decltype(all)...)>(function)(all...);
                             },
                             arguments));
  for (const auto& one : outputs) {
    std::cout << ' '
              << (one.index() == 0 ? std::to_string(std::get<0>(one)) : "x:" + digits_of(std::get<1>(one)));
  }
}

void show(const gpukeel_memory& memory) {
  std::cout << memory.kind << ' ' << memory.device << ' ' << word_of(memory.pointer) << ' ' << memory.bytes
            << ' ' << word_of(memory.base) << ' ' << memory.base_bytes << ' ' << memory.offset;
}

class Peer {
 public:
  explicit Peer(const char* name)
      : library_(::dlopen(name, RTLD_NOW)),
        runtime_(std::strstr(name, "cuda") != nullptr ? GPUKEEL_CUDA : GPUKEEL_HIP) {}

  void answer(std::istream& words) {
    const auto verb = next<std::string>(words);
    if (verb == "call") call(library_, words);
    if (verb == "keep") std::cout << word_of(kept_.emplace_back(bytes_of(next<std::string>(words))).data());
    if (verb == "classify") show(gpukeel::classify(runtime_, pointer_of(next<Word>(words))));
    if (verb == "export") {
      void* pointer = pointer_of(next<Word>(words));
      gpukeel::Export made(runtime_, pointer, next<Word>(words));
      const gpukeel_token token = made.token();
      add(std::move(made));
      std::cout << " x:" << digits_of({reinterpret_cast<const char*>(token.bytes), sizeof token});
    }
    if (verb == "import") {
      const auto token = from_digits<gpukeel_token>(next<std::string>(words).substr(2));
      const auto device = next<int>(words);
      add(gpukeel::Import(token, device, next<double>(words)));
    }
    if (verb == "check") {
      const gpukeel::Share& share = shares_.at(next<int>(words));
      std::cout << share.is_current(next<double>(words));
    }
    if (verb == "release") shares_.erase(next<int>(words));
    if (verb == "race") race(words);
    if (verb == "fork") fork();
  }

 private:
  void add(gpukeel::Share share) {
    std::cout << ++last_ << ' ';
    show(shares_.emplace(last_, std::move(share)).first->second.memory());
  }

  void race(std::istream& words) const {
    const auto token = from_digits<gpukeel_token>(next<std::string>(words).substr(2));
    void* own = pointer_of(next<Word>(words));
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 50; ++i) {
          const gpukeel::Export offered(runtime_, own);
          if (!gpukeel::Import(token).is_current() || gpukeel::Import(offered.token()).pointer() != own) {
            std::abort();
          }
        }
      });
    }
  }

  void fork() {
    const pid_t child = ::fork();
    if (child == 0) {
      shares_.clear();
      std::cout << ::getpid() << '\n' << std::flush;
      pollfd input{STDIN_FILENO, 0, 0};
      ::poll(&input, 1, -1);
      ::_exit(0);
    }
  }

  void* library_;
  gpukeel_runtime runtime_;
  std::deque<std::string> kept_;
  std::map<int, gpukeel::Share> shares_;
  int last_ = 0;
};

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  Peer peer(words[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream input(line);
    try {
      peer.answer(input);
    } catch (const gpukeel::Error& error) {
      std::cout << "refused " << gpukeel_status_name(error.status()) << ' ' << error.what();
    }
    if (line != "fork") std::cout << '\n' << std::flush;
  }
}

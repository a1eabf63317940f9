// Another process's memory, mapped into this one for as long as the object lives.
#pragma once

#include <vector>

#include "share/runtime.hpp"
#include "share/socket.hpp"

namespace keel::share {

class Import {
 public:
  // For use by `device`, or without one by the GPU that has the memory. Patience runs only while the owner is
  // waited for.
  static Outcome<std::unique_ptr<Import>> open(Runtime& runtime, const Token& token,
                                               std::optional<int> device, Patience patience);

  explicit Import(Runtime& runtime) : runtime_(runtime) {}
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  ~Import();

  // Its device is the GPU that has the memory, or -1 if this process cannot tell it.
  const View& view() const { return view_; }
  std::uint64_t content() const { return content_; }

 private:
  struct Mapping {
    Piece piece;
    std::uint64_t handle;
    bool is_mapped = false;
  };

  Outcome<void> attach(const Layout& layout, int owner);
  Outcome<void> map_all(const Token& token, Reply reply, int device, Patience& patience);
  Outcome<void> map_one(const Piece& piece, int file, int device);
  void detach();

  Runtime& runtime_;
  const pid_t process_ = ::getpid();
  std::unique_ptr<Seat> seat_;
  View view_;
  std::uint64_t content_ = 0;
  std::vector<Mapping> mappings_;
};

// Whether the owner still offers it, with the same memory.
Outcome<void> check_token(const Token& token, Patience patience);

}  // namespace keel::share

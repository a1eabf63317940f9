// Messages with descriptors, between processes of one user. The sockets are abstract, so none outlives its
// owner.
#pragma once

#include <span>
#include <vector>

#include "base/descriptor.hpp"
#include "share/messages.hpp"

namespace keel::share {

struct Parcel {
  std::string bytes;
  std::vector<Descriptor> files;
};

OrErrno<Descriptor> listen_for(const Token& token);
bool is_same_user(int connection);

// Neither waits. The first gives EMFILE if descriptors were lost, and no bytes if the peer has gone.
OrErrno<Parcel> receive_parcel(int connection);
OrErrno<void> send_parcel(int connection, std::string_view bytes, std::span<const int> files = {});

struct Reply {
  Answer answer;
  std::vector<Descriptor> files;  // One for each piece.
};

// Only an offer is no refusal. The wait is taken from `patience`.
Outcome<Reply> ask_owner(const Question& question, Patience& patience);

// For a call of the system that failed.
tl::unexpected<Refusal> refusal_for_errno(std::string_view action, int code);

}  // namespace keel::share

#include "share/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <thread>

namespace keel::share {
namespace {

using Clock = std::chrono::steady_clock;

class SocketName {
 public:
  explicit SocketName(const Token& token) {
    std::string name = "gpukeel-share-";
    for (const unsigned char byte : token.socket) name += formatted("{:02x}", byte);
    address_.sun_family = AF_UNIX;
    size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                   name.copy(address_.sun_path + 1, name.size()));
  }

  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

struct Envelope {
  Envelope(char* bytes, std::size_t size) : part{bytes, size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec part;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(pieces_in_answer * sizeof(int))> control{};
};

Descriptor new_socket() {
  return Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// Nothing if it is worth another try: the owner's queue was full, or it hung up, as it does when it may send
// no more descriptors until other importers have taken theirs.
std::optional<Outcome<Parcel>> try_exchange(const Question& question, Clock::time_point limit) {
  const Descriptor connection = new_socket();
  if (!connection) return refusal_for_errno("make a socket", errno);
  if (const SocketName name(question.token); ::connect(connection.get(), name.address(), name.size()) != 0) {
    if (errno == EAGAIN || errno == EINTR) return std::nullopt;
    if (errno != ECONNREFUSED && errno != ENOENT) return refusal_for_errno("reach the owner", errno);
    return refuse(Fault::withdrawn,
                  "the owner has ended or released this share, or is on another machine or in another "
                  "network namespace");
  }
  if (!is_same_user(connection.get())) return refuse(Fault::other_user, "the owner runs as another user");
  if (!send_parcel(connection.get(), bytes_of(question))) return std::nullopt;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now()).count();
    pollfd wanted{connection.get(), POLLIN, 0};
    ::poll(&wanted, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, INT32_MAX)));
    auto parcel = receive_parcel(connection.get());
    if (parcel && !parcel->bytes.empty()) return std::move(*parcel);
    if (parcel || parcel.error() == ECONNRESET) break;
    if (parcel.error() == EMSGSIZE) return Parcel();
    if (parcel.error() != EAGAIN) return refusal_for_errno("take the owner's descriptors", parcel.error());
  } while (Clock::now() < limit);
  return std::nullopt;
}

Outcome<Parcel> exchange(const Question& question, Clock::time_point limit) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (auto outcome = try_exchange(question, limit)) return std::move(*outcome);
    if (Clock::now() >= limit) {
      return refuse(Fault::no_answer,
                    "the owner did not answer in time; it may be stopped, or out of descriptors");
    }
  }
}

}  // namespace

OrErrno<Descriptor> listen_for(const Token& token) {
  Descriptor listener = new_socket();
  const SocketName name(token);
  if (!listener || ::bind(listener.get(), name.address(), name.size()) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    return errno_of(errno);
  }
  return listener;
}

bool is_same_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

OrErrno<Parcel> receive_parcel(int connection) {
  Parcel parcel{std::string(longest_message, '\0'), {}};
  parcel.files.reserve(pieces_in_answer);
  Envelope envelope(parcel.bytes.data(), parcel.bytes.size());
  const ssize_t size = ::recvmsg(connection, &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return errno_of(errno);
  for (cmsghdr* part = CMSG_FIRSTHDR(&envelope.header); part != nullptr;
       part = CMSG_NXTHDR(&envelope.header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
      parcel.files.emplace_back(number);
    }
  }
  if ((envelope.header.msg_flags & MSG_TRUNC) != 0) return errno_of(EMSGSIZE);
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) {
    return errno_of(parcel.files.size() < pieces_in_answer ? EMFILE : EMSGSIZE);
  }
  parcel.bytes.resize(static_cast<std::size_t>(size));
  return parcel;
}

OrErrno<void> send_parcel(int connection, std::string_view bytes, std::span<const int> files) {
  if (files.size() > pieces_in_answer) return errno_of(EMSGSIZE);
  Envelope envelope(const_cast<char*>(bytes.data()), bytes.size());
  if (!files.empty()) {
    cmsghdr* part = CMSG_FIRSTHDR(&envelope.header);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(files.size_bytes());
    std::memcpy(CMSG_DATA(part), files.data(), files.size_bytes());
  }
  envelope.header.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size_bytes());
  if (::sendmsg(connection, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return errno_of(errno);
  return {};
}

Outcome<Reply> ask_owner(const Question& question, Patience& patience) {
  const Clock::time_point limit = Clock::now() + patience;
  auto parcel = exchange(question, limit);
  patience = limit - Clock::now();
  KEEL_TRY(parcel);
  auto answer = parse_answer(parcel->bytes);
  if (answer && answer->standing != Standing::offered) return refusal_for(answer->standing);
  const std::uint32_t count = answer ? answer->layout.piece_count : 0;
  const std::uint32_t due = std::min(count - std::min(count, question.first_piece), pieces_in_answer);
  if (!answer || answer->pieces.size() != due || parcel->files.size() != due) {
    return refuse(Fault::bad_message, "the owner's answer makes no sense");
  }
  return Reply{std::move(*answer), std::move(parcel->files)};
}

tl::unexpected<Refusal> refusal_for_errno(std::string_view action, int code) {
  return refuse(Fault::call_failed, "cannot {}: {}{}", action, describe_errno(code),
                code == EMFILE ? "; each shared mapping takes a descriptor, so raise ulimit -n" : "");
}

}  // namespace keel::share

#include "share/desk.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>

#include "base/quiet_thread.hpp"
#include "share/socket.hpp"

namespace keel::share {
namespace {

using Steady = std::chrono::steady_clock;

// An importer asks as soon as it has connected, so these limit only those that stall.
constexpr std::size_t most_visitors = 64;
constexpr std::chrono::seconds time_to_ask{5};
constexpr std::chrono::milliseconds tick{50};

Outcome<void> fill_at_random(std::span<unsigned char> bytes) {
  if (::getentropy(bytes.data(), bytes.size()) != 0) return refusal_for_errno("get random bytes", errno);
  return {};
}

}  // namespace

Desk& Desk::of_process() {
  static Desk* const desk = new Desk;  // Other threads may still use it during the exit.
  return *desk;
}

Desk::Desk() {
  // A forked worker must not keep the memory alive, nor a socket at which nobody answers.
  ::pthread_atfork(
      [] {
        of_process().opening_.lock();
        of_process().mutex_.lock();
      },
      [] {
        of_process().mutex_.unlock();
        of_process().opening_.unlock();
      },
      [] { of_process().forget_in_child(); });
  // The runtime has started by now, so this runs before it ends.
  (void)std::atexit([] {
    const std::lock_guard lock(of_process().opening_);
    of_process().close();
  });
}

void Desk::forget_in_child() {
  // Its thread does not exist here, so it can be neither joined nor destroyed.
  static auto* const orphans = new std::vector<std::unique_ptr<std::thread>>;
  if (thread_) orphans->push_back(std::move(thread_));
  listener_ = Descriptor();
  stop_ = Descriptor();
  visitors_.clear();
  entries_.clear();
  holdings_.clear();
  mutex_.unlock();
  opening_.unlock();
}

Desk::Secret Desk::secret_of(const Token& token) { return std::to_array(token.secret); }

Outcome<void> Desk::open() {
  const std::lock_guard lock(mutex_);
  KEEL_TRY(fill_at_random(door_.socket));
  auto listener = listen_for(door_);
  if (!listener) return refusal_for_errno("open a socket", listener.error());
  Descriptor stop(::eventfd(0, EFD_CLOEXEC));
  if (!stop) return refusal_for_errno("open a socket", errno);
  thread_ = std::make_unique<std::thread>(quiet_thread([this] { serve(); }));
  listener_ = std::move(*listener);
  stop_ = std::move(stop);
  return {};
}

void Desk::close() {
  if (!thread_) return;
  ::eventfd_write(stop_.get(), 1);
  thread_->join();
  thread_.reset();
  const std::lock_guard lock(mutex_);
  visitors_.clear();
  listener_ = Descriptor();
  stop_ = Descriptor();
}

// Entries come and go only under `opening_`.
void Desk::close_if_idle() {
  if (entries_.empty()) close();
}

Outcome<Token> Desk::publish(Offer offer) {
  Token token;
  token.family = static_cast<unsigned char>(offer.runtime->family());
  KEEL_TRY(fill_at_random(token.secret));
  const std::lock_guard opening(opening_);
  if (!thread_) KEEL_TRY(open());
  const std::lock_guard lock(mutex_);
  std::ranges::copy(door_.socket, token.socket);
  for (const auto& one : offer.holdings) holdings_[{one->block.start, one->stamp}] = one;
  entries_.emplace(secret_of(token), Entry{token, std::move(offer)});
  return token;
}

void Desk::drop_holdings(Offer& offer, std::size_t kept) {
  while (offer.holdings.size() > kept) {
    const auto known = holdings_.find({offer.holdings.back()->block.start, offer.holdings.back()->stamp});
    offer.holdings.pop_back();
    if (known != holdings_.end() && known->second.expired()) holdings_.erase(known);
  }
}

void Desk::withdraw(const Token& token) {
  const std::lock_guard opening(opening_);
  if (const std::lock_guard lock(mutex_); auto entry = entries_.extract(secret_of(token))) {
    drop_holdings(entry.mapped().offer, 0);
  }
  close_if_idle();
}

void Desk::give_up(Address start, std::uint64_t size) {
  const auto is_lost = [&](const auto& one) {
    return one->block.end() > start && one->block.start < start + size;
  };
  const std::lock_guard opening(opening_);
  std::unique_lock lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    Offer& offer = entry->second.offer;
    const auto first = std::ranges::partition_point(
        offer.holdings, [&](const auto& one) { return one->block.end() <= start; });
    if (first != offer.holdings.end() && is_lost(*first)) {
      // The offer lasts as long as the mapping that it names.
      const bool ends = offer.start + offer.layout.offset - start < size;
      const auto kept = ends ? offer.holdings.begin()
                             : std::stable_partition(first, offer.holdings.end(), std::not_fn(is_lost));
      drop_holdings(offer, static_cast<std::size_t>(kept - offer.holdings.begin()));
      offer.count_holdings();
    }
    entry = offer.holdings.empty() ? entries_.erase(entry) : std::next(entry);
  }
  lock.unlock();
  close_if_idle();
}

std::optional<Token> Desk::token_for(const Offer& offer) {
  const std::lock_guard lock(mutex_);
  for (const auto& [secret, entry] : entries_) {
    if (entry.offer.layout == offer.layout && entry.offer.holdings == offer.holdings) return entry.token;
  }
  return std::nullopt;
}

std::shared_ptr<const Holding> Desk::holding_of(Address start, std::uint64_t stamp) {
  const std::lock_guard lock(mutex_);
  const auto known = holdings_.find({start, stamp});
  return known == holdings_.end() ? nullptr : known->second.lock();
}

Standing Desk::standing_of(const Token& token, bool check_memory) {
  const auto entry = entries_.find(secret_of(token));
  if (entry == entries_.end() || entry->second.token != token) return Standing::withdrawn;
  Offer& offer = entry->second.offer;
  if (check_memory && !offer.is_current()) drop_holdings(offer, 0);
  return offer.holdings.empty() ? Standing::changed : Standing::offered;
}

std::optional<Outcome<View>> Desk::look_up(const Token& token) {
  const std::lock_guard lock(mutex_);
  if (!listener_ || !std::ranges::equal(token.socket, door_.socket)) return std::nullopt;
  Standing standing = standing_of(token, false);
  if (standing != Standing::offered) return refusal_for(standing);
  const Offer& offer = entries_.at(secret_of(token)).offer;
  offer.runtime->aside([&] { standing = standing_of(token, true); });
  return standing == Standing::offered ? Outcome<View>(offer.view()) : refusal_for(standing);
}

bool Desk::attend_to(const Visitor& visitor) {
  const auto parcel = receive_parcel(visitor.connection.get());
  if (!parcel && parcel.error() == EAGAIN) return Steady::now() >= visitor.due;
  const auto question = parcel ? parse_question(parcel->bytes) : std::nullopt;
  if (!question) return true;
  const std::uint32_t first = question->first_piece;
  Answer answer{standing_of(question->token, first == 0 || first == Question::no_pieces), {}, {}};
  std::vector<int> files;
  if (answer.standing == Standing::offered) {
    const Offer& offer = entries_.at(secret_of(question->token)).offer;
    answer.layout = offer.layout;
    for (std::size_t i = first; i < offer.layout.piece_count && files.size() < pieces_in_answer; ++i) {
      const Holding& one = *offer.holdings[i];
      answer.pieces.push_back({one.block.start - offer.start, one.block.size});
      files.push_back(one.file.get());
    }
  }
  (void)send_parcel(visitor.connection.get(), bytes_of(answer), files);
  return true;
}

void Desk::admit_visitors() {
  for (std::size_t i = 0; i < most_visitors; ++i) {
    Descriptor connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection) {
      if (errno != EAGAIN) admits_from_ = Steady::now() + tick;  // Out of descriptors, it would spin.
      return;
    }
    if (!is_same_user(connection.get())) continue;
    Visitor visitor{std::move(connection), Steady::now() + time_to_ask};
    if (attend_to(visitor)) continue;
    if (visitors_.size() == most_visitors) visitors_.erase(visitors_.begin());
    visitors_.push_back(std::move(visitor));
  }
}

void Desk::serve() {
  for (;;) {
    std::array<pollfd, most_visitors + 2> wanted{};
    nfds_t count = 0;
    std::unique_lock lock(mutex_);
    const bool admits = Steady::now() >= admits_from_;
    wanted[count++] = {stop_.get(), POLLIN, 0};
    if (admits) wanted[count++] = {listener_.get(), POLLIN, 0};
    for (const Visitor& visitor : visitors_) wanted[count++] = {visitor.connection.get(), POLLIN, 0};
    const int wait = admits && visitors_.empty() ? -1 : int{tick.count()};
    lock.unlock();
    ::poll(wanted.data(), count, wait);
    if (wanted[0].revents != 0) return;
    lock.lock();
    try {
      std::erase_if(visitors_, [&](const Visitor& visitor) { return attend_to(visitor); });
      if (admits) admit_visitors();
    } catch (const std::bad_alloc&) {
      visitors_.clear();
    }
  }
}

}  // namespace keel::share

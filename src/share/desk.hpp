// The offers of this process, and the thread that answers for them while there are any.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "share/offer.hpp"

namespace keel::share {

class Desk {
 public:
  static Desk& of_process();

  Outcome<Token> publish(Offer offer);
  void withdraw(const Token& token);
  // The token of an offer of just the same memory, if there is one.
  std::optional<Token> token_for(const Offer& offer);
  // Takes memory that is about to be unmapped out of all offers.
  void give_up(Address start, std::uint64_t size);

  // Nothing if the token is another process's.
  std::optional<Outcome<View>> look_up(const Token& token);
  std::shared_ptr<const Holding> holding_of(Address start, std::uint64_t stamp);

 private:
  struct Entry {
    Token token;
    Offer offer;  // Without holdings once its memory has changed.
  };
  struct Visitor {
    Descriptor connection;
    std::chrono::steady_clock::time_point due;
  };
  using Secret = std::array<unsigned char, sizeof Token::secret>;

  Desk();
  static Secret secret_of(const Token& token);

  Outcome<void> open();
  void close();
  void close_if_idle();
  void forget_in_child();

  void serve();
  void admit_visitors();
  // False while it has not yet asked.
  bool attend_to(const Visitor& visitor);
  Standing standing_of(const Token& token, bool check_memory);
  void drop_holdings(Offer& offer, std::size_t kept);

  std::mutex opening_;  // Taken first. The thread never takes it.
  std::unique_ptr<std::thread> thread_;

  std::mutex mutex_;
  Token door_;  // Only its socket counts.
  Descriptor listener_, stop_;
  std::chrono::steady_clock::time_point admits_from_;
  std::vector<Visitor> visitors_;
  std::map<Secret, Entry> entries_;
  std::map<std::pair<Address, std::uint64_t>, std::weak_ptr<const Holding>> holdings_;  // By start and stamp.
};

}  // namespace keel::share

// The GPUs of one machine, across vendors.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/deadline.hpp"
#include "gpu/backend.hpp"

namespace keel::machine {

// Indices of GPUs.
using Selection = std::vector<std::size_t>;

// Safe to use from several threads. Which GPUs there are is settled when it is made; no reading ever is.
class Machine {
 public:
  // With a deadline, every question to a GPU is given up after that long. Without one, questions run on the
  // caller's thread and may block.
  Machine(std::shared_ptr<host::Host> host, Deadline deadline);

  const std::shared_ptr<host::Host>& host() const { return host_; }
  Deadline deadline() const { return deadline_; }

  // The same GPUs, as a copy always is.
  Machine with_deadline(Deadline deadline) const {
    Machine copy = *this;
    copy.deadline_ = deadline;
    return copy;
  }

  // One for each physical GPU, in PCI order.
  std::size_t size() const { return gpus_.size(); }
  const gpu::Identity& operator[](std::size_t index) const { return gpus_[index]->gpu.identity; }
  Selection all() const;

  // On the caller's thread, whatever the deadline.
  Reading read(std::size_t index, Metric metric) const;
  void read(std::size_t index, std::span<const Metric> metrics, std::span<Reading> readings) const;
  // For each chosen GPU, a reading for each metric.
  std::vector<std::vector<Reading>> sample(const Selection& chosen, std::span<const Metric> metrics) const;

  // question(backend, identity) for each chosen GPU; nothing where the answer is late. The question must own
  // what it uses. A GPU that still owes an earlier answer is not waited for again.
  template <class Question>
  auto ask(const Selection& chosen, const Question& question) const {
    using Answer = std::optional<decltype(question(*gpus_[0]->gpu.backend, gpus_[0]->gpu.identity))>;
    std::vector<std::shared_ptr<Seat>> seats;
    seats.reserve(chosen.size());
    for (const std::size_t index : chosen) seats.push_back(gpus_[index]);
    auto timely = within(deadline_, seats.size(), [seats, question](std::size_t i) -> Answer {
      const std::unique_lock turn = seats[i]->take_turn();
      if (!turn || seats[i]->in_question) return std::nullopt;
      seats[i]->in_question = true;
      Answer answer = question(*seats[i]->gpu.backend, seats[i]->gpu.identity);
      seats[i]->in_question = false;
      return answer;
    });
    std::vector<Answer> answers(seats.size());
    for (std::size_t i = 0; i < seats.size(); ++i) {
      seats[i]->overdue = !timely[i] || !*timely[i];
      if (timely[i]) answers[i] = std::move(*timely[i]);
    }
    return answers;
  }

 private:
  struct Seat {
    std::shared_ptr<host::Host> host;  // A late question may outlive the machine.
    gpu::Gpu gpu;
    std::mutex mutex;
    std::atomic<bool> overdue{false};
    bool in_question = false;  // Stays set after a recorded hang, as the mutex stays held in a real one.

    std::unique_lock<std::mutex> take_turn() {
      return overdue ? std::unique_lock(mutex, std::try_to_lock) : std::unique_lock(mutex);
    }
  };

  std::shared_ptr<host::Host> host_;
  Deadline deadline_;
  std::vector<std::shared_ptr<Seat>> gpus_;
};

// A GPU by its index, its PCI address, or its UUID or a partition's (any unique beginning of it).
Result<std::size_t> find_gpu(const Machine& machine, std::string_view name);

}  // namespace keel::machine

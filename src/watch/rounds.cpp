#include "watch/rounds.hpp"

#include <algorithm>

#include "base/quiet_thread.hpp"
#include "doctor/diagnosis.hpp"
#include "doctor/from_machine.hpp"

namespace keel::watch {
namespace {

constexpr double between_checkups = 30;
constexpr std::chrono::milliseconds wait_for_a_checkup{500};

void add_findings(Checkup& checkup, const std::vector<doctor::Finding>& findings) {
  std::vector<const doctor::Finding*> all;
  all.reserve(findings.size());
  for (const doctor::Finding& finding : findings) all.push_back(&finding);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Checkup::Finding brief{all[i]->id, all[i]->severity};
    if (std::ranges::count(checkup.findings, brief) == 0) checkup.findings.push_back(brief);
    for (const doctor::Finding& consequence : all[i]->consequences) all.push_back(&consequence);
  }
}

Checkup check_up(const machine::Machine& machine) {
  const RunningJob job;
  std::vector<doctor::Facts> facts(1);
  doctor::add_machine(facts[0], machine);
  Checkup checkup{{}, machine.host()->now()};
  add_findings(checkup, doctor::diagnose(facts).findings);
  return checkup;
}

}  // namespace

void Rounds::start_if_due(const machine::Machine& machine, double now, bool any_hung) {
  if (now < next_ || is_running()) return;
  const bool is_recent = latest_ && (next_ == 0 || now < next_ + 2 * between_checkups);
  pause_ = std::max(any_hung ? 2 * pause_ : 0, between_checkups);
  next_ = now + pause_;
  std::packaged_task<Checkup()> task([machine] { return check_up(machine); });
  running_ = task.get_future();
  quiet_thread(std::move(task)).detach();
  if (!is_recent) running_.wait_for(wait_for_a_checkup);
}

void Rounds::wait() const {
  if (running_.valid()) running_.wait_for(std::chrono::minutes(2));
}

bool Rounds::is_running() {
  if (running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    try {
      latest_ = running_.get();
    } catch (const std::exception&) {
      latest_.reset();
    }
  }
  return running_.valid();
}

const std::optional<Checkup>& Rounds::latest() {
  is_running();
  return latest_;
}

}  // namespace keel::watch

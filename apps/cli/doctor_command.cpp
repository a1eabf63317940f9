#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "archive/compression.hpp"
#include "base/user_file.hpp"
#include "cli/command.hpp"
#include "cli/progress_line.hpp"
#include "cli/watched_command.hpp"
#include "doctor/from_machine.hpp"
#include "doctor/from_text.hpp"
#include "doctor/survey.hpp"
#include "host/open.hpp"
#include "report/doctor.hpp"
#include "text/printable.hpp"

namespace keel::cli {
namespace {

constexpr std::uint64_t longest_log = std::uint64_t{16} << 30U;
constexpr std::chrono::seconds time_for_a_probe{60};

Outcome explain_causes(const Invocation& call) {
  KEEL_TRY(call.refuse_together("--explain", {"--each", "--machine", "--program", "--expect", "--probe"}));
  if (!call.operands.empty() || call.command_words) {
    return fail("--explain takes one ID, and no FILE or command");
  }
  std::span<const doctor::Cause> causes = doctor::all_causes();
  if (const std::string id = call.value("--explain").value_or(""); !id.empty()) {
    const doctor::Cause* cause = doctor::find_cause(id);
    std::vector<std::string_view> ids;
    std::ranges::transform(causes, std::back_inserter(ids), &doctor::Cause::id);
    if (const auto meant = closest(id, ids); cause == nullptr) {
      return fail("there is no cause \"{}\"; {}", id,
                  meant ? formatted("did you mean {}?", *meant) : "--explain alone lists them");
    }
    causes = {cause, 1};
  }
  return print(call.json()              ? report::causes_json(causes)
               : call.has("--markdown") ? report::causes_markdown(causes)
                                        : report::causes_text(causes, Invocation::colour()));
}

// Nothing if the file is a machine's recording.
Result<std::optional<doctor::Paste>> read_log(const std::string& path) {
  struct stat about{};
  if (path != "-" && ::stat(path.c_str(), &about) == 0 && S_ISDIR(about.st_mode)) return std::nullopt;
  const auto file = open_input(path);
  KEEL_TRY(file);
  const auto unreadable = [&](const Error& error) {
    return fail("cannot read {}: {}", input_name(path), error.message);
  };
  const auto source = archive::decompressed(archive::source_of_descriptor(file->get()), longest_log);
  if (!source) return unreadable(source.error());
  doctor::Sieve sieve;
  std::string buffer(std::size_t{128} << 10U, '\0');
  for (bool is_first = true;; is_first = false) {
    const auto size = archive::fill(*source, buffer);
    if (!size) return unreadable(size.error());
    if (is_first && *size >= 512 && buffer.compare(257, 5, "ustar") == 0) return std::nullopt;
    sieve.add({buffer.data(), *size});
    if (*size < buffer.size()) return doctor::Paste{path == "-" ? "stdin" : path, sieve.finish()};
  }
}

Result<std::optional<std::size_t>> expected_gpus(const Invocation& call) {
  std::optional<std::size_t> count;
  for (const std::string& item : call.items("--expect")) {
    count = item.starts_with("gpus=") ? parse_unsigned(item.substr(5)) : std::nullopt;
    if (!count) return fail("--expect takes gpus=N, not \"{}\"", item);
  }
  return count;
}

void add_ending(doctor::Facts& facts, const WatchedRun& run) {
  using enum doctor::Sign;
  facts.ran_command = true;
  // Its status says whether it failed, and a word in its output does not.
  std::erase_if(facts.sightings, [&](const doctor::Sighting& one) {
    return one.shown && (one.sign == hang || (one.sign == trouble && run.status == 0));
  });
  const int signal = run.status - 128;
  const bool crashed = signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL;
  if (run.status == 0 && !run.interrupted) return;
  const std::string words = run.interrupted ? "was interrupted"
                            : crashed       ? formatted("crashed: {}", ::strsignal(signal))
                                            : formatted("ended with status {}", run.status);
  facts.sightings.push_back({run.interrupted ? hang
                             : crashed       ? crash
                                             : trouble,
                             {std::string(last_component(run.words[0])), 0, words},
                             "",
                             true});
}

Result<void> add_program(doctor::Facts& facts, const machine::Machine& machine,
                         const fit::CheckOptions& options) {
  if (facts.gpus.empty()) return fail("there is no GPU to check it against");
  ProgressLine line;
  const auto check = fit::check(options, *machine.host(), [&] { return &machine; }, line.progress());
  KEEL_TRY(check);
  for (const scan::Input& input : check->survey->inputs) {
    if (input.error) return fail("cannot check {}: {}", input_name(input.name), *input.error);
  }
  doctor::add_check(facts, *check);
  return {};
}

class Consultation {
 public:
  explicit Consultation(Invocation& call) : call_(call) {}

  Outcome run() {
    const auto expected = expected_gpus(call_);
    KEEL_TRY(expected);
    base_.expected_gpus = *expected;
    if (call_.has("--each")) return judge_each();
    std::vector<doctor::Paste> pastes;
    for (const std::string& path : call_.operands) {
      auto paste = read_log(path);
      KEEL_TRY(paste);
      if (*paste) pastes.push_back(std::move(**paste));
      if (!*paste) KEEL_TRY(take_as_root(path));
    }
    KEEL_TRY(look_at_machine());
    return print_one(judge(pastes));
  }

 private:
  Result<void> take_as_root(const std::string& path) {
    if (path == "-") return fail("standard input is an archive; to read a snapshot from it, use --root -");
    if (call_.has("--root") || call_.has("--example")) {
      return fail("{} would be a second machine; --each judges several", path);
    }
    call_.options["--root"] = {path};
    return {};
  }

  bool wants_machine() const {
    constexpr std::array asking{"--machine", "--root", "--example", "--program", "--expect", "--probe"};
    return call_.operands.empty() || call_.command_words ||
           std::ranges::any_of(asking, [&](const char* key) { return call_.has(key); });
  }

  Result<void> look_at_machine() {
    if (!wants_machine()) return {};
    const auto deadline = call_.deadline();
    KEEL_TRY(deadline);
    const auto host = call_.open_host();
    KEEL_TRY(host);
    if (call_.has("--probe") && (*host)->origin() != host::Origin::live) {
      return fail("--probe needs this machine's own GPUs, and not a recording");
    }
    if (call_.command_words) {
      auto run = watch_command(*call_.command_words);
      KEEL_TRY(run);
      run_ = std::move(*run);
    }
    machine_ = &call_.open_machine(*host, *deadline);
    doctor::add_machine(base_, *machine_);
    if (call_.has("--program")) {
      fit::CheckOptions options;
      options.inputs = call_.options.at("--program");
      KEEL_TRY(add_program(base_, *machine_, options));
    } else if (const auto options =
                   run_ && run_->status != 0 && !base_.gpus.empty() ? check_for(*run_) : std::nullopt) {
      const auto added = add_program(base_, *machine_, *options);
      if (!added) {
        base_.note(doctor::Sign::unchecked, "", formatted("The program's code ({}).", added.error().message));
      }
    }
    const auto probe_limit = call_.has("--timeout") ? **deadline : time_for_a_probe;
    if (call_.has("--probe")) tried_ = doctor::add_probe(base_, probe_limit);
    return {};
  }

  doctor::Diagnosis judge(std::span<const doctor::Paste> pastes) const {
    std::vector<doctor::Facts> machines{base_};
    if (run_) {
      doctor::add_text(machines, run_->output);
      add_ending(machines[0], *run_);
    }
    for (const doctor::Paste& paste : pastes) doctor::add_text(machines, paste);
    if (const auto folder = machine_ != nullptr ? machine_->host()->folder() : std::nullopt) {
      doctor::look_for_missing_libraries(machines[0], *folder);
    }
    doctor::Diagnosis diagnosis = doctor::diagnose(machines);
    diagnosis.tried = tried_;
    return diagnosis;
  }

  Result<doctor::Diagnosis> judge_one(const std::string& path) const {
    const auto paste = read_log(path);
    KEEL_TRY(paste);
    if (*paste) return judge({&**paste, 1});
    const auto deadline = call_.deadline();
    KEEL_TRY(deadline);
    const auto host = host::open_host(path);
    KEEL_TRY(host);
    std::array<doctor::Facts, 1> recorded;
    recorded[0].expected_gpus = base_.expected_gpus;
    doctor::add_machine(recorded[0], machine::Machine(*host, *deadline));
    return doctor::diagnose(recorded);
  }

  Outcome judge_each() {
    if (call_.operands.empty()) return fail("--each needs the files to judge");
    if (call_.command_words) return fail("--each cannot be used with a command");
    KEEL_TRY(call_.refuse_together("--each", {"--program", "--probe"}));
    if (call_.has("--machine") || call_.has("--root") || call_.has("--example")) KEEL_TRY(look_at_machine());
    std::vector<report::NamedDiagnosis> reports;
    std::set<Exit> statuses;
    for (const std::string& path : call_.operands) {
      report::NamedDiagnosis one{path, judge_one(path)};
      statuses.insert(one.diagnosis ? status_of(*one.diagnosis) : Exit::bad_input);
      if (!one.diagnosis) tell(one.diagnosis.error().message);
      if (call_.json()) {
        reports.push_back(std::move(one));
      } else if (one.diagnosis) {
        const std::string gap = &path == call_.operands.data() ? "" : "\n";
        const Outcome printed = print(
            gap +
            (call_.has("--markdown") ? "" : formatted("==> {} <==\n", text::printable(input_name(path)))) +
            rendered(*one.diagnosis));
        if (printed != Exit::fine) return printed;
      }
    }
    const std::array by_weight{Exit::bad_input, Exit::no, Exit::cannot_tell, Exit::fine};
    const Exit status = *std::ranges::find_if(by_weight, [&](Exit one) { return statuses.contains(one); });
    return call_.json() ? print(report::doctor_json(machine_, reports), status) : status;
  }

  static Exit status_of(const doctor::Diagnosis& diagnosis) {
    using enum doctor::Diagnosis::Answer;
    return diagnosis.answer == fault ? Exit::no : diagnosis.answer == fine ? Exit::fine : Exit::cannot_tell;
  }

  std::string rendered(const doctor::Diagnosis& diagnosis) const {
    if (call_.json()) return report::doctor_json(machine_, diagnosis);
    if (!call_.has("--markdown")) return report::doctor_text(machine_, diagnosis, Invocation::colour());
    return report::doctor_markdown(machine_, diagnosis, host::knowing_own_names());
  }

  Outcome print_one(const doctor::Diagnosis& diagnosis) const {
    int waiting = 0;
    if (call_.operands.empty() && !run_ && ::isatty(STDIN_FILENO) == 0 &&
        ::ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0) {
      tell("standard input was not read; for that, run: gpukeel doctor -");
    }
    return print(rendered(diagnosis), status_of(diagnosis));
  }

  Invocation& call_;
  const machine::Machine* machine_ = nullptr;
  doctor::Facts base_;  // What every text is joined with.
  std::optional<WatchedRun> run_;
  std::vector<std::string> tried_;
};

Outcome run_doctor(Invocation& call) {
  KEEL_TRY(call.refuse_together("--markdown", {"--json"}));
  if (call.has("--gpu")) return fail("the doctor looks at the whole machine, so it takes no --gpu");
  if (call.has("--explain")) return explain_causes(call);
  if (std::ranges::count(call.operands, "-") + (call.value("--root") == "-" ? 1 : 0) > 1) {
    return fail("standard input can be read only once");
  }
  return Consultation(call).run();
}

}  // namespace

Command doctor_command() {
  using enum Option::Takes;
  return {"doctor",
          "Why it does not work, and what to do",
          "FILE",
          "Pasted text, a log or a snapshot; - is stdin",
          {{"--machine", nothing, "", "Join the text with this machine's state"},
           {"--program", values, "INPUT", "Also check this program or package"},
           {"--expect", values, "gpus=N", "Fewer GPUs are a fault"},
           {"--probe", nothing, "", "Start the runtime, and copy memory on each GPU"},
           {"--each", nothing, "", "Judge each FILE by itself"},
           {"--markdown", nothing, "", "Write a bug report, without personal details"},
           {"--explain", value_or_nothing, "ID", "Describe a cause, or list all"}},
          "  gpukeel doctor\n"
          "  gpukeel doctor -- python train.py\n"
          "  gpukeel doctor bug-report.txt\n"
          "  sudo dmesg | gpukeel doctor --machine -",
          run_doctor};
}

}  // namespace keel::cli

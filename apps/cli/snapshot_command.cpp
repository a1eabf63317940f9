#include <unistd.h>

#include "base/user_file.hpp"
#include "cli/command.hpp"
#include "doctor/from_machine.hpp"
#include "doctor/survey.hpp"
#include "host/open.hpp"
#include "identity/atlas.hpp"
#include "machine/recording.hpp"
#include "report/snapshot.hpp"

namespace keel::cli {
namespace {

// gzip by default, because bug trackers accept it as an attachment.
constexpr const char* default_snapshot_stem = "gpukeel-snapshot";

Result<archive::Compression> compression_for(const std::string& path) {
  using enum archive::Compression;
  if (path == "-" || path.starts_with("/dev/") || path.ends_with(".tar.gz") || path.ends_with(".tgz")) {
    return gzip;
  }
  if (path.ends_with(".tar.zst")) return zstd;
  if (path.ends_with(".tar.xz")) return xz;
  if (path.ends_with(".tar")) return none;
  return fail("a snapshot's name must end in .tar, .tar.gz, .tar.zst or .tar.xz, unlike \"{}\"", path);
}

// A name that the user did not choose must not cost them a file.
std::string unused_name() {
  for (int number = 1;; ++number) {
    std::string name =
        formatted("{}{}.tar.gz", default_snapshot_stem, number == 1 ? "" : formatted("-{}", number));
    if (::access(name.c_str(), F_OK) != 0) return name;
  }
}

Result<host::Snapshot> take_snapshot(const Invocation& call) {
  const auto deadline = call.deadline();
  KEEL_TRY(deadline);
  return call.open_host().map([&](const auto& host) {
    host::Snapshot snapshot =
        machine::record(host, *deadline, call.has("--mask-uuids"), [](const machine::Machine& machine) {
          doctor::Facts facts;
          doctor::add_gpus(facts, machine);
          draw_atlas(machine, identity::Route::automatic);
        });
    (void)snapshot.files->add(doctor::survey_path,
                              {host::Kind::file, doctor::survey_to_record(host, *deadline)});
    return snapshot;
  });
}

Outcome list_contents(const Invocation& call) {
  KEEL_TRY(call.refuse_together("--list", {"--output"}));
  const auto snapshot =
      call.operands.empty() ? take_snapshot(call) : host::open_snapshot(call.operands.front());
  KEEL_TRY(snapshot);
  return print(call.json() ? report::contents_json(*snapshot)
                           : report::contents_text(*snapshot, Invocation::colour()));
}

Outcome run_snapshot(Invocation& call) {
  if (call.has("--gpu")) return fail("a snapshot holds the whole machine, so it takes no --gpu");
  if (call.operands.size() + (call.has("--output") ? 1 : 0) > 1) return fail("snapshot takes one file");
  if (call.has("--list")) return list_contents(call);

  const std::string path =
      call.operands.empty() ? call.value("--output").value_or(unused_name()) : call.operands.front();
  // `snapshot FILE` is also what a listing looks like when --list is forgotten.
  if (!call.has("--output") && path != "-" && ::access(path.c_str(), F_OK) == 0) {
    return fail("{} exists; to see what it holds add --list, and to replace it use -o", path);
  }
  const auto compression = compression_for(path);
  KEEL_TRY(compression);
  if (path == "-" && call.json()) return fail("the archive and JSON cannot both go to standard output");
  if (path == "-" && ::isatty(STDOUT_FILENO) == 1) {
    return fail("an archive cannot go to a terminal; name a file");
  }
  const auto snapshot = take_snapshot(call);
  KEEL_TRY(snapshot);
  const auto bytes = archive::compress(snapshot_as_tar(*snapshot), *compression);
  KEEL_TRY(bytes);
  KEEL_TRY(write_output(path, *bytes));
  if (call.json()) return print(report::written_json(*snapshot, path, bytes->size()));
  if (path != "-") {
    (void)write_all(STDERR_FILENO,
                    report::written_text(*snapshot, path, bytes->size(), call.has("--mask-uuids")));
  }
  return Exit::fine;
}

}  // namespace

Command snapshot_command() {
  using enum Option::Takes;
  return {"snapshot",
          "Record this machine, to read elsewhere with --root",
          "FILE",
          "The archive: .tar, .tar.gz, .tar.zst or .tar.xz",
          {
              {"-o,--output", value, "FILE", "The same, replacing a file that is there"},
              {"--mask-uuids", nothing, "", "Put made-up UUIDs in place of the GPUs' own"},
              {"--list", nothing, "", "List what FILE holds, or what a new one would"},
          },
          "  gpukeel snapshot -o lab.tar.gz\n"
          "  gpukeel snapshot --list lab.tar.gz\n"
          "  gpukeel info --root lab.tar.gz",
          run_snapshot};
}

}  // namespace keel::cli

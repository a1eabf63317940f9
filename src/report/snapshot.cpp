#include "report/snapshot.hpp"

#include <algorithm>

#include "report/common.hpp"
#include "report/words.hpp"

namespace keel::report {
namespace {

std::size_t file_count(const host::Snapshot& snapshot) {
  return static_cast<std::size_t>(std::ranges::count(snapshot.files->nodes(), host::Kind::file,
                                                     [](const auto& entry) { return entry.second.kind; }));
}

bool is_listed(const host::Tree::Nodes::value_type& entry) {
  return entry.second.kind != host::Kind::directory && entry.first != host::manifest_name;
}

}  // namespace

std::string contents_text(const host::Snapshot& snapshot, bool colour) {
  Page page(colour);
  const host::Manifest manifest = snapshot.manifest.value_or(host::Manifest{});
  if (manifest.example) page.line({{example_warning, Tone::warning}});
  page.line({{snapshot.manifest
                  ? formatted("Snapshot format {}, written by {}", manifest.format, manifest.written_by)
                  : "A plain archive, with no record of errors or variables",
              Tone::strong}});
  for (const auto& [name, value] : manifest.variables) {
    page.line({formatted("{:>9}  {}={}", "variable", name, value)});
  }
  for (const auto& entry : snapshot.files->nodes()) {
    const auto& [path, node] = entry;
    if (!is_listed(entry) || manifest.errors.contains({"read", path})) continue;
    page.line({node.kind == host::Kind::link ? formatted("{:>9}  {} -> {}", "link", path, node.content)
                                             : formatted("{:>7} B  {}", node.content.size(), path)});
  }
  for (const auto& [call, code] : manifest.errors) {
    page.line({formatted("{:>9}  {}", host::errno_name(code), call.path)});
  }
  return page.text();
}

std::string contents_json(const host::Snapshot& snapshot) {
  const host::Manifest manifest = snapshot.manifest.value_or(host::Manifest{});
  return json_document(nullptr, [&](text::JsonWriter& json) {
    json.field("format", snapshot.manifest ? std::optional(manifest.format) : std::nullopt);
    json.key("entries").array([&] {
      for (const auto& entry : snapshot.files->nodes()) {
        const auto members = [&] {
          json.field("path", entry.first);
          const std::string& content = entry.second.content;
          entry.second.kind == host::Kind::link ? json.field("link", content)
                                                : json.field("bytes", content.size());
        };
        if (is_listed(entry)) json.object(members, Layout::flat);
      }
    });
    host::write_variables_and_errors(json, manifest);
  });
}

std::string written_text(const host::Snapshot& snapshot, const std::string& path, std::size_t bytes,
                         bool masked) {
  Page page(false);
  page.line({formatted("Wrote {} ({} files, {}).", path, file_count(snapshot),
                       byte_size(static_cast<double>(bytes)))});
  page.paragraph(
      "It holds the names and user numbers of processes on the GPUs, but no user or host name, board serial "
      "number "
      "or command line. `gpukeel snapshot --list FILE` shows all of it.");
  if (!masked) {
    page.paragraph(
        "It also holds the GPUs' UUIDs. AMD's is the chip's serial number; --mask-uuids replaces them.");
  }
  return page.text();
}

std::string written_json(const host::Snapshot& snapshot, const std::string& path, std::size_t bytes) {
  return json_document(nullptr, [&](text::JsonWriter& json) {
    json.field("path", path);
    json.field("format", host::snapshot_format);
    json.field("files", file_count(snapshot));
    json.field("bytes", bytes);
  });
}

}  // namespace keel::report

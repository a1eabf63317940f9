#include <algorithm>

#include "report/pcie.hpp"

namespace keel::report {
namespace {

using catalog::Platform;

pci::Answer answer_of_samples(const catalog::Samples& samples) {
  return samples.all_pass() ? pci::Answer::yes : samples.all_fail() ? pci::Answer::no : pci::Answer::unknown;
}

Cell samples_cell(const catalog::Samples& samples) {
  if (samples.count == 0) return {"no samples", Tone::faint};
  if (samples.all_pass()) return {"yes", Tone::good};
  return samples.all_fail() ? Cell("no", Tone::bad) : Cell("mixed", Tone::warning);
}

void put_platform_list(Page& page, const std::vector<Platform>& platforms) {
  for (const auto& [kind, heading] :
       {std::pair{"cpu", "Slots wired to the CPU"}, std::pair{"chipset", "Slots wired to the chipset"},
        std::pair{"other", "On the way"}}) {
    std::vector<Platform> members;
    std::ranges::copy_if(platforms, std::back_inserter(members),
                         [wanted = kind](const Platform& one) { return one.kind == wanted; });
    std::ranges::stable_sort(members, {}, [](const Platform& one) { return answer_of_samples(one.samples); });
    std::vector<Row> rows;
    rows.reserve(members.size());
    for (const Platform& one : members) {
      rows.push_back({one.name, samples_cell(one.samples),
                      one.samples.count == 0 ? "" : formatted("{}", one.samples.count)});
    }
    page.table({{heading}, {"Atomics"}, {"Samples", Column::Kind::right}}, rows);
    page.line();
  }
}

void put_platform(Page& page, const Platform& platform) {
  const catalog::Samples& samples = platform.samples;
  const std::string_view slots = platform.kind == "cpu"       ? " in slots wired to the CPU"
                                 : platform.kind == "chipset" ? " in slots wired to the chipset"
                                                              : "";
  const Cell answer = samples_cell(samples);
  page.paragraph({platform.name, Tone::strong});
  const std::string count =
      formatted(" ({} of {} sample{} pass)", samples.passing, samples.count, samples.count == 1 ? "" : "s");
  page.paragraph(
      {formatted("Atomics{}: {}{}.", slots, answer.text, samples.count == 0 ? "" : count), answer.tone}, 2);
  if (!platform.note.empty()) page.paragraph(platform.note, 2);
  page.line();
}

}  // namespace

std::string lookup_text(const std::string& name, const std::vector<Platform>& platforms, bool colour) {
  Page page(colour);
  if (platforms.empty()) {
    page.paragraph({formatted("No samples: \"{}\" is not a CPU, chipset or port that the tables know.", name),
                    Tone::strong});
    page.paragraph(
        "Give the full name, as in \"Ryzen 5 3600\", \"i7-7700\" or \"B560\"; --lookup alone lists all. On "
        "the machine itself, `sudo gpukeel pcie` reads the registers.");
    return page.text();
  }
  if (name.empty()) {
    put_platform_list(page, platforms);
  } else {
    for (const Platform& platform : platforms) put_platform(page, platform);
  }
  const auto has = [&](std::string_view kind) {
    return std::ranges::count(platforms, kind, &Platform::kind) > 0;
  };
  if (has("chipset")) {
    page.paragraph(
        has("cpu") ? "A board's first x16 slot is usually wired to the CPU, and the others to the chipset."
                   : "A board's first x16 slot is usually wired to the CPU instead: look that up too.");
  }
  page.paragraph(
      "A sample is one kind of port on one machine, and firmware can change the bits. On the machine itself, "
      "`sudo gpukeel pcie` reads the registers.");
  return page.text();
}

std::string lookup_json(const std::string& name, const std::vector<Platform>& platforms) {
  return json_document(nullptr, [&](text::JsonWriter& json) {
    const auto write_samples = [&](const catalog::Samples& samples) {
      json.field("samples", samples.count);
      json.field("samples_passing", samples.passing);
    };
    if (!name.empty()) {
      const auto answer = slots_do_atomics(platforms);
      catalog::Samples all;
      for (const Platform& platform : platforms) all.add(platform.samples);
      json.field("name", name);
      json.field("atomics", name_of(answer ? pci::answer_of(*answer) : pci::Answer::unknown));
      write_samples(all);
    }
    json.key("platforms").objects(platforms, [&](const Platform& platform) {
      json.field("name", platform.name);
      json.field("kind", platform.kind);
      json.field("atomics", name_of(answer_of_samples(platform.samples)));
      write_samples(platform.samples);
      json.field("note", platform.note.empty() ? std::nullopt : std::optional(platform.note));
      const auto write_sampled_port = [&](const catalog::Port& port) {
        json.field("pci_id", PciId::parse(port.id));
        write_samples(port.samples);
      };
      json.key("ports").objects(platform.ports, write_sampled_port, Layout::flat);
    });
  });
}

}  // namespace keel::report

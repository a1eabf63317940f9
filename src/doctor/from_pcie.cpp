#include "doctor/from_pcie.hpp"

#include "base/strings.hpp"

namespace keel::doctor {
namespace {

std::string place_of(const machine::GpuPcie& one, const std::string& source) {
  if (!source.empty()) return source;
  return one.gpu.address ? "gpukeel pcie --gpu " + one.gpu.address->text() : "gpukeel pcie";
}

void add_atomics(Facts& facts, const machine::GpuPcie& one, const std::string& source) {
  std::string words = one.gpu.address
                          ? formatted("the GPU at {} has no PCIe atomics", one.gpu.address->text())
                          : "the GPU has no PCIe atomics";
  for (const machine::Blocker& blocker : one.atomics.blockers) {
    words += formatted("; {} blocks them", blocker.port.hop.device.address.text());
  }
  facts.sightings.push_back({Sign::atomics_absent, {place_of(one, source), 0, words}, "", !source.empty()});
  for (const machine::Remedy& remedy : one.advice.remedies) {
    if (remedy.id != "avoid-hostcall" && std::ranges::count(facts.atomics_remedies, remedy.text) == 0) {
      facts.atomics_remedies.push_back(remedy.text);
    }
  }
}

void add_narrow_link(Facts& facts, const machine::GpuPcie& one, const std::string& source) {
  const pci::Registers& own = one.path.gpu.registers;
  const bool is_behind_switch = !one.path.ports.empty() && one.path.ports.front().on_card;
  NarrowLink link;
  if (one.link.narrowed() == true && one.link.best.width) {
    link = {{}, *one.link.now.width, *one.link.best.width, one.gpu.address};
  } else if (is_behind_switch && own.link.width && own.link.width < own.link_max.width) {
    link = {{}, *own.link.width, *own.link_max.width, one.gpu.address};
  } else {
    return;
  }
  link.evidence = {place_of(one, source), 0,
                   formatted("the link has {} of the {} lanes that card and slot have", link.now, link.best)};
  const auto gpu = std::ranges::find(facts.gpus, one.gpu.address, &Gpu::address);
  link.may_be_idle = gpu != facts.gpus.end() && gpu->state && gpu->state->health.narrows_when_idle;
  facts.narrow_links.push_back(std::move(link));
}

}  // namespace

void add_pcie(Facts& facts, const machine::PcieSurvey& survey, const std::string& source) {
  for (const machine::GpuPcie& one : survey.gpus) {
    const bool is_driven = survey.from_text || one.gpu.driver == "amdgpu";
    if (one.gpu.vendor == gpu::Vendor::amd && is_driven && one.atomics.answer == pci::Answer::no) {
      add_atomics(facts, one, source);
    }
    add_narrow_link(facts, one, source);
  }
}

}  // namespace keel::doctor

// All that is known of one machine, from its state, from text, or from both. The rules read nothing else.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "doctor/signs.hpp"
#include "gpu/backend.hpp"

namespace keel::doctor {

struct Evidence {
  std::string source;    // A file, an input's name, or "environment".
  std::size_t line = 0;  // From 1; 0 where lines have no meaning.
  std::string quote;

  // "dmesg.txt:12: ..."
  std::string text() const;
  bool operator==(const Evidence&) const = default;
};

struct Sighting {
  Sign sign = Sign::trouble;
  Evidence evidence;
  std::string value;   // What the sign is about: a target, a library, a version. It may be any text.
  bool shown = false;  // The user showed it, in a text or by a command. Otherwise it is the machine's state.
};

// Some sightings, in the order in which they were made.
class Seen {
 public:
  explicit operator bool() const { return !all_.empty(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  std::size_t size() const { return all_.size(); }
  void add(const Sighting& sighting) { all_.push_back(&sighting); }

  template <class Test>
  Seen where(Test test) const {
    Seen kept;
    for (const Sighting* one : all_) {
      if (test(*one)) kept.add(*one);
    }
    return kept;
  }
  Seen shown() const;
  Seen in_state() const;
  Seen valued(std::string_view value) const;
  // The first that is not empty.
  std::string value() const;
  Seen operator+(const Seen& other) const;

 private:
  std::vector<const Sighting*> all_;
};

// Drivers keep up to a few hundred MiB of a GPU's memory for themselves.
inline constexpr double least_leak = 2.0 * (1U << 30U);

// What only the machine itself tells of a GPU.
struct GpuState {
  std::size_t index = 0;
  std::string folder;  // In /sys.
  std::optional<std::string> driver, power_status, iommu;
  std::optional<Why> silent;  // Why it gives no reading at all.
  bool left_out_by_kfd = false, bars_unassigned = false, compute_only = false, predates_kfd = false;
  bool reachable = false;               // For a runtime, before any variable hides it.
  std::optional<std::string> selector;  // The value of ROCR_VISIBLE_DEVICES that leaves only this GPU.
  gpu::Count kfd_node, render_minor, pool_bytes;
  std::optional<bool> has_cwsr_size;
  std::optional<MajorMinor> cuda;  // The newest that the driver supports.
  std::map<Metric, Reading> readings;
  gpu::Ecc ecc;
  gpu::Health health;
  std::vector<std::size_t> lost_hive_peers;
  std::uint64_t switch_links = 0;
  std::optional<bool> in_use;  // By any process; unknown where not all of them can be seen.

  Reading reading(Metric metric) const { return readings.contains(metric) ? readings.at(metric) : Reading(); }
};

struct Gpu {
  gpu::Vendor vendor = gpu::Vendor::amd;
  std::string name;      // From our tables or the driver, never from a text. May be empty.
  std::string target;    // The hardware's. May be empty.
  std::string reported;  // What a runtime called it, where that differs.
  std::optional<PciAddress> address;
  bool apu = false;
  bool listed = false;  // A runtime lists it, so it is more than a name in a sentence.
  Evidence evidence;
  std::optional<GpuState> state;

  bool is_amd() const { return vendor == gpu::Vendor::amd; }
  // "GPU 1 (Instinct MI100)", "the Radeon RX 6700 XT", "the gfx1031 GPU"
  std::string called() const;
};

// The PCIe link of a GPU, where it has fewer lanes than both of its ends.
struct NarrowLink {
  Evidence evidence;
  unsigned now = 0, best = 0;
  std::optional<PciAddress> address;
  bool may_be_idle = false;
};

struct Facts {
  std::string speaker;  // In a thread about several machines, whose this is.
  bool has_machine = false, has_text = false, ran_command = false, probed = false;
  std::vector<Sighting> sightings;
  std::vector<Gpu> gpus;
  std::vector<NarrowLink> narrow_links;
  std::vector<std::string> atomics_remedies;  // As `pcie` words them.
  std::optional<std::size_t> expected_gpus;

  template <class... Signs>
  Seen seen(Signs... signs) const {
    Seen found;
    for (const Sighting& one : sightings) {
      if (((one.sign == signs) || ...)) found.add(one);
    }
    return found;
  }
  template <class... Signs>
  Seen shown(Signs... signs) const {
    return seen(signs...).shown();
  }
  template <class Test>
  std::vector<const Gpu*> gpus_where(Test test) const {
    std::vector<const Gpu*> found;
    for (const Gpu& gpu : gpus) {
      if (test(gpu)) found.push_back(&gpu);
    }
    return found;
  }

  Seen failures_shown() const;
  // The sightings of a variable's value. A text may show several.
  Seen settings(std::string_view name) const;
  bool has(gpu::Vendor vendor) const;
  // "docker", "lxc", "apptainer", "vm" or "wsl". Several can hold at once.
  bool is_in(std::string_view place) const;
  bool in_container() const;

  void note(Sign sign, std::string source, std::string quote, std::string value = "");
};

// What follows the = of a setting's value.
std::string_view assigned_value(const Sighting& setting);

}  // namespace keel::doctor

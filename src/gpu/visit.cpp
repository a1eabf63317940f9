#include "gpu/visit.hpp"

#include <array>

#include "base/strings.hpp"

namespace keel::gpu {

Presence::Presence(host::Host& host, const pci::SysfsDevice& device) : host_(host) {
  if (device.path.empty()) return;
  runtime_status_ = host.file(device.path + "/power/runtime_status");
  path_ = device.path;
  driver_ = pci::driver_of(host, path_);
}

std::optional<Why> Visit::reason_to_stay_away() {
  if (!presence_.runtime_status_) return std::nullopt;
  std::array<char, 32> buffer;
  const auto status = presence_.runtime_status_->read(pass_, buffer);
  if (status) return pci::means_asleep(*status) ? std::optional(Why::asleep) : std::nullopt;
  // A kernel without runtime power management has no such file. Any other failure leaves open whether the
  // GPU sleeps.
  const Why why = host::reason_for(status.error());
  return why == Why::unsupported ? std::nullopt : std::optional(why);
}

Why Visit::reason_for(int code) {
  missed_a_file_ = missed_a_file_ || code == ENOENT;

  const Why why = host::reason_for(code);
  // From Linux 6.13 a GPU that has just fallen asleep gives the same errors as one in reset.
  return why == Why::in_reset && reason_to_stay_away() == Why::asleep ? Why::asleep : why;
}

[[gnu::flatten]] OrWhy<std::string_view> Visit::bytes(host::File& file, std::span<char> buffer) {
  if (const auto why = reason_to_stay_away()) return tl::unexpected(*why);
  const auto content = file.read(pass_, buffer);
  if (!content) return tl::unexpected(reason_for(content.error()));
  if (content->empty()) return tl::unexpected(Why::unsupported);
  return *content;
}

OrWhy<std::int64_t> Visit::number(host::File& file, std::size_t position) {
  std::array<char, 128> buffer;
  auto words = bytes(file, buffer);
  if (!words) return tl::unexpected(words.error());
  for (; position > 0; --position) take_word(*words);
  const std::string_view word = take_word(*words);
  if (const auto value = parse_signed(word)) return *value;
  const bool none = word.empty() || parse_unsigned(word) == UINT64_MAX;
  return tl::unexpected(none ? Why::unsupported : Why::malformed);
}

OrWhy<std::string> Visit::text(const std::string& path) {
  if (const auto why = reason_to_stay_away()) return tl::unexpected(*why);
  const auto content = presence_.host_.read(path);
  if (!content) return tl::unexpected(reason_for(content.error()));
  return std::string(trim(*content));
}

void Visit::correct_reasons(std::span<Reading> readings) {
  const auto unsupported = [](const Reading& reading) { return reading.lacks(Why::unsupported); };
  if (!missed_a_file_ || presence_.path_.empty() || std::ranges::none_of(readings, unsupported)) return;
  host::Host& host = presence_.host_;
  if (presence_.driver_ ? pci::driver_of(host, presence_.path_) != presence_.driver_
                        : !host.exists(presence_.path_)) {
    std::ranges::replace_if(readings, unsupported, Reading(Why::gone));
  }
}

}  // namespace keel::gpu

#include "nvidia/nvml_device.hpp"

#include "base/strings.hpp"

namespace keel::nvidia {

NvmlDevice NvmlDevice::instance(std::uint64_t slot) const {
  NvmlDevice part = *this;
  part.folder_ += formatted("/mig{}", slot);
  return part;
}

gpu::OrWhy<std::string> NvmlDevice::ask(std::string_view query) const {
  return visit_.text(formatted("{}/{}", folder_, query));
}

std::optional<std::string> NvmlDevice::text(std::string_view query) const {
  const auto answer = ask(query);
  return answer && !answer->empty() ? std::optional(*answer) : std::nullopt;
}

gpu::Count NvmlDevice::number(std::string_view query, std::size_t position) const {
  const std::string answer = ask(query).value_or("");
  const auto words = split(answer, ' ');
  return position < words.size() ? parse_unsigned(words[position]) : std::nullopt;
}

}  // namespace keel::nvidia

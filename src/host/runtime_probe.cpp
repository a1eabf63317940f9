#include "host/runtime_probe.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/format.hpp"
#include "host/runtime_api.hpp"
#include "host/symbols.hpp"

namespace keel::host {
namespace {

// All three have 0 for success.
class Probe {
 public:
  explicit Probe(void* library) : library_(library) {}

  template <class... Args>
  int call(const char* name, Args... arguments) const {
    return call_by_name(library_, name, arguments...);
  }

  template <class Value>
  void put(std::string_view key, const Value& value) {
    std::string line = formatted("{} {}", key, value);
    std::ranges::replace(line, '\n', ' ');
    text.append(line) += '\n';
  }

  // For a function that takes the place for its answer first.
  template <class Number, class... Args>
  void put_number(std::string_view key, const char* name, Args... arguments) {
    Number number = 0;
    if (call(name, &number, arguments...) == 0) put(key, number);
  }

  bool put_text(std::string_view key, const char* name, int device) {
    std::array<char, 257> letters{};
    if (call(name, letters.data(), int{letters.size() - 1}, device) != 0) return false;
    put(key, letters.data());
    return true;
  }

  bool put_uuid(const char* name, int device) {
    std::array<unsigned char, 16> bytes{};
    if (call(name, bytes.data(), device) != 0) return false;
    std::string digits;
    for (const unsigned char byte : bytes) digits += formatted("{:02x}", byte);
    put("uuid", digits);
    return true;
  }

  std::string text;

 private:
  void* library_;
};

constexpr int most_runtime_devices = 1024;

void probe_hip_device(Probe& probe, int device) {
  probe.put("device", device);
  probe.put_text("name", "hipDeviceGetName", device);
  probe.put_uuid("hipDeviceGetUuid", device);
  if (!probe.put_text("address", "hipDeviceGetPCIBusId", device)) {
    std::array<int, 3> parts{};
    const auto ask = [&](int& part, int attribute) {
      return probe.call("hipDeviceGetAttribute", &part, attribute, device) == 0;
    };
    if (ask(parts[0], hip::pci_domain) && ask(parts[1], hip::pci_bus) && ask(parts[2], hip::pci_device)) {
      probe.put("address", formatted("{:04x}:{:02x}:{:02x}.0", parts[0], parts[1], parts[2]));
    }
  }
  probe.put_number<std::size_t>("memory_bytes", "hipDeviceTotalMem", device);
  probe.put_number<int>("processors", "hipDeviceGetAttribute", hip::multiprocessor_count, device);
  probe.put_number<int>("clock_khz", "hipDeviceGetAttribute", hip::clock_rate, device);
  probe.put_number<int>("memory_clock_khz", "hipDeviceGetAttribute", hip::memory_clock_rate, device);
  std::vector<char> properties(hip::properties_room + 1);
  if (probe.call("hipGetDevicePropertiesR0600", properties.data(), device) == 0) {
    probe.put("target", &properties[hip::new_target_offset]);
  } else if (probe.call("hipGetDeviceProperties", properties.data(), device) == 0) {
    probe.put("target", &properties[hip::old_target_offset]);
  }
}

int probe_agent(std::uint64_t agent, void* context) {
  Probe& probe = *static_cast<Probe*>(context);
  const auto ask = [&](int attribute, void* answer) {
    return probe.call("hsa_agent_get_info", agent, attribute, answer) == 0;
  };
  std::uint32_t number = 0;
  std::uint32_t domain = 0;
  if (!ask(hsa::agent_device, &number) || number != hsa::gpu_device) return 0;
  probe.put("agent", "gpu");
  if (ask(hsa::agent_location, &number) && ask(hsa::agent_domain, &domain)) {
    probe.put("address", formatted("{:04x}:{:02x}:{:02x}.{}", domain, number >> 8U & 255U, number >> 3U & 31U,
                                   number & 7U));
  }
  if (ask(hsa::agent_driver_id, &number)) probe.put("kfd_id", number);
  if (std::array<char, 64> uuid{}; ask(hsa::agent_uuid, uuid.data())) probe.put("uuid", uuid.data());
  return 0;
}

}  // namespace

std::string probe_hip(void* library) {
  Probe probe(library);
  int count = 0;
  const int status = probe.call("hipGetDeviceCount", &count);
  probe.put("status", status);
  probe.put_number<int>("version", "hipRuntimeGetVersion");
  if (const char* mode = ::secure_getenv("GPU_ENABLE_WGP_MODE")) {
    probe.put("wgp_mode", std::strtol(mode, nullptr, 10));
  }
  for (int device = 0; status == 0 && device < std::min(count, most_runtime_devices); ++device) {
    probe_hip_device(probe, device);
  }
  // HIP does not tell KFD's id, but ROCr below it does. It counts its users.
  if (status == 0 && probe.call("hsa_init") == 0) {
    probe.call("hsa_iterate_agents", &probe_agent, static_cast<void*>(&probe));
    probe.call("hsa_shut_down");
  }
  return probe.text;
}

std::string probe_cuda(void* library) {
  Probe probe(library);
  int count = 0;
  int status = probe.call("cuInit", 0U);
  if (status == 0) status = probe.call("cuDeviceGetCount", &count);
  probe.put("status", status);
  probe.put_number<int>("version", "cuDriverGetVersion");
  for (int ordinal = 0; status == 0 && ordinal < std::min(count, most_runtime_devices); ++ordinal) {
    probe.put("device", ordinal);
    int device = 0;
    if (probe.call("cuDeviceGet", &device, ordinal) != 0) continue;
    probe.put_text("name", "cuDeviceGetName", device);
    probe.put_text("address", "cuDeviceGetPCIBusId", device);
    // Only the second form gives a MIG instance's own.
    if (!probe.put_uuid("cuDeviceGetUuid_v2", device)) probe.put_uuid("cuDeviceGetUuid", device);
    probe.put_number<std::size_t>("memory_bytes", "cuDeviceTotalMem_v2", device);
    probe.put_number<int>("processors", "cuDeviceGetAttribute", cuda::multiprocessor_count, device);
    probe.put_number<int>("clock_khz", "cuDeviceGetAttribute", cuda::clock_rate, device);
    probe.put_number<int>("memory_clock_khz", "cuDeviceGetAttribute", cuda::memory_clock_rate, device);
    int major = 0;
    int minor = 0;
    if (probe.call("cuDeviceGetAttribute", &major, cuda::capability_major, device) == 0 &&
        probe.call("cuDeviceGetAttribute", &minor, cuda::capability_minor, device) == 0) {
      probe.put("target", formatted("sm_{}{}", major, minor));
    }
  }
  return probe.text;
}

}  // namespace keel::host

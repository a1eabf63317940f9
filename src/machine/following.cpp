#include "machine/following.hpp"

#include <algorithm>
#include <utility>

namespace keel::machine {
namespace {

class Following final : public gpu::Backend {
 public:
  Following(host::Host& host, pci::SysfsDevice device, std::unique_ptr<gpu::Backend> backend, OpenGpu open)
      : host_(host),
        device_(std::move(device)),
        opened_(backend != nullptr),
        backend_(opened_ ? std::move(backend) : gpu::silent_backend(Why::timed_out)),
        open_(std::move(open)) {}

  void read(std::span<const Metric> metrics, std::span<Reading> readings) override {
    backend_->read(metrics, readings);
    if (follow(readings)) backend_->read(metrics, readings);
  }
  gpu::Clocks clocks() override {
    const gpu::Clocks clocks = backend_->clocks();
    return follow(clocks.dies) ? backend_->clocks() : clocks;
  }
  gpu::Details details() override { return backend_->details(); }
  gpu::Health health() override { return backend_->health(); }
  gpu::Connections connections(const std::vector<PciAddress>& other_gpus) override {
    return backend_->connections(other_gpus);
  }
  tl::expected<std::vector<gpu::Client>, Why> clients() override { return backend_->clients(); }

 private:
  // Whether these readings led to another back end, which is then to be asked instead.
  bool follow(std::span<const Reading> readings) {
    const bool first = std::exchange(fresh_, false);
    const auto unbound = [](const Reading& reading) {
      return reading.lacks(Why::gone) || reading.lacks(Why::no_driver) || reading.lacks(Why::passed_through);
    };
    // Trying a hung GPU again at once would cost a short command a second deadline.
    return (opened_ ? std::ranges::any_of(readings, unbound) : !first) && reopen();
  }

  bool reopen() {
    if (device_.path.empty()) return false;
    if (!host_.exists(device_.path)) {  // It has left the bus. What comes back is opened anew.
      backend_ = gpu::silent_backend(Why::gone);
      device_.driver = "";
      opened_ = true;
      return true;
    }
    pci::SysfsDevice now = pci::read_device(host_, {device_.address, device_.path});
    if (opened_ && now.driver == device_.driver) return false;
    backend_ = open_(now).backend;
    device_ = std::move(now);
    opened_ = true;
    return true;
  }

  host::Host& host_;
  pci::SysfsDevice device_;
  bool opened_;
  bool fresh_ = true;
  std::unique_ptr<gpu::Backend> backend_;
  OpenGpu open_;
};

}  // namespace

std::unique_ptr<gpu::Backend> following_the_driver(host::Host& host, const pci::SysfsDevice& device,
                                                   std::unique_ptr<gpu::Backend> backend, OpenGpu open) {
  return std::make_unique<Following>(host, device, std::move(backend), std::move(open));
}

}  // namespace keel::machine

// What KFD knows of one GPU's links and users.
#pragma once

#include "amd/kfd.hpp"

namespace keel::amd {

gpu::Connections kfd_connections(host::Host& host, const Kfd& kfd, PciAddress gpu);
tl::expected<std::vector<gpu::Client>, Why> kfd_clients(host::Host& host, const gpu::Identity& gpu);

}  // namespace keel::amd

// A transport over a back end's device.
#pragma once

#include "transports/rdma/device.hpp"

namespace bulkhead::rdma {

// May throw.
Result<std::unique_ptr<Transport>> make_transport(const NetworkContext& context,
                                                  std::unique_ptr<Device> device);

}  // namespace bulkhead::rdma

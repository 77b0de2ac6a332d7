// Stands for the transport in a build without libfabric's headers.
#include "transports/network/network_transport.hpp"

namespace bulkhead {

Result<std::unique_ptr<Transport>> open_ofi(const NetworkContext* /*context*/) {
  return fail(MPI_ERR_OTHER, "This Bulkhead was built without libfabric.");
}

}  // namespace bulkhead

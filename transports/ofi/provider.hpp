// Chooses a provider and a device, and says what can be relied on there.
#pragma once

#include "transports/network/network_transport.hpp"
#include "transports/ofi/library.hpp"

namespace bulkhead::ofi {

// How a peer that has been cut off is kept from this process's memory.
enum class Fencing : std::uint8_t {
  none,        // A transfer that has begun goes on whenever its bytes come.
  by_removal,  // Removing its address ends all transfers with it.
  by_key,      // The device checks keys for each packet, and ends each read of ours by itself.
};

struct Provider {
  Info info{nullptr, nullptr};
  bool uses_sockets = false;
  Fencing fencing = Fencing::none;
  // False if its own code answers a read. It could go on after the reader has been cut off, and
  // would crash on a buffer that the program has freed.
  bool serves_reads = false;
};

// May throw.
Result<Provider> choose_provider(const Library& library, const NetworkContext& context);

}  // namespace bulkhead::ofi

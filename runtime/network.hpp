// Everything between machines: the network transports and the failure detector. All calls are made
// under the engine lock, and only when some peer is on another node or in another job, or the
// settings exclude shm.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/status.hpp"

namespace bulkhead {

class Interfaces;

// Before the card exchange: opens the listening sockets and fills the card with their addresses
// and with this process's key. Whoever is given the card, in this job or another, can connect.
Status open_network(std::vector<std::byte>& own_card);

// Once every `Peer::card` is filled: adds the transports, behind shm, and starts the detector.
Status start_network();

// While the network is open.
const Interfaces& network_interfaces();

// After the finalize agreement and once the transports have drained, before `close_transports`.
// Also undoes an `open_network` that `start_network` never followed.
void stop_network();

}  // namespace bulkhead

// The ways in which a message can travel, and the choice among them. Each has a file of its name.
#pragma once

#include <algorithm>

#include "core/p2p/flow_control.hpp"

namespace bulkhead {

enum class SendMode : std::uint8_t { standard, synchronous };

enum class Protocol : std::uint8_t {
  eager,            // One frame with the envelope and the bytes.
  rendezvous_copy,  // Request to send, clear to send, and then the body in frames.
  rendezvous_read,  // The request carries a key. A receiver that declines it falls back on a copy.
};

// False if this process neither reads a neighbour's memory nor lets one read its own.
bool single_copy_is_used();
// A failure that is to be injected before the body has left needs a sender that moves it.
bool sender_must_move_bodies();

inline Protocol protocol_for(const Data& data, SendMode mode, const Link& link,
                             const PeerTraffic& traffic) {
  if (mode == SendMode::standard && data.bytes <= link.eager_limit &&
      credit_cost(data.bytes) <= traffic.credit) [[likely]] {
    return Protocol::eager;
  }
  const bool can_be_read = link.bulk && data.bytes >= tuning.read_from && !data.layout &&
                           single_copy_is_used() && !sender_must_move_bodies();
  return can_be_read ? Protocol::rendezvous_read : Protocol::rendezvous_copy;
}

bool gpu_ipc_is_used();

// The same for a buffer in a GPU's memory, which a receiver reads by mapping it.
inline Protocol protocol_for_gpu(const Data& data, SendMode mode, const Link& link,
                                 const PeerTraffic& traffic) {
  if (data.bytes <= std::min(link.eager_limit, Tuning::gpu_piece_from)) {
    const bool is_eager = protocol_for(data, mode, link, traffic) == Protocol::eager;
    return is_eager ? Protocol::eager : Protocol::rendezvous_copy;
  }
  const bool can_be_mapped = link.shares_gpus && !data.layout && gpu_ipc_is_used();
  return can_be_mapped ? Protocol::rendezvous_read : Protocol::rendezvous_copy;
}

// The payload of a `request_to_send` frame. If the key names a GPU's memory, the allocation
// follows. With no key, a short message may follow.
struct RequestToSend {
  Count size = 0;
  std::uint64_t send_number = 0;
  BulkKey key{};

  // A sender whose GPU has failed asks all the same, so that the receive ends with its error. It
  // awaits no answer.
  static BulkKey key_of_failure(int code) { return {0, static_cast<std::uint64_t>(code)}; }
  bool has_failed() const { return key.address == 0 && key.generation != 0; }
};

// The most that follows a request.
inline constexpr Count request_extra_bytes =
    std::max<Count>(Tuning::ssend_inline_to, sizeof(gpu::SharedAllocation));

// The payload of a `cancel` frame.
struct CancelRequest {
  std::uint64_t eager_ordinal = 0;  // 0 for a rendezvous.
  std::uint64_t send_number = 0;
};

}  // namespace bulkhead

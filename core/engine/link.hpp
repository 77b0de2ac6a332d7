// A link carries reliable, ordered frames to one peer, on two lanes. Matching, rendezvous and flow
// control are core/p2p's. Everything here runs under the engine lock and never throws.
#pragma once

#include <array>

#include "core/datatype/datatype.hpp"
#include "core/engine/peer.hpp"

namespace bulkhead {

// A receiver that is short of memory stalls the data lane. The recovery lane must keep moving,
// and must work with the heap exhausted (see ReserveScope).
enum class Lane : std::uint8_t { data, recovery };

enum class FrameKind : std::uint8_t {
  eager,
  request_to_send,
  early_data,         // A piece of the body that follows the request without waiting for an answer.
  clear_to_send,      // The receiver asks for the body from its beginning.
  clear_to_continue,  // It has taken the early data, and asks for the rest.
  read_done,          // It has read the body from the sender's memory.
  body,
  body_failed,  // The sender's GPU could not give the rest.
  cancel,
  cancel_reply,
  credit,
  control,  // A piece of a control message, on the recovery lane.
  remote_memory,
  finalizing,  // Asks the peer to say when it finalizes, or says so.
  count,
};

// Opaque to transports.
struct Frame {
  FrameKind kind = FrameKind::eager;
  std::array<std::uint64_t, 3> words{};
};

// `size` bytes of `data`, from `offset` on.
struct Payload {
  Data data;
  Count offset = 0;
  Count size = 0;
  bool may_hold = false;  // More frames may follow soon: the link may wait for `flush`.

  static Payload raw(const void* bytes, Count size) { return {Data::raw(bytes, size), 0, size}; }
  void copy_to(std::byte* to) const { data.read(offset, size, to); }
  // Null when the bytes are not in a row.
  const std::byte* contiguous() const { return data.layout ? nullptr : data.base + offset; }
};

enum class Sent : std::uint8_t {
  yes,
  busy,       // No room now. The engine tries again in each round of progress.
  no_memory,  // Nothing was sent, for lack of memory or descriptors.
};

enum class NextFrame : std::uint8_t { taken, none, other };

// A user's buffer that a link may go on using after the call that gave it. The link counts
// `outstanding` up when it keeps a piece, and calls `give_back` for each.
class Loan {
 public:
  virtual void give_back() = 0;
  int outstanding = 0;

 protected:
  ~Loan() = default;
};

// Where in a user's buffer an arriving payload belongs.
struct Landing {
  std::byte* address = nullptr;
  Loan* loan = nullptr;
};

// Names a sender's buffer, and is sent as plain bytes. Address 0 means that there is no key.
struct BulkKey {
  std::uint64_t address = 0;
  std::uint64_t generation = 0;
};

// A link's way to move a large buffer without frames: the receiver reads the sender's memory.
class Bulk {
 public:
  // At the sender. From the return of `withdraw`, no read with any key given so far succeeds.
  virtual BulkKey expose(const std::byte* buffer) = 0;
  virtual void withdraw() = 0;

  // At the receiver. False if reads are known not to work.
  virtual bool prepare_to_read() = 0;
  // If it fails, `into` may hold anything.
  virtual bool read(const BulkKey& key, Count offset, std::span<std::byte> into) = 0;
  // After reading by other means, on a link that `shares_gpus`: whether the key still holds.
  virtual bool is_exposed(const BulkKey& /*key*/) { return false; }

 protected:
  ~Bulk() = default;
};

class MemoryPort;

// Frames to a peer that is gone, but not yet reported, may be dropped.
class Link {
 public:
  explicit Link(Peer& peer) : peer(peer) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  // On `yes` the payload has been copied or written. Its size is at most the limit below.
  virtual Sent send(Lane lane, const Frame& frame, const Payload& payload) = 0;
  // Delivers from this peer alone, at less cost than the transport's `poll`. True if it did.
  virtual bool poll() = 0;
  // The peer is dead or has left: deliver what has wholly arrived, give back all loans, and cut it
  // off. Nothing is called afterwards but the destructor.
  virtual void close() = 0;

  // For the pieces of a large body, on the data lane: may keep using the payload's memory.
  virtual Sent lend(const Frame& frame, const Payload& payload, Loan& /*loan*/) {
    return send(Lane::data, frame, payload);
  }
  // The operation has failed: give back the loan's pieces as soon as that is safe, without help
  // from the peer's program, and keep the stream in step.
  virtual void recall(Loan& /*loan*/) {}
  // How large the pieces of a body of `total` bytes should be; a multiple of 64.
  virtual Count piece_size(Count /*total*/, bool /*contiguous*/) const { return payload_limit; }
  // If the next frame equals `wanted`, and its payload fits, puts that in `into` and sets its size.
  virtual NextFrame take_if_next(const Frame& /*wanted*/, Data& /*into*/) {
    return NextFrame::other;
  }

  Peer& peer;
  // The transport sets these as it makes the link.
  Count eager_limit = 0;       // Larger messages go by rendezvous.
  Count payload_limit = 0;     // For `send` on the data lane; at least `eager_limit` and 4096.
  Count recovery_limit = 0;    // For `send` on the recovery lane; at least 32.
  Count early_data_limit = 0;  // Bytes sent before the clear to send; resent if unexpected.
  Bulk* bulk = nullptr;
  MemoryPort* memory_port = nullptr;
  bool shares_gpus = false;  // The peer is this process, or is on this machine and has `bulk`.
};

}  // namespace bulkhead

// Pairs messages with receives. Both sides are hashed on the envelope, so the cost does not grow
// with the number that wait.
#pragma once

#include "core/engine/internal.hpp"

namespace bulkhead {

struct ByEnvelopeRole;
struct ByContextRole;
struct RetiredRole;

// A message that came before its receive. An eager one's bytes follow it in memory.
struct alignas(16) Arrival : Listed<Arrival>, Listed<ByEnvelopeRole> {
  Envelope envelope;
  Peer* sender = nullptr;
  Offer offer{};              // Number 0: it is eager.
  std::uint64_t ordinal = 0;  // Of an eager one, on its link.

  std::span<std::byte> bytes() {
    return {reinterpret_cast<std::byte*>(this + 1), static_cast<std::size_t>(offer.size)};
  }
};

// A context's arrivals, which it owns, oldest first. It may exist before its communicator does.
struct Mailbox : Listed<ByContextRole>, Listed<RetiredRole> {
  Context context;
  Communicator* comm = nullptr;
  bool drops_arrivals = false;  // Once it has no communicator.
  BorrowedList<Arrival> arrivals;
};

Mailbox& claim_mailbox(Communicator& comm);  // May throw.
// After a failure late messages are to be expected, and the context is remembered to drop them.
// Otherwise the program's messages that nobody received stay, for their senders to cancel.
void retire_mailbox(Mailbox& mailbox, bool expect_stragglers);
// Those of one sender on the user's channel, or all for null.
void discard_arrivals(Mailbox& mailbox, const Peer* sender);

// A dead sender's offers can never be received. They go, with what came after them,
// which must not overtake.
void discard_unfinished_arrivals(const Peer& sender);

void add_posted(Receive& receive);
void remove_posted(Receive& receive);
// The oldest receive that matches, which is no longer posted.
Receive* take_posted(const Envelope& envelope);

// False if memory is short.
bool keep_arrival(Link& from, const Envelope& envelope, Offer offer,
                  std::span<const std::byte> bytes);
// The oldest that matches; `pattern` may have wildcards.
Arrival* find_arrival(Mailbox& mailbox, const Envelope& pattern);
Arrival* find_retracted(const Peer& sender, const Envelope& envelope, const Retraction& retraction);
void remove_from_matching(Arrival& arrival);
// The same for a matched probe, which keeps it for later.
void reserve_arrival(Arrival& arrival);
bool is_reserved_offer(const Peer& sender, std::uint64_t number);

}  // namespace bulkhead

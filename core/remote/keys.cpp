// Giving members on other machines a key to this process's memory, and using theirs.
#include "core/remote/region.hpp"

namespace bulkhead::remote {
namespace {

// A key pins the memory, which a window that is hardly used should not pay for.
constexpr int requests_before_key = 4;

}  // namespace

void Region::note_plain_request(int rank) {
  Member& member = members_[rank];
  if (keyed_memory_.empty() || member.plain_requests == requests_before_key ||
      ++member.plain_requests < requests_before_key) {
    return;
  }
  MemoryPort* const port = memory_port_to(*member.peer);
  if (!port) return;
  try {
    member.has_our_key = true;
    const std::vector<std::byte> key = port->grant(key_, keyed_memory_);
    if (!key.empty()) send_key(*member.peer->link, member.key, key);
  } catch (const std::bad_alloc&) {
    // Its messages are served as before.
  }
}

void Region::accept_key(Peer& from, std::span<const std::byte> key) {
  const int rank = comm_->group().rank_of(from);
  if (rank == MPI_UNDEFINED || !memory_port_to(from)) return;
  Member& member = members_[rank];
  if (!member.origin || member.keyed) return;
  try {
    member.keyed = std::make_unique<KeyedOrigin>(from, key_, key);
  } catch (const std::bad_alloc&) {
    // Accesses go on by message.
  }
}

void Region::flush_keyed(int rank, Until until) {
  KeyedOrigin* const keyed = members_[rank].keyed.get();
  if (!keyed) return;
  if (until == Until::effect) keyed->ask_for_confirmation();
  const std::uint64_t last = keyed->started();
  wait_until([&] { return keyed->has_finished(last); }, {members_[rank].peer});
}

void Region::withdraw_keys() {
  keyed_memory_ = {};
  for (Member& member : members_) {
    MemoryPort* const port = member.has_our_key ? memory_port_to(*member.peer) : nullptr;
    if (port) port->withdraw_grant(key_);
    member.has_our_key = false;
  }
}

}  // namespace bulkhead::remote

#include "core/remote/remote_memory.hpp"

#include <algorithm>

#include "core/remote/region.hpp"
#include "core/remote/target.hpp"

namespace bulkhead::remote {

RemoteMemory::RemoteMemory() : files_(engine().peers.local.size()) {
  observe();
  receive(FrameKind::remote_memory);
  receive(Topic::remote_memory);
}

auto RemoteMemory::position_of(RegionId region_id) -> std::vector<Entry>::iterator {
  return std::ranges::lower_bound(regions_, region_id, {}, &Entry::id);
}

Region* RemoteMemory::find(RegionId region_id) {
  const auto position = position_of(region_id);
  return position != regions_.end() && position->id == region_id ? position->region : nullptr;
}

void RemoteMemory::add(RegionId region_id, Region& region) {
  regions_.insert(position_of(region_id), {region_id, &region});
}

// A region from an earlier start of the runtime may have the id of a newer one.
void RemoteMemory::remove(RegionId region_id, const Region& region) {
  if (find(region_id) == &region) regions_.erase(position_of(region_id));
}

void RemoteMemory::on_death(Peer& peer) {
  if (peer.local_rank >= 0) file_of(peer) = {};
}

// False if the message makes no sense.
bool RemoteMemory::dispatch(Link& from, const Header& header, std::span<const std::byte> payload) {
  Region* const region = find(header.to_region);
  if (header.kind == MessageKind::request || header.kind == MessageKind::scatter) {
    if (header.opcode > Opcode::unlock || header.length > request_limit) return false;
    serve_request(region, from, header, payload);
    return true;
  }
  if (!region) return true;
  const int rank = region->members.rank_of(from.peer);
  if (header.kind == MessageKind::lock_released) {
    region->locks.prompt_waiters();
    return true;
  }
  if (header.kind == MessageKind::key) {
    if (rank != MPI_UNDEFINED) region->channels.on_key(rank, payload);
    return true;
  }
  if (header.kind > MessageKind::key || rank == MPI_UNDEFINED) return false;
  MessageChannel* const channel = region->channels.messages(rank);
  return channel && channel->on_answer(header, payload);
}

bool RemoteMemory::on_frame(Link& from, const Frame& frame, std::span<const std::byte> payload) {
  // Nothing that follows from a peer that has broken the protocol can be believed.
  if (!dispatch(from, Header::of(frame), payload)) report_death(from.peer, DeathCause::hearsay);
  note_activity();
  return true;
}

void RemoteMemory::on_control(Peer& from, Topic /*topic*/, std::span<const std::byte> bytes) {
  Withdrawal message{};
  if (bytes.size() != sizeof message) return;
  std::memcpy(&message, bytes.data(), sizeof message);
  if (message.kind != Withdrawal::Kind::acknowledgement) {
    acknowledge_withdrawal(from, message);
  } else if (Region* region = find(message.region)) {
    region->exports.on_acknowledgement(from);
  }
}

}  // namespace bulkhead::remote

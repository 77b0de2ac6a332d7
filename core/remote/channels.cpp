#include "core/remote/channels.hpp"

#include "core/report/trace.hpp"

namespace bulkhead::remote {

MessageChannel& Channels::open(int rank) {
  std::unique_ptr<MessageChannel>& channel = channels_[rank].messages;
  if (channel) return *channel;
  Member& member = members_[rank];
  channel = std::make_unique<MessageChannel>(*member.peer, members_.own().region, member.region);
  member.uses_messages = true;
  BULKHEAD_TRACE(rma, "region %u: active messages to its rank %d", members_.own().region, rank);
  return *channel;
}

Status Channels::perform_by_message(int rank, const Access& access) {
  BULKHEAD_TRY(members_.check(rank));
  Request done;
  open(rank).start(access, &done);
  return members_.await(done, rank);
}

void Channels::on_key(int rank, std::span<const std::byte> key) {
  Peer& target = *members_[rank].peer;
  if (!memory_port_to(target) || !messages(rank)) return;
  try {
    std::unique_ptr<RdmaChannel>& channel = channels_[rank].rdma;
    if (!channel) channel = std::make_unique<RdmaChannel>(target, members_.own().region);
    uses_rdma_.store(true, std::memory_order_relaxed);
    channel->add_key(key);
    BULKHEAD_TRACE(rma, "region %u: RDMA to its rank %d", members_.own().region, rank);
  } catch (const std::bad_alloc&) {
    // Accesses go on by message.
  }
}

void Channels::close(int rank, int code) {
  if (MessageChannel* channel = messages(rank)) channel->close(code);
}

}  // namespace bulkhead::remote

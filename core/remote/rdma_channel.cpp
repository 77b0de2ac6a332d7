#include "core/remote/rdma_channel.hpp"

#include <cstring>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "core/remote/key_grants.hpp"

namespace bulkhead::remote {

void RdmaChannel::add_key(std::span<const std::byte> message) {
  KeyHead head;
  if (message.size() <= sizeof head) return;
  std::memcpy(&head, message.data(), sizeof head);
  if (head.offset < 0) return;
  HeldKey& key = keys_.emplace_back(HeldKey{key_id(own_region_, head.index), head.offset, 0});
  key.bytes = memory_port_to(target_)->accept_key(key.id, message.subspan(sizeof head));
}

const RdmaChannel::HeldKey* RdmaChannel::key_for(const Access& access) const {
  const TargetRange& range = access.range;
  const Data& buffer = access.opcode == Opcode::put ? access.source : access.result;
  if (access.opcode > Opcode::get || range.layout || buffer.layout) return nullptr;
  for (const HeldKey& key : keys_) {
    if (range.offset >= key.offset && range.bytes <= key.bytes - (range.offset - key.offset)) {
      return &key;
    }
  }
  return nullptr;
}

RdmaChannel::~RdmaChannel() {
  // A key that is still in use goes with the link.
  MemoryPort* const port = memory_port_to(target_);
  if (port && posted_.empty()) {
    for (const HeldKey& key : keys_) port->drop_key(key.id);
  }
  while (!posted_.empty()) posted_.pop_front();
}

void RdmaChannel::Posted::give_back() {
  if (done) done->complete(target.cut_off ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
  note_activity();
  delete this;
}

RdmaChannel::Posted& RdmaChannel::add_posted() {
  auto* posted = new Posted(target_);
  posted->number = ++started_;
  posted_.push_back(*posted);
  return *posted;
}

bool RdmaChannel::try_start(const Access& access, Request* done) {
  const TargetRange& range = access.range;
  const bool puts = access.opcode == Opcode::put;
  Data buffer = puts ? access.source : access.result;
  MemoryPort* const port = memory_port_to(target_);
  const HeldKey* const key = key_for(access);
  if (!key || !port || !port->has_room()) return false;
  Posted& posted = add_posted();
  posted.done = done;
  if (done) done->begin();
  buffer.bytes = range.bytes;
  if (puts && buffer.bytes <= largest_element) {
    buffer.read(0, buffer.bytes, posted.small_source);
    buffer.base = posted.small_source;
  }
  const Count offset = range.offset - key->offset;
  if (!(puts ? port->put(key->id, offset, buffer, posted)
             : port->get(key->id, offset, buffer, posted))) {
    delete &posted;
    if (done) done->undo_begin();
    return false;
  }
  ++engine().counters.accesses_by_key;
  unconfirmed_ |= puts;
  return true;
}

void RdmaChannel::ask_for_confirmation() {
  MemoryPort* const port = memory_port_to(target_);
  const ReserveScope reserve;
  if (unconfirmed_ && port) port->confirm(add_posted());
  unconfirmed_ = false;
}

}  // namespace bulkhead::remote

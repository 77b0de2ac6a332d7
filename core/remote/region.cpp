#include "core/remote/region.hpp"

#include "core/config/settings.hpp"
#include "core/remote/remote_memory.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::remote {

Region::Region(Ref<Communicator> comm) : members(std::move(comm), remote_memory().next_id()) {
  remote_memory().add(members.own().region, *this);
  observe(members.comm());
}

Region::~Region() {
  // A window that the program has not freed may outlive the runtime.
  if (auto* part = engine().part<RemoteMemory>()) part->remove(members.own().region, *this);
}

Status Region::prepare(Count bytes) {
  BULKHEAD_TRY(segments.create(bytes));
  holds_memory_ = bytes > 0;
  if (holds_memory_ && settings().allows_shm) exposed.expect_contention();
  return {};
}

Region::Description Region::description() const {
  return {members.own().region, holds_memory_, segments.ticket()};
}

void Region::join(int rank, const Description& description) {
  if (rank == members.own_rank()) return;
  members[rank].region = description.id;
  segments.map(rank, description.segment, description.holds_memory != 0);
}

void Region::stop_serving() {
  BULKHEAD_TRACE(rma, "region %u: no memory for an answer, so it is revoked", members.own().region);
  is_serving_ = false;
  schedule(*this);
}

void Region::on_death(Peer& peer) {
  const int rank = members.rank_of(peer);
  if (rank == MPI_UNDEFINED) return;
  channels.close(rank, MPIX_ERR_PROC_FAILED);
  locks.prompt_waiters();
  if (is_accessed_without_lock || members[rank].is_lent) return;
  members.set_memory(rank, nullptr);
  segments.let_go_of(rank);
  imports.let_go_of(rank);
}

void Region::on_revoke(Communicator& /*comm*/) {
  for (int rank = 0; rank < members.size(); ++rank) channels.close(rank, MPIX_ERR_REVOKED);
}

}  // namespace bulkhead::remote

#include "core/engine/communicator.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

int rank_in_either_group(const Communicator& comm, const Peer& peer) {
  const int rank = comm.partners().rank_of(peer);
  return rank == MPI_UNDEFINED && comm.is_inter() ? comm.group().rank_of(peer) : rank;
}

const char* manner_of_death(const Peer& peer) {
  switch (peer.cause) {
    case DeathCause::ended:
      return "its process ended without finalizing";
    case DeathCause::silence:
      return "it was silent for longer than BULKHEAD_FAILURE_TIMEOUT";
    case DeathCause::hearsay:
      break;
  }
  return "another rank saw it fail";
}

}  // namespace

Communicator::Communicator(Ref<Group> local, Ref<Group> remote, ContextRange range)
    : ErrorScope(object_kind),
      spare_contexts(range),
      local_(std::move(local)),
      remote_(std::move(remote)),
      partners_(remote_ ? remote_.get() : local_.get()),
      context_(range.first),
      rank_(local_->own_rank()),
      failed_count_(local_->dead_count() + (remote_ ? remote_->dead_count() : 0)) {
  engine().communicators.push_back(*this);
}

Ref<Communicator> Communicator::create(Ref<Group> local, Ref<Group> remote, ContextRange range) {
  auto comm =
      Ref<Communicator>::adopt(new Communicator(std::move(local), std::move(remote), range));
  engine().components.notify(&Component::on_created, *comm);
  return comm;
}

Communicator::~Communicator() {
  unlink();
  engine().components.notify(&Component::on_retired, *this);
}

Communicator* communicator_after(Communicator* comm) { return engine().communicators.after(comm); }

bool Communicator::has_member(const Peer& peer) const {
  return rank_in_either_group(*this, peer) != MPI_UNDEFINED;
}

const char* Communicator::name() const {
  if (const auto* given = attachment<CommunicatorName>()) return given->text;
  if (handle() == reinterpret_cast<Count>(MPI_COMM_WORLD)) return "MPI_COMM_WORLD";
  return handle() == reinterpret_cast<Count>(MPI_COMM_SELF) ? "MPI_COMM_SELF" : "";
}

void Communicator::renumber(ContextRange range) {
  engine().components.notify(&Component::on_retired, *this);
  spare_contexts = range;
  context_ = range.first;
  engine().components.notify(&Component::on_created, *this);
  // A revocation under the old ids reached nobody.
  if (std::exchange(revoked_, false)) revoke();
}

void Communicator::revoke() {
  if (std::exchange(revoked_, true)) return;
  BULKHEAD_TRACE(ulfm, "comm %06x is revoked", context().label());
  const Ref<Communicator> keep = retain(*this);
  const ReserveScope reserve;
  engine().components.notify(&Component::on_revoke, *this);
  dependants.notify(&Component::on_revoke, *this);
  note_activity();
}

void Communicator::abandon_collective() {
  if (size() > 1 || is_inter()) revoke();
}

std::vector<Peer*> Communicator::failed() const {
  std::vector<Peer*> members;
  members.reserve(failed_count_);
  for (Peer* peer : known_deaths()) {
    if (has_member(*peer)) members.push_back(peer);
  }
  return members;
}

void Communicator::acknowledge(int count) {
  acknowledged_ = std::clamp(count, acknowledged_, failed_count_);
}

Peer* Communicator::find_unacknowledged_partner() const {
  int listed = 0;
  for (Peer* peer : known_deaths()) {
    if (!has_member(*peer) || listed++ < acknowledged_) continue;
    if (partners_->rank_of(*peer) != MPI_UNDEFINED) return peer;
  }
  return nullptr;
}

Status Communicator::explain(int code, Peer* culprit) const {
  if (code != MPIX_ERR_PROC_FAILED && code != MPIX_ERR_PROC_FAILED_PENDING &&
      code != MPIX_ERR_REVOKED) {
    return {code};
  }
  if (culprit && !culprit->dead()) culprit = nullptr;
  // An error that names one peer shows that death; any other shows all of the members'.
  const bool shows_all = !culprit || code != MPIX_ERR_PROC_FAILED || revoked_;
  for (Peer* peer : known_deaths()) {
    if (peer != culprit && !(shows_all && has_member(*peer))) continue;
    mark_shown(*peer);
    if (!culprit) culprit = peer;
  }
  if (revoked_ || code == MPIX_ERR_REVOKED) {
    if (!culprit) return fail(MPIX_ERR_REVOKED, "the communicator has been revoked");
    return fail(MPIX_ERR_REVOKED, "the communicator has been revoked, and rank %u on %s has died",
                culprit->name.rank, host_name(culprit->node));
  }
  if (!culprit) return fail(code, "a process has died");
  const int rank = rank_in_either_group(*this, *culprit);
  if (rank == static_cast<int>(culprit->name.rank) || rank == MPI_UNDEFINED) {
    return fail(code, "rank %u on %s has died: %s", culprit->name.rank, host_name(culprit->node),
                manner_of_death(*culprit));
  }
  return fail(code, "rank %u on %s (rank %d in this communicator) has died: %s", culprit->name.rank,
              host_name(culprit->node), rank, manner_of_death(*culprit));
}

}  // namespace bulkhead

// The kit's state hangs on the program's communicator, and moves to the new one at each repair.
#include "core/base/memory.hpp"
#include "core/gpu/errors.hpp"
#include "core/report/journal.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/attributes.hpp"
#include "mpi/process/spawn.hpp"
#include "recovery/store.hpp"

namespace bulkhead::api {
namespace {

struct RecoveryKit final : Attachment {
  static constexpr CommunicatorSlot slot = CommunicatorSlot::recovery;

  explicit RecoveryKit(kit::Options chosen)
      : options(std::move(chosen)), store(membership, options) {}

  const kit::Options options;
  kit::Membership membership;
  kit::Store store;
};

Result<RecoveryKit*> kit_of(Communicator& comm) {
  if (auto* found = comm.attachment<RecoveryKit>()) return found;
  return fail(MPI_ERR_COMM, "the communicator is not from MPIX_Recovery_begin or _repair");
}

Ref<Communicator> hand_over(std::unique_ptr<RecoveryKit> kit, const Communicator& parent) {
  Ref<Communicator> comm = kit->membership.make_communicator();
  const Status inherited = comm->set_handler(parent.handler());
  BULKHEAD_INVARIANT(inherited.ok());
  comm->attach(std::move(kit));
  return comm;
}

}  // namespace

Status recovery_begin(Communicator& all, int spares, const Info& info, Ref<Communicator>& comm,
                      bool& is_replacement) {
  if (all.is_inter()) return fail(MPI_ERR_COMM, "the communicator is an intercommunicator");
  if (spares >= all.size() && !is_spawned_replacement()) {
    return fail(MPI_ERR_ARG, "%d spares would leave none of the %d ranks to work", spares,
                all.size());
  }
  std::unique_ptr<RecoveryKit> kit;
  {
    // Leaving here for lack of memory would keep the others waiting.
    const ReserveScope reserve;
    Result<kit::Options> options = kit::Options::parse(info);
    if (!options) return options.status();
    kit = std::make_unique<RecoveryKit>(std::move(*options));
  }
  if (const Ref<Communicator> parents_comm = take_recovery_parents()) {
    BULKHEAD_TRY(kit->membership.join(*parents_comm, kit->options));
  } else {
    BULKHEAD_TRY(kit->store.open(all));
    BULKHEAD_TRY(kit->membership.assemble(all, spares, kit->options));
  }
  if (!kit->membership.is_active()) return {};
  is_replacement = kit->membership.is_replacement();
  comm = hand_over(std::move(kit), all);
  return {};
}

Status recovery_repair(Held<Communicator> comm) {
  Result<RecoveryKit*> kit = kit_of(*comm);
  if (!kit) return kit.status();
  BULKHEAD_TRY(handles.make_room_for_recovery());
  PhaseTimer timer;
  comm->revoke();
  const Status repaired = (*kit)->membership.repair();
  timer.record("repair");
  if (repaired.code == MPIX_ERR_NO_SPARES) {
    (*kit)->store.save_before_giving_up();
    return (*kit)
        ->membership.lack_of_spares();  // Again, since the save may have noted other causes.
  }
  BULKHEAD_TRY(repaired);
  const Ref<Communicator> successor = hand_over(comm->detach<RecoveryKit>(), *comm);
  const Status status = raise_on(comm.get(), delete_attributes(*comm));
  comm.replace(*successor);
  return status;
}

Status recovery_end(Held<Communicator> comm) {
  Result<RecoveryKit*> kit = kit_of(*comm);
  if (!kit) return kit.status();
  BULKHEAD_TRY((*kit)->membership.end([&] { return (*kit)->store.confirm_end(); }));
  if ((*kit)->membership.is_finished()) (*kit)->store.finish();
  BULKHEAD_TRY(delete_attributes(*comm));
  comm->drop_attachment(CommunicatorSlot::recovery);  // Not later, inside progress: it may wait.
  comm.free();
  return {};
}

Status recovery_protect(Communicator& comm, int id, void* buf, Count count, Datatype& datatype) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  (*kit)->store.protect(id, {Data::of(buf, count, datatype), retain(datatype)});
  return {};
}

Status recovery_commit(Communicator& comm) {
  Result<RecoveryKit*> kit = kit_of(comm);
  return kit ? (*kit)->store.commit() : kit.status();
}

Status recovery_restore(Communicator& comm, Count& version) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  PhaseTimer timer;
  const Status status = (*kit)->store.restore(version);
  timer.record("restore");
  if (status.code == MPI_ERR_NO_MEM || gpu::is_error(status.code)) comm.abandon_collective();
  return status;
}

Status recovery_read(Communicator& comm, int first_rank, int id, void* buf, Count count,
                     Datatype& datatype, Count& received) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  Count bytes = 0;
  BULKHEAD_TRY((*kit)->store.read(first_rank, id, Data::of(buf, count, datatype), bytes));
  received = datatype.count_in(bytes);
  return {};
}

Status recovery_get_count(Communicator& comm, int id, Datatype& datatype, Count& count) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  Count bytes = 0;
  BULKHEAD_TRY((*kit)->store.saved_bytes(id, bytes));
  count = datatype.count_in(bytes);
  return {};
}

Status recovery_get_first_rank(Communicator& comm, int& first_rank, int& first_size) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  first_rank = (*kit)->membership.own_first_rank();
  first_size = (*kit)->membership.first_size();
  return {};
}

Status recovery_is_signaled(Communicator& comm, bool& flag) {
  Result<RecoveryKit*> kit = kit_of(comm);
  if (!kit) return kit.status();
  flag = (*kit)->store.is_signaled();
  return {};
}

}  // namespace bulkhead::api

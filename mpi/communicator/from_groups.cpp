#include "mpi/communicator/from_groups.hpp"

#include <cstring>

#include "collectives/derive.hpp"
#include "core/base/bytes.hpp"
#include "core/base/memory.hpp"
#include "mpi/entry/recovery_hooks.hpp"

namespace bulkhead {
namespace {

void tell_other_members(const SetupEnvelope& envelope, const ContextRange& range, auto tell) {
  for (const Group* group : envelope.groups) {
    for (int rank = 0; group && rank < group->size(); ++rank) {
      if (&group->peer(rank) != &self()) tell(group->peer(rank), envelope, bytes_of(range));
    }
  }
}

Status make_and_vote(Group& local, Group* remote, ContextRange range, const SetupEnvelope& envelope,
                     NewCommunicator handle, const CommunicatorOptions& options) {
  const Ref<Communicator> parent =
      retain(envelope.parent ? envelope.parent : envelope.adoptive_parent);
  const auto create = [&] { return Communicator::create(retain(local), retain(remote), range); };
  Ref<Communicator> made;
  try {
    made = create();
  } catch (const std::bad_alloc&) {
    {
      const ReserveScope reserve;  // The others wait for this rank's vote.
      made = create();
    }
    return agree_on_constructor(
        *made, fail(MPI_ERR_NO_MEM, "there is no memory for a new communicator"), {parent.get()});
  }
  if (parent) inherit_from(*parent, *made);
  return finish_constructor(made.get(), made, handle, options, {parent.get()});
}

}  // namespace

Status construct_from_groups(Group& local, Group* remote, SetupEnvelope envelope,
                             NewCommunicator handle, const CommunicatorOptions& options) {
  envelope.groups = {&local, remote};
  if (remote && !comes_first(local, *remote)) envelope.groups = {remote, &local};
  // A repair must end this call too, and free its result.
  if (!envelope.parent && recovery_hooks && (remote || local.size() > 1)) {
    envelope.adoptive_parent = recovery_hooks->communicator_of_run();
  }
  BULKHEAD_TRY(envelope.check());
  Peer& root = envelope.groups[0]->peer(0);
  ContextRange range;
  if (&root == &self()) {
    range = ContextRange::mint();
    tell_other_members(envelope, range, send_setup_message);
  } else {
    Result<std::vector<std::byte>> body = await_setup_message(root, envelope);
    if (!body) return body.status();
    if (body->size() != sizeof range) return fail(MPI_ERR_INTERN, "a set-up message is malformed");
    std::memcpy(&range, body->data(), sizeof range);
  }
  const Status status = make_and_vote(local, remote, range, envelope, handle, options);
  if (!status.ok() && &root == &self()) tell_other_members(envelope, range, withdraw_setup_message);
  return status;
}

}  // namespace bulkhead

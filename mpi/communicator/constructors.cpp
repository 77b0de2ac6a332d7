// Duplicates and subgroups.
#include "collectives/derive.hpp"
#include "collectives/introduction.hpp"
#include "collectives/operations.hpp"
#include "core/engine/progress.hpp"
#include "mpi/communicator/finishing.hpp"
#include "mpi/communicator/uniform.hpp"

namespace bulkhead::api {
namespace {

Status check_subgroup(const Group& group, const Communicator& comm) {
  for (int rank = 0; &group != &comm.group() && rank < group.size(); ++rank) {
    if (comm.group().rank_of(group.peer(rank)) == MPI_UNDEFINED) {
      return fail(MPI_ERR_GROUP, "rank %d of group is not in the communicator", rank);
    }
  }
  return {};
}

// A member that has the parent revoked may never come.
Status await_all_members(Communicator& made, const Communicator& parent) {
  Ref<Request> barrier;
  BULKHEAD_TRY(collective(made, Form::nonblocking, &barrier, plan_barrier));
  wait_until([&] { return !barrier->in_flight() || parent.revoked(); }, {.comm = &made});
  if (barrier->in_flight()) made.revoke();
  wait_until([&] { return !barrier->in_flight(); });
  return barrier->query();
}

}  // namespace

Status comm_dup(Communicator& comm, NewCommunicator newcomm) {
  return finish_constructor(&comm, duplicate_communicator(comm), newcomm, {.original = &comm});
}

Status comm_dup_with_info(Communicator& comm, const Info& info, NewCommunicator newcomm) {
  return finish_constructor(&comm, duplicate_communicator(comm), newcomm,
                            {.hints = &info, .original = &comm});
}

Status comm_idup_with_info(Communicator& comm, const Info& info, NewCommunicator newcomm,
                           HandlesOut<Request> request) {
  const bool uniform = comm.error_uniformity != ErrorUniformity::local;
  Ref<Communicator> made;
  Ref<Plan> plan;
  Status status = prepare_collective(comm, Form::nonblocking, plan,
                                     [&](Plan& steps) { return plan_duplicate(steps, made); });
  if (status.ok()) status = fit_out(*made, {.hints = &info, .original = &comm});
  if (!status.ok()) {
    // The others have started, and may wait for this rank in the plan or in the agreement.
    if (made) made->abandon_collective();
    if (uniform) contribute_failure(comm, status.code, AgreementSeries::uniform);
    if (plan && status.code != MPI_ERR_NO_MEM) plan->launch();
    return status;
  }
  request.set(0, *conclude_later(std::move(plan), uniform, made));
  newcomm.set(0, *made);
  return {};
}

Status comm_idup(Communicator& comm, NewCommunicator newcomm, HandlesOut<Request> request) {
  return comm_idup_with_info(comm, Info::none(), newcomm, request);
}

Status comm_split(Communicator& comm, int color, int key, NewCommunicator newcomm) {
  if (color != MPI_UNDEFINED) BULKHEAD_TRY(check_not_negative(color, "color", MPI_ERR_ARG));
  return finish_constructor(&comm, split_communicator(comm, color, key), newcomm);
}

Status comm_create(Communicator& comm, Group& group, NewCommunicator newcomm) {
  BULKHEAD_TRY(check_subgroup(group, comm));
  if (!comm.is_inter()) {
    const auto derive = group.size() == comm.size() ? derive_communicator : derive_in_step;
    return finish_constructor(&comm, derive(comm, &group, nullptr), newcomm);
  }
  const int rank = group.own_rank();
  return comm_split(comm, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank, newcomm);
}

Status comm_create_group(Communicator& comm, Group& group, int tag, NewCommunicator newcomm) {
  BULKHEAD_TRY(check_intra(comm, "comm"));
  BULKHEAD_TRY(check_subgroup(group, comm));
  if (group.own_rank() == MPI_UNDEFINED) return {};
  const Subject subject{Subject::Purpose::group, &comm, tag};
  Result<Ref<Communicator>> made = found_communicator(group, nullptr, group.peer(0), subject);
  if (made) {
    if (const Status met = await_all_members(**made, comm); !met.ok()) made = met;
  }
  const Status status =
      finish_constructor(nullptr, std::move(made), newcomm, {.handler = &comm.handler()});
  if (status.code == MPI_ERR_NO_MEM) comm.abandon_collective();
  return status;
}

Status comm_create_from_group(Group& group, const char* stringtag, const Info& info,
                              ErrorHandler& errhandler, NewCommunicator newcomm) {
  BULKHEAD_TRY(check_string_tag(stringtag));
  if (group.own_rank() == MPI_UNDEFINED) return {};
  const Subject subject{.purpose = Subject::Purpose::group, .label = stringtag};
  return finish_constructor(nullptr, found_communicator(group, nullptr, group.peer(0), subject),
                            newcomm, {&errhandler, &info});
}

}  // namespace bulkhead::api

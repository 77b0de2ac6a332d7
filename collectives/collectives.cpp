#include "collectives/collectives.hpp"

#include "collectives/operations.hpp"
#include "collectives/state.hpp"

namespace bulkhead {
namespace {

// A small blocking operation needs no plan when its plan would be one step on an idle stage.
// Members may differ in whether they take this path.
Stage* stage_without_plan(Communicator& comm, Collective collective, Count bytes) {
  auto* state = comm.attachment<CollectiveState>();
  Stage* stage = state && bytes <= Stage::small.capacity ? state->idle_stage() : nullptr;
  if (!stage || damage_of(comm) != MPI_SUCCESS ||
      choose_algorithm(collective, stage->size(), bytes, {.shared = true}) != Algorithm::shared) {
    return nullptr;
  }
  return stage;
}

Status run_without_plan(Communicator& comm, const SharedTask& task) {
  const Ref<Communicator> held = retain(comm);
  comm.attachment<CollectiveState>()->next_tag(Form::blocking);
  SharedOperation operation;
  operation.task = task;
  operation.enqueue();
  int error = MPI_SUCCESS;
  wait_until(
      [&] {
        if (operation.advance() == SharedOperation::Outcome::done) return true;
        error = damage_of(comm);
        return error != MPI_SUCCESS;
      },
      {.comm = &comm});
  if (operation.mismatched()) error = MPI_ERR_TRUNCATE;
  return error == MPI_SUCCESS ? Status{} : explain_collective(comm, error);
}

}  // namespace

Status barrier(Communicator& comm) {
  if (Stage* stage = stage_without_plan(comm, Collective::barrier, 0)) {
    return run_without_plan(comm, {.stage = stage});
  }
  return collective(comm, Form::blocking, nullptr, plan_barrier);
}

Status bcast(Communicator& comm, Data data, int root) {
  if (data.bytes == 0 && !comm.is_inter()) return comm.check_intact();
  if (Stage* stage = stage_without_plan(comm, Collective::bcast, data.bytes)) {
    const Ref<Datatype> held = retain(data.layout);
    return run_without_plan(comm, {SharedTask::Kind::bcast, stage, {}, data, data.bytes, root});
  }
  return collective(comm, Form::blocking, nullptr,
                    [&](Plan& plan) { return plan_bcast(plan, data, root); });
}

Status allreduce(Communicator& comm, const void* in, void* out, Count count, Datatype& type,
                 Operation& operation) {
  const Data source = Data::of(in, count, type);
  if (source.bytes == 0 && !comm.is_inter()) return comm.check_intact();
  Stage* stage = source.layout || operation.is_user_code()
                     ? nullptr
                     : stage_without_plan(comm, Collective::allreduce, source.bytes);
  if (stage) {
    Reducer reducer;
    BULKHEAD_TRY(reducer.bind(operation, type));
    return run_without_plan(comm, {SharedTask::Kind::allreduce, stage, source,
                                   Data::of(out, count, type), source.bytes, 0, &reducer});
  }
  return collective(comm, Form::blocking, nullptr, [&](Plan& plan) {
    return plan_allreduce(plan, {in, out, count, type, operation});
  });
}

Status allgather(Communicator& comm, Data own, const Blocks& all) {
  return collective(comm, Form::blocking, nullptr,
                    [&](Plan& plan) { return plan_allgather(plan, own, all); });
}

Status alltoall(Communicator& comm, const Blocks& in, const Blocks& out) {
  return collective(comm, Form::blocking, nullptr,
                    [&](Plan& plan) { return plan_alltoall(plan, &in, out); });
}

}  // namespace bulkhead

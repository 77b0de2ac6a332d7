#include "collectives/collectives.hpp"

#include "collectives/call_check.hpp"
#include "collectives/communicator_state.hpp"
#include "collectives/flat_operation.hpp"
#include "collectives/operations.hpp"
#include "collectives/pair_cell_operation.hpp"

namespace bulkhead {
namespace {

// A small blocking operation needs no plan when its plan would be one instruction on an idle
// buffer. Members may differ in whether they take this path.
CollectiveBuffer* buffer_without_plan(Communicator& comm, const SharedTask& task) {
  const auto* state = comm.attachment<CollectiveState>();
  CollectiveBuffer* buffer = state ? state->idle_buffer() : nullptr;
  if (!buffer || task.in.bytes > Tuning::shared_small_to || task.in.on_gpu || task.out.on_gpu ||
      failure_of(comm) != MPI_SUCCESS) {
    return nullptr;
  }
  const Algorithm algorithm =
      choose_algorithm(task.collective, buffer->size(), task.bytes, {.shared = true});
  return algorithm == Algorithm::shared ? buffer : nullptr;
}

template <class Protocol>
Status run_without_plan(Communicator& comm, const SharedTask& task) {
  const Ref<Communicator> held = retain(comm);
  const Ref<Datatype> held_layouts[] = {retain(task.in.layout), retain(task.out.layout)};
  comm.attachment<CollectiveState>()->next_tag(Form::blocking);
  Protocol operation(task);
  operation.enqueue();
  int error = MPI_SUCCESS;
  wait_until(
      [&] {
        if (operation.advance() == SharedOperation::Outcome::done) return true;
        error = failure_of(comm);
        return error != MPI_SUCCESS;
      },
      {.comm = &comm}, [&] { return operation.needed(); });
  if (operation.mismatched()) error = MPI_ERR_TRUNCATE;
  return error == MPI_SUCCESS ? Status{} : explain_collective(comm, error);
}

Status run_plan(Communicator& comm, auto fill) {
  return collective(comm, Form::blocking, nullptr, fill);
}

// Runs `task`, which has no buffer yet, or else the plan that `fill` makes for the same call.
Status run_task(Communicator& comm, SharedTask task, auto fill) {
  const bool synchronises = task.is(Collective::barrier) || task.is(Collective::allreduce);
  if (task.bytes == 0 && !synchronises && !comm.is_inter() && !calls_are_checked()) {
    return comm.check_intact();
  }
  task.buffer = buffer_without_plan(comm, task);
  if (!task.buffer) return run_plan(comm, fill);
  return PairCellOperation::serves(task) ? run_without_plan<PairCellOperation>(comm, task)
                                         : run_without_plan<FlatOperation>(comm, task);
}

Status run_reduction(Communicator& comm, Collective kind, const Reduction& reduction, int root,
                     auto fill) {
  const int blocks = kind == Collective::reduce_scatter ? comm.size() : 1;
  const Data in = Data::of(reduction.in, reduction.count * blocks, reduction.type);
  if (in.layout || reduction.operation.is_user_code() || comm.is_inter())
    return run_plan(comm, fill);
  const Data out = Data::of(reduction.out, reduction.count, reduction.type);
  Reducer reducer;
  BULKHEAD_TRY(reducer.bind(reduction.operation, reduction.type, reduction.count));
  return run_task(comm, {kind, nullptr, in, out, out.bytes, root, &reducer}, fill);
}

}  // namespace

Status barrier(Communicator& comm) {
  return run_task(comm, {Collective::barrier, nullptr}, plan_barrier);
}

Status bcast(Communicator& comm, Data data, int root) {
  return run_task(comm, {Collective::bcast, nullptr, data, data, data.bytes, root},
                  [&](Plan& plan) { return plan_bcast(plan, data, root); });
}

Status reduce(Communicator& comm, const Reduction& reduction, int root) {
  return run_reduction(comm, Collective::reduce, reduction, root,
                       [&](Plan& plan) { return plan_reduce(plan, reduction, root); });
}

Status allreduce(Communicator& comm, const void* in, void* out, Count count, Datatype& type,
                 Operation& operation) {
  const Reduction reduction{in, out, count, type, operation};
  return run_reduction(comm, Collective::allreduce, reduction, 0,
                       [&](Plan& plan) { return plan_allreduce(plan, reduction); });
}

Status reduce_scatter_block(Communicator& comm, const Reduction& reduction) {
  return run_reduction(comm, Collective::reduce_scatter, reduction, 0,
                       [&](Plan& plan) { return plan_reduce_scatter(plan, reduction, nullptr); });
}

Status allgather(Communicator& comm, Data own, const Blocks& all) {
  const auto fill = [&](Plan& plan) { return plan_allgather(plan, own, all); };
  if (!all.is_even() || own.bytes != all.block_bytes()) return run_plan(comm, fill);
  const Data place = all[comm.rank()];
  const bool copies = own.base != place.base || own.layout != place.layout;
  return run_task(
      comm,
      {Collective::allgather, nullptr, own, all.run(0, comm.size()), own.bytes, 0, nullptr, copies},
      fill);
}

Status alltoall(Communicator& comm, const Blocks& in, const Blocks& out) {
  const auto fill = [&](Plan& plan) { return plan_alltoall(plan, &in, out); };
  if (!in.is_even() || !out.is_even() || in.block_bytes() != out.block_bytes())
    return run_plan(comm, fill);
  return run_task(comm,
                  {Collective::alltoall, nullptr, in.run(0, comm.size()), out.run(0, comm.size()),
                   out.block_bytes(), 0, nullptr, true},
                  fill);
}

}  // namespace bulkhead

// Between two groups, data passes through the first member of each, or goes directly.
#include "collectives/operations.hpp"

#include <algorithm>
#include <climits>

#include "collectives/broadcast.hpp"
#include "collectives/call_check.hpp"
#include "collectives/communicator_state.hpp"
#include "collectives/gather.hpp"
#include "collectives/reduce.hpp"

namespace bulkhead {
namespace {

constexpr int remote_leader = 0;

// `bytes` is what a member would write to shared memory. With none there is nothing to do.
template <class Fill>
Status with_best_group(Plan& plan, Count bytes, Fill fill) {
  if (bytes == 0) {
    plan.note_empty();
    return {};
  }
  Result<Subgroup> group = CollectiveState::of(plan.comm()).group_for(plan, bytes);
  if (group) fill(*group);
  return group.status();
}

void swap_with_remote_leader(Plan& plan, Data own, Data theirs) {
  if (plan.comm().rank() != 0) return;
  plan.receive(remote_leader, theirs);
  plan.send(remote_leader, own);
  plan.end_round();
}

Status bind_reduction(Plan& plan, CollectiveCall call, const Reduction& reduction) {
  call.sent = reduction.count * reduction.type.size;
  call.operation = &reduction.operation;
  check_call(plan, call);
  // A reduce_scatter has its counts elsewhere.
  return plan.bind(reduction.operation, reduction.type,
                   reduction.count > 0 ? reduction.count : INT_MAX);
}

// One member's own sizes differ. A check will tell all of them.
Status refuse_sizes(const Plan& plan) {
  return calls_are_checked() ? Status{} : explain_collective(plan.comm(), MPI_ERR_TRUNCATE);
}

// A reduction's buffers in packed form, and in host memory.
class PackedReduction {
 public:
  PackedReduction(Plan& plan, const Reduction& reduction) : plan_(plan), reduction_(reduction) {}

  const std::byte* input(Count count) const {
    const Data in = Data::of(reduction_.in, count, reduction_.type);
    if (in.is_plain()) return in.base;
    std::byte* const packed = plan_.scratch(in.bytes);
    plan_.copy(in, Data::raw(packed, in.bytes));
    return packed;
  }
  std::byte* output(Count count) {
    out_ = Data::of(reduction_.out, count, reduction_.type);
    packed_out_ = out_.is_plain() ? out_ : Data::raw(plan_.scratch(out_.bytes), out_.bytes);
    return packed_out_.base;
  }
  Operands operands(bool gets_result = true) {
    const Count count = reduction_.count;
    return {input(count), gets_result ? output(count) : nullptr, count * reduction_.type.size};
  }
  // After the instructions that make the result.
  void deliver() { plan_.copy(packed_out_, out_); }

 private:
  Plan& plan_;
  const Reduction& reduction_;
  Data out_;
  Data packed_out_;
};

// Leaves the result in scratch memory on the group's first member.
Data reduce_own_group(Plan& plan, const std::byte* in, Count bytes) {
  std::byte* const sum = plan.comm().rank() == 0 ? plan.scratch(bytes) : nullptr;
  reduce_in(plan, Subgroup::plain(plan.comm()), {in, sum, bytes}, 0);
  return Data::raw(sum, bytes);
}

}  // namespace

Status plan_barrier(Plan& plan) {
  check_call(plan, {"barrier"});
  if (!plan.comm().is_inter()) {
    return with_best_group(plan, 1, [&](const Subgroup& group) { barrier_in(plan, group); });
  }
  const Subgroup group = Subgroup::plain(plan.comm());
  barrier_in(plan, group);
  swap_with_remote_leader(plan, {}, {});
  bcast_in(plan, group, {}, 0);
  return {};
}

Status plan_bcast(Plan& plan, Data data, int root) {
  check_call(plan, {"bcast", root, data.bytes});
  plan.expect_exact_sizes();
  if (!plan.comm().is_inter()) {
    return with_best_group(plan, data.bytes,
                           [&](const Subgroup& group) { bcast_in(plan, group, data, root); });
  }
  if (root == MPI_ROOT) {
    plan.send(remote_leader, data);
  } else if (root != MPI_PROC_NULL) {
    if (plan.comm().rank() == 0) plan.receive(root, data);
    plan.end_round();
    bcast_in(plan, Subgroup::plain(plan.comm()), data, 0);
  }
  return {};
}

Status plan_gather_or_scatter(Plan& plan, Collective collective, Data own, const Blocks& all,
                              int root, bool even) {
  const Communicator& comm = plan.comm();
  if (comm.is_inter()) {
    gather_or_scatter_in(plan, Subgroup::remote(comm), collective, own, all, root, false);
    return {};
  }
  const bool gathers = collective == Collective::gather;
  CollectiveCall call{gathers ? "gatherv" : "scatterv", root};
  if (even) call = {gathers ? "gather" : "scatter", root, own.bytes};
  if (even && root == comm.rank()) call.received = all.block_bytes();
  check_call(plan, call);
  gather_or_scatter_in(plan, Subgroup::plain(comm), collective, own, all, root, even);
  return {};
}

Status plan_allgather(Plan& plan, Data own, const Blocks& all) {
  const Communicator& comm = plan.comm();
  if (comm.is_inter()) {
    exchange_directly(plan, Subgroup::remote(comm), nullptr, own, all);
  } else if (all.is_even()) {
    check_call(plan, {"allgather", 0, own.bytes, all.block_bytes()});
    if (all.block_bytes() == 0 && own.bytes > 0) return refuse_sizes(plan);
    return with_best_group(plan, all.block_bytes(),
                           [&](const Subgroup& group) { allgather_in(plan, group, own, all); });
  } else {
    check_call(plan, {"allgatherv"});
    allgather_in(plan, Subgroup::plain(comm), own, all);
  }
  return {};
}

Status plan_alltoall(Plan& plan, const Blocks* in, const Blocks& out) {
  const Communicator& comm = plan.comm();
  if (comm.is_inter()) {
    exchange_directly(plan, Subgroup::remote(comm), in, {}, out);
  } else if (out.is_even()) {
    const Count sent = (in ? *in : out).block_bytes();
    check_call(plan, {"alltoall", 0, sent, out.block_bytes()});
    if (sent != out.block_bytes()) return refuse_sizes(plan);
    return with_best_group(plan, comm.size() * out.block_bytes(),
                           [&](const Subgroup& group) { alltoall_in(plan, group, in, out); });
  } else {
    check_call(plan, {"alltoallv or alltoallw"});
    alltoall_in(plan, Subgroup::plain(comm), in, out);
  }
  return {};
}

Status plan_reduce(Plan& plan, const Reduction& reduction, int root) {
  const Communicator& comm = plan.comm();
  if (root == MPI_ROOT) {
    plan.receive(remote_leader, Data::of(reduction.out, reduction.count, reduction.type));
    return {};
  }
  BULKHEAD_TRY(bind_reduction(plan, {"reduce", root}, reduction));
  PackedReduction packed(plan, reduction);
  const Operands operands = packed.operands(!comm.is_inter() && root == comm.rank());
  if (comm.is_inter()) {
    const Data sum = reduce_own_group(plan, operands.in, operands.bytes);
    if (comm.rank() == 0) plan.send(root, sum);
    return {};
  }
  return with_best_group(plan, operands.bytes, [&](const Subgroup& group) {
    reduce_in(plan, group, operands, root);
    packed.deliver();
  });
}

Status plan_allreduce(Plan& plan, const Reduction& reduction) {
  BULKHEAD_TRY(bind_reduction(plan, {"allreduce"}, reduction));
  PackedReduction packed(plan, reduction);
  if (plan.comm().is_inter()) {
    const Data out = Data::of(reduction.out, reduction.count, reduction.type);
    swap_with_remote_leader(plan, reduce_own_group(plan, packed.input(reduction.count), out.bytes),
                            out);
    bcast_in(plan, Subgroup::plain(plan.comm()), out, 0);
    return {};
  }
  const Operands operands = packed.operands();
  // Even an empty one must fail everywhere if a member died before it.
  return with_best_group(plan, std::max<Count>(operands.bytes, 1), [&](const Subgroup& group) {
    reduce_in(plan, group, operands, every_member);
    packed.deliver();
  });
}

Status plan_scan(Plan& plan, const Reduction& reduction, bool inclusive) {
  BULKHEAD_TRY(bind_reduction(plan, {inclusive ? "scan" : "exscan"}, reduction));
  PackedReduction packed(plan, reduction);
  const Operands operands = packed.operands(inclusive || plan.comm().rank() != 0);
  scan_in(plan, Subgroup::plain(plan.comm()), operands, inclusive);
  packed.deliver();
  return {};
}

Status plan_reduce_scatter(Plan& plan, const Reduction& reduction, const Count* counts) {
  BULKHEAD_TRY(
      bind_reduction(plan, {counts ? "reduce_scatter" : "reduce_scatter_block"}, reduction));
  const Communicator& comm = plan.comm();
  const Count element = reduction.type.size;
  std::vector<Count> sizes;
  std::vector<Count> starts;
  Count total = counts ? 0 : comm.size() * reduction.count;
  for (int rank = 0; counts && rank < comm.size(); ++rank) {
    sizes.push_back(counts[rank] * element);
    starts.push_back(total * element);
    total += counts[rank];
  }
  const Count own_count = counts ? counts[comm.rank()] : reduction.count;
  PackedReduction packed(plan, reduction);
  const Operands operands{packed.input(total), packed.output(own_count), total * element};
  const Blocks blocks = counts ? Blocks::varied_bytes(operands.in, sizes.data(), starts.data())
                               : Blocks::even_bytes(operands.in, own_count * element);
  const auto within = [&](const Subgroup& group) {
    reduce_scatter_in(plan, group, blocks, operands);
    packed.deliver();
  };
  if (!comm.is_inter()) {
    if (!counts) return with_best_group(plan, operands.bytes, within);
    within(Subgroup::plain(comm));
    return {};
  }
  std::byte* const theirs = comm.rank() == 0 ? plan.scratch(operands.bytes) : nullptr;
  swap_with_remote_leader(plan, reduce_own_group(plan, operands.in, operands.bytes),
                          Data::raw(theirs, operands.bytes));
  gather_or_scatter_in(plan, Subgroup::plain(comm), Collective::scatter,
                       Data::raw(operands.out, own_count * element), blocks.moved_to(theirs), 0,
                       !counts);
  packed.deliver();
  return {};
}

}  // namespace bulkhead

// The collectives that only move data.
#include "collectives/collectives.hpp"
#include "collectives/operations.hpp"
#include "mpi/collective/arguments.hpp"
#include "mpi/collective/forms.hpp"

namespace bulkhead::api {
namespace {

Result<Data> check_bcast(void* buffer, Count count, Datatype* type, int root) {
  if (root == MPI_PROC_NULL) return Data{};
  return BufferArgument{"buffer", buffer, count, type}.check();
}

Status fill_bcast(Plan& plan, void* buffer, Count count, Datatype* type, int root) {
  Result<Data> data = check_bcast(buffer, count, type, root);
  return data ? plan_bcast(plan, *data, root) : data.status();
}

// The caller's own block, where it may lie in `all` already.
Result<Data> check_own_block(const BufferArgument& own, const Blocks& all,
                             const Communicator& comm) {
  if (is_in_place(own.base, comm)) return all[comm.rank()];
  Result<Data> data = own.check();
  if (data && !comm.is_inter()) BULKHEAD_TRY(check_apart(*data, all[comm.rank()]));
  return data;
}

// The buffers of a gather or a scatter.
struct RootedBuffers {
  Status check(Plan& plan, const BufferArgument& own_argument, const BlocksArgument& all_argument,
               int root) {
    const RootedRole role(root, plan.comm());
    if (role.is_root) {
      Result<Blocks> blocks = all_argument.check(plan);
      if (!blocks) return blocks.status();
      all = *blocks;
    }
    if (!role.has_own_block) return {};
    Result<Data> data =
        role.is_root ? check_own_block(own_argument, all, plan.comm()) : own_argument.check();
    own = *data;
    return data.status();
  }

  Data own;
  Blocks all;
};

Status fill_gather(Plan& plan, const BufferArgument& own, const BlocksArgument& all, int root) {
  RootedBuffers buffers;
  BULKHEAD_TRY(buffers.check(plan, own, all, root));
  return plan_gather(plan, buffers.own, buffers.all, root, all.is_even());
}

Status fill_scatter(Plan& plan, const BlocksArgument& all, const BufferArgument& own, int root) {
  RootedBuffers buffers;
  BULKHEAD_TRY(buffers.check(plan, own, all, root));
  return plan_scatter(plan, buffers.all, buffers.own, root, all.is_even());
}

Status fill_allgather(Plan& plan, const BufferArgument& own, const BlocksArgument& all) {
  Result<Blocks> blocks = all.check(plan);
  if (!blocks) return blocks.status();
  Result<Data> data = check_own_block(own, *blocks, plan.comm());
  return data ? plan_allgather(plan, *data, *blocks) : data.status();
}

Status run_allgather(Communicator& comm, const BufferArgument& own, const BlocksArgument& all) {
  Result<Blocks> blocks = all.check_even(comm);
  if (!blocks) return blocks.status();
  Result<Data> data = check_own_block(own, *blocks, comm);
  return data ? bulkhead::allgather(comm, *data, *blocks) : data.status();
}

Status check_own_blocks_apart(const Blocks& in, const Blocks& out, const Communicator& comm) {
  const int rank = comm.is_inter() ? 0 : comm.rank();
  return check_apart(in[rank], out[rank]);
}

Status run_alltoall(Communicator& comm, const BlocksArgument& sent,
                    const BlocksArgument& received) {
  Result<Blocks> out = received.check_even(comm);
  if (!out) return out.status();
  if (is_in_place(sent.base, comm)) {
    return collective(comm, Form::blocking, nullptr,
                      [&](Plan& plan) { return plan_alltoall(plan, nullptr, *out); });
  }
  Result<Blocks> in = sent.check_even(comm);
  if (!in) return in.status();
  BULKHEAD_TRY(check_own_blocks_apart(*in, *out, comm));
  return bulkhead::alltoall(comm, *in, *out);
}

Status fill_alltoall(Plan& plan, const BlocksArgument& sent, const BlocksArgument& received) {
  const Communicator& comm = plan.comm();
  Result<Blocks> out = received.check(plan);
  if (!out) return out.status();
  if (is_in_place(sent.base, comm)) return plan_alltoall(plan, nullptr, *out);
  Result<Blocks> in = sent.check(plan);
  if (!in) return in.status();
  BULKHEAD_TRY(check_own_blocks_apart(*in, *out, comm));
  return plan_alltoall(plan, &*in, *out);
}

}  // namespace

Status barrier(Communicator& comm) { return conclude_collective(comm, bulkhead::barrier(comm)); }
BULKHEAD_REQUEST_FORMS(barrier, (), plan_barrier(plan))

Status bcast(void* buffer, Count count, Datatype* type, int root, Communicator& comm) {
  Result<Data> data = check_bcast(buffer, count, type, root);
  return conclude_collective(comm, data ? bulkhead::bcast(comm, *data, root) : data.status());
}
BULKHEAD_REQUEST_FORMS(bcast, (void* buffer, Count count, Datatype* type, int root),
                       fill_bcast(plan, buffer, count, type, root))

BULKHEAD_ALL_FORMS(gather,
                   (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                    Count recvcount, Datatype* recvtype, int root),
                   fill_gather(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                               {"recvbuf", recvbuf, recvcount, recvtype}, root))

BULKHEAD_ALL_FORMS(gatherv,
                   (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                    Integers recvcounts, Integers rdispls, Datatype* recvtype, int root),
                   fill_gather(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                               {"recvbuf", recvbuf, recvcounts, rdispls, recvtype}, root))

BULKHEAD_ALL_FORMS(scatter,
                   (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                    Count recvcount, Datatype* recvtype, int root),
                   fill_scatter(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                                {"recvbuf", recvbuf, recvcount, recvtype}, root))

BULKHEAD_ALL_FORMS(scatterv,
                   (const void* sendbuf, Integers sendcounts, Integers sdispls, Datatype* sendtype,
                    void* recvbuf, Count recvcount, Datatype* recvtype, int root),
                   fill_scatter(plan, {"sendbuf", sendbuf, sendcounts, sdispls, sendtype},
                                {"recvbuf", recvbuf, recvcount, recvtype}, root))

Status allgather(const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                 Count recvcount, Datatype* recvtype, Communicator& comm) {
  return conclude_collective(comm, run_allgather(comm, {"sendbuf", sendbuf, sendcount, sendtype},
                                                 {"recvbuf", recvbuf, recvcount, recvtype}));
}
BULKHEAD_REQUEST_FORMS(allgather,
                       (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                        Count recvcount, Datatype* recvtype),
                       fill_allgather(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                                      {"recvbuf", recvbuf, recvcount, recvtype}))

BULKHEAD_ALL_FORMS(allgatherv,
                   (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                    Integers recvcounts, Integers rdispls, Datatype* recvtype),
                   fill_allgather(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                                  {"recvbuf", recvbuf, recvcounts, rdispls, recvtype}))

Status alltoall(const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                Count recvcount, Datatype* recvtype, Communicator& comm) {
  return conclude_collective(comm, run_alltoall(comm, {"sendbuf", sendbuf, sendcount, sendtype},
                                                {"recvbuf", recvbuf, recvcount, recvtype}));
}
BULKHEAD_REQUEST_FORMS(alltoall,
                       (const void* sendbuf, Count sendcount, Datatype* sendtype, void* recvbuf,
                        Count recvcount, Datatype* recvtype),
                       fill_alltoall(plan, {"sendbuf", sendbuf, sendcount, sendtype},
                                     {"recvbuf", recvbuf, recvcount, recvtype}))

BULKHEAD_ALL_FORMS(alltoallv,
                   (const void* sendbuf, Integers sendcounts, Integers sdispls, Datatype* sendtype,
                    void* recvbuf, Integers recvcounts, Integers rdispls, Datatype* recvtype),
                   fill_alltoall(plan, {"sendbuf", sendbuf, sendcounts, sdispls, sendtype},
                                 {"recvbuf", recvbuf, recvcounts, rdispls, recvtype}))

BULKHEAD_ALL_FORMS(alltoallw,
                   (const void* sendbuf, Integers sendcounts, Integers sdispls,
                    Handles<Datatype> sendtypes, void* recvbuf, Integers recvcounts,
                    Integers rdispls, Handles<Datatype> recvtypes),
                   fill_alltoall(plan, {"sendbuf", sendbuf, sendcounts, sdispls, sendtypes},
                                 {"recvbuf", recvbuf, recvcounts, rdispls, recvtypes}))

}  // namespace bulkhead::api

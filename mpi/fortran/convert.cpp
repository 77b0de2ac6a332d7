#include "mpi/fortran/convert.hpp"

#include <cstdio>

#include "mpi/foreign/array_lengths.hpp"

namespace bulkhead::fortran {
namespace {

struct TopologyCalls {
  static constexpr auto PMPI_Comm_test_inter = ::PMPI_Comm_test_inter;
  static constexpr auto PMPI_Comm_remote_size = ::PMPI_Comm_remote_size;
  static constexpr auto PMPI_Comm_size = ::PMPI_Comm_size;
  static constexpr auto PMPI_Comm_rank = ::PMPI_Comm_rank;
  static constexpr auto PMPI_Topo_test = ::PMPI_Topo_test;
  static constexpr auto PMPI_Cartdim_get = ::PMPI_Cartdim_get;
  static constexpr auto PMPI_Graph_neighbors_count = ::PMPI_Graph_neighbors_count;
  static constexpr auto PMPI_Dist_graph_neighbors_count = ::PMPI_Dist_graph_neighbors_count;
};

}  // namespace

void* discarded_pointer() {
  static thread_local void* place;
  return &place;
}

int partner_count(const int* comm) {
  return foreign::partner_count(TopologyCalls{}, Handle<MPI_Comm>::in(*comm));
}

int neighbor_count(const int* comm, bool sending) {
  return foreign::neighbor_count(TopologyCalls{}, Handle<MPI_Comm>::in(*comm), sending);
}

bool is_root(const int* comm, const int* root) {
  int rank = 0;
  return PMPI_Comm_rank(Handle<MPI_Comm>::in(*comm), &rank) == MPI_SUCCESS && rank == *root;
}

int refuse(const Caller& caller, int code, const char* cause) {
  std::fprintf(stderr, "bulkhead: %s: %s\n", caller.name, cause);
  if (caller.scope == Caller::win) {
    PMPI_Win_call_errhandler(Handle<MPI_Win>::in(*caller.handle), code);
  } else if (caller.scope == Caller::file) {
    PMPI_File_call_errhandler(Handle<MPI_File>::in(*caller.handle), code);
  } else {
    PMPI_Comm_call_errhandler(
        caller.scope == Caller::self ? MPI_COMM_SELF : Handle<MPI_Comm>::in(*caller.handle), code);
  }
  return code;
}

int out_of_memory(const Caller& caller) {
  if (caller.scope == Caller::collective) {
    // The other members would wait for this one.
    const MPI_Comm comm = Handle<MPI_Comm>::in(*caller.handle);
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter || partner_count(caller.handle) > 1) PMPIX_Comm_revoke(comm);
  }
  return refuse(caller, MPI_ERR_NO_MEM, "there is no memory to convert the Fortran arguments");
}

}  // namespace bulkhead::fortran

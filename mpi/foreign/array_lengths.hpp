// The lengths of the datatype arrays of MPI_Alltoallw and of its neighbourhood form. `calls` has
// the PMPI_ functions as members.
#pragma once

#include <mpi-types.h>

namespace bulkhead::foreign {

template <class Calls>
int partner_count(const Calls& calls, MPI_Comm comm) {
  int is_inter = 0;
  int count = 0;
  if (calls.PMPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS) return 0;
  (is_inter ? calls.PMPI_Comm_remote_size : calls.PMPI_Comm_size)(comm, &count);
  return count;
}

template <class Calls>
int neighbor_count(const Calls& calls, MPI_Comm comm, bool sending) {
  int topology = MPI_UNDEFINED;
  int sources = 0;
  int destinations = 0;
  int other = 0;
  calls.PMPI_Topo_test(comm, &topology);
  if (topology == MPI_CART) {
    calls.PMPI_Cartdim_get(comm, &other);
    return 2 * other;
  }
  if (topology == MPI_GRAPH) {
    calls.PMPI_Comm_rank(comm, &other);
    calls.PMPI_Graph_neighbors_count(comm, other, &sources);
    return sources;
  }
  if (topology == MPI_DIST_GRAPH) {
    calls.PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &other);
  }
  return sending ? destinations : sources;
}

}  // namespace bulkhead::foreign

#include "mpi/fortran/convert.hpp"

#include <atomic>
#include <mutex>
#include <new>

#include "mpi/foreign/array_lengths.hpp"

// As large as the largest form that Fortran declares, a status.
alignas(32) int bulkhead_bottom_[8], bulkhead_in_place_[8], bulkhead_buffer_automatic_[8],
    bulkhead_status_ignore_[8], bulkhead_statuses_ignore_[8], bulkhead_unweighted_[8],
    bulkhead_weights_empty_[8];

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

struct LateHandle {
  int* place;
  MPI_Comm value;
  LateHandle* next;
};

std::mutex late_handles_mutex;
std::atomic<int> late_handle_count{0};
LateHandle* late_handles = nullptr;

}  // namespace

MPI_Aint attribute_out(int keyval, void* value) {
  constexpr int last_predefined_key = 1023;
  if (keyval > last_predefined_key || keyval == MPI_WIN_BASE) {
    return reinterpret_cast<MPI_Aint>(value);
  }
  return keyval == MPI_WIN_SIZE ? *static_cast<MPI_Aint*>(value) : *static_cast<int*>(value);
}

MPI_Comm* late_handle(int* place) {
  *place = Handle<MPI_Comm>::out(MPI_COMM_NULL);
  const std::lock_guard lock(late_handles_mutex);
  auto* late = new (std::nothrow) LateHandle{place, MPI_COMM_NULL, late_handles};
  if (!late) return nullptr;
  late_handles = late;
  ++late_handle_count;
  return &late->value;
}

void settle_late_handles() {
  if (late_handle_count.load(std::memory_order_relaxed) == 0) return;
  const std::lock_guard lock(late_handles_mutex);
  for (LateHandle** link = &late_handles; *link;) {
    LateHandle* late = *link;
    if (late->value == MPI_COMM_NULL) {
      link = &late->next;
      continue;
    }
    *late->place = Handle<MPI_Comm>::out(late->value);
    *link = late->next;
    --late_handle_count;
    delete late;
  }
}

int partner_count(const int* comm) {
  return foreign::partner_count(TopologyCalls{}, Handle<MPI_Comm>::in(*comm));
}

int neighbor_count(const int* comm, bool sending) {
  return foreign::neighbor_count(TopologyCalls{}, Handle<MPI_Comm>::in(*comm), sending);
}

int conversion_failed() {
  PMPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_NO_MEM);
  return MPI_ERR_NO_MEM;
}

}  // namespace bulkhead::fortran

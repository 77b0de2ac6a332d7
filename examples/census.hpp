// A small library, for the particles example. Like real ones it works on its own duplicate of the
// program's communicator, checks no error code, and knows nothing of failures.
#ifndef BULKHEAD_EXAMPLES_CENSUS_HPP
#define BULKHEAD_EXAMPLES_CENSUS_HPP

#include <mpi.h>

#include <cstdint>

class Census {
 public:
  struct Totals {
    std::uint64_t count = 0;
    std::uint64_t checksum = 0;
  };

  explicit Census(MPI_Comm comm) { MPI_Comm_dup(comm, &comm_); }
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census() { MPI_Comm_free(&comm_); }

  void add(std::uint64_t bits) {
    ++own_.count;
    own_.checksum += (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  }

  // Of what all ranks have added since the last call.
  Totals take() {
    Totals all;
    MPI_Request request;
    MPI_Iallreduce(&own_, &all, 2, MPI_UINT64_T, MPI_SUM, comm_, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    own_ = {};
    return all;
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  Totals own_;
};

#endif

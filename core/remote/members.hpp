// The processes of a region, by their rank in its communicator.
#pragma once

#include <vector>

#include "core/engine/communicator.hpp"
#include "core/engine/request.hpp"
#include "core/remote/wire.hpp"

namespace bulkhead::remote {

// A put, a get and a flush of mapped memory find all that they need of their target in this row.
struct Member {
  Peer* peer = nullptr;
  std::byte* memory = nullptr;  // Its offset 0. Null if its memory is not mapped here.
  std::byte* tables = nullptr;  // Its LockTable, then its ExportTable. Null if not mapped here.
  RegionId region = 0;          // What it calls this region.
  bool uses_messages = false;   // `Channels` has opened a channel to it.
  bool is_listed = false;       // `Flushes` has it in its list of accessed targets.
  bool is_unflushed = false;
  bool is_lent = false;  // The program may hold a pointer into `memory`.
};

class Members {
 public:
  // May throw.
  Members(Ref<Communicator> comm, RegionId own_region);

  Communicator& comm() const { return *comm_; }
  int size() const { return comm_->size(); }
  int own_rank() const { return comm_->rank(); }
  // MPI_UNDEFINED if it is not a member.
  int rank_of(const Peer& peer) const { return comm_->group().rank_of(peer); }
  Member& operator[](int rank) { return rows_[rank]; }
  const Member& operator[](int rank) const { return rows_[rank]; }
  const Member& own() const { return rows_[own_rank()]; }

  // For memory that the caller has mapped, or owns.
  void set_memory(int rank, std::byte* memory);
  bool all_others_are_mapped() const { return mapped_others_ == size() - 1; }

  bool is_reachable(int rank) const { return !comm_->revoked() && rows_[rank].peer->alive(); }
  // What an access starts with.
  Status check(int rank) const {
    if (is_reachable(rank)) [[likely]]
      return {};
    return explain(MPIX_ERR_PROC_FAILED, rank);
  }
  // The status for the user, when an access to `rank` has ended with this error class.
  [[gnu::cold]] Status explain(int code, int rank) const;
  // Waits for one access to `rank`, and gives its outcome.
  Status await(const Request& access, int rank) const;

 private:
  Ref<Communicator> comm_;
  std::vector<Member> rows_;
  int mapped_others_ = 0;
};

}  // namespace bulkhead::remote

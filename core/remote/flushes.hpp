// Which targets have been accessed since they were last flushed, and the waits that flush them.
#pragma once

#include <atomic>
#include <vector>

#include "core/config/tuning.hpp"
#include "core/remote/channels.hpp"

namespace bulkhead::remote {

enum class Until : std::uint8_t { local_completion, remote_completion };

class Flushes {
 public:
  // May throw.
  Flushes(Members& members, const Channels& channels) : members_(members), channels_(channels) {
    accessed_.reserve(members.size());
  }

  // With each access, so that the next `flush_all` covers that target.
  void note_access(int rank) {
    owes_fence_ = true;
    note_atomic(rank);
  }
  // The same for a sequentially consistent CPU atomic.
  void note_atomic(int rank) {
    Member& member = members_[rank];
    member.is_unflushed = true;
    if (!std::exchange(member.is_listed, true)) [[unlikely]]
      accessed_.push_back(rank);
  }
  // Will do for either, if the member `is_listed`.
  void note_another_access(Member& member, bool needs_fence) {
    member.is_unflushed = true;
    if (needs_fence) owes_fence_ = true;
  }

  Status flush(int rank, Until until = Until::remote_completion) {
    Member& member = members_[rank];
    if (member.uses_messages) [[unlikely]]
      return flush_channels(rank, until);
    member.is_unflushed = false;
    if (until == Until::remote_completion) complete_stores();
    poll_now_and_then();
    return members_.check(rank);
  }
  // Flushes a member that `is_reachable`, unless that would take a message or a poll.
  [[gnu::always_inline]] bool try_flush_at_once(Member& member) {
    if (member.uses_messages || calls_until_poll_ == 1) return false;
    member.is_unflushed = false;
    --calls_until_poll_;
    complete_stores();
    return true;
  }
  // Fails only for a revoke, or for a target that was accessed since its last flush.
  Status flush_all(Until until = Until::remote_completion);
  // Waits for the accesses by RDMA alone.
  void flush_rdma(int rank, Until until);
  void flush_all_rdma();

  // For calls that a program may spin on while it watches memory.
  void poll_now_and_then() {
    if (--calls_until_poll_ == 0) [[unlikely]]
      poll();
  }

 private:
  void complete_stores() {
#ifdef __x86_64__
    // Here an atomic is a fence already.
    if (!std::exchange(owes_fence_, false)) return;
#endif
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  Status flush_channels(int rank, Until until);
  [[gnu::noinline]] void poll();

  Members& members_;
  const Channels& channels_;
  std::vector<int> accessed_;  // Has room for all members.
  bool owes_fence_ = false;
  unsigned calls_until_poll_ = Tuning::rma_calls_per_poll;
};

}  // namespace bulkhead::remote

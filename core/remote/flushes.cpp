#include "core/remote/flushes.hpp"

#include <algorithm>

#include "core/base/checks.hpp"
#include "core/engine/engine.hpp"
#include "core/engine/wait.hpp"

namespace bulkhead::remote {

// Active messages must be served promptly, and a shared core must be given up.
void Flushes::poll() {
  const bool is_urgent = !members_.all_others_are_mapped() || engine().node.is_oversubscribed();
  calls_until_poll_ = is_urgent ? Tuning::rma_calls_per_poll : Tuning::rma_mapped_calls_per_poll;
  progress_once();
}

void Flushes::flush_rdma(int rank, Until until) {
  RdmaChannel* const rdma = channels_.rdma(rank);
  if (!rdma) return;
  if (until == Until::remote_completion) rdma->ask_for_confirmation();
  const std::uint64_t last = rdma->started();
  wait_until([&] { return rdma->has_finished(last); }, {members_[rank].peer});
}

void Flushes::flush_all_rdma() {
  for (const int rank : accessed_) {
    if (RdmaChannel* rdma = channels_.rdma(rank)) rdma->ask_for_confirmation();
  }
  // From the back, as in `flush_all`.
  for (std::size_t left = accessed_.size(); left > 0; left = std::min(left - 1, accessed_.size())) {
    flush_rdma(accessed_[left - 1], Until::remote_completion);
  }
}

Status Flushes::flush_channels(int rank, Until until) {
  const bool waits_for_target = until == Until::remote_completion;
  MessageChannel& messages = *channels_.messages(rank);
  const std::uint64_t last = messages.started();
  if (waits_for_target) messages.ask_for_confirmation();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  poll_now_and_then();
  flush_rdma(rank, until);
  wait_until(
      [&] {
        return messages.buffers_free(last) && (!waits_for_target || messages.confirmed(last));
      },
      {members_[rank].peer});
  const RdmaChannel* rdma = channels_.rdma(rank);
  members_[rank].is_unflushed = !messages.is_quiet() || (rdma && !rdma->is_quiet());
  const int error = messages.take_error();
  return error ? members_.explain(error, rank) : members_.check(rank);
}

Status Flushes::flush_all(Until until) {
  Status status;
  if (until == Until::remote_completion) {
    for (const int rank : accessed_) {
      if (!members_[rank].uses_messages) continue;
      channels_.messages(rank)->ask_for_confirmation();
      if (RdmaChannel* rdma = channels_.rdma(rank)) rdma->ask_for_confirmation();
    }
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  poll_now_and_then();
  // From the back, since other threads add to the list, and shorten it, while this one waits.
  for (std::size_t left = accessed_.size(); left > 0; left = std::min(left - 1, accessed_.size())) {
    const int rank = accessed_[left - 1];
    Member& member = members_[rank];
    BULKHEAD_CHECK(member.is_listed);
    if (member.is_unflushed) {
      member.is_unflushed = member.uses_messages;
      const Status outcome =
          member.uses_messages ? flush_channels(rank, until) : members_.check(rank);
      if (status.ok()) status = outcome;
    }
    if (left == accessed_.size() && accessed_.back() == rank && !member.is_unflushed) {
      member.is_listed = false;
      accessed_.pop_back();
    }
  }
  const Communicator& comm = members_.comm();
  return comm.revoked() ? comm.explain(MPIX_ERR_REVOKED) : status;
}

}  // namespace bulkhead::remote

// The life of a send or a receive, apart from its protocol.
#include "core/p2p/transfer.hpp"

#include "core/p2p/point_to_point.hpp"

namespace bulkhead {

bool Transfer::open(const Data& data, const Address& address, int source) {
  Communicator& communicator = address.comm;
  begin();
  if (scope.get() != &communicator) scope = retain(communicator);
  data_ = {data.base, data.layout, data.bytes, data.on_gpu};
  if (data.layout || layout_) layout_ = retain(data.layout);
  envelope_ = Envelope::of(address, source);
  peer_ = address.rank >= 0 ? &address.peer() : nullptr;
  moved_ = 0;
  number_ = 0;
  outcome_ = MPI_SUCCESS;
  ending_ = has_succeeded_ = false;
  gpu_failure_ = GpuFailure::none;

  if (communicator.revoked()) [[unlikely]] {
    complete(MPIX_ERR_REVOKED);
  } else if (communicator.failed_count() > 0 && is_collective(address.channel)) [[unlikely]] {
    complete(MPIX_ERR_PROC_FAILED);
  } else if (address.rank == MPI_PROC_NULL) [[unlikely]] {
    completion.source = MPI_PROC_NULL;
    complete();
  } else {
    if (data.bytes > Tuning::overlap_above) [[unlikely]]
      engine().service.async_progress.expect_transfer(peer_);
    communicator.transfers.push_back(*this);
    return true;
  }
  return false;
}

void Transfer::take_number() {
  if (number_ != 0) return;
  number_ = ++p2p().numbers_given;
  p2p().numbered.insert(*this);
}

Transfer* Transfer::numbered(std::uint64_t number, const Peer& peer, bool is_send) {
  return p2p().numbered.find(number, [&](const Transfer& transfer) {
    return transfer.number_ == number && transfer.peer_ == &peer && transfer.is_send_ == is_send;
  });
}

void Transfer::finish() {
  if (Listed<NumberedRole>::linked()) {
    BULKHEAD_TRACE(rendezvous, "%s %" PRIu64 " %s rank %u ends with class %d",
                   is_send_ ? "send" : "receive of send", is_send_ ? number_ : remote_number_,
                   is_send_ ? "to" : "from", peer_->name.rank, outcome_);
    p2p().numbered.remove(*this);
    set_exposed(false);
  }
  Listed<Outgoing>::unlink();
  ending_ = true;
  if (outstanding > 0 || (gpu_ && !leave_gpu())) return;
  Listed<InFlightRole>::unlink();
  complete(outcome_);
}

void Transfer::give_back() {
  BULKHEAD_CHECK(outstanding > 0 && in_flight());
  if (--outstanding == 0 && ending_) finish();
}

[[gnu::noinline]] void Transfer::abort(int code) {
  if (!in_flight()) return;
  if (ending_ && gpu_) return finish();  // Its outcome stands: only the device is still at work.
  leave_matching();
  outcome_ = has_succeeded_ ? MPI_SUCCESS : code;
  if (outcome_ != MPI_SUCCESS) {
    BULKHEAD_TRACE(failure, "comm %06x: a %s with tag %d fails with class %d",
                   envelope_.context().label(), is_send_ ? "send" : "receive", envelope_.tag, code);
  }
  if (exposed_ && peer_->link && peer_->link->bulk) peer_->link->bulk->withdraw();
  if (outstanding > 0 && peer_->link) {
    // The link may give everything back at once; we finish below.
    ending_ = false;
    peer_->link->recall(*this);
  }
  finish();
}

Status Transfer::query() {
  const int code = completion.error;
  if (code == MPI_SUCCESS) [[likely]]
    return {};
  if (gpu_failure_ != GpuFailure::none) return explain_gpu_failure();
  if (code == MPI_ERR_NO_MEM) return p2p().stalls.explain(peer_);
  if (code == MPI_ERR_OTHER && peer_) return fail(code, "rank %u has finalized", peer_->name.rank);
  if (code == MPIX_ERR_PROC_FAILED && channel() == Channel::user && peer_) {
    p2p().matcher.discard_from(*comm().unexpected, peer_);
  }
  const Status status = comm().explain(code, peer_);
  completion.error = status.code;
  return status;
}

}  // namespace bulkhead

#include "transports/ucx/inbox.hpp"

#include <new>

#include "core/base/memory.hpp"

namespace bulkhead::ucx {
namespace {

// For frames that UCX hands over at an odd address.
alignas(wire_alignment) std::byte realigned_payload[most_eager];

// Even a body that nobody wants must be fetched, or its sender never gets its buffer back. This
// is for when the heap is exhausted; until then its pages are untouched.
alignas(wire_alignment) std::byte spare_staging[most_lent];
constinit bool spare_staging_taken = false;

}  // namespace

bool Inbox::arrive(const Envelope& envelope, void* data, std::size_t size) {
  Arrival now;
  now.data = data;
  now.size = size;
  if (envelope.kind == Envelope::Kind::frames && envelope.sequence == next_sequence_ &&
      deliver_frames(now)) {
    ++next_sequence_;
    return false;
  }
  const ReserveScope reserve;
  auto* later = new (std::nothrow) Arrival;
  if (!later) {
    broken_ = true;
    return false;
  }
  later->envelope = envelope;
  later->data = data;
  later->size = size;
  later->delivered = now.delivered;
  waiting_.push_back(*later);
  return true;
}

bool Inbox::deliver_frames(Arrival& arrival) {
  const auto* bytes = static_cast<const std::byte*>(arrival.data);
  while (!broken_ && arrival.delivered < arrival.size) {
    const std::size_t left = arrival.size - arrival.delivered;
    WireHeader header;
    if (left >= sizeof header) header = WireHeader::read(bytes + arrival.delivered);
    if (!header.is_frame(most_eager) || wire_size(header.size) > left) {
      broken_ = true;
      break;
    }
    const std::byte* payload = bytes + arrival.delivered + sizeof header;
    if (reinterpret_cast<std::uintptr_t>(payload) % wire_alignment != 0) {
      std::memcpy(realigned_payload, payload, header.size);
      payload = realigned_payload;
    }
    if (!deliver(link_, header.frame(), {payload, header.size})) return false;
    arrival.delivered += wire_size(header.size);
  }
  return !broken_;
}

bool Inbox::begin_fetch(Arrival& arrival) {
  const WireHeader& header = arrival.envelope.body;
  if (!header.is_frame(most_lent) || header.size != arrival.size) {
    broken_ = true;
    return false;
  }
  landing_ = landing_for(link_, header.frame(), header.size);
  if (landing_.address) {
    ++landing_.loan->outstanding;
  } else {
    staging_.reset(new (std::nothrow) std::byte[header.size]);
    if (!staging_ && std::exchange(spare_staging_taken, true)) return false;
    uses_spare_staging_ = !staging_;
    landing_ = {staging_ ? staging_.get() : spare_staging, nullptr};
  }
  const ucp_request_param_t parameters{};
  ucs_status_ptr_t request =
      call.ucp_am_recv_data_nbx(worker_.get(), std::exchange(arrival.data, nullptr),
                                landing_.address, header.size, &parameters);
  broken_ = UCS_PTR_IS_ERR(request);
  fetch_request_ = broken_ ? nullptr : request;
  fetch_begun_ = true;
  return !broken_;
}

bool Inbox::deliver_body(Arrival& arrival) {
  if (!fetch_begun_ && !begin_fetch(arrival)) return false;
  if (fetch_request_) {
    const ucs_status_t status = call.ucp_request_check_status(fetch_request_);
    if (status == UCS_INPROGRESS) return false;
    call.ucp_request_free(std::exchange(fetch_request_, nullptr));
    broken_ = status != UCS_OK;
  }
  if (broken_) return false;
  const WireHeader& header = arrival.envelope.body;
  if (!recalled_ && !deliver(link_, header.frame(), {landing_.address, header.size})) return false;
  end_fetch();
  return true;
}

void Inbox::end_fetch() {
  fetch_begun_ = recalled_ = false;
  staging_.reset();
  if (std::exchange(uses_spare_staging_, false)) spare_staging_taken = false;
  if (Loan* loan = std::exchange(landing_, {}).loan) loan->give_back();
}

Inbox::Arrival* Inbox::next_arrival() {
  for (Arrival& arrival : waiting_) {
    if (arrival.envelope.sequence == next_sequence_) return &arrival;
  }
  return nullptr;
}

bool Inbox::advance() {
  bool delivered = false;
  while (Arrival* arrival = broken_ ? nullptr : next_arrival()) {
    const bool is_body = arrival->envelope.kind == Envelope::Kind::body;
    if (!(is_body ? deliver_body(*arrival) : deliver_frames(*arrival))) break;
    release(*arrival);
    ++next_sequence_;
    delivered = true;
  }
  return delivered;
}

void Inbox::release(Arrival& arrival) {
  if (arrival.data) call.ucp_am_data_release(worker_.get(), arrival.data);
  delete &arrival;
}

// UCX cannot stop a fetch. It ends by the peer's progress, which needs no call from its program.
void Inbox::recall(const Loan& loan) { recalled_ |= landing_.loan == &loan; }

void Inbox::discard() {
  worker_.finish(std::exchange(fetch_request_, nullptr));
  end_fetch();
  while (!waiting_.empty()) release(waiting_.pop_front());
}

}  // namespace bulkhead::ucx

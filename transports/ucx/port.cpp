// A link's `MemoryPort`: UCX's put, get and flush. A failure is the link's, like a send's.
#include "transports/ucx/link.hpp"

namespace bulkhead::ucx {

MemoryPort* UcxLink::memory_port() { return hub_.worker.reaches_memory() ? this : nullptr; }

std::vector<std::byte> UcxLink::grant(std::uint32_t region, std::span<std::byte> memory) {
  return keys_.grant(region, memory);
}

Count UcxLink::accept_key(std::uint32_t region, std::span<const std::byte> key) {
  return is_usable() ? keys_.accept(endpoint_, region, key) : 0;
}

bool UcxLink::has_room() const {
  return is_usable() && parcels_in_flight_[0] < most_parcels_in_flight;
}

template <class Start>
void UcxLink::start_access(Loan& loan, Start start) {
  ++loan.outstanding;
  Parcel* parcel = Parcel::make(Envelope::Kind::body, Lane::data, 0);
  if (!parcel) give_up_recovery(peer);
  parcel->loan = &loan;
  ucp_request_param_t parameters = take_charge(*parcel);
  settle(*parcel, is_usable() ? start(parameters) : UCS_STATUS_PTR(UCS_ERR_NOT_CONNECTED));
}

void UcxLink::put(std::uint32_t region, Count offset, Data from, Loan& loan) {
  const KeyRing::Key& key = keys_[region];
  start_access(loan, [&](const ucp_request_param_t& parameters) {
    return call.ucp_put_nbx(endpoint_, from.base, from.bytes, key.address + offset, key.handle,
                            &parameters);
  });
}

void UcxLink::get(std::uint32_t region, Count offset, Data into, Loan& loan) {
  const KeyRing::Key& key = keys_[region];
  start_access(loan, [&](const ucp_request_param_t& parameters) {
    return call.ucp_get_nbx(endpoint_, into.base, into.bytes, key.address + offset, key.handle,
                            &parameters);
  });
}

void UcxLink::confirm(Loan& loan) {
  // A link that is still opening has made no access.
  if (stage_ != Stage::open) return loan.give_back();
  start_access(loan, [&](const ucp_request_param_t& parameters) {
    return call.ucp_ep_flush_nbx(endpoint_, &parameters);
  });
}

}  // namespace bulkhead::ucx

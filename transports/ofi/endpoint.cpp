#include "transports/ofi/endpoint.hpp"

#include <cstring>
#include <new>

namespace bulkhead::ofi {

using rdma::Operation;
using rdma::Posted;

rdma::Fault Fabric::fault_of(int error) const {
  const bool was_closed = error == FI_ECONNRESET || error == FI_ENOTCONN || error == FI_ESHUTDOWN ||
                          error == FI_ECANCELED || error == EPIPE;
  return {library.fi_strerror(error), was_closed ? Loss::closed : Loss::unreachable};
}

Posted OfiEndpoint::outcome_of(ssize_t result, Posted success) {
  if (result == 0) return success;
  if (result == -FI_EAGAIN) return Posted::again;
  if (result == -FI_ENOMEM || result == -FI_EMFILE) return Posted::no_memory;
  fault = fabric_.fault_of(static_cast<int>(-result));
  return Posted::failed;
}

Posted OfiEndpoint::connect(std::span<const std::byte> address) {
  if (address_ != FI_ADDR_NOTAVAIL) return Posted::done;
  const std::string_view name = fabric_.provider_name();
  if (address.size() != fabric_.address.size() ||
      std::memcmp(address.data(), name.data(), name.size() + 1) != 0) {
    fault = {"it uses another provider, or another kind of address"};
    return Posted::failed;
  }
  // The provider may read it as a struct, and beyond the length that it gave.
  alignas(8) std::byte own_copy[longest_address] = {};
  std::memcpy(own_copy, &address[name.size() + 1], address.size() - name.size() - 1);
  const int count = fi_av_insert(fabric_.addresses.get(), own_copy, 1, &address_, 0, nullptr);
  if (count == 1) return Posted::done;
  address_ = FI_ADDR_NOTAVAIL;
  return outcome_of(count == 0 ? -FI_EADDRNOTAVAIL : count, Posted::done);
}

Posted OfiEndpoint::post(Operation& operation) {
  // Each write completes only once it has taken effect.
  if (operation.kind == Operation::Kind::flush) return Posted::done;
  fid_ep* const endpoint = fabric_.endpoint.get();
  const bool is_send = operation.kind == Operation::Kind::send;
  const iovec local{operation.bytes.data(), operation.bytes.size()};
  if (is_send && local.iov_len <= fabric_.provider.info->tx_attr->inject_size) {
    return outcome_of(fi_inject(endpoint, local.iov_base, local.iov_len, address_), Posted::done);
  }
  static_assert(sizeof(Context) <= sizeof operation.scratch);
  auto* context = ::new (operation.scratch) Context;
  context->operation = &operation;
  if (is_send) {
    return outcome_of(
        fi_send(endpoint, local.iov_base, local.iov_len, operation.descriptor, address_, context),
        Posted::started);
  }
  context->local = local;
  context->descriptor = operation.descriptor;
  context->remote = {operation.remote.address, local.iov_len, operation.remote.value};
  const fi_msg_rma access{
      &context->local, &context->descriptor, 1, address_, &context->remote, 1, context, 0};
  return outcome_of(operation.kind == Operation::Kind::read
                        ? fi_readmsg(endpoint, &access, FI_COMPLETION)
                        : fi_writemsg(endpoint, &access, FI_COMPLETION | FI_DELIVERY_COMPLETE),
                    Posted::started);
}

std::optional<rdma::RemoteKey> OfiEndpoint::unpack_key(std::span<const std::byte> packed) {
  rdma::RemoteKey key;
  if (packed.size() != sizeof key) {
    fault = {"it sent a malformed key"};
    return std::nullopt;
  }
  std::memcpy(&key, packed.data(), sizeof key);
  return key;
}

bool OfiEndpoint::close(rdma::Closing how) {
  if (address_ == FI_ADDR_NOTAVAIL) return true;
  // Elsewhere it would stop nothing, and removing an address that is in use is not defined.
  if (how == rdma::Closing::departed || fabric_.provider.fencing != Fencing::by_removal) {
    return false;
  }
  return fi_av_remove(fabric_.addresses.get(), &address_, 1, 0) == 0;
}

}  // namespace bulkhead::ofi

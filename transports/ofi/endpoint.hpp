// One peer's entry in the address vector. libfabric's own endpoint serves all peers.
#pragma once

#include "transports/ofi/provider.hpp"
#include "transports/rdma/device.hpp"

namespace bulkhead::ofi {

inline constexpr std::size_t longest_address = 256;

// What all peers share, in the order of opening.
struct Fabric {
  Library library;
  Provider provider;
  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_av> addresses;
  Owned<fid_cq> completions;
  Owned<fid_ep> endpoint;
  std::vector<std::byte> address;  // The provider's name, a zero, and then what libfabric gives.

  std::string_view provider_name() const { return provider.info->fabric_attr->prov_name; }
  rdma::Fault fault_of(int error) const;
};

// What libfabric is given with each operation, and may use until that completes.
struct Context {
  fi_context2 providers_part;
  rdma::Operation* operation = nullptr;  // Null for a receive.
  iovec local{};
  void* descriptor = nullptr;
  fi_rma_iov remote{};
};

class OfiEndpoint final : public rdma::Endpoint {
 public:
  explicit OfiEndpoint(Fabric& fabric) : fabric_(fabric) {}

  rdma::Posted connect(std::span<const std::byte> address) override;
  rdma::Posted post(rdma::Operation& operation) override;
  bool serves_reads() override { return fabric_.provider.serves_reads; }
  bool flush_waits() override { return false; }
  std::optional<rdma::RemoteKey> unpack_key(std::span<const std::byte> packed) override;
  bool close(rdma::Closing how) override;

 private:
  rdma::Posted outcome_of(ssize_t result, rdma::Posted success);

  Fabric& fabric_;
  fi_addr_t address_ = FI_ADDR_NOTAVAIL;
};

}  // namespace bulkhead::ofi

// The addresses of this machine that the job may use, and the order in which to try a peer's.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/base/status.hpp"
#include "transports/network/endpoint_address.hpp"
#include "transports/network/ip_address.hpp"

namespace bulkhead {

// A peer's addresses, best first.
struct HostAddresses {
  static constexpr int limit = 8;

  std::array<IpAddress, limit> addresses;
  int count = 0;
};

struct BoundSocket {
  Descriptor descriptor;
  std::uint16_t port = 0;
  int family = AF_INET6;
};

class Interfaces {
 public:
  // The lists are those of BULKHEAD_INTERFACES and BULKHEAD_EXCLUDE_INTERFACES. Unless told
  // otherwise, a job on one machine keeps to loopback, and any other avoids it.
  static Result<Interfaces> choose(std::string_view included, std::string_view excluded,
                                   bool one_machine);

  bool has(const IpAddress& address) const;
  void add_to_address(std::vector<std::byte>& endpoint_address) const;
  HostAddresses addresses_of(std::span<const std::byte> endpoint_address, bool same_machine) const;

  // A non-blocking socket on a port of BULKHEAD_PORTS, or on any. A stream socket is listening.
  Result<BoundSocket> open_port(int type, bool in_range = true) const;

 private:
  std::vector<Subnet> own_;
};

enum class RdmaHardware : std::uint8_t {
  none,
  verbs,      // InfiniBand or RoCE, where UCX is at home.
  libfabric,  // Slingshot, EFA or Omni-Path.
};

// By the devices that the kernel lists. This loads no library.
RdmaHardware rdma_hardware();

}  // namespace bulkhead

#include "transports/network/interfaces.hpp"

#include <fnmatch.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>

#include "core/config/settings.hpp"
#include "core/config/words.hpp"

namespace bulkhead {
namespace {

constexpr int v4_prefix_bits = 96;

struct InterfaceList {
  std::vector<std::string> names;
  std::vector<Subnet> subnets;

  bool empty() const { return names.empty() && subnets.empty(); }
  bool has(const char* name, const IpAddress& address) const {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name, FNM_CASEFOLD) == 0;
    };
    const auto contains = [&](const Subnet& subnet) { return subnet.contains(address); };
    return std::ranges::any_of(names, matches) || std::ranges::any_of(subnets, contains);
  }
};

std::optional<Subnet> parse_subnet(const std::string& item) {
  const std::size_t slash = item.find('/');
  const auto address = IpAddress::parse(item.substr(0, slash).c_str());
  if (!address) return std::nullopt;
  if (slash == std::string::npos) return Subnet{*address};
  const auto bits = parse_integer(item.substr(slash + 1));
  const int implied = address->is_v4() ? v4_prefix_bits : 0;
  if (!bits || *bits < 0 || *bits > 128 - implied) return std::nullopt;
  return Subnet{*address, implied + static_cast<int>(*bits)};
}

Result<InterfaceList> parse_interface_list(const char* setting, std::string_view text) {
  InterfaceList list;
  for (const std::string_view word : split(text, ", \t")) {
    const std::string item(word);
    if (const auto subnet = parse_subnet(item)) {
      list.subnets.push_back(*subnet);
    } else if (item.find('/') == std::string::npos) {
      list.names.push_back(item);
    } else {
      return fail(MPI_ERR_ARG, "%s has \"%s\", which is not a subnet such as 10.1.0.0/16.", setting,
                  item.c_str());
    }
  }
  return list;
}

// Link-local IPv6 addresses mean nothing without the peer's own name for the interface.
bool is_routable(const ifaddrs& entry) {
  if (!entry.ifa_addr || !(entry.ifa_flags & IFF_UP)) return false;
  if (entry.ifa_addr->sa_family != AF_INET6) return entry.ifa_addr->sa_family == AF_INET;
  return !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr)->sin6_addr);
}

Subnet subnet_of(const ifaddrs& entry) {
  Subnet subnet{IpAddress::of(*entry.ifa_addr)};
  if (!entry.ifa_netmask) return subnet;
  subnet.prefix_bits = subnet.address.is_v4() ? v4_prefix_bits : 0;
  const IpAddress mask = IpAddress::of(*entry.ifa_netmask);
  for (int i = subnet.prefix_bits / 8; i < 16; ++i) {
    subnet.prefix_bits += std::popcount(mask.bytes[i]);
  }
  return subnet;
}

// Gives errno, or 0.
int bind_port(BoundSocket& bound, int type, const IpAddress& address, int port) {
  bound.descriptor = Descriptor::open(
      [&] { return socket(bound.family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (!bound.descriptor) return errno;
  if (bound.family == AF_INET6) bound.descriptor.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // The last job's connections may linger on a port of the range.
  if (type == SOCK_STREAM && port != 0) bound.descriptor.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  SocketAddress local(address, static_cast<std::uint16_t>(port), bound.family);
  const int number = bound.descriptor.get();
  if (bind(number, local.get(), local.size) != 0) return errno;
  if (type == SOCK_STREAM && listen(number, SOMAXCONN) != 0) return errno;
  if (getsockname(number, local.get(), &local.size) != 0) return errno;
  bound.port = local.port();
  return 0;
}

}  // namespace

Result<Interfaces> Interfaces::choose(std::string_view included, std::string_view excluded,
                                      bool one_machine) {
  auto wanted = parse_interface_list("BULKHEAD_INTERFACES", included);
  if (!wanted) return wanted.status();
  auto unwanted = parse_interface_list("BULKHEAD_EXCLUDE_INTERFACES", excluded);
  if (!unwanted) return unwanted.status();
  const StandardStreamsGuard guard;  // The list comes through a socket.
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return fail(class_of_errno(), "The network interfaces cannot be listed: %s.", strerror(errno));
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);

  Interfaces chosen;
  Interfaces loopback;
  std::string present;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!is_routable(*entry)) continue;
    const Subnet subnet = subnet_of(*entry);
    if (!present.empty()) present += ", ";
    present.append(entry->ifa_name).append(" ").append(subnet.address.text().data());
    if (unwanted->has(entry->ifa_name, subnet.address)) continue;
    if (wanted->empty() && (entry->ifa_flags & IFF_LOOPBACK)) {
      if (loopback.own_.empty()) loopback.own_.push_back(subnet);
    } else if (wanted->empty() ? (entry->ifa_flags & IFF_RUNNING) != 0
                               : wanted->has(entry->ifa_name, subnet.address)) {
      if (chosen.own_.size() < HostAddresses::limit) chosen.own_.push_back(subnet);
    }
  }
  if (one_machine && !loopback.own_.empty()) return loopback;
  if (!chosen.own_.empty()) return chosen;
  return fail(MPI_ERR_OTHER,
              "No network interface is usable with BULKHEAD_INTERFACES=\"%.*s\" and "
              "BULKHEAD_EXCLUDE_INTERFACES=\"%.*s\". This host has: %s.",
              static_cast<int>(included.size()), included.data(), static_cast<int>(excluded.size()),
              excluded.data(), present.empty() ? "none that is up" : present.c_str());
}

void Interfaces::add_to_address(std::vector<std::byte>& endpoint_address) const {
  std::array<IpAddress, HostAddresses::limit> addresses;
  for (std::size_t i = 0; i < own_.size(); ++i) addresses[i] = own_[i].address;
  add_address_field(endpoint_address, AddressField::addresses,
                    bytes_of(addresses).first(own_.size() * sizeof(IpAddress)));
}

HostAddresses Interfaces::addresses_of(std::span<const std::byte> endpoint_address,
                                       bool same_machine) const {
  // An address that two machines both have, such as a container bridge's, leads back here.
  enum Distance { on_our_subnet, routed, our_own };
  const auto distance_to = [&](const IpAddress& address) {
    Distance distance = routed;
    for (const Subnet& subnet : own_) {
      if (subnet.address == address && !same_machine) return our_own;
      if (subnet.contains(address)) distance = on_our_subnet;
    }
    return distance;
  };
  const auto listed = address_field(endpoint_address, AddressField::addresses);
  const std::size_t count =
      std::min<std::size_t>(listed.size() / sizeof(IpAddress), HostAddresses::limit);
  HostAddresses candidates;
  for (const Distance distance : {on_our_subnet, routed, our_own}) {
    if (distance == our_own && candidates.count > 0) break;
    for (std::size_t i = 0; i < count; ++i) {
      IpAddress address;
      std::memcpy(address.bytes.data(), &listed[i * sizeof address], sizeof address);
      if (distance_to(address) == distance) candidates.addresses[candidates.count++] = address;
    }
  }
  return candidates;
}

Result<BoundSocket> Interfaces::open_port(int type, bool in_range) const {
  const IpAddress address = own_.size() == 1 ? own_[0].address : IpAddress{};
  BoundSocket bound;
  bound.family = AF_INET;
  for (const Subnet& subnet : own_) {
    if (!subnet.address.is_v4()) bound.family = AF_INET6;
  }
  const int first = in_range ? settings().first_port : 0;
  const int count = in_range ? settings().last_port - first + 1 : 1;
  int error = EADDRINUSE;
  // Ranks of one machine start at different places in the range.
  for (int tried = 0; tried < count && error == EADDRINUSE; ++tried) {
    error = bind_port(bound, type, address, first + (getpid() + tried) % count);
  }
  if (error == 0) return bound;
  const char* protocol = type == SOCK_STREAM ? "TCP" : "UDP";
  if (error == EADDRINUSE && first != 0) {
    return fail(MPI_ERR_OTHER,
                "Every %s port of BULKHEAD_PORTS=%d-%d is in use. Each rank of a host needs one%s.",
                protocol, first, settings().last_port,
                type == SOCK_DGRAM ? ", and another to meet other jobs" : "");
  }
  errno = error;
  return fail(class_of_errno(), "No %s port can be opened on %s: %s.", protocol,
              own_[0].address.text().data(), strerror(error));
}

bool Interfaces::has(const IpAddress& address) const {
  return std::ranges::count(own_, address, &Subnet::address) > 0;
}

RdmaHardware rdma_hardware() {
  const auto lists = [](const char* pattern) {
    glob_t devices{};
    const bool found = glob(pattern, GLOB_BRACE, nullptr, &devices) == 0;
    globfree(&devices);
    return found;
  };
  if (lists("/sys/class/cxi/*") || lists("/sys/bus/pci/drivers/{efa,hfi1}/*/infiniband")) {
    return RdmaHardware::libfabric;
  }
  return lists("/sys/class/infiniband/*") ? RdmaHardware::verbs : RdmaHardware::none;
}

}  // namespace bulkhead

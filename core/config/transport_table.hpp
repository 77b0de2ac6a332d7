// The transports that BULKHEAD_TRANSPORTS can name. Each has a folder in transports/ and a row
// here.
#pragma once

#include <array>
#include <cstdint>

// Each row is a name, a kind, and the function that opens it (see runtime/transports.hpp). Two
// processes use the first that both have opened. A row's place also numbers its field in endpoint
// addresses, so a change of order needs a new `address_version`.
#define BULKHEAD_TRANSPORT_ROWS(ROW) \
  ROW("shm", node, open_shm)         \
  ROW("ucx", rdma, open_ucx)         \
  ROW("ofi", rdma, open_ofi)         \
  ROW("tcp", sockets, open_tcp)

namespace bulkhead {

enum class TransportKind : std::uint8_t {
  node,     // Serves the ranks that share a node segment. The other kinds serve a network.
  rdma,     // Where `sockets` are allowed too, it is opened only for RDMA hardware.
  sockets,  // Works everywhere. A connection that closes in order proves that its peer has ended.
};

struct TransportRow {
  const char* name;
  TransportKind kind;
};

#define BULKHEAD_ROW(name, kind, open) TransportRow{name, TransportKind::kind},
inline constexpr auto transport_table = std::to_array({BULKHEAD_TRANSPORT_ROWS(BULKHEAD_ROW)});
#undef BULKHEAD_ROW

}  // namespace bulkhead

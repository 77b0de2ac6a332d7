#include "transports/network/network_transport.hpp"

#include <cstdarg>
#include <cstdio>

#include "core/bootstrap/job.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/settings.hpp"

namespace bulkhead {

void NetworkTransport::on_check(Nanoseconds now) {
  if (settings().failure_timeout == 0) return;
  heartbeats_passed_ &= context.heartbeats_pass();
  const Nanoseconds interval = network_patience() / StallCheck::per_patience;
  if (now - checked_at_ < interval) return;
  checked_at_ = now;
  end_stalled_connections({interval, std::exchange(heartbeats_passed_, true)});
}

bool use_rdma_transport(const Peer& one, const Peer& other) {
  for (std::size_t row = 0; row < transport_table.size(); ++row) {
    const auto has_it = [row](const Peer& peer) {
      return !address_field(peer.endpoint_address, transport_field(row)).empty();
    };
    const TransportKind kind = transport_table[row].kind;
    if (kind != TransportKind::node && has_it(one) && has_it(other)) {
      return kind == TransportKind::rdma;
    }
  }
  return false;
}

void network_warning(const char* format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  const Job& own = job();
  speak("rank %d on %.100s: %s", own.rank, own.hosts[own.node_of_rank[own.rank]].c_str(), text);
}

}  // namespace bulkhead

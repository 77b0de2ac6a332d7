#include "runtime/transports.hpp"

#include <algorithm>
#include <string_view>

#include "core/config/settings.hpp"
#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"
#include "transports/shm/pairs.hpp"

namespace bulkhead {

#define BULKHEAD_DECLARE(name, kind, open) OpenTransport open;
BULKHEAD_TRANSPORT_ROWS(BULKHEAD_DECLARE)
#undef BULKHEAD_DECLARE

namespace {

#define BULKHEAD_OPENER(name, kind, open) open,
constexpr OpenTransport* openers[] = {BULKHEAD_TRANSPORT_ROWS(BULKHEAD_OPENER)};
#undef BULKHEAD_OPENER

bool allows_kind(TransportKind kind) {
  for (std::size_t row = 0; row < transport_table.size(); ++row) {
    if (settings().allows_transport[row] && transport_table[row].kind == kind) return true;
  }
  return false;
}

constexpr std::size_t row_named(std::string_view name) {
  return std::ranges::find(transport_table, name, &TransportRow::name) - transport_table.begin();
}

// A process opens only one of them, so the one that suits its hardware comes first.
std::vector<std::size_t> rdma_rows_to_try(bool only_for_rdma, bool one_machine) {
  const RdmaHardware hardware = only_for_rdma && one_machine ? RdmaHardware::none : rdma_hardware();
  if (only_for_rdma && hardware == RdmaHardware::none) return {};
  std::vector rows{row_named("ucx"), row_named("ofi")};
  if (hardware == RdmaHardware::libfabric) std::ranges::reverse(rows);
  std::erase_if(rows, [](std::size_t row) { return !settings().allows_transport[row]; });
  return rows;
}

Result<std::unique_ptr<Transport>> open_row(std::size_t row, NetworkContext context,
                                            std::vector<std::byte>& own_address) {
  context.field = transport_field(row);
  auto transport = openers[row](&context);
  if (settings().allows_transport[row]) {
    BULKHEAD_TRACE(connection, "%s %s", transport_table[row].name,
                   transport ? "is open" : "cannot open");
  }
  if (transport) add_address_field(own_address, context.field, (*transport)->address());
  return transport;
}

}  // namespace

Status add_node_transports() {
  for (std::size_t row = 0; row < transport_table.size(); ++row) {
    if (!settings().allows_transport[row] || transport_table[row].kind != TransportKind::node) {
      continue;
    }
    auto transport = openers[row](nullptr);
    if (!transport) return transport.status();
    BULKHEAD_TRACE(connection, "%s is open", transport_table[row].name);
    engine().transports.add(std::move(*transport));
  }
  return {};
}

bool allows_network_transport() {
  return allows_kind(TransportKind::rdma) || allows_kind(TransportKind::sockets);
}

Result<NetworkTransports> open_network_transports(NetworkContext context, bool one_machine,
                                                  std::vector<std::byte>& own_address) {
  NetworkTransports transports;
  if (!allows_network_transport()) return {std::move(transports)};
  context.may_use_sockets = allows_kind(TransportKind::sockets);
  auto sockets = open_row(row_named("tcp"), context, own_address);
  if (!sockets) return sockets.status();
  context.sockets = sockets->get();
  context.only_for_rdma = context.may_use_sockets;
  if (settings().allows_shm) {
    context.field = transport_field(row_named("shm"));
    transports.opened.push_back(open_shm_pairs(context));
    add_address_field(own_address, context.field, transports.opened.back()->address());
  }

  Status status;
  for (const std::size_t row : rdma_rows_to_try(context.only_for_rdma, one_machine)) {
    auto transport = open_row(row, context, own_address);
    status = transport.status();
    if (transport) {
      transports.opened.push_back(std::move(*transport));
      transports.why_no_rdma.clear();
      break;
    }
    if (!transports.why_no_rdma.empty()) transports.why_no_rdma += ' ';
    transports.why_no_rdma += take_cause(status.code);
  }
  if (!status.ok() && !context.may_use_sockets) {
    return fail(status.code, "%s", transports.why_no_rdma.c_str());
  }
  transports.opened.push_back(std::move(*sockets));
  return {std::move(transports)};
}

}  // namespace bulkhead

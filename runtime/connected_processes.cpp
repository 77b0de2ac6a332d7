#include "runtime/connected_processes.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "collectives/collectives.hpp"
#include "collectives/plan.hpp"
#include "ft/heartbeat/interjob_detector.hpp"
#include "runtime/network.hpp"

namespace bulkhead {
namespace {

// Followed by the host's name, the endpoint address, and padding up to `bytes`.
struct RecordHead {
  std::uint64_t bytes;
  ProcessName name;
  ProcessId process;
  std::uint32_t host_bytes;
  std::uint32_t address_bytes;
  std::uint16_t ping_port;
  std::uint16_t is_apart;
};

Status open_to_other_jobs() {
  BULKHEAD_TRY(open_network_late());
  return interjob_detector().start(network_interfaces());
}

std::size_t own_record_bytes() {
  return sizeof(RecordHead) + std::strlen(host_name(self().node)) + self().endpoint_address.size();
}

void write_own_record(std::span<std::byte> record) {
  const std::string_view host = host_name(self().node);
  const RecordHead head{.bytes = record.size(),
                        .name = self().name,
                        .process = ProcessId::own(),
                        .host_bytes = static_cast<std::uint32_t>(host.size()),
                        .address_bytes = static_cast<std::uint32_t>(self().endpoint_address.size()),
                        .ping_port = interjob_detector().ping_port(),
                        .is_apart = known_node(self().node).is_apart};
  std::memcpy(record.data(), &head, sizeof head);
  std::memcpy(&record[sizeof head], host.data(), host.size());
  std::copy(self().endpoint_address.begin(), self().endpoint_address.end(),
            &record[sizeof head] + host.size());
}

}  // namespace

Result<Bytes> gather_addresses(Communicator& comm) {
  try {
    const Status opened = open_to_other_jobs();
    enum { error, record_bytes };
    Count most[] = {opened.code, static_cast<Count>(own_record_bytes())};
    BULKHEAD_TRY(allreduce(comm, most, std::size(most), MPI_MAX));
    BULKHEAD_TRY(opened);
    if (most[error] != MPI_SUCCESS) {
      return fail(static_cast<int>(most[error]), "another member cannot listen for other jobs");
    }
    Bytes own(most[record_bytes]);
    Bytes all(own.size() * comm.size());
    write_own_record(own);
    BULKHEAD_TRY(allgather(comm, own.data(), all.data(), most[record_bytes]));
    return all;
  } catch (const std::bad_alloc&) {
    return give_up_collective(comm);
  }
}

Status spread_bytes(Communicator& comm, Bytes& bytes, int root) {
  Count size = std::ssize(bytes);
  BULKHEAD_TRY(bcast(comm, Data::raw(&size, sizeof size), root));
  try {
    bytes.resize(size);
  } catch (const std::bad_alloc&) {
    return give_up_collective(comm);
  }
  return bcast(comm, Data::raw(bytes.data(), size), root);
}

Result<Ref<Group>> admit_group(std::span<const std::byte> addresses) {
  std::vector<Peer*> members;
  do {
    RecordHead head{};
    if (addresses.size() >= sizeof head) std::memcpy(&head, addresses.data(), sizeof head);
    if (head.bytes > addresses.size() || head.address_bytes > head.bytes ||
        sizeof head + head.host_bytes + head.address_bytes > head.bytes ||
        (head.name.job == self().name.job && !find_peer(head.name))) {
      return fail(MPI_ERR_OTHER, "the other side's addresses are malformed");
    }
    const std::string host(reinterpret_cast<const char*>(addresses.data()) + sizeof head,
                           head.host_bytes);
    const auto address = addresses.subspan(sizeof head + host.size(), head.address_bytes);
    members.push_back(&interjob_detector().admit(head.name, {host, head.is_apart != 0}, address,
                                                 head.process, head.ping_port));
    addresses = addresses.subspan(head.bytes);
  } while (!addresses.empty());
  return Group::of(std::move(members));
}

void connect_processes(const Group& group) { interjob_detector().connect(group); }
void watch_processes(const Group& group) { interjob_detector().watch(group); }
void disconnect_processes(const Communicator& comm) { interjob_detector().disconnect(comm); }
bool is_connected(const Peer& peer) { return interjob_detector().is_connected(peer); }

}  // namespace bulkhead

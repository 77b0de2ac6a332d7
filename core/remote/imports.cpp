#include "core/remote/imports.hpp"

#include <algorithm>

#include "core/engine/control.hpp"
#include "core/engine/memory_port.hpp"
#include "core/engine/tasks.hpp"
#include "core/p2p/matching.hpp"
#include "core/p2p/point_to_point.hpp"
#include "core/remote/export_table.hpp"
#include "core/remote/remote_memory.hpp"
#include "core/remote/segments.hpp"

namespace bulkhead::remote {
namespace {

// Is sent once the network has finished this process's RDMA to the exporter. Deletes itself.
class DeferredAcknowledgement final : public Loan, private Task {
 public:
  DeferredAcknowledgement(Peer& to, const Withdrawal& message) : to_(to), message_(message) {}

 private:
  void give_back() override { schedule(*this); }
  void run() override {
    send_control(to_, Topic::remote_memory, message_.bytes());
    delete this;
  }

  Peer& to_;
  Withdrawal message_;
};

}  // namespace

SharedSegment Imports::open_file_of(int rank) const {
  const ExportTable* const table = ExportTable::of(members_, rank);
  if (rank == members_.own_rank() || !table || !table->file.file) return {};
  return std::move(
      *open_segment_of(members_.comm(), rank, table->file, SharedSegment::Mapping::none));
}

void Imports::keep_file_of(int rank) {
  const Peer& peer = *members_[rank].peer;
  if (peer.local_rank < 0 || remote_memory().file_of(peer).descriptor() >= 0) return;
  SharedSegment file = open_file_of(rank);
  if (!peer.alive() || file.descriptor() < 0) return;
  remote_memory().file_of(peer) = std::move(file);
  engine().node.own_slot().maps_windows.store(true);
}

std::optional<std::byte*> Imports::map(int rank, const SharedSegment& file, Count low, Count high) {
  if (file.descriptor() < 0) return std::nullopt;
  ExportTable* const table = ExportTable::of(members_, rank);
  std::unique_ptr<ImportedPages[]>& pages = pages_[rank];
  if (!pages) {
    pages.reset(new (std::nothrow) ImportedPages[ExportTable::capacity]);
    if (!pages) return std::nullopt;
    table->is_importer(members_.own_rank()) = true;
    engine().node.own_slot().maps_windows.store(true);
  }
  for (int index = std::min<int>(table->used, ExportTable::capacity); index-- > 0;) {
    const Count bytes = table->entries[index].bytes;
    if (bytes <= 0) continue;
    const Count address = table->entries[index].address;
    if (low < address || high > address + bytes) continue;
    std::byte* const mapped = pages[index].map(file, address, bytes);
    if (mapped) return offset_from(mapped, -address);
  }
  return std::nullopt;
}

void Imports::map_for_good(int rank, Count address, Count bytes) {
  if (rank == members_.own_rank() || bytes == 0) return;
  if (const auto base = map(rank, open_file_of(rank), address, address + bytes)) {
    members_.set_memory(rank, offset_from(*base, address));
  }
}

std::optional<std::byte*> Imports::find(int rank, const Access& access) {
  const ExportTable* table = ExportTable::of(members_, rank);
  if (!table || table->used == 0) return std::nullopt;
  Count low = INT64_MAX;
  Count high = 0;
  for_each_run(access, 0, access.range.bytes, [&](Count offset, Count bytes) {
    low = std::min(low, offset);
    high = std::max(high, offset + run_span(access.element, bytes));
  });
  return map(rank, remote_memory().file_of(*members_[rank].peer), low, high);
}

void acknowledge_withdrawal(Peer& exporter, Withdrawal withdrawal) {
  // What `map_for_good` has mapped stays mapped, so only a revoke keeps accesses away from it.
  Communicator* const comm = find_communicator(withdrawal.context);
  if (comm && withdrawal.kind == Withdrawal::Kind::everything) retain(*comm)->revoke();
  withdrawal.kind = Withdrawal::Kind::acknowledgement;
  if (MemoryPort* port = memory_port_to(exporter)) {
    return port->confirm(*new DeferredAcknowledgement(exporter, withdrawal));
  }
  send_control(exporter, Topic::remote_memory, withdrawal.bytes());
}

}  // namespace bulkhead::remote

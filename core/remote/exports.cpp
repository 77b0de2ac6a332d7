#include "core/remote/exports.hpp"

#include "core/config/settings.hpp"
#include "core/engine/control.hpp"
#include "core/engine/tasks.hpp"
#include "core/engine/wait.hpp"
#include "core/remote/export_table.hpp"
#include "core/remote/shareable.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::remote {

void Exports::offer_file() {
  if (members_.size() > 1) ExportTable::of(members_, members_.own_rank())->file = offer_shareable();
}

void Exports::add(const void* address, Count bytes) {
  if (!is_shareable(address, bytes) || !settings().allows_shm) return;
  ExportTable& table = *ExportTable::of(members_, members_.own_rank());
  // A neighbour may still be reading an entry that another thread is withdrawing.
  int index = withdrawals_under_way_ > 0 ? table.used.load() : 0;
  while (index < table.used && table.entries[index].bytes != 0) ++index;
  if (index == ExportTable::capacity) return;
  exposed_.expect_contention();
  table.entries[index].address = reinterpret_cast<Count>(address);
  table.entries[index].bytes = bytes;
  if (index == table.used) table.used = index + 1;
}

void Exports::withdraw(const void* address) {
  ExportTable& table = *ExportTable::of(members_, members_.own_rank());
  for (int index = 0; index < table.used; ++index) {
    ExportTable::Entry& entry = table.entries[index];
    if (entry.bytes == 0 || entry.address != reinterpret_cast<Count>(address)) continue;
    entry.bytes = 0;
    return announce(Withdrawal::Kind::range);
  }
}

void Exports::withdraw_all() {
  ExportTable* const table = ExportTable::of(members_, members_.own_rank());
  if (!table) return;
  for (int index = 0; index < table->used; ++index) table->entries[index].bytes = 0;
  announce(Withdrawal::Kind::everything);
}

void Exports::announce(Withdrawal::Kind kind) {
  ExportTable& table = *ExportTable::of(members_, members_.own_rank());
  const Withdrawal message{members_.comm().context(), members_.own().region, kind};
  for (int rank = 0; rank < members_.size(); ++rank) {
    if (!table.is_importer(rank) && !keys_.is_granted_to(rank)) continue;
    BULKHEAD_TRACE(rma, "region %u: withdrawing memory from its rank %d", message.region, rank);
    ++unacknowledged_[rank];
    send_control(*members_[rank].peer, Topic::remote_memory, message.bytes());
  }
  ++withdrawals_under_way_;
  for (int rank = 0; rank < members_.size(); ++rank) {
    Peer* const peer = members_[rank].peer;
    wait_until([&] { return unacknowledged_[rank] == 0 || !peer->alive(); },
               {peer, &members_.comm()});
  }
  --withdrawals_under_way_;
}

void Exports::on_acknowledgement(const Peer& from) {
  const int rank = members_.rank_of(from);
  if (rank != MPI_UNDEFINED) --unacknowledged_[rank];
  note_activity();
}

}  // namespace bulkhead::remote

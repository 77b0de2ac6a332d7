#include "recovery/inventory.hpp"

#include <cinttypes>

#include "collectives/collectives.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {

// Each member has the same version or none, so the maximum of each word is that version's.
Status Inventory::take(bool knows_history, Checkpoint& found) {
  Count words[] = {knows_history,     held_.version,       held_.piece_count(),
                   held_.is_portable, held_.folder_number, !held_.groups.empty()};
  BULKHEAD_TRY(allreduce(comm_, words, std::size(words), MPI_MAX));
  const auto [any_knows_history, version, pieces, is_portable, folder_number, has_groups] = words;
  any_knows_history_ = any_knows_history != 0;
  found.version = version;
  found.is_portable = is_portable != 0;
  found.folder_number = folder_number;
  found.sizes.resize(pieces);
  found.groups.resize(has_groups ? pieces : 0);
  return version > 0 ? take_pieces(found) : Status{};
}

// Ranks and groups are counted from 1 here, so that 0 can stand for none.
Status Inventory::take_pieces(Checkpoint& found) {
  enum Word : std::uint8_t { size, group, piece_holder, parity_holder, first_copy };
  const std::size_t stride = first_copy + homes_.holders_of(0).size();
  std::vector<Count> words(found.piece_count() * stride);
  for (FirstRank first_rank = 0; first_rank < held_.piece_count(); ++first_rank) {
    Count* entry = &words[first_rank * stride];
    entry[size] = held_.sizes[first_rank];
    if (!held_.groups.empty()) entry[group] = held_.groups[first_rank] + 1;
    if (held_.parities.contains(first_rank)) entry[parity_holder] = comm_.rank() + 1;
    if (!held_.pieces.contains(first_rank)) continue;
    entry[piece_holder] = comm_.rank() + 1;
    for (entry += first_copy; const int holder : homes_.holders_of(first_rank)) {
      *entry++ = holder == comm_.rank();
    }
  }
  BULKHEAD_TRY(allreduce(comm_, words.data(), std::ssize(words), MPI_MAX));
  lacking_.resize(found.piece_count());
  for (FirstRank first_rank = 0; first_rank < found.piece_count(); ++first_rank) {
    const Count* entry = &words[first_rank * stride];
    found.sizes[first_rank] = entry[size];
    if (!found.groups.empty()) found.groups[first_rank] = static_cast<int>(entry[group] - 1);
    where_.push_back({static_cast<int>(entry[piece_holder] - 1),
                      static_cast<int>(entry[parity_holder] - 1), homes_.home_of(first_rank)});
    for (entry += first_copy; const int holder : homes_.holders_of(first_rank)) {
      if (*entry++ == 0) lacking_[first_rank].push_back(holder);
    }
  }
  return {};
}

Status Inventory::check_whole(const Checkpoint& found) const {
  if (!any_knows_history_) {
    return fail(MPIX_ERR_DATA_LOST, "every rank that held a checkpoint has died");
  }
  const std::optional<FirstRank> lost = find_lost_piece(found, where_, losses_);
  if (!lost) return {};
  return fail(MPIX_ERR_DATA_LOST,
              found.groups.empty() ? "every copy of rank %d's part of checkpoint %" PRId64
                                     " is lost"
                                   : "rank %d's part of checkpoint %" PRId64
                                     " is lost, with more of its group than parity makes up for",
              *lost, found.version);
}

Status Inventory::spread(Checkpoint& found) const {
  Exchange exchange(comm_);
  for (FirstRank first_rank = 0; first_rank < found.piece_count(); ++first_rank) {
    const int source = where_[first_rank].piece;
    if (source == Whereabouts::nowhere) continue;
    for (const int holder : lacking_[first_rank]) {
      if (source == comm_.rank()) {
        exchange.send(data_of(held_.pieces.at(first_rank).bytes()), holder, first_rank);
      }
      if (holder != comm_.rank()) continue;
      found.pieces[first_rank].resize(found.sizes[first_rank]);
      exchange.receive(data_of(found.pieces[first_rank].bytes()), source, first_rank);
    }
  }
  BULKHEAD_TRY(exchange.run());
  return complete_parity(comm_, where_, losses_, held_, found);
}

}  // namespace bulkhead::kit

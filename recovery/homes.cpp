#include "recovery/homes.hpp"

#include <algorithm>
#include <unordered_map>

#include "recovery/placement.hpp"

namespace bulkhead::kit {

void Homes::follow_repair() {
  const Communicator& comm = membership_.inner();
  if (!holders_.empty() && followed_ == comm.context()) return;
  machines_.clear();
  // Ranks that cannot share memory are nodes of their own, but are lost with their host.
  std::unordered_map<std::string_view, int> hosts;
  for (const Peer* peer : comm.group().members()) {
    const auto next = static_cast<int>(hosts.size());
    machines_.push_back(hosts.try_emplace(host_name(peer->node), next).first->second);
  }
  machine_count_ = static_cast<int>(hosts.size());
  holders_ =
      choose_holders(machines_, options_.memory == Options::Memory::copies ? options_.copies : 0);
  followed_ = comm.context();
}

int Homes::home_of(FirstRank first_rank) const {
  const int rank =
      first_rank < membership_.first_size() ? membership_.rank_of(first_rank) : MPI_UNDEFINED;
  return rank == MPI_UNDEFINED ? first_rank % membership_.inner().size() : rank;
}

bool Homes::is_kept_here(FirstRank first_rank) const {
  return std::ranges::count(holders_of(first_rank), own_rank()) > 0;
}

std::vector<FirstRank> Homes::at_home(const Checkpoint& checkpoint) const {
  std::vector<FirstRank> found;
  for (FirstRank first_rank = 0; first_rank < checkpoint.piece_count(); ++first_rank) {
    if (checkpoint.sizes[first_rank] > 0 && home_of(first_rank) == own_rank()) {
      found.push_back(first_rank);
    }
  }
  return found;
}

std::vector<FirstRank> Homes::for_local_disk(const Checkpoint& checkpoint) const {
  std::vector<FirstRank> found;
  for (const auto& [first_rank, piece] : checkpoint.pieces) {
    const int home = home_of(first_rank);
    if (home == own_rank() || machines_[home] != machines_[own_rank()]) found.push_back(first_rank);
  }
  return found;
}

std::vector<int> Homes::choose_groups(const Checkpoint& checkpoint) const {
  if (options_.memory != Options::Memory::parity || options_.copies == 0) return {};
  std::vector<int> machines(checkpoint.piece_count(), -1);
  for (FirstRank first_rank = 0; first_rank < checkpoint.piece_count(); ++first_rank) {
    if (checkpoint.sizes[first_rank] > 0) machines[first_rank] = machines_[home_of(first_rank)];
  }
  return choose_parity_groups(machines, options_.parity_group, options_.copies);
}

bool Homes::is_first_of_machine() const {
  return std::ranges::find(machines_, machines_[own_rank()]) - machines_.begin() == own_rank();
}

}  // namespace bulkhead::kit

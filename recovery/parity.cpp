#include "recovery/parity.hpp"

#include <algorithm>

#include "recovery/exchange.hpp"
#include "recovery/globals.hpp"

namespace bulkhead::kit {
namespace {

// Blocks travel in slices, so that a rank needs little memory for those that it is adding up.
constexpr Count slice_bytes = Count{256} << 10;

using Members = std::vector<FirstRank>;

std::map<int, Members> members_by_group(const Checkpoint& checkpoint) {
  std::map<int, Members> groups;
  for (FirstRank first_rank = 0; first_rank < std::ssize(checkpoint.groups); ++first_rank) {
    const int group = checkpoint.groups[first_rank];
    if (group >= 0) groups[group].push_back(first_rank);
  }
  return groups;
}

int losses_of(const Members& members, int wanted) {
  return std::min(wanted, static_cast<int>(members.size()) - 1);
}

// One rank's share in completing one group.
class GroupCoder {
 public:
  GroupCoder(Communicator& comm, const Members& members, std::span<const Whereabouts> where,
             int losses, const Checkpoint& held, Checkpoint& fresh)
      : comm_(comm),
        members_(members),
        where_(where),
        size_(static_cast<int>(members.size())),
        parities_(losses_of(members, losses)),
        held_(held),
        fresh_(fresh) {}

  Status run() {
    if (parities_ == 0) return {};
    make_room();
    for (int stripe = 0; stripe < size_; ++stripe) plan(stripe);
    const Count slice = std::min(block_bytes_, slice_bytes);
    Piece arrivals;
    arrivals.resize(std::ssize(terms_) * slice);
    for (Count offset = 0; offset < block_bytes_; offset += slice) {
      BULKHEAD_TRY(add_up(offset, slice, arrivals.bytes()));
    }
    return {};
  }

 private:
  // A block that goes from here to a rank that needs it.
  struct Delivery {
    std::span<const std::byte> block;
    int to;
  };
  // One of the blocks whose sum this rank computes.
  struct Term {
    std::span<std::byte> sum;
    bool is_first;
    std::uint8_t factor;
    Count length;
    int from;
  };

  void make_room() {
    const int data_blocks = size_ - parities_;
    for (const FirstRank member : members_) {
      block_bytes_ = std::max(block_bytes_, (fresh_.sizes[member] + data_blocks - 1) / data_blocks);
    }
    for (const FirstRank member : members_) {
      const Whereabouts& place = where_[member];
      if (place.home != comm_.rank()) continue;
      if (place.piece == Whereabouts::nowhere) fresh_.pieces[member].resize(fresh_.sizes[member]);
      if (place.parity == Whereabouts::nowhere) {
        fresh_.parities[member].resize(parities_ * block_bytes_);
      }
    }
  }

  FirstRank member_at(int stripe, int position) const {
    return members_[(stripe + position) % size_];
  }
  int holder_at(int stripe, int position) const {
    const Whereabouts& place = where_[member_at(stripe, position)];
    return position < parities_ ? place.parity : place.piece;
  }
  // A short piece counts as padded with zeros, which are not kept or sent.
  Count length_at(int stripe, int position) const {
    if (position < parities_) return block_bytes_;
    const Count before = (position - parities_) * block_bytes_;
    return std::clamp<Count>(fresh_.sizes[member_at(stripe, position)] - before, 0, block_bytes_);
  }
  std::span<std::byte> block_in(const Checkpoint& checkpoint, int stripe, int position) const {
    const Count length = length_at(stripe, position);
    if (length == 0) return {};
    const bool is_parity = position < parities_;
    const Piece& piece =
        (is_parity ? checkpoint.parities : checkpoint.pieces).at(member_at(stripe, position));
    return piece.bytes().subspan((is_parity ? position : position - parities_) * block_bytes_,
                                 length);
  }

  // Senders and receivers go through the same order, so one tag serves for all messages.
  void plan(int stripe) {
    std::vector<int> known;
    for (int position = size_; position-- > 0 && std::ssize(known) < size_ - parities_;) {
      if (holder_at(stripe, position) != Whereabouts::nowhere) known.push_back(position);
    }
    for (int wanted = 0; wanted < size_; ++wanted) {
      if (holder_at(stripe, wanted) != Whereabouts::nowhere || length_at(stripe, wanted) == 0) {
        continue;
      }
      const int home = where_[member_at(stripe, wanted)].home;
      for (const int position : known) {
        if (holder_at(stripe, position) != comm_.rank()) continue;
        deliveries_.push_back({block_in(held_, stripe, position), home});
      }
      if (home != comm_.rank()) continue;
      const std::vector<std::uint8_t> recipe = recipe_for(wanted, known, parities_);
      for (std::size_t index = 0; index < known.size(); ++index) {
        terms_.push_back({block_in(fresh_, stripe, wanted), index == 0, recipe[index],
                          length_at(stripe, known[index]), holder_at(stripe, known[index])});
      }
    }
  }

  Status add_up(Count offset, Count slice, std::span<std::byte> arrivals) {
    const auto part_of = [&](Count length) { return std::clamp<Count>(length - offset, 0, slice); };
    const auto arrival_of = [&](const Term& term) {
      return arrivals.subspan((&term - terms_.data()) * slice, part_of(term.length));
    };
    Exchange exchange(comm_);
    for (const Delivery& each : deliveries_) {
      const Count bytes = part_of(std::ssize(each.block));
      if (bytes > 0) exchange.send(data_of(each.block.subspan(offset, bytes)), each.to, 0);
    }
    for (const Term& term : terms_) {
      if (part_of(term.length) > 0) exchange.receive(data_of(arrival_of(term)), term.from, 0);
    }
    BULKHEAD_TRY(exchange.run());
    for (const Term& term : terms_) {
      const Count bytes = part_of(std::ssize(term.sum));
      if (bytes == 0) continue;
      if (term.is_first) std::fill_n(&term.sum[offset], bytes, std::byte{});
      add_multiple(*globals.isa_l, term.factor,
                   arrival_of(term).first(std::min(bytes, part_of(term.length))),
                   &term.sum[offset]);
    }
    return {};
  }

  Communicator& comm_;
  const Members& members_;
  const std::span<const Whereabouts> where_;
  const int size_;
  const int parities_;
  const Checkpoint& held_;
  Checkpoint& fresh_;
  Count block_bytes_ = 0;
  std::vector<Delivery> deliveries_;
  std::vector<Term> terms_;
};

}  // namespace

std::optional<FirstRank> find_lost_piece(const Checkpoint& checkpoint,
                                         std::span<const Whereabouts> where, int losses) {
  const std::map<int, Members> groups = members_by_group(checkpoint);
  const auto is_damaged = [&](FirstRank member) {
    return std::min(where[member].piece, where[member].parity) == Whereabouts::nowhere;
  };
  for (FirstRank first_rank = 0; first_rank < checkpoint.piece_count(); ++first_rank) {
    if (checkpoint.sizes[first_rank] == 0 || where[first_rank].piece != Whereabouts::nowhere) {
      continue;
    }
    if (groups.empty()) return first_rank;
    const Members& members = groups.at(checkpoint.groups[first_rank]);
    if (std::ranges::count_if(members, is_damaged) > losses_of(members, losses)) return first_rank;
  }
  return std::nullopt;
}

Status complete_parity(Communicator& comm, std::span<const Whereabouts> where, int losses,
                       const Checkpoint& held, Checkpoint& fresh) {
  const auto involves_caller = [&](FirstRank member) {
    const Whereabouts& place = where[member];
    return place.piece == comm.rank() || place.parity == comm.rank() || place.home == comm.rank();
  };
  for (const auto& [group, members] : members_by_group(fresh)) {
    if (std::ranges::none_of(members, involves_caller)) continue;
    if (!globals.isa_l) globals.isa_l = IsaL::load();
    BULKHEAD_TRY(GroupCoder(comm, members, where, losses, held, fresh).run());
  }
  return {};
}

}  // namespace bulkhead::kit

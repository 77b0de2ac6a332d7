#include "core/engine/group.hpp"

#include <algorithm>

#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace {

// Distinct ranks of a group, in the order of their choice.
class Selection {
 public:
  explicit Selection(const Group& group) : group_(group), chosen_(group.size()) {}

  Status add(Count rank) {
    if (rank < 0 || rank >= group_.size()) {
      return fail(MPI_ERR_RANK, "rank %ld is not in the group of %d", rank, group_.size());
    }
    if (chosen_[rank]) return fail(MPI_ERR_RANK, "rank %ld is listed twice", rank);
    chosen_[rank] = 1;
    members_.push_back(&group_.peer(static_cast<int>(rank)));
    return {};
  }

  Status add_all(std::span<const int> ranks) {
    for (const int rank : ranks) BULKHEAD_TRY(add(rank));
    return {};
  }

  Status add_ranges(int count, const int ranges[][3]) {
    BULKHEAD_TRY(check_array(ranges, count, "ranges"));
    for (int index = 0; index < count; ++index) {
      const auto [first, last, stride] = ranges[index];
      if (stride == 0 || (stride > 0 ? first > last : first < last)) {
        return fail(MPI_ERR_ARG, "range %d cannot get from %d to %d in steps of %d", index, first,
                    last, stride);
      }
      for (Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        BULKHEAD_TRY(add(rank));
      }
    }
    return {};
  }

  Ref<Group> chosen() { return group_beside(group_, std::move(members_)); }

  Ref<Group> others() const {
    std::vector<Peer*> members;
    for (int rank = 0; rank < group_.size(); ++rank) {
      if (!chosen_[rank]) members.push_back(&group_.peer(rank));
    }
    return group_beside(group_, std::move(members));
  }

 private:
  const Group& group_;
  std::vector<char> chosen_;
  std::vector<Peer*> members_;
};

bool contains(const Group& group, const Peer* peer) {
  return group.rank_of(*peer) != MPI_UNDEFINED;
}

// `members`, then those of `source` that are (or are not) in `filter`.
Ref<Group> filtered(std::vector<Peer*> members, const Group& source, const Group& filter,
                    bool inside) {
  for (Peer* peer : source.members()) {
    if (contains(filter, peer) == inside) members.push_back(peer);
  }
  return group_beside(source.size() > 0 ? source : filter, std::move(members));
}

}  // namespace

namespace api {

Status group_size(Group& group, int& size) {
  size = group.size();
  return {};
}

Status group_rank(Group& group, int& rank) {
  rank = group.own_rank();
  return {};
}

Status group_free(Held<Group> group) {
  group.free();
  return {};
}

Status group_translate_ranks(Group& group1, int n, std::span<const int> ranks1, Group& group2,
                             std::span<int> ranks2) {
  for (int index = 0; index < n; ++index) {
    const int rank = ranks1[index];
    if (rank != MPI_PROC_NULL && (rank < 0 || rank >= group1.size())) {
      return fail(MPI_ERR_RANK, "ranks1[%d] is %d, but group1 has %d members", index, rank,
                  group1.size());
    }
    ranks2[index] = rank == MPI_PROC_NULL ? rank : group2.rank_of(group1.peer(rank));
  }
  return {};
}

Status group_compare(Group& group1, Group& group2, int& result) {
  result = compare_members(group1, group2);
  return {};
}

Status group_union(Group& group1, Group& group2, Ref<Group>& newgroup) {
  newgroup = filtered({group1.members().begin(), group1.members().end()}, group2, group1, false);
  return {};
}

Status group_intersection(Group& group1, Group& group2, Ref<Group>& newgroup) {
  newgroup = filtered({}, group1, group2, true);
  return {};
}

Status group_difference(Group& group1, Group& group2, Ref<Group>& newgroup) {
  newgroup = filtered({}, group1, group2, false);
  return {};
}

Status group_incl(Group& group, int /*n*/, std::span<const int> ranks, Ref<Group>& newgroup) {
  Selection selection(group);
  BULKHEAD_TRY(selection.add_all(ranks));
  newgroup = selection.chosen();
  return {};
}

Status group_excl(Group& group, int /*n*/, std::span<const int> ranks, Ref<Group>& newgroup) {
  Selection selection(group);
  BULKHEAD_TRY(selection.add_all(ranks));
  newgroup = selection.others();
  return {};
}

Status group_range_incl(Group& group, int n, int ranges[][3], Ref<Group>& newgroup) {
  Selection selection(group);
  BULKHEAD_TRY(selection.add_ranges(n, ranges));
  newgroup = selection.chosen();
  return {};
}

Status group_range_excl(Group& group, int n, int ranges[][3], Ref<Group>& newgroup) {
  Selection selection(group);
  BULKHEAD_TRY(selection.add_ranges(n, ranges));
  newgroup = selection.others();
  return {};
}

}  // namespace api
}  // namespace bulkhead

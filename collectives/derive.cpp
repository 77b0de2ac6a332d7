#include "collectives/derive.hpp"

#include <algorithm>

#include "collectives/broadcast.hpp"
#include "collectives/gather.hpp"
#include "collectives/operations.hpp"
#include "core/base/memory.hpp"

namespace bulkhead {
namespace {

// One member mints a range and tells all the others.
void plan_fresh_range(Plan& plan, ContextRange& range) {
  const Communicator& comm = plan.comm();
  const Data data = Data::raw(&range, sizeof range);
  const bool ours = !comm.is_inter() || comes_first(comm.group(), *comm.remote_group());
  if (comm.rank() == 0 && ours) {
    range = ContextRange::mint();
    if (comm.is_inter()) plan.send(0, data);
  } else if (comm.rank() == 0) {
    plan.receive(0, data);
  }
  plan.end_round();
  bcast_in(plan, Subgroup::plain(comm), data, 0);
}

Result<ContextRange> next_range(Communicator& parent) {
  BULKHEAD_TRY(parent.check_intact());
  for (;;) {
    if (const std::optional<ContextRange> range = parent.spare_contexts.cut()) return *range;
    ContextRange fresh;
    BULKHEAD_TRY(collective(parent, Form::blocking, nullptr, [&](Plan& plan) {
      plan_fresh_range(plan, fresh);
      return Status{};
    }));
    parent.spare_contexts = fresh;
  }
}

struct Renumbering : Plan::Action {
  Status run() override {
    const ReserveScope reserve;
    comm->renumber(range);
    return {};
  }

  Ref<Communicator> comm;
  ContextRange range;
};

Ref<Group> select_members(const Group& group, std::span<const std::optional<int>> keys) {
  std::vector<std::pair<int, int>> order;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (keys[rank]) order.emplace_back(*keys[rank], rank);
  }
  std::sort(order.begin(), order.end());
  std::vector<Peer*> members;
  members.reserve(order.size());
  for (const auto& [key, rank] : order) members.push_back(&group.peer(rank));
  return group_beside(group, std::move(members));
}

}  // namespace

void inherit_from(const Communicator& parent, Communicator& made) {
  const Status inherited = made.set_handler(parent.handler());
  BULKHEAD_INVARIANT(inherited.ok());
  made.lineage = parent.lineage;
  if (made.size() == parent.size()) made.aborted_with = parent.aborted_with;
}

Result<Ref<Communicator>> derive_communicator(Communicator& parent, Group* local, Group* remote) {
  Result<ContextRange> range = next_range(parent);
  if (!range) return range.status();
  if (!local || local->own_rank() == MPI_UNDEFINED) return Ref<Communicator>();
  try {
    Ref<Communicator> made = Communicator::create(retain(local), retain(remote), *range);
    inherit_from(parent, *made);
    return made;
  } catch (const std::bad_alloc&) {
    return give_up_collective(parent);
  }
}

Status plan_duplicate(Plan& plan, Ref<Communicator>& duplicate) {
  Communicator& parent = plan.comm();
  const std::optional<ContextRange> range = parent.spare_contexts.cut(true);
  // Without a range it starts on one that no other member knows.
  duplicate = Communicator::create(retain(parent.group()), retain(parent.remote_group()),
                                   range ? *range : ContextRange::mint());
  inherit_from(parent, *duplicate);
  if (!range) {
    const Ref<Renumbering> renumbering = make<Renumbering>();
    renumbering->comm = duplicate;
    plan_fresh_range(plan, renumbering->range);
    plan.call(renumbering);
  }
  return plan_barrier(plan);
}

Status exchange_records(Communicator& parent, const void* own, void* all, Count bytes_each) {
  return collective(parent, Form::blocking, nullptr, [&](Plan& plan) {
    const Data record = Data::raw(own, bytes_each);
    auto* partners = static_cast<std::byte*>(all);
    if (parent.is_inter()) {
      allgather_in(plan, Subgroup::plain(parent), record, Blocks::even_bytes(all, bytes_each));
      partners += parent.size() * bytes_each;
    }
    return plan_allgather(plan, record, Blocks::even_bytes(partners, bytes_each));
  });
}

Result<Ref<Communicator>> derive_by_keys(Communicator& parent,
                                         std::span<const std::optional<int>> keys) {
  Ref<Group> local;
  Ref<Group> remote;
  try {
    local = select_members(parent.group(), keys);
    if (parent.is_inter()) remote = select_members(parent.partners(), keys.subspan(parent.size()));
  } catch (const std::bad_alloc&) {
    return give_up_collective(parent);
  }
  if (remote && remote->size() == 0) local = nullptr;
  return derive_communicator(parent, local.get(), remote.get());
}

Result<Ref<Communicator>> split_communicator(Communicator& parent, int color, int key) {
  struct ColorAndKey {
    int color;
    int key;
  };
  const int members = parent.size() + (parent.is_inter() ? parent.partners().size() : 0);
  try {
    const ColorAndKey own{color, key};
    std::vector<ColorAndKey> choices(members);
    std::vector<std::optional<int>> keys(members);
    BULKHEAD_TRY(exchange_records(parent, &own, choices.data(), sizeof own));
    for (int i = 0; color != MPI_UNDEFINED && i < members; ++i) {
      if (choices[i].color == color) keys[i] = choices[i].key;
    }
    return derive_by_keys(parent, keys);
  } catch (const std::bad_alloc&) {
    return give_up_collective(parent);
  }
}

}  // namespace bulkhead

#include "collectives/derive.hpp"

#include <algorithm>

#include "collectives/algorithms.hpp"
#include "collectives/collectives.hpp"
#include "collectives/operations.hpp"
#include "core/base/memory.hpp"

namespace bulkhead {
namespace {

bool has_caller(const Group* group) { return group && group->own_rank() != MPI_UNDEFINED; }

// Then all of its members will hear of the death, and nobody waits for ever in a collective.
bool has_dead_member(const Group& local, const Group* remote) {
  return local.dead_count() > 0 || (remote && remote->dead_count() > 0);
}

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
  bcast_in(plan, Team::plain(comm), data, 0);
}

// Gives a range after a failure too, if other members may have succeeded: the barrier sees to it
// that nobody does before all have the range.
Status next_range(Communicator& parent, std::optional<ContextRange>& range) {
  range = parent.spare_contexts.cut();
  if (range) return parent.check_intact();
  ContextRange fresh;
  BULKHEAD_TRY(collective(parent, Form::blocking, nullptr, [&](Plan& plan) {
    plan_fresh_range(plan, fresh);
    return Status{};
  }));
  parent.spare_contexts = fresh;
  range = parent.spare_contexts.cut();
  return barrier(parent);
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

void revoke_unmade(Group& local, Group* remote, ContextRange range) {
  const ReserveScope reserve;
  try {
    Communicator::create(retain(local), retain(remote), range)->abandon_collective();
  } catch (const std::bad_alloc&) {
    // The reserve is used up too; the parent's revocation is all that can be done.
  }
}

Result<Ref<Communicator>> make_or_revoke(Group& local, Group* remote, ContextRange range) {
  try {
    return Communicator::create(retain(local), retain(remote), range);
  } catch (const std::bad_alloc&) {
    revoke_unmade(local, remote, range);
    return fail(MPI_ERR_NO_MEM, "there is no memory for a new communicator");
  }
}

Result<Ref<Communicator>> derive_communicator(Communicator& parent, Group* local, Group* remote) {
  std::optional<ContextRange> range;
  if (const Status status = next_range(parent, range); !status.ok()) {
    // Members that have not heard the news yet would wait for this one in the new communicator.
    if (range && has_caller(local) &&
        !(status.code == MPIX_ERR_PROC_FAILED && has_dead_member(*local, remote))) {
      revoke_unmade(*local, remote, *range);
    }
    return status;
  }
  if (!has_caller(local)) return Ref<Communicator>();
  Result<Ref<Communicator>> made = make_or_revoke(*local, remote, *range);
  if (!made) {
    parent.abandon_collective();
    return made;
  }
  BULKHEAD_TRY((*made)->set_handler(parent.handler()));
  return made;
}

Result<Ref<Communicator>> derive_in_step(Communicator& parent, Group* local, Group* remote) {
  Result<Ref<Communicator>> made = derive_communicator(parent, local, remote);
  if (!made) return made;
  const Status status = barrier(parent);
  if (status.ok()) return made;
  if (*made && !(status.code == MPIX_ERR_PROC_FAILED && has_dead_member(*local, remote))) {
    (*made)->abandon_collective();
  }
  return status;
}

Status plan_duplicate(Plan& plan, Ref<Communicator>& duplicate) {
  Communicator& parent = plan.comm();
  const std::optional<ContextRange> range = parent.spare_contexts.cut();
  // Without a range it starts on one that no other member knows.
  Result<Ref<Communicator>> made =
      make_or_revoke(parent.group(), parent.remote_group(), range ? *range : ContextRange::mint());
  if (!made) return give_up_collective(parent);
  duplicate = *made;
  BULKHEAD_TRY(duplicate->set_handler(parent.handler()));
  if (range) return {};
  const Ref<Renumbering> renumbering = make<Renumbering>();
  renumbering->comm = duplicate;
  plan_fresh_range(plan, renumbering->range);
  plan.call(renumbering);
  return plan_barrier(plan);
}

Status exchange_records(Communicator& parent, const void* own, void* all, Count bytes_each) {
  return collective(parent, Form::blocking, nullptr, [&](Plan& plan) {
    const Data record = Data::raw(own, bytes_each);
    auto* partners = static_cast<std::byte*>(all);
    if (parent.is_inter()) {
      allgather_in(plan, Team::plain(parent), record, Blocks::even_bytes(all, bytes_each));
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
  return derive_in_step(parent, local.get(), remote.get());
}

Result<Ref<Communicator>> split_communicator(Communicator& parent, int color, int key) {
  struct Choice {
    int color;
    int key;
  };
  const int members = parent.size() + (parent.is_inter() ? parent.partners().size() : 0);
  try {
    const Choice own{color, key};
    std::vector<Choice> choices(members);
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

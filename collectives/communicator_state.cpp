#include "collectives/communicator_state.hpp"

#include <cinttypes>

#include "collectives/call_check.hpp"
#include "collectives/gather.hpp"
#include "collectives/shared_operation.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {

Result<Subgroup> CollectiveState::group_for(Plan& plan, Count bytes) {
  Communicator& comm = plan.comm();
  Subgroup group = Subgroup::plain(comm);
  if (group.size == 1) return group;
  if (!placement_) placement_.emplace(comm.group(), settings().collective_node_size);
  if (placement_->node_count() == group.size) return group;
  if (placement_->node_count() > 1) group.placement = &*placement_;
  // Members may start persistent plans in different orders, and a buffer serves in one order.
  // A buffer is also set up before any check, by members that may disagree.
  if (plan.form() == Form::persistent || calls_are_checked()) return group;

  // Only a blocking call may wait for the set-up. The medium buffer stands in for the large one.
  if (plan.form() == Form::blocking) {
    const CollectiveBuffer::Size size = CollectiveBuffer::size_for(bytes);
    if (size == CollectiveBuffer::large) BULKHEAD_TRY(note_use(comm, CollectiveBuffer::medium));
    BULKHEAD_TRY(note_use(comm, size));
    if (!group.placement) whole_buffer_ = buffers_[CollectiveBuffer::small].get();
  }
  group.buffers = &buffers_;
  return group;
}

Status CollectiveState::note_use(Communicator& comm, CollectiveBuffer::Size size) {
  const auto uses_wanted = settings().collective_shared_after;
  if (uses_[size] >= uses_wanted || ++uses_[size] < uses_wanted) return {};

  const Ref<Plan> plan = Plan::open(comm, Form::blocking);
  plan->seal();  // By all, to keep the tags in step.
  const Subgroup group = placement_->node_group(Subgroup::plain(comm));
  if (group.size == 1 || (group.size == 2 && size == CollectiveBuffer::large)) return {};
  BULKHEAD_TRY(comm.check_intact());

  std::vector<Peer*> peers(group.size);
  for (int member = 0; member < group.size; ++member) {
    peers[member] = &comm.group().peer(group[member].rank);
  }
  std::vector<CollectiveBuffer::MemberInfo> members(group.size);
  const Blocks all = Blocks::even_bytes(members.data(), sizeof(CollectiveBuffer::MemberInfo));
  allgather_in(*plan, group, all[group.rank], all);
  auto buffer = std::make_unique<CollectiveBuffer>(size, std::move(peers), group.rank);
  members[group.rank] = buffer->own_info();
  plan->launch();
  BULKHEAD_TRY(plan->wait());
  const bool is_usable = buffer->join(members.data());
  BULKHEAD_TRACE(collective, "%s buffer for %d ranks, with slots of %" PRId64 " bytes",
                 is_usable ? "set up a" : "no shared memory for a", group.size,
                 buffer->shape().capacity);
  if (is_usable) buffers_[size] = std::move(buffer);
  observe(comm);
  return {};
}

void CollectiveState::schedule_queued_plans() {
  for (const auto& buffer : buffers_) {
    if (!buffer) continue;
    for (const SharedOperation& operation : buffer->queue) operation.schedule_runner();
  }
}

}  // namespace bulkhead

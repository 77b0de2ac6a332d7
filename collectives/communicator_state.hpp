// What a communicator keeps for its collectives. It is made on first use.
#pragma once

#include <climits>
#include <optional>

#include "collectives/subgroup.hpp"

namespace bulkhead {

class CollectiveState final : public Attachment, private Component {
 public:
  static constexpr CommunicatorSlot slot = CommunicatorSlot::collectives;

  // May throw.
  static CollectiveState& of(Communicator& comm) {
    auto* state = comm.attachment<CollectiveState>();
    return state ? *state : comm.attach(std::make_unique<CollectiveState>());
  }

  // A persistent plan keeps its tag for good, so its tags are apart from those that wrap around.
  int next_tag(Form form) {
    const bool persistent = form == Form::persistent;
    return static_cast<int>(((persistent ? persistent_plans_++ : plans_++) << 1 | persistent) &
                            INT_MAX);
  }

  // The group of a plan on an intracommunicator. `bytes` is what a member would write to shared
  // memory, and must be the same on all. A blocking plan may set shared memory up. May throw.
  Result<Subgroup> group_for(Plan& plan, Count bytes);

  // The small buffer, if all members share it and nothing is queued there.
  CollectiveBuffer* idle_buffer() const {
    return whole_buffer_ && whole_buffer_->queue.empty() ? whole_buffer_ : nullptr;
  }

 private:
  // Plans that wait their turn in a buffer's queue do not poll, so they are told of a failure.
  void on_death(Peer& /*peer*/) override { schedule_queued_plans(); }
  void on_revoke(Communicator& /*comm*/) override { schedule_queued_plans(); }
  void schedule_queued_plans();
  // Sets the buffer up at the use that the settings name.
  Status note_use(Communicator& comm, CollectiveBuffer::Size size);

  unsigned plans_ = 0;
  unsigned persistent_plans_ = 0;
  CollectiveBuffer* whole_buffer_ = nullptr;
  std::optional<Placement> placement_;
  CollectiveBuffers buffers_;
  int uses_[std::tuple_size_v<CollectiveBuffers>] = {};
};

}  // namespace bulkhead

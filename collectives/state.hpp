// What a communicator keeps for its collectives. It is made on first use.
#pragma once

#include <climits>
#include <optional>

#include "collectives/team.hpp"

namespace bulkhead {

class CollectiveState : public Attachment {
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

  // The team of a plan on an intracommunicator. `bytes` is what a member would write to shared
  // memory, and must be the same on all. A blocking plan may set shared memory up. May throw.
  Result<Team> team_for(Plan& plan, Count bytes);

  // The stage on which all members meet for small operations, if nothing is queued there.
  Stage* idle_stage() const {
    return whole_stage_ && whole_stage_->queue.empty() ? whole_stage_ : nullptr;
  }

 private:
  struct LazyStage {
    std::unique_ptr<Stage> stage;
    int uses = 0;
  };

  Status note_use(LazyStage& lazy, const Stage::Shape& shape, Communicator& comm);
  Status set_up(LazyStage& lazy, const Stage::Shape& shape, Communicator& comm);

  unsigned plans_ = 0;
  unsigned persistent_plans_ = 0;
  Stage* whole_stage_ = nullptr;
  std::optional<Placement> placement_;
  LazyStage small_;
  LazyStage bulk_;
  LazyStage vast_;
};

}  // namespace bulkhead

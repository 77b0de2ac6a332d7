#include "collectives/state.hpp"

#include "collectives/algorithms.hpp"
#include "collectives/collectives.hpp"
#include "collectives/introduction.hpp"
#include "core/launch/settings.hpp"

namespace bulkhead {

Result<Team> CollectiveState::team_for(Plan& plan, Count bytes) {
  Communicator& comm = plan.comm();
  Team team = Team::plain(comm);
  if (team.size == 1) return team;
  if (!placement_) placement_.emplace(comm.group(), settings().collective_node_size);
  if (placement_->node_count() == team.size) return team;
  if (placement_->node_count() > 1) team.placement = &*placement_;
  // Members may start persistent plans in different orders, and a stage serves in one order.
  if (plan.form() == Form::persistent) return team;

  // Only a blocking call may wait for the set-up.
  const bool is_small = bytes <= Stage::small.capacity;
  LazyStage& lazy = is_small ? small_ : bulk_;
  if (!lazy.tried && plan.form() == Form::blocking && settings().collective_shared_after != 0 &&
      ++lazy.uses >= settings().collective_shared_after) {
    lazy.tried = true;
    BULKHEAD_TRY(set_up(lazy, is_small, comm));
    if (!team.placement) whole_stage_ = small_.stage.get();
  }
  team.small_stage = small_.stage.get();
  team.bulk_stage = bulk_.stage.get();
  return team;
}

Status CollectiveState::set_up(LazyStage& lazy, bool is_small, Communicator& comm) {
  const Ref<Plan> plan = Plan::open(comm, Form::blocking);
  plan->seal();  // By all, to keep the tags in step.
  const Team team = placement_->neighbours(Team::plain(comm));
  if (team.size == 1) return {};
  BULKHEAD_TRY(comm.check_intact());

  std::vector<Peer*> peers(team.size);
  for (int place = 0; place < team.size; ++place)
    peers[place] = &comm.group().peer(team[place].rank);
  std::vector<Stage::Card> cards(team.size);
  const Blocks all = Blocks::even_bytes(cards.data(), sizeof(Stage::Card));
  allgather_in(*plan, team, all[team.rank], all);
  const Stage::Shape& bulk = team.size == 2 ? Stage::pair_bulk : Stage::bulk;
  auto stage = std::make_unique<Stage>(is_small ? Stage::small : bulk, std::move(peers), team.rank);
  cards[team.rank] = stage->own_card();
  plan->launch();
  BULKHEAD_TRY(plan->wait());
  if (stage->join(cards.data())) lazy.stage = std::move(stage);
  return {};
}

void stop_collectives() {
  Plan::drop_spares();
  Stage::forget_retired();
  forget_introductions();
}

}  // namespace bulkhead

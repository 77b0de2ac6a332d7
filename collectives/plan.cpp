// Making and filling plans.
#include "collectives/plan.hpp"

#include <algorithm>

#include "collectives/intake.hpp"
#include "collectives/state.hpp"

namespace bulkhead {
namespace {

constexpr int most_spare_plans = 16;
// Only the plan on top of an empty stack keeps large buffers: the one that blocking calls reuse.
constexpr Count scratch_kept_by_first_spare = Count{8} << 20;
constexpr Count scratch_kept_by_other_spares = Count{64} << 10;

Plan* spare_plans = nullptr;
int spare_plan_count = 0;

}  // namespace

Plan::Plan() = default;
Plan::~Plan() = default;

Ref<Plan> Plan::open(Communicator& comm, Form form) {
  Plan* plan = spare_plans;
  if (plan) {
    spare_plans = plan->next_spare_;
    --spare_plan_count;
  } else {
    plan = new Plan;
  }
  plan->scope = retain(comm);
  plan->persistent = form == Form::persistent;
  plan->form_ = form;
  plan->exact_ = plan->is_vacuous_ = false;
  plan->condition_ = nullptr;
  return Ref<Plan>::adopt(plan);
}

// A plan that its members may skip, since it has nothing to do, must not use up a tag.
void Plan::seal() {
  if (!is_vacuous_ || condition_) tag_ = CollectiveState::of(comm()).next_tag(form_);
}

void Plan::dispose() {
  if (spare_plan_count == most_spare_plans) {
    delete this;
    return;
  }
  for (std::size_t i = 0; i < most_transfers_; ++i) {
    if (i < sends_.size()) sends_[i]->scope = nullptr;
    if (i < intakes_.size()) intakes_[i]->scope = nullptr;
  }
  steps_.clear();
  layouts_.clear();
  actions_.clear();
  reducer_.reset();
  scratch_.reset(spare_plans ? scratch_kept_by_other_spares : scratch_kept_by_first_spare);
  sends_in_round_ = intakes_in_round_ = shared_count_ = most_transfers_ = 0;
  listener = nullptr;
  scope = nullptr;
  make_inactive();
  add_reference();
  next_spare_ = std::exchange(spare_plans, this);
  ++spare_plan_count;
}

void Plan::drop_spares() {
  while (spare_plans) delete std::exchange(spare_plans, spare_plans->next_spare_);
  spare_plan_count = 0;
}

void Plan::hold(const Data& data) {
  if (!data.layout || (!layouts_.empty() && layouts_.back().get() == data.layout)) return;
  layouts_.push_back(retain(*data.layout));
}

void Plan::send(Route to, Data data) {
  if (to.rank == MPI_PROC_NULL) return;
  hold(data);
  if (++sends_in_round_ > sends_.size()) sends_.push_back(std::make_unique<Send>());
  most_transfers_ = std::max(most_transfers_, sends_in_round_);
  steps_.push_back({Step::Kind::send, to.channel, to.rank, data});
}

void Plan::add_receive(Step::Kind kind, Route from, Data data, const std::byte* own) {
  if (++intakes_in_round_ > intakes_.size()) intakes_.push_back(std::make_unique<Intake>());
  most_transfers_ = std::max(most_transfers_, intakes_in_round_);
  steps_.push_back({kind, from.channel, from.rank, data, Data::raw(own, data.bytes)});
}

void Plan::receive(Route from, Data data) {
  if (from.rank == MPI_PROC_NULL) return;
  hold(data);
  add_receive(Step::Kind::receive, from, data, nullptr);
}

void Plan::copy(Data from, Data to) {
  if (from.bytes == 0 || (from.base == to.base && from.layout == to.layout)) return;
  hold(from);
  hold(to);
  steps_.push_back({.kind = Step::Kind::copy, .data = to, .source = from});
}

void Plan::call(Ref<Action> action) {
  steps_.push_back({.kind = Step::Kind::call, .index = static_cast<int>(actions_.size())});
  actions_.push_back(std::move(action));
}

void Plan::go_on_only_if(Ref<Action> condition) {
  condition_ = condition.get();
  call(std::move(condition));
}

void Plan::end_round() {
  if (sends_in_round_ + intakes_in_round_ == 0) return;
  steps_.push_back({Step::Kind::end_round});
  sends_in_round_ = intakes_in_round_ = 0;
}

Status Plan::bind(Operation& operation, Datatype& type) {
  expect_exact_sizes();
  return reducer_.emplace().bind(operation, type);
}

void Plan::combine(const std::byte* left, const std::byte* right, std::byte* out, Count bytes) {
  steps_.push_back({.kind = Step::Kind::combine,
                    .data = Data::raw(out, bytes),
                    .source = Data::raw(left, bytes),
                    .right = right});
}

void Plan::receive_and_combine(Route from, Side side, const std::byte* own, std::byte* out,
                               Count bytes) {
  // Transports cut messages at multiples of 64 bytes, and may deliver on the service thread.
  if (!reducer_->is_user_code() && 64 % reducer_->unit() == 0) {
    const auto kind =
        side == Side::left ? Step::Kind::receive_as_left : Step::Kind::receive_as_right;
    add_receive(kind, from, Data::raw(out, bytes), own);
    return end_round();
  }
  std::byte* theirs = out == own ? scratch(bytes) : out;
  receive(from, Data::raw(theirs, bytes));
  end_round();
  if (side == Side::left) return combine(theirs, own, out, bytes);
  combine(own, theirs, out, bytes);
}

void Plan::share(const SharedTask& task) {
  end_round();
  hold(task.in);
  hold(task.out);
  if (shared_count_ == shared_.size()) shared_.push_back(std::make_unique<SharedOperation>());
  shared_[shared_count_]->task = task;
  steps_.push_back({.kind = Step::Kind::share, .index = static_cast<int>(shared_count_++)});
}

Status give_up_collective(Communicator& comm) {
  comm.abandon_collective();
  return fail(MPI_ERR_NO_MEM, "there is no memory for a collective operation");
}

}  // namespace bulkhead

// Making and filling plans.
#include "collectives/plan.hpp"

#include <algorithm>

#include "collectives/any_shared_operation.hpp"
#include "collectives/communicator_state.hpp"
#include "collectives/engine_part.hpp"
#include "core/staging/copy.hpp"

namespace bulkhead {

Plan::Plan() = default;
Plan::~Plan() = default;

Ref<Plan> Plan::open(Communicator& comm, Form form) {
  CollectivesPart& part = collectives_part();
  Plan* plan = part.spare_count > 0 ? part.spare_plans[--part.spare_count].release() : new Plan;
  plan->scope = retain(comm);
  plan->persistent = form == Form::persistent;
  plan->ends_plainly = !plan->persistent;
  plan->form_ = form;
  plan->exact_ = plan->is_empty_ = false;
  plan->condition_ = nullptr;
  return Ref<Plan>::adopt(plan);
}

// A plan that its members may skip, since it has nothing to do, must not use up a tag.
void Plan::seal() {
  if (!is_empty_ || condition_) tag_ = CollectiveState::of(comm()).next_tag(form_);
}

void Plan::dispose() {
  auto* const part = engine().part<CollectivesPart>();  // Null if a request outlives the engine.
  if (!part || part->spare_count == part->spare_plans.size()) {
    delete this;
    return;
  }
  for (std::size_t i = 0; i < most_transfers_; ++i) {
    if (i < sends_.size()) sends_[i]->scope = nullptr;
    if (i < receives_.size()) receives_[i]->scope = nullptr;
  }
  instructions_.clear();
  layouts_.clear();
  actions_.clear();
  reducer_.reset();
  // Only the first spare keeps large buffers: it is the one that blocking calls reuse.
  scratch_.reset(part->spare_count > 0 ? Tuning::plan_scratch_kept_by_others
                                       : Tuning::plan_scratch_kept);
  sends_in_round_ = receives_in_round_ = shared_count_ = most_transfers_ = 0;
  listener = nullptr;
  scope = nullptr;
  make_inactive();
  add_reference();
  part->spare_plans[part->spare_count++].reset(this);
}

void Plan::hold(const Data& data) {
  if (!data.layout || (!layouts_.empty() && layouts_.back().get() == data.layout)) return;
  layouts_.push_back(retain(*data.layout));
}

void Plan::send(Partner to, Data data) {
  if (to.rank == MPI_PROC_NULL) return;
  hold(data);
  if (++sends_in_round_ > sends_.size()) sends_.push_back(std::make_unique<Send>());
  most_transfers_ = std::max(most_transfers_, sends_in_round_);
  instructions_.push_back({Opcode::send, to.channel, {}, to.rank, data});
}

void Plan::receive(Partner from, Data data) {
  if (from.rank == MPI_PROC_NULL) return;
  hold(data);
  if (++receives_in_round_ > receives_.size())
    receives_.push_back(std::make_unique<ReducingReceive>());
  most_transfers_ = std::max(most_transfers_, receives_in_round_);
  instructions_.push_back({Opcode::receive, from.channel, {}, from.rank, data});
}

void Plan::copy(Data from, Data to) {
  if (from.bytes == 0 || (from.base == to.base && from.layout == to.layout)) return;
  hold(from);
  hold(to);
  const bool uses_gpu = from.on_gpu || to.on_gpu;
  if (uses_gpu && !gpu_copy_) gpu_copy_ = std::make_unique<staging::GpuCopy>();
  instructions_.push_back(
      {.opcode = uses_gpu ? Opcode::gpu_copy : Opcode::copy, .data = to, .source = from});
}

void Plan::call(Ref<Action> action) {
  instructions_.push_back({.opcode = Opcode::call, .index = static_cast<int>(actions_.size())});
  actions_.push_back(std::move(action));
}

void Plan::go_on_only_if(Ref<Action> condition) {
  condition_ = condition.get();
  call(std::move(condition));
}

void Plan::end_round() {
  if (sends_in_round_ + receives_in_round_ == 0) return;
  instructions_.push_back({Opcode::end_round});
  sends_in_round_ = receives_in_round_ = 0;
}

Status Plan::bind(Operation& operation, Datatype& type, Count count) {
  expect_exact_sizes();
  return reducer_.emplace().bind(operation, type, count);
}

void Plan::combine(const std::byte* left, const std::byte* right, std::byte* out, Count bytes) {
  instructions_.push_back({.opcode = Opcode::combine,
                           .data = Data::raw(out, bytes),
                           .source = Data::raw(left, bytes),
                           .right = right});
}

void Plan::receive_and_combine(Partner from, Side side, Operands operands) {
  const auto [own, out, bytes] = operands;
  // Transports cut messages at multiples of 64 bytes, and may deliver on the service thread.
  if (!reducer_->is_user_code() && 64 % reducer_->unit() == 0) {
    receive(from, Data::raw(out, bytes));
    instructions_.back().side = side;
    instructions_.back().source = Data::raw(own, bytes);
    return end_round();
  }
  std::byte* theirs = out == own ? scratch(bytes) : out;
  receive(from, Data::raw(theirs, bytes));
  end_round();
  if (side == Side::left) return combine(theirs, own, out, bytes);
  combine(own, theirs, out, bytes);
}

void Plan::share(const SharedTask& task, Algorithm algorithm) {
  BULKHEAD_CHECK(form_ != Form::persistent);
  end_round();
  if (task.in.on_gpu || task.out.on_gpu) [[unlikely]]
    return share_through_host(task, algorithm);
  hold(task.in);
  hold(task.out);
  if (shared_count_ == shared_.size()) shared_.push_back(std::make_unique<AnySharedOperation>());
  shared_[shared_count_]->assign(task, algorithm);
  instructions_.push_back({.opcode = Opcode::share, .index = static_cast<int>(shared_count_++)});
}

// The other members may have host buffers, so the algorithm cannot change. Reductions never come
// here: their operands are packed beforehand.
void Plan::share_through_host(SharedTask task, Algorithm algorithm) {
  const Data in = task.in;
  const Data out = task.out;
  const bool is_bcast = task.is(Collective::bcast);
  const bool is_bcast_root = is_bcast && task.root == task.buffer->own_rank();
  if (in.on_gpu) task.in = Data::raw(scratch(in.bytes), in.bytes);
  if (out.on_gpu) task.out = is_bcast ? task.in : Data::raw(scratch(out.bytes), out.bytes);
  // All of the output is copied back, so the member's own block must be in it.
  task.copies_own_block = !is_bcast;
  if (!is_bcast || is_bcast_root) copy(in, task.in);
  share(task, algorithm);
  if (!is_bcast_root) copy(task.out, out);
}

Status give_up_collective(Communicator& comm) {
  comm.abandon_collective();
  return fail(MPI_ERR_NO_MEM, "there is no memory for a collective operation");
}

}  // namespace bulkhead

// Running plans.
#include <algorithm>

#include "collectives/any_shared_operation.hpp"
#include "collectives/plan.hpp"
#include "core/engine/lock.hpp"
#include "core/engine/wait.hpp"
#include "core/inject/inject.hpp"
#include "core/report/trace.hpp"
#include "core/staging/copy.hpp"

namespace bulkhead {

void Plan::launch() {
  begin();
  next_ = sends_in_round_ = receives_in_round_ = 0;
  truncated_ = refused_ = false;
  failure_ = failure_of(comm());
  if (failure_ != MPI_SUCCESS) return finish();
  for (std::size_t i = 0; i < shared_count_; ++i) shared_[i]->get().enqueue(this, this);
  advance();
}

Status Plan::start() {
  launch();
  return {};
}

Status Plan::wait() {
  // The peer changes from round to round, and is polled first.
  while (in_flight()) {
    const Peer* peer = awaited_;
    wait_until([&] { return !in_flight() || awaited_ != peer; }, {awaited_, &comm()},
               [this] { return needed(); });
  }
  return query();
}

Peer* Plan::needed() const {
  if (next_ < instructions_.size() && instructions_[next_].opcode == Opcode::share) {
    return shared_[instructions_[next_].index]->get().needed();
  }
  for (std::size_t i = 0; i < receives_in_round_; ++i) {
    if (receives_[i]->in_flight()) return receives_[i]->needed();
  }
  for (std::size_t i = 0; i < sends_in_round_; ++i) {
    if (sends_[i]->in_flight()) return sends_[i]->needed();
  }
  return nullptr;
}

Status Plan::query() {
  if (completion.error == MPI_SUCCESS) return {};
  return refused_ ? condition_->run() : explain_collective(comm(), completion.error);
}

void Plan::run() {
  // A user's operation may call the library, and so make progress.
  if (!advancing_) advance();
}

void Plan::advance() {
  advancing_ = true;
  while (failure_ == MPI_SUCCESS && next_ < instructions_.size() && perform(instructions_[next_])) {
    ++next_;
  }
  if (failure_ != MPI_SUCCESS) abort_transfers();
  advancing_ = false;
  if (gpu_copy_ && gpu_copy_->is_running()) [[unlikely]] {
    if (failure_ != MPI_SUCCESS) gpu_copy_->stop();
    if (failure_ == MPI_SUCCESS || !gpu_copy_->advance()) return schedule_poll(*this);
  }
  if (transfers_pending_ == 0 && (failure_ != MPI_SUCCESS || next_ == instructions_.size()))
    finish();
}

bool Plan::perform(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::send:
      post_send(instruction);
      return true;
    case Opcode::receive:
      post_receive(instruction);
      return true;
    case Opcode::copy:
      truncated_ |= instruction.source.bytes > instruction.data.bytes;
      copy_data(instruction.source, instruction.data,
                std::min(instruction.source.bytes, instruction.data.bytes));
      return true;
    case Opcode::gpu_copy:
      return advance_gpu_copy(instruction);
    case Opcode::combine:
      if (reducer_->is_user_code() && this_thread.is_service) {
        schedule_on_program_thread(*this);
        return false;
      }
      reducer_->combine(instruction.source.base, instruction.right, instruction.data.base,
                        instruction.data.bytes);
      return true;
    case Opcode::call:
      failure_ = actions_[instruction.index]->run().code;
      refused_ = failure_ != MPI_SUCCESS && actions_[instruction.index].get() == condition_;
      return true;
    case Opcode::share:
      return advance_shared(shared_[instruction.index]->get());
    case Opcode::end_round:
      if (transfers_pending_ > 0) return false;
      sends_in_round_ = receives_in_round_ = 0;
      pass_point(Point::collective_round);
      return true;
  }
  return true;
}

void Plan::post_send(const Instruction& instruction) {
  const Address to{comm(), instruction.index, tag_, instruction.channel};
  // What follows from a wrong size is wrong too. An empty message tells the receiver so.
  const Data data = exact_ && truncated_ ? Data{} : instruction.data;
  if (try_send(data, to)) return;
  Send& send = *sends_[sends_in_round_++];
  send.listener = this;
  ++transfers_pending_;
  send.post(data, to);
  if (!awaited_ && send.in_flight()) awaited_ = send.awaited();
}

void Plan::post_receive(const Instruction& instruction) {
  ReducingReceive& receive = *receives_[receives_in_round_++];
  receive.prepare(*this, instruction);
  receive.listener = this;
  ++transfers_pending_;
  receive.post(instruction.data, {comm(), instruction.index, tag_, instruction.channel});
  if (receive.in_flight()) awaited_ = receive.awaited();
}

[[gnu::noinline]] bool Plan::advance_gpu_copy(const Instruction& instruction) {
  const Data& from = instruction.source;
  const Data& to = instruction.data;
  truncated_ |= from.bytes > to.bytes;
  if (!gpu_copy_->is_running()) gpu_copy_->start(from, to, std::min(from.bytes, to.bytes));
  if (!gpu_copy_->advance()) return false;
  failure_ = gpu_copy_->status().code;
  return true;
}

bool Plan::advance_shared(SharedOperation& operation) {
  const SharedOperation::Outcome outcome = operation.advance();
  if (outcome != SharedOperation::Outcome::stuck) note_activity();
  if (outcome == SharedOperation::Outcome::done) {
    truncated_ |= operation.mismatched();
    if (operation.out_of_step()) failure_ = MPI_ERR_TRUNCATE;
    return true;
  }
  failure_ = failure_of(comm());
  if (failure_ == MPI_SUCCESS && operation.is_first()) schedule_poll(*this);
  return false;
}

bool Plan::is_short_receive(const Request& transfer) const {
  for (std::size_t i = 0; i < receives_in_round_; ++i) {
    if (receives_[i].get() == &transfer) return receives_[i]->is_short();
  }
  return false;
}

void Plan::on_complete(Request& transfer) {
  const int error = transfer.completion.error;
  const bool fell_short = exact_ && error == MPI_SUCCESS && is_short_receive(transfer);
  if (error == MPI_ERR_TRUNCATE || fell_short) {
    truncated_ = true;  // The plan goes on, since other members depend on it.
  } else if (failure_ == MPI_SUCCESS) {
    failure_ = error;
  }
  if (--transfers_pending_ == 0) awaited_ = nullptr;
  if (!advancing_ && (transfers_pending_ == 0 || failure_ != MPI_SUCCESS)) schedule(*this);
}

void Plan::abort_transfers() {
  for (std::size_t i = 0; i < sends_in_round_; ++i) {
    if (sends_[i]->in_flight()) sends_[i]->abort(failure_);
  }
  for (std::size_t i = 0; i < receives_in_round_; ++i) {
    if (receives_[i]->in_flight()) receives_[i]->abort(failure_);
  }
}

void Plan::finish() {
  BULKHEAD_CHECK(transfers_pending_ == 0);
  for (std::size_t i = 0; failure_ != MPI_SUCCESS && i < shared_count_; ++i) {
    shared_[i]->get().leave_queue();
  }
  Task::unlink();
  if (failure_ == MPI_SUCCESS) return complete(truncated_ ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  BULKHEAD_TRACE(collective, "the plan with tag %d fails with class %d at instruction %zu of %zu",
                 tag_, failure_, next_, instructions_.size());
  // Every member hears of a death or a revoke. Of anything else they must be told.
  if (failure_ != MPIX_ERR_PROC_FAILED && !refused_ && failure_of(comm()) == MPI_SUCCESS)
    comm().abandon_collective();
  complete(failure_);
}

Status explain_collective(const Communicator& comm, int code) {
  if (code != MPI_ERR_TRUNCATE) return comm.explain(code);
  return fail(code, "the members of a collective operation disagree on the size of a message");
}

}  // namespace bulkhead

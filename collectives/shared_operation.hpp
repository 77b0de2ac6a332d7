// A collective among the processes of one machine, straight through a collective buffer. It is cut
// into steps, in each of which members write a slot and read others. The derived classes are the
// protocols, and any_shared_operation.hpp picks one.
#pragma once

#include <algorithm>

#include "collectives/collective_buffer.hpp"
#include "core/base/checks.hpp"
#include "core/config/algorithm_names.hpp"
#include "core/datatype/operation.hpp"
#include "core/engine/request.hpp"
#include "core/engine/tasks.hpp"
#include "core/inject/inject.hpp"

namespace bulkhead {

// Ranks are those of the buffer. A reduction's `in` and `out` are contiguous.
struct SharedTask {
  bool is_rooted() const { return is(Collective::bcast) || is(Collective::reduce); }
  // Whether `in` has a block for each member.
  bool scatters() const { return is(Collective::alltoall) || is(Collective::reduce_scatter); }
  bool is(Collective other) const { return collective == other; }
  // Offsets in `in` and in `out`.
  Count block_for(int reader) const { return scatters() ? reader * bytes : 0; }
  Count block_from(int writer) const { return reducer || is_rooted() ? 0 : writer * bytes; }

  Collective collective;
  CollectiveBuffer* buffer;
  Data in = {};
  Data out = {};
  Count bytes = 0;  // Of one block.
  int root = 0;
  const Reducer* reducer = nullptr;
  bool copies_own_block = false;  // Of an allgather or an alltoall.
};

class SharedOperation : public Listed<SharedOperation> {
 public:
  enum class Outcome : std::uint8_t { stuck, moved, done };

  // Joins the buffer's queue. Members must do so in the same order. Only the first in the queue has
  // anything to poll; `runner` is scheduled when this one becomes that.
  void enqueue(const Request* plan = nullptr, Task* runner = nullptr) {
    plan_ = plan;
    runner_ = runner;
    first_step_ = buffer_.reserve_steps(steps_);
    buffer_.queue.push_back(*this);
  }
  bool is_first() const { return &buffer_.queue.front() == this; }
  void leave_queue() {
    if (!linked()) return;
    const SharedOperation* next = is_first() ? buffer_.queue.after(this) : nullptr;
    unlink();
    if (next) next->schedule_runner();
  }
  void schedule_runner() const {
    // Scheduling it again would put it off to the next round.
    if (runner_ && !runner_->linked()) schedule(*runner_);
  }
  // Does all that needs no waiting.
  Outcome advance() {
    if (!is_first()) return Outcome::stuck;
    const Count moves_before = written_ + read_;
    make_steps();
    BULKHEAD_CHECK(read_ <= written_ && written_ <= steps_);
    if (!has_ended()) return written_ + read_ == moves_before ? Outcome::stuck : Outcome::moved;
    leave_queue();
    return Outcome::done;
  }

  // A member that is finalizing without having taken part. Or else the peer for which the plan at
  // the head of the queue waits.
  Peer* needed() const {
    if (Peer* absent = buffer_.finalizing_before(first_step_)) return absent;
    const Request* earlier = linked() ? buffer_.queue.front().plan_ : nullptr;
    return earlier && earlier != plan_ ? earlier->needed() : nullptr;
  }
  // Members gave different sizes.
  bool mismatched() const { return mismatched_; }
  // Then, on all but a small buffer, they may also count different steps, and cannot go on.
  bool out_of_step() const { return mismatched_ && !buffer_.is_small(); }

 protected:
  explicit SharedOperation(const SharedTask& task) : task_(task) {}
  ~SharedOperation() { leave_queue(); }
  virtual void make_steps() = 0;

  bool has_ended() const { return read_ == steps_ || out_of_step(); }
  Count length_of(Count piece) const {
    return std::clamp<Count>(task_.bytes - piece * piece_, 0, piece_);
  }
  // The most of `bytes` that is whole elements.
  Count whole_elements(Count bytes) const { return bytes - bytes % task_.reducer->unit(); }

  // Ends the writing of a step.
  void publish() {
    const std::uint64_t step = first_step_ + written_++;
    CollectiveBuffer::Header& header = buffer_.header(own_, step);
    BULKHEAD_CHECK(header.step.load(std::memory_order_relaxed) < step);
    header.task_bytes = task_.bytes;
    header.step.store(step, std::memory_order_release);
    pass_point(Point::collective_round);
  }
  bool has_written(int member, Count step) {
    const CollectiveBuffer::Header& header = buffer_.header(member, first_step_ + step);
    if (header.step.load(std::memory_order_acquire) != first_step_ + step) return false;
    mismatched_ |= header.task_bytes != task_.bytes;
    return true;
  }
  void copy_own_block(Count offset, Count bytes) const {
    if (!task_.copies_own_block) return;
    copy_data(task_.in, task_.block_for(own_) + offset, task_.out, own_ * task_.bytes + offset,
              bytes);
  }

  const SharedTask task_;
  CollectiveBuffer& buffer_ = *task_.buffer;
  const int own_ = buffer_.own_rank();
  bool mismatched_ = false;
  const Request* plan_ = nullptr;
  Task* runner_ = nullptr;
  std::uint64_t first_step_ = 0;
  Count piece_ = task_.bytes;  // What a step moves of one block.
  Count steps_ = 1;
  Count written_ = 0;  // Steps so far.
  Count read_ = 0;
};

}  // namespace bulkhead

#pragma once

#include "core/p2p/protocol.hpp"
#include "core/p2p/transfer.hpp"

namespace bulkhead {

// Sends a small message without a request, if that can be done this instant.
bool try_send(const Data& data, const Address& to, bool may_hold = false);
Status send(const Data& data, const Address& to, SendMode mode = SendMode::standard);

class Send : public Transfer {
 public:
  Send() { is_send_ = true; }
  // Failures, shortage included, show at completion.
  void post(const Data& data, const Address& to, SendMode mode = SendMode::standard,
            bool may_hold = false);
  // Completes at once, or else does nothing: `try_send` for a message that may be cancelled.
  bool try_post(const Data& data, const Address& to, bool may_hold);
  // For a message of so many bytes that could not be copied from a GPU. Both ends get the error.
  void post_gpu_failure(Status failure, Count bytes, const Address& to);
  // In standard mode, for the program.
  void post_quickly(const Data& data, const Address& to) {
    if (!try_post(data, to, true)) post(data, to, SendMode::standard, true);
  }
  // Also takes back an eager message, if no receive has it yet. The send is then in flight again
  // until the receiver has answered.
  Status cancel() override;
  Peer* needed() const override { return state_ == State::awaits_answer ? peer_ : nullptr; }
  bool is_being_cancelled() const {
    return in_flight() && (state_ == State::cancel_unsent || state_ == State::cancel_sent);
  }

  // For `deliver`. An answer is `clear_to_send`, `clear_to_continue` or `read_done`.
  static void on_answer(Link& from, const Frame& frame);
  static void on_cancel_reply(Link& from, const Frame& frame);

 private:
  enum class State : std::uint8_t {
    unsent,
    sent_eagerly,
    awaits_answer,
    sends_body,
    cancel_unsent,
    cancel_sent,
  };

  bool emit(Link& link) override;
  Sent emit_first_frame(Link& link);
  Sent emit_eagerly(Link& link, const Data& bytes);
  Sent emit_request(Link& link, BulkKey key, const gpu::SharedAllocation* allocation = nullptr);
  void emit_early_data(Link& link);
  Sent emit_body(Link& link);
  Sent emit_cancel(Link& link);
  // gpu_send.cpp has these.
  Sent emit_first_frame_from_gpu(Link& link);
  Sent emit_eagerly_from_gpu(Link& link);
  Sent emit_request_to_map(Link& link);
  Sent emit_body_from_gpu(Link& link);
  Sent emit_gpu_failure(Link& link, Status status);

  std::uint64_t eager_ordinal_ = 0;  // Among the eager messages on its link, from 1.
  State state_ = State::unsent;
  SendMode mode_ = SendMode::standard;
  bool may_hold_ = false;
};

}  // namespace bulkhead

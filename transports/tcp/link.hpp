#pragma once

#include "transports/tcp/connection.hpp"

namespace bulkhead::tcp {

// Each lane has a connection of its own, so a stalled data lane holds up no control message.
//
// The full pieces of a large body are lent to the kernel, not copied. Such a piece is given back
// when the peer says that it has taken it from its socket, or that it has heard of its withdrawal
// and will drop it. Both replies go on the recovery lane.
class TcpLink final : public Link, public Listed<ReplyDueRole> {
 public:
  TcpLink(ConnectionSet& set, Peer& peer);

  Connection& on(Lane lane) { return lane == Lane::data ? data_ : recovery_; }

  Sent send(Lane lane, const Frame& frame, const Payload& payload) override {
    return on(lane).send(frame, payload, nullptr, nullptr);
  }
  Sent lend(const Frame& frame, const Payload& payload, Loan& loan) override;
  void recall(Loan& loan) override;
  // Packed pieces are small enough to be in the cache when the kernel copies them.
  Count piece_size(Count /*total*/, bool contiguous) const override {
    return contiguous ? payload_limit : eager_limit;
  }
  bool poll() override;
  void close() override;

  // For a frame on the recovery lane. False if it is the engine's.
  bool take_own_frame(const Frame& frame, std::span<const std::byte> payload);
  // Sends the receipts and withdrawals that are due, now or in later progress.
  void send_what_is_due();

 private:
  struct LentPiece {
    Loan* loan = nullptr;  // Null once given back.
    bool recalled = false;
    std::uint64_t withdrawal = 0;  // Counted from 1.
  };

  LentPiece& piece(std::uint64_t number) { return pieces_[number % pieces_.size()]; }
  void give_back_pieces(std::uint64_t taken, std::uint64_t withdrawals_heard);
  bool send_own(const Frame& frame) { return send(Lane::recovery, frame, {}) == Sent::yes; }
  bool send_withdrawals();
  bool send_receipt();

  ConnectionSet& set_;
  Connection data_;
  Connection recovery_;

  std::array<LentPiece, 16> pieces_;  // Those from `pieces_taken_` to `pieces_lent_`.
  std::uint64_t pieces_lent_ = 0;
  std::uint64_t pieces_taken_ = 0;
  std::uint64_t withdrawals_sent_ = 0;

  std::uint64_t withdrawals_heard_ = 0;
  std::array<std::uint64_t, 3> last_receipt_{};
};

}  // namespace bulkhead::tcp

// Both lanes to a peer, over one endpoint of a device that keeps no order.
#pragma once

#include "transports/network/side_channel_user.hpp"
#include "transports/rdma/handshake.hpp"
#include "transports/rdma/lent_bodies.hpp"
#include "transports/rdma/port.hpp"

namespace bulkhead::rdma {

class RdmaLink;
struct OpenRole;
struct BurstRole;

struct LinkLists {
  BorrowedList<RdmaLink, OpenRole> open;
  BorrowedList<RdmaLink, BurstRole> in_burst;
  RdmaLink* last_sender = nullptr;
};

class RdmaLink final : public Link,
                       public SideChannelUser,
                       public Listed<OpenRole>,
                       public Listed<BurstRole>,
                       Work,
                       Inbox::Owner,
                       Handshake::Owner {
 public:
  // May throw.
  RdmaLink(LinkSet& links, LinkLists& lists, Peer& peer);

  Sent send(Lane lane, const Frame& frame, const Payload& payload) override;
  Sent lend(const Frame& frame, const Payload& payload, Loan& loan) override;
  void recall(Loan& loan) override;
  Count piece_size(Count total, bool contiguous) const override;
  bool poll() override;
  void close() override;

  Link* side_link() override { return side_.link(); }
  void on_side_frame(const Frame& frame, std::span<const std::byte> /*payload*/) override {
    side_.on_frame(frame);
  }

  bool is_sender_of(const MessageHeader& header) const {
    return header.sender == peer.name.packed() && header.proof == their_proof_;
  }
  // From the device's callback.
  void arrive(const MessageHeader& header, std::span<const std::byte> contents);
  void end_burst();
  bool drained() const;

  // In signals.cpp.
  void on_check(Nanoseconds now) { handshake_.on_check(now); }
  void end_if_stalled(const StallCheck& check);
  void say_goodbye();
  bool awaits_goodbye() const;

 private:
  bool is_usable() const { return handshake_.is_open() && !lost_ && !connection_.fault(); }
  Sent check_room(Lane lane);
  Sent lack_of_buffers(Lane lane) const;
  // With room for `bytes` behind its header.
  Operation* make_message(Lane lane, std::size_t bytes);
  void post(Operation& message, MessageHeader::Kind kind);
  bool greet(MessageHeader::Kind kind) override;
  bool take(Lane lane, const Frame& frame, std::span<const std::byte> payload) override;
  Landing landing(const Frame& frame, Count size) override;
  bool do_work() override;
  void on_open();
  void report_loss();
  void hand_over_to_tcp();
  void close_device_side();

  // In signals.cpp.
  bool signal(Signal signal, std::uint32_t number) override;
  void on_signal(Signal signal, std::uint32_t number);
  bool owes_receipt() const;
  // False if some have yet to be sent.
  bool send_due_signals();
  bool peer_has_left();

  LinkSet& links_;
  LinkLists& lists_;
  const std::uint64_t our_proof_;
  const std::uint64_t their_proof_;
  Connection connection_{links_, *this, peer};
  SideChannel side_{links_, *this, peer};
  Handshake handshake_{links_, connection_, side_, *this, peer};
  Port port_{links_, connection_};
  Inbox data_inbox_{links_, connection_, *this, Lane::data};
  Inbox recovery_inbox_{links_, connection_, *this, Lane::recovery};
  LentBodies lent_{links_.spare_heap};
  bool lost_ = false;
  bool lends_bodies_ = false;

  std::array<std::uint32_t, 2> next_sequence_{};
  Operation* batch_ = nullptr;  // Held frames of the data lane.
  std::uint32_t weight_sent_ = 0;
  std::uint32_t receipt_given_ = 0;
  std::uint32_t receipt_got_ = 0;

  bool has_unconfirmed_ = false;  // Something has been sent since the last ping.
  bool owes_ping_ = false;
  bool awaits_pong_ = false;
  int silent_checks_ = 0;
  int answered_checks_ = 0;
  std::optional<std::uint32_t> heard_ping_;  // Each with its number.
  std::optional<std::uint32_t> heard_goodbye_;
  bool owes_goodbye_ = false;
};

}  // namespace bulkhead::rdma

// A link to a process of another job on this machine, with which there is no common node segment.
// The data lane goes through memory that the two share. The recovery lane and wake-ups go over a
// TCP link, whose closing shows the peer's death at once.
//
// At the first message the process with the lower name makes the memory and sends an `offer`; the
// other may have sent a `request` for that. Either can `refuse`, and then TCP carries everything.
#pragma once

#include <optional>

#include "core/base/shared_segment.hpp"
#include "transports/network/network_transport.hpp"
#include "transports/network/side_channel_user.hpp"
#include "transports/shm/pair_ring.hpp"

namespace bulkhead::shm {

class PairLink;

struct PairLinks {
  const NetworkContext& context;
  BorrowedList<PairLink> active{};  // Those that have memory, or are about to.
  int segments = 0;
};

class PairLink final : public Link, public SideChannelUser, public Listed<PairLink> {
 public:
  // May throw.
  PairLink(PairLinks& links, Peer& peer);

  Sent send(Lane lane, const Frame& frame, const Payload& payload) override;
  bool poll() override { return rings_ && receive(); }
  void close() override;

  Link* side_link() override { return side_.get(); }
  void on_side_frame(const Frame& frame, std::span<const std::byte> payload) override;

  // True if anything happened. It may leave `active`.
  bool progress();
  bool prepare_to_sleep() { return !rings_ || rings_->prepare_to_sleep(); }

 private:
  enum class Word : std::uint8_t { none, request, offer, accept, refuse, wake };
  enum class State : std::uint8_t {
    unused,
    wanted,
    awaits_answer,  // To its request or offer.
    has_offer,
    open,
    refused,
  };

  bool is_maker() const { return self().name < peer.name; }
  void move_to(State state, Word word = Word::none);
  bool make_or_map_memory();
  void release_memory();
  bool receive();
  void wake_peer();
  void say_what_is_due();

  PairLinks& links_;
  std::unique_ptr<Link> side_;
  State state_ = State::unused;
  Word due_ = Word::none;
  SharedSegment::Ticket ticket_;
  SharedSegment segment_;
  std::optional<PairRings> rings_;
};

}  // namespace bulkhead::shm

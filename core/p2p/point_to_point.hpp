// The engine's part for messages: its state, and what a death or a revoke does to it.
#pragma once

#include "core/engine/engine.hpp"
#include "core/p2p/matching.hpp"
#include "core/p2p/send.hpp"
#include "core/p2p/stall.hpp"

namespace bulkhead {

// Add it before any other part: when those hear of a death, their transfers have already failed.
class PointToPoint final : public Component {
  static std::uint64_t hash_numbered(const Transfer& transfer) { return transfer.number(); }

 public:
  static constexpr EnginePart id = EnginePart::point_to_point;
  PointToPoint() { observe(); }
  ~PointToPoint() override;
  // Once the transports are closed.
  void end_transfers();

  // Finished requests, for `recycled`.
  struct FreeList {
    Transfer* first = nullptr;
    std::size_t size = 0;
  };
  FreeList free_lists[2];  // Receives, and sends.
  unsigned direct_polls = 0;
  bool round_is_due = false;
  int exposed_sends = 0;
  std::uint64_t numbers_given = 0;
  Matcher matcher;
  HashChains<Transfer, NumberedRole, hash_numbered> numbered;
  MemoryStalls stalls;

 private:
  void on_death(Peer& peer) override;
  void on_departure(Peer& peer) override { fail_what_needs(peer); }
  void on_revoke(Communicator& comm) override;
  void on_created(Communicator& comm) override { matcher.open_queue(comm); }
  void on_retired(Communicator& comm) override { matcher.close_queue(comm); }
  void on_check(Nanoseconds now) override { stalls.check(now); }
  void fail_what_needs(const Peer& peer);
};

inline PointToPoint& p2p() { return *engine().part<PointToPoint>(); }
// For a transport that paces its deliveries.
inline std::size_t receives_posted() { return p2p().matcher.posted_count(); }

Communicator* find_communicator(Context context);

}  // namespace bulkhead

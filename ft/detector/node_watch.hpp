// Finds silent nodes, and decides with the others which side of a silence goes on.
//
// On each beat a rank pings the next node, and one more in turn. An answer from any rank speaks for
// its whole node. When the next node misses a few beats the rank calls the roll, which tells all
// nodes whom to listen for. A node that stays silent for the timeout is
//   1. shunned, once a quorum has said that it does not hear it either;
//   2. evicted, once a quorum has said that it shuns it.
// Shunning is for good, so a node that has helped one side cannot help the other. Only an eviction
// or a confirmed end shrinks the electorate.
#pragma once

#include <optional>
#include <vector>

#include "core/base/clock.hpp"
#include "core/launch/settings.hpp"
#include "ft/detector/protocol.hpp"
#include "ft/detector/roster.hpp"

namespace bulkhead::detector {

// Time as the detector has lived it. It stands still while this process is stopped or starved, so
// that does not count as the others' silence.
struct Pace {
  explicit Pace(Nanoseconds timeout);

  Nanoseconds timeout;  // 0: silence is never death.
  Nanoseconds beat;
  Nanoseconds lived = 0;
  Nanoseconds now = 0;  // Real time.
};

class NodeWatch {
 public:
  struct Decision {
    enum class Kind : std::uint8_t {
      shun,
      evict,
      no_quorum,  // Too few nodes answer.
      outvoted,   // The others still hear the node that we do not.
    };
    Kind kind;
    int node;
  };

  NodeWatch(const Roster& roster, const Pace& pace, Quorum quorum);

  void on_beat(Outbox& out);
  void on_ping(int from, const Message& ping, Outbox& out);
  void on_pong(int from, const Message& pong);
  // The node's kernel is up, and tells of its ranks' ends one by one.
  void on_refusal(int node) { nodes_[node].refused_at = pace_.lived; }

  // One at a time. The caller carries out a `shun` or `evict` before it asks again.
  std::optional<Decision> decide(Outbox& out);
  // Each is false if it was so already.
  bool shun(int node);
  bool evict(int node);

  // Asks every node anew whether it still counts this one in.
  void begin_recount();
  bool is_recounted() const { return recount_began_ == never; }

  bool shuns(int node) const { return nodes_[node].shunned; }
  void drop_quorum() { quorum_ = Quorum::off; }

 private:
  static constexpr Nanoseconds never = -1;

  struct Node {
    Nanoseconds asked_at = never;  // The first ping that is still unanswered.
    Nanoseconds refused_at = never;
    unsigned contact = 0;  // Place of the rank to ping.
    bool recounted = false;
    bool overdue = false;
    bool shunned = false;
    bool evicted = false;
    bool concurs = false;  // It finds silent all that we do,
    bool commits = false;  // and it shuns all that we do.
  };

  bool is_other_voter(int node) const;
  bool is_lost(int node) const { return nodes_[node].overdue || nodes_[node].shunned; }
  Nanoseconds silence(int node) const;
  int next_after(int node) const;
  template <class Predicate>
  bool is_quorum(Predicate counts) const;

  void describe(Nanoseconds least_silence);
  void ping(int node, Outbox& out);
  void call_the_roll(Outbox& out);
  void change_motion();
  void end_recount_if_quorate();
  std::optional<Decision> decide_to_stop() const;

  const Roster& roster_;
  const Pace& pace_;
  Quorum quorum_;
  std::vector<Node> nodes_;
  std::vector<Entry> entries_;
  int in_turn_;
  std::size_t suspects_at_roll_call_ = 0;
  Nanoseconds roll_called_at_ = 0;
  Nanoseconds recount_began_ = never;  // Real time.
  bool any_lost_ = false;
  bool vote_due_ = false;
};

}  // namespace bulkhead::detector

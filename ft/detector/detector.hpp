// The failure detector between machines. It does no I/O, and allocates only when it is made.
// After any events the caller calls `tick`, and before each `tick` it hands over the messages that
// have arrived.
#pragma once

#include "ft/detector/gossip.hpp"
#include "ft/detector/node_watch.hpp"

namespace bulkhead::detector {

enum class Verdict : std::uint8_t { ended, silent, hearsay, departed };

enum class StopReason : std::uint8_t {
  dismissed,    // By that rank.
  no_quorum,    // That rank's node is among those that do not answer.
  lost_tie,     // That rank's node is the tie-breaker, and is in the other half.
  outvoted,     // That rank's node does not answer us, but answers the others.
  broken_link,  // That rank lives, but the link to it is lost.
  left_behind,  // That rank tells that the job has finalized.
};

// How a connection was lost.
enum class Hangup : std::uint8_t {
  none,     // The way to the peer failed.
  reset,    // By the peer's kernel, by a peer that has evicted us, or by a firewall.
  orderly,  // By the peer's kernel, as the process ended: nothing else sends a FIN.
};

class Effects : public Outbox {
 public:
  // Once for each rank.
  virtual void on_verdict(int rank, Verdict verdict) = 0;
  // This process must end. The detector does nothing more.
  virtual void stop(StopReason reason, int rank) = 0;

 protected:
  ~Effects() = default;
};

class Detector {
 public:
  struct Config {
    int own_rank = 0;
    std::span<const int> node_of_rank;
    Nanoseconds timeout = 0;  // 0: silence is never death.
    Quorum quorum = Quorum::automatic;
    std::optional<Sight> sight;                 // This node's. Empty if the job has no witness.
    std::span<const int> machine_of_rank = {};  // Empty: each node is a machine.
  };

  Detector(const Config& config, Effects& effects, Nanoseconds now);
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;

  // Pings a few nodes at once, to show that datagrams pass.
  void greet();
  // A rank of a greeted node that has never answered.
  std::optional<int> unanswered_greeting() const;

  // `limit`: the silence that is death, or 0 for none. `recovers`: the job would outlive a verdict.
  void set_policy(Nanoseconds limit, bool recovers);

  // True from the end of the start until this process enters finalize. Meanwhile another rank can
  // finalize only if it counts this one as dead.
  void set_at_work(bool at_work) { at_work_ = at_work; }

  // Gives the time of the next call. `has_read_all`: no message was left waiting.
  Nanoseconds tick(Nanoseconds now, bool has_read_all);

  // Checks every number in it.
  void on_message(int from, const Message& message, Nanoseconds now);
  // The rank's kernel answered a message by saying that nobody listens.
  void on_refusal(int rank, Nanoseconds now);
  void on_link_lost(int rank, Hangup hangup, Nanoseconds now);
  // Known by other means.
  void on_death(int rank);
  void on_departure(int rank);
  // Another process says that the rank is dead, and may mean that it was evicted.
  void on_hearsay(int rank, Nanoseconds now);

  // The size of the voting set for which this node should claim the witness now, or 0.
  int wanted_claim() const { return watch_.needs_witness() ? quorum_rule_.size() : 0; }
  // The node that holds the witness for that size, or a negative number if none ever can.
  void on_witness(int voters, int holder) { quorum_rule_.on_witness(voters, holder); }
  int own_node() const { return membership_.own_node(); }
  // Of the ranks that are left there.
  bool is_first_on_node() const;

  // Until when this rank may write to files, as of the last `tick`.
  Nanoseconds write_lease() const;
  // Asks the other nodes for a fresh one.
  void renew_write_lease();

  bool has_inquiries() const { return !inquiries_.empty(); }
  bool all_answer() const { return watch_.all_answer(); }
  // While there is no quorum: a rank of one of the silent nodes.
  std::optional<int> paused_for() const;

  // This process has finalized. From here on nobody counts as dead, and nobody is stopped.
  void begin_leaving();
  // Its last act.
  void leave();

  std::size_t most_entries() const;

 private:
  // A rank that may have ended.
  struct Inquiry {
    int rank = 0;
    Nanoseconds opened_at = 0;  // Real time.
    Nanoseconds lived_at_opening = 0;
    bool vouched = false;                    // No quorum can have evicted us when it opened.
    Nanoseconds singled_out_at = INT64_MAX;  // It still refused, while its node answered.
    bool link_lost = false;
    Hangup hangup = Hangup::none;
    bool refused = false;
    bool refused_in_touch = false;  // While no quorum can have evicted us. Never under `auto`.
    bool answered = false;
  };

  // A rank that is dead only by hearsay.
  struct Unconfirmed {
    int rank;
    Nanoseconds writes_from;
  };

  void advance(Nanoseconds now);
  bool is_other_rank(int rank) const;
  bool is_well_formed(const Message& message) const;
  bool is_vouched_for() const;
  void learn(Entry fact, int from);
  void remove(int rank, Verdict verdict);
  void look_for_last_rank(int node);
  Inquiry& inquiry_into(int rank);
  void on_pong(int from, const Message& pong);
  bool seems_gone(const Inquiry& inquiry) const;
  bool is_proof(const Inquiry& inquiry) const;
  void shun_refusing_nodes();
  Nanoseconds end_of_rivals_leases() const;
  bool pursue(const Inquiry& inquiry, bool beat);
  void carry_out_decisions();
  void stop(StopReason reason, int rank);

  Effects& effects_;
  Membership membership_;
  Pace pace_;
  Gossip gossip_;
  QuorumRule quorum_rule_;
  NodeWatch watch_;
  std::vector<Inquiry> inquiries_;
  std::vector<Unconfirmed> unconfirmed_;       // The latest is last.
  std::vector<std::uint32_t> last_pinged_us_;  // For each rank, a beat's number.
  std::vector<int> gone_on_node_;
  std::uint32_t beats_ = 1;
  Nanoseconds next_beat_;
  Nanoseconds last_answer_at_;  // From any node. These three are in real time.
  Nanoseconds last_gap_at_ = 0;
  Nanoseconds writes_from_ = 0;
  bool recovers_ = true;
  bool at_work_ = false;
  bool finishing_ = false;
  bool stopped_ = false;
};

}  // namespace bulkhead::detector

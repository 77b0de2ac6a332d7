// Real detectors on a simulated cluster, whose network delays, reorders, drops and repeats
// datagrams as a seed dictates. Under the settings that promise it, every step checks that no two
// nodes have gone on without each other, and that no rank may write once another has replaced it.
#pragma once

#include <climits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "ft/detector/detector.hpp"
#include "tests/network/dice.hpp"

namespace bulkhead::detector {

class ClusterModel {
 public:
  static constexpr Nanoseconds timeout = 5 * second;
  static constexpr Nanoseconds most_delay = 2 * millisecond;

  struct Plan {
    std::vector<int> ranks_per_node;
    std::uint64_t seed = 0;
    Quorum quorum = Quorum::automatic;
    Nanoseconds failure_timeout = timeout;
    int loss_percent = 0;
    bool refusals = true;    // Whether a kernel answers datagrams for an ended process.
    std::set<int> seeing{};  // The nodes that see the witness. Empty if there is none.
    bool recovers = true;
    // All ranks have TCP connections. These close when a rank ends, are reset at a verdict, and
    // carry verdicts as an agreement does, which may be faster than the gossip.
    bool connected = false;
    std::vector<int> machine_of_node{};  // Empty: each node is a machine.
  };

  struct News {
    Verdict verdict;
    Nanoseconds at;
  };

  struct Process final : Effects {
    Process(ClusterModel& model, int rank) : model(model), rank(rank) {}
    void send(int to, const Message& message) override;
    void on_verdict(int other, Verdict verdict) override;
    void stop(StopReason why, int other) override;

    ClusterModel& model;
    const int rank;
    std::optional<Detector> detector;
    bool running = true;
    std::optional<StopReason> stopped_for;
    Nanoseconds frozen_until = 0;
    Nanoseconds next_tick = 0;
    std::map<int, News> news;
    std::int64_t sent = 0;
    Nanoseconds lease_until = 0;
    Nanoseconds leased_at = 0;  // The latest tick at which it might write.
    int claiming = 0;           // The voting set of a claim that is under way.
    std::set<int> unlinked;
  };

  explicit ClusterModel(const Plan& plan);

  void run_for(Nanoseconds duration);
  Nanoseconds now() const { return now_; }
  Quorum quorum() const { return plan_.quorum; }
  int ranks() const { return static_cast<int>(processes_.size()); }
  int node_of(int rank) const { return node_of_rank_[rank]; }
  Process& operator[](int rank) { return *processes_[rank]; }
  std::vector<int> running_ranks() const;
  std::set<int> running_nodes() const;

  // The ranks on its node see it at once.
  void kill(int rank);
  void finalize(int rank);
  void power_off(int node);
  void freeze(int rank, Nanoseconds duration) { (*this)[rank].frozen_until = now_ + duration; }
  void lose_link(int rank, int peer, Hangup hangup);
  // As if the rank had a connection to every other: those in touch see it close.
  void kill_connected(int rank);
  void cut(int node, int other) { cuts_.insert({{node, other}, {other, node}}); }
  void cut_one_way(int from_node, int to_node) { cuts_.insert({from_node, to_node}); }
  void partition(const std::vector<int>& side_of_node);
  void mend() { cuts_.clear(); }

  bool witness_is_spent() const { return witness_voters_ != INT_MAX; }

  Dice dice;
  bool cuts_reject = false;  // As a firewall does, in the name of the rank behind it.
  bool cuts_pass_tcp = false;
  Nanoseconds witness_hangs_until = 0;

 private:
  struct Event {
    enum class Kind : std::uint8_t {
      tick,
      datagram,
      refusal,
      neighbour_ended,
      neighbour_left,
      claim,
      hangup,  // These go by TCP.
      reset,
      hearsay
    };
    Kind kind;
    int to;
    int from = 0;
    Message message{};
    std::vector<Entry> entries{};
    int subject = 0;
    Nanoseconds resent_until = 0;
  };

  void transmit(const Event& event);
  bool promises_one_side() const;
  void close_connections(int rank);
  void spread_verdict(int judge, int dead);
  bool arrives_by_tcp(Event& event);
  bool has_unread_datagram(int rank) const;
  void end(int rank, Event::Kind news);
  void happen(Event event);
  void tick(Process& process);
  void settle_claim(Process& process);
  void check_no_rival(const Process& process);

  const Plan plan_;
  Nanoseconds now_ = 0;
  std::vector<int> node_of_rank_;
  std::vector<std::unique_ptr<Process>> processes_;
  std::multimap<Nanoseconds, Event> events_;
  std::set<std::pair<int, int>> cuts_;
  std::set<int> powered_off_;
  int witness_voters_ = INT_MAX;
  int witness_holder_ = 0;
  bool witness_removed_ = false;
};

}  // namespace bulkhead::detector

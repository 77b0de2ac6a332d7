// The failure detector between machines. It does no I/O, and allocates only when it is made.
// After any events the caller calls `tick`.
#pragma once

#include "ft/detector/gossip.hpp"
#include "ft/detector/node_watch.hpp"

namespace bulkhead::detector {

enum class Verdict : std::uint8_t { ended, silent, departed };

enum class StopReason : std::uint8_t {
  dismissed,    // By that rank.
  no_quorum,    // That rank's node is among those that do not answer.
  outvoted,     // That rank's node does not answer us, but answers the others.
  broken_link,  // That rank lives, but the link to it is lost.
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
    Quorum quorum = Quorum::half;
  };

  Detector(const Config& config, Effects& effects, Nanoseconds now);
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;

  // Gives the time of the next call.
  Nanoseconds tick(Nanoseconds now);

  // Checks every number in it.
  void on_message(int from, const Message& message, Nanoseconds now);
  // The rank's kernel answered a message by saying that nobody listens.
  void on_refusal(int rank, Nanoseconds now);
  // `closed`: by the rank's kernel.
  void on_link_lost(int rank, bool closed, Nanoseconds now);
  // Known by other means.
  void on_death(int rank);
  void on_departure(int rank);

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
    bool link_lost = false;
    bool closed = false;
    bool refused = false;
    bool answered = false;
  };

  void advance(Nanoseconds now);
  bool is_other_rank(int rank) const;
  bool is_well_formed(const Message& message) const;
  bool is_vouched_for() const;
  void learn(Entry fact, int from);
  void remove(int rank, Verdict verdict);
  Inquiry& inquiry_into(int rank);
  void on_pong(int from, const Message& pong);
  bool pursue(const Inquiry& inquiry, bool beat);
  void carry_out_decisions();
  void stop(StopReason reason, int rank);

  Effects& effects_;
  Roster roster_;
  Pace pace_;
  Gossip gossip_;
  NodeWatch watch_;
  std::vector<Inquiry> inquiries_;
  std::vector<std::uint32_t> last_pinged_us_;  // For each rank, a beat's number.
  std::uint32_t beats_ = 1;
  Nanoseconds next_beat_;
  Nanoseconds vouched_at_;
  bool finishing_ = false;
  bool stopped_ = false;
};

}  // namespace bulkhead::detector

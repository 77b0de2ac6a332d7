// Runs the failure detector on a thread of its own, so that it answers whatever the program or the
// engine is doing. To the engine it is a transport that reaches nobody and reports deaths.
#pragma once

#include <atomic>
#include <mutex>

#include "core/engine/progress.hpp"
#include "runtime/heartbeat_socket.hpp"
#include "transports/network/network_transport.hpp"

namespace bulkhead {

class Heartbeat final : public Transport, Observer, detector::Effects {
 public:
  Heartbeat(BoundSocket socket, const Interfaces& interfaces);
  ~Heartbeat() override { stop_thread(); }

  Status start();
  void on_link_lost(const Peer& peer, Loss loss);
  // Before the transports hang up, and after.
  void begin_leaving();
  void leave();

  bool reaches(const Peer& /*peer*/) const override { return false; }
  std::unique_ptr<Link> make_link(Peer& /*peer*/) override { return nullptr; }
  bool poll() override;
  bool prepare_to_sleep() override { return !has_verdicts_; }

 private:
  struct Ruling {
    int rank;
    detector::Verdict verdict;
  };
  struct Sentence {
    detector::StopReason reason;
    int rank;
  };

  void run();
  void stop_thread();
  [[noreturn]] void end_this_process(Sentence sentence) const;
  template <class Event>
  void tell_detector(const Peer& peer, Event event);

  void on_death(Peer& peer) override;
  void on_departure(Peer& peer) override;
  void send(int rank, const detector::Message& message) override { socket_.send(rank, message); }
  void on_verdict(int rank, detector::Verdict verdict) override;
  void stop(detector::StopReason reason, int rank) override { sentence_ = {reason, rank}; }

  const ProcessName own_name_ = self().name;
  Descriptor wake_up_;
  pthread_t thread_{};
  bool running_ = false;
  std::atomic<bool> has_verdicts_{false};

  std::mutex mutex_;  // Over all below. Whoever holds it must not wait for the engine lock.
  HeartbeatSocket socket_;
  detector::Detector detector_;
  std::vector<Ruling> rulings_;
  std::optional<Sentence> sentence_;
  bool stopping_ = false;
};

}  // namespace bulkhead

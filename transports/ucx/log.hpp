// UCX's error messages, which it would print on the program's standard output. They go to standard
// error instead, apart from those that a peer's death causes. UCX does not say which peer a message
// is about, so one is held until a verdict would have come, and dropped if a peer is lost
// meanwhile.
#pragma once

#include "core/base/clock.hpp"
#include "transports/rdma/starting_conditions.hpp"

namespace bulkhead::ucx {

// One at a time. It does nothing if the user has set UCX_LOG_LEVEL.
class Log {
 public:
  // While one exists, this thread's messages are dropped: its caller reports the failure itself.
  class Silence {
   public:
    Silence();
    Silence(const Silence&) = delete;
    Silence& operator=(const Silence&) = delete;
    ~Silence();
  };

  // Before UCX is loaded, and after. May throw.
  void prepare(rdma::StartingConditions& conditions);
  void start() const;
  // Until then, UCX's endless tries to pin its queues stop the process.
  static void note_started();
  ~Log();

  static void on_check(Nanoseconds now);
  static void note_lost_peer();
  static void note_leaving();

 private:
  bool is_ours_ = false;
};

}  // namespace bulkhead::ucx

// The engine: all the state with which a process takes part in a job. The library has one, and the
// simulator many. runtime/runtime.cpp adds the parts from higher layers, and starts and stops it.
#pragma once

#include <array>

#include "core/engine/component.hpp"
#include "core/engine/control.hpp"
#include "core/engine/failures.hpp"
#include "core/engine/finalizing.hpp"
#include "core/engine/hold_timer.hpp"
#include "core/engine/service.hpp"
#include "core/engine/tasks.hpp"
#include "core/engine/traffic.hpp"
#include "core/engine/wait.hpp"
#include "core/node/heap.hpp"

namespace bulkhead {

// Totals since the process began.
struct Counters {
  void count_sent(Count bytes) {
    ++messages_sent;
    bytes_sent += bytes;
  }
  void count_received(Count bytes) {
    ++messages_received;
    bytes_received += bytes;
  }

  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t requests_completed = 0;
  std::uint64_t requests_failed = 0;
  std::uint64_t accesses_by_key = 0;
  // A recovery is a shrink that drops a member, timed from when its first death was known here.
  std::uint64_t recoveries = 0;
  std::uint64_t recovery_nanoseconds = 0;
};

// A higher layer's state is a Component that names its place with `static constexpr EnginePart id`.
enum class EnginePart : std::uint8_t {
  point_to_point,
  gpus,
  ulfm,
  collectives,
  remote_memory,
  network,
  heartbeat,
  interjob_detector,
  failure_policy,
  abort_receiver,
  count
};

class Engine {
 public:
  // May throw. Then the node segment is opened, and the transports are added.
  void start(std::uint32_t job, int own_rank, std::span<const int> node_of_rank,
             std::vector<std::string> hosts);
  // Once the transports are closed and the parts removed. It may be started again.
  void stop();

  // May throw.
  template <class Part, class... Arguments>
  Part& add_part(Arguments&&... arguments) {
    parts_[static_cast<int>(Part::id)] =
        std::make_unique<Part>(std::forward<Arguments>(arguments)...);
    return *part<Part>();
  }
  // Null unless it has been added. It stays in place while its destructor runs.
  template <class Part>
  Part* part() const {
    return static_cast<Part*>(parts_[static_cast<int>(Part::id)].get());
  }
  void remove_part(EnginePart id);

  Counters counters;
  Scheduler tasks;
  Transports transports;
  HoldTimer hold_timer;
  Waits waits;
  NodeSegment node;
  PeerTable peers;
  Failures failures;
  ControlQueues control;
  Components components;
  BorrowedList<Communicator> communicators;
  std::uint64_t context_blocks_minted = 0;
  FinalizeWatch finalizing;
  NodeHeap node_heap{node};
  Service service;

 private:
  std::array<std::unique_ptr<Component>, static_cast<int>(EnginePart::count)> parts_;
};

#ifdef BULKHEAD_SIMULATION
extern Engine* running_engine;  // The simulator sets it as it passes from rank to rank.
inline Engine& engine() { return *running_engine; }
#else
[[gnu::visibility("hidden")]] extern Engine the_engine;
inline Engine& engine() { return the_engine; }
#endif

// After storing something that a peer on this machine may be waiting for. One load if it is awake.
inline void wake(const Peer& peer) { engine().node.slot(peer.local_rank).wake(); }

}  // namespace bulkhead

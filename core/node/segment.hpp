// The node segment: memory that the ranks of a job on one machine share. It says who lives and who
// sleeps, and holds each rank's part of the node heap and its transport area.
#pragma once

#include <pthread.h>
#include <sched.h>

#include "core/base/futex.hpp"
#include "core/base/process_id.hpp"
#include "core/base/shared_segment.hpp"
#include "core/base/thread_state.hpp"
#include "core/node/kill_switch.hpp"

namespace bulkhead {

// Which of a process's threads is asleep, and must be woken for new work.
enum class Sleeper : std::uint32_t { nobody, program, service };

enum class Presence : std::uint32_t { absent, joined, left };

enum class FolderExchange : std::uint32_t { none, offered, fetched };

struct RankSlot {
  // Every sender reads this cache line; it changes only around sleep.
  alignas(128) std::atomic<Sleeper> sleeper;
  std::atomic<bool> wants_room;  // The sleeper also waits for a receiver to empty a full ring.
  FutexWord program_futex;
  FutexWord service_futex;

  // Robust, and held by the service thread: the kernel marks it as the process dies. Nobody else
  // ever locks it, so it does no harm that threads of two pid namespaces can have one id.
  alignas(128) pthread_mutex_t liveness;
  std::atomic<Presence> presence;
  std::atomic<std::uint32_t> heartbeat;
  std::atomic<bool> service_works;  // It may be waiting for a page of the program's, or its lock.
  std::atomic<bool> silenced;       // Killed for silence.
  std::atomic<bool> is_condemned;   // A neighbour is killing it.
  std::atomic<bool> was_signalled;  // The neighbour has tripped its kill switch.
  std::atomic<bool> vanished;       // Seen gone, where the kernel did not mark the mutex.
  std::atomic<bool> announced;      // Its end has been counted in `endings`, and everyone woken.
  std::atomic<bool> job_recovers;   // This rank knows that a program of the job recovers.
  std::atomic<bool> is_finalizing;
  std::atomic<std::uint64_t> address_table;  // A block of its node heap, during wire-up.
  std::atomic<bool> job_must_regroup;        // The first rank has seen a reason in the addresses.
  std::atomic<bool> maps_windows;            // It holds pages of its neighbours'.
  std::uint32_t job_rank;
  ProcessId process;
  KillSwitch::Ticket kill_switch;
  ThreadFolder service_thread;
  // See `LivenessWatch::exchange_thread_folders`.
  DescriptorTicket folder_ticket;
  std::atomic<FolderExchange> folder_exchange;
  cpu_set_t cores;

  // The thread that joins must live until it leaves.
  void join();
  void leave();
  const FutexWord& liveness_word() const;
  bool has_died() const;
  void wake_sleeper();
  void wake() {
    if (sleeper.load(std::memory_order_relaxed) != Sleeper::nobody) [[unlikely]]
      wake_sleeper();
  }
};

// A place in the segment. The same number means the same byte in every rank. 0 is none.
using NodeOffset = std::uint64_t;

// Its ranks are local ranks: numbered from 0, in the order of their ranks in the job.
class NodeSegment {
 public:
  struct Shape {
    int size = 1;
    int own_rank = 0;
    std::uint32_t own_job_rank = 0;
    std::size_t area_bytes = 0;
  };
  // Before `open`, if the machine has other ranks. It fails where Unix sockets are forbidden.
  Status open_kill_switch();
  // Local rank 0 makes the segment; the others give its ticket. May throw.
  Status open(Shape shape, const SharedSegment::Ticket* ticket);
  void close();
  // Once all have joined.
  void count_cores();
  void withdraw_ticket() { memory_->withdraw(); }

  bool is_open() const { return slots_ != nullptr; }
  int size() const { return size_; }
  int own_rank() const { return own_rank_; }
  RankSlot& slot(int rank) const { return slots_[rank]; }
  RankSlot& own_slot() const { return slots_[own_rank_]; }
  int cores() const { return cores_; }
  bool is_oversubscribed() const { return ranks_beyond_cores_ > 0; }
  int ranks_beyond_cores() const { return ranks_beyond_cores_; }
  void note_core_freed() { --ranks_beyond_cores_; }

  // 0 if the rank is in another pid namespace.
  int pid_of(int rank) const {
    const ProcessId& process = slots_[rank].process;
    const bool is_visible =
        process.pid_namespace != 0 && process.pid_namespace == own_slot().process.pid_namespace;
    return is_visible ? process.pid : 0;
  }
  // Does not wait for it to die.
  void kill(int rank) const;

  // Changes after any rank has died or left.
  std::atomic<std::uint32_t>& endings() const { return *endings_; }
  void announce_end(int rank) const;

  const SharedSegment& memory() const { return *memory_; }
  std::byte* address_of(NodeOffset offset) const { return memory_->base() + offset; }
  void close_descriptor() { memory_->close_descriptor(); }
  NodeOffset area_offset(int rank) const { return areas_ + rank * area_bytes_; }
  NodeOffset heap_offset() const { return heaps_ + own_rank_ * heap_bytes_; }
  std::size_t heap_bytes() const { return heap_bytes_; }

 private:
  RankSlot* slots_ = nullptr;
  std::atomic<std::uint32_t>* endings_ = nullptr;
  int size_ = 0;
  int own_rank_ = 0;
  int cores_ = 0;
  int ranks_beyond_cores_ = 0;
  // Only `close` unmaps it: otherwise the kernel could not mark the liveness mutex at exit.
  SharedSegment* memory_ = nullptr;
  KillSwitch* kill_switch_ = nullptr;
  std::size_t areas_ = 0;
  std::size_t area_bytes_ = 0;
  std::size_t heaps_ = 0;
  std::size_t heap_bytes_ = 0;
};

}  // namespace bulkhead

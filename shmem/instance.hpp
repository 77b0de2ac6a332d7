// What a PE holds from shmem_init to shmem_finalize.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>

#include "shmem/coordinator.hpp"
#include "shmem/heap.hpp"
#include "shmem/pending_accesses.hpp"
#include "shmem/static_data.hpp"

namespace bulkhead::shmem {

// Symmetric memory, as peers name it, starts with this. The static data and the heap follow.
struct SymmetricHeader {
  std::atomic<std::uint32_t> watchers;  // Threads that may sleep until this memory changes.
};

struct Instance final : Component {
  // `comm` has all PEs, and is for the library's own traffic. May throw.
  Instance(Ref<Communicator> comm, int thread_level);

  Communicator& everyone() const { return region.members.comm(); }

  void on_death(Peer& peer) override;
  void on_revoke(Communicator& comm) override { teams.on_revoke(comm); }

  // Puts, gets and atomics read these without the engine lock.
  const int me;
  const int size;
  const int thread_level;
  const bool is_oversubscribed;
  int pes_on_machine = 0;
  StaticData statics;
  Heap heap;
  SymmetricHeader* header = nullptr;
  // Each PE's symmetric memory, while that is mapped here and the PE lives.
  std::unique_ptr<std::atomic<std::byte*>[]> mapped;
  // By PE: the program has a pointer from `shmem_ptr`, so that memory must outlive its PE.
  std::unique_ptr<std::atomic<bool>[]> is_lent;

  Count heap_checked = 0;  // Every machine had room for so much of the heap.
  remote::Region region;
  PendingAccesses accesses{region};
  TeamTable teams{everyone()};
  FailureState failures{everyone(), teams};
  Coordinator coordinator{everyone(), teams, failures};
};

// OpenSHMEM's calls take no handle to the library, and its exit handlers no argument.
struct ProcessState {
  Instance* running = nullptr;  // Null outside shmem_init and shmem_finalize.
  pid_t initializer = 0;        // The process that called shmem_init, and not a forked child.
  bool exits_well = false;      // `exit` has been called with status 0.
};
[[gnu::visibility("hidden")]] extern constinit ProcessState process;

struct ThreadLocals {
  int last_error = SHMEMX_SUCCESS;
  unsigned loads = 0;        // Counted only on an oversubscribed machine.
  std::uint64_t random = 0;  // Picks where a wait for any variable starts to test.
};
extern constinit thread_local ThreadLocals per_thread;

}  // namespace bulkhead::shmem

// Finds the GPU driver once the program has loaded it, which is often after MPI_Init. The library
// never loads it.
//
// The dynamic loader appends each library to a list. We keep an empty library, the marker, at the
// end of that list. So while the marker has no successor, nothing new can have been loaded.
#pragma once

#include <atomic>

#include "core/gpu/driver.hpp"

namespace bulkhead::gpu {

struct Discovery {
  // Points to the marker's successor, or else to something that is never null.
  std::atomic<const void* const*> successor;
  std::atomic<Driver*> driver{nullptr};
  std::atomic<unsigned long long> libraries_searched{0};  // The loader's count of all it has added.
  std::atomic<bool> is_marker_taken{false};
  bool is_marker_fixed = false;
  void* marker = nullptr;
};
[[gnu::visibility("hidden")]] extern constinit Discovery discovery;

// Null until `find_driver` has found it.
inline Driver* driver() { return discovery.driver.load(std::memory_order_acquire); }

// For the few calls that take only memory which the CPU can touch.
inline bool is_device_memory(const void* address) {
  return driver() && driver()->memory_at(address) == Memory::device;
}

// False if the process certainly has no GPU memory.
inline bool may_be_in_use() {
  const void* const* successor = discovery.successor.load(std::memory_order_acquire);
  return __atomic_load_n(successor, __ATOMIC_RELAXED) != nullptr;
}

// Under the engine lock, so that no other call is left reading the marker. True if the caller is
// now the one thread that may move it.
bool take_marker();
// Best without the lock: it waits for the loader, which may be running a constructor that calls
// MPI. `has_marker` is what `take_marker` gave.
void find_driver(bool has_marker);

// Whether the machine has a driver that a program could load.
bool driver_is_installed();

}  // namespace bulkhead::gpu

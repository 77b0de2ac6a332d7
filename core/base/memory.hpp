// The library has its own, private `operator new`. It asks `malloc`, and is where an injected
// `nomem` strikes. Allocate with `new` and containers only.
#pragma once

#include <cstddef>

namespace bulkhead {

// While one exists on this thread, an allocation that the heap refuses comes from memory that
// was set aside at start. Only recovery, and steps that other ranks wait for, may use it.
class ReserveScope {
 public:
  ReserveScope();
  ReserveScope(const ReserveScope&) = delete;
  ReserveScope& operator=(const ReserveScope&) = delete;
  ~ReserveScope();
};

// Untouched, the reserve costs address space only. Later calls do nothing.
bool set_reserve_aside(std::size_t bytes);

// For early messages and replies to peers, which would otherwise block those behind them when
// the heap is exhausted: falls back on a small reserve of its own. May give null. Use `delete`.
void* allocate_for_arrival(std::size_t bytes) noexcept;

// When set, asked before each allocation; true makes the heap refuse it.
extern bool (*allocation_veto)();

}  // namespace bulkhead

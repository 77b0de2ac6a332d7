#include "core/base/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/base/memory_check.hpp"
#include "core/base/reserve.hpp"

namespace bulkhead {

bool (*allocation_veto)() = nullptr;

namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local int reserve_scopes = 0;

constinit struct {
  Reserve recovery;
  Reserve incoming;  // For unexpected messages, and replies to peers.
} reserves;
constexpr std::size_t incoming_reserve_bytes = 1 << 20;

bool vetoed() { return allocation_veto && allocation_veto(); }

// Recovery takes its chance, since it would end the process if it were refused.
void* unless_too_large(void* block, std::size_t bytes) {
  if (!block || reserve_scopes > 0 || block_fits(block, bytes)) [[likely]]
    return block;
  std::free(block);
  return nullptr;
}

void* allocate(std::size_t bytes) noexcept {
  void* block = vetoed() ? nullptr : std::malloc(std::max<std::size_t>(bytes, 1));
  block = unless_too_large(block, bytes);
  return block || reserve_scopes == 0 ? block : reserves.recovery.take(bytes);
}

void* allocate(std::size_t bytes, std::align_val_t alignment) noexcept {
  void* block = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof block);
  if (vetoed() || posix_memalign(&block, boundary, bytes) != 0) return nullptr;
  return unless_too_large(block, bytes);
}

void* or_throw(void* block) { return block ? block : throw std::bad_alloc(); }

void deallocate(void* block) noexcept {
  if (reserves.recovery.owns(block)) [[unlikely]]
    return reserves.recovery.give_back(block);
  if (reserves.incoming.owns(block)) [[unlikely]]
    return reserves.incoming.give_back(block);
  std::free(block);
}

}  // namespace

ReserveScope::ReserveScope() { ++reserve_scopes; }
ReserveScope::~ReserveScope() { --reserve_scopes; }

bool set_reserve_aside(std::size_t bytes) {
  return reserves.recovery.set_aside(bytes) && reserves.incoming.set_aside(incoming_reserve_bytes);
}

void* allocate_for_arrival(std::size_t bytes) noexcept {
  void* block = allocate(bytes);
  return block ? block : reserves.incoming.take(bytes);
}

}  // namespace bulkhead

// Every form is replaced: a sanitizer's or a program's own would not forward to ours.
// NOLINTBEGIN(readability-named-parameter)
using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;
void* operator new(std::size_t n) { return bulkhead::or_throw(bulkhead::allocate(n)); }
void* operator new[](std::size_t n) { return operator new(n); }
void* operator new(std::size_t n, NoThrow) noexcept { return bulkhead::allocate(n); }
void* operator new[](std::size_t n, NoThrow) noexcept { return bulkhead::allocate(n); }
void* operator new(std::size_t n, Alignment a) {
  return bulkhead::or_throw(bulkhead::allocate(n, a));
}
void* operator new[](std::size_t n, Alignment a) { return operator new(n, a); }
void* operator new(std::size_t n, Alignment a, NoThrow) noexcept {
  return bulkhead::allocate(n, a);
}
void* operator new[](std::size_t n, Alignment a, NoThrow) noexcept {
  return bulkhead::allocate(n, a);
}
void operator delete(void* p) noexcept { bulkhead::deallocate(p); }
void operator delete[](void* p) noexcept { bulkhead::deallocate(p); }
void operator delete(void* p, std::size_t) noexcept { bulkhead::deallocate(p); }
void operator delete[](void* p, std::size_t) noexcept { bulkhead::deallocate(p); }
void operator delete(void* p, NoThrow) noexcept { bulkhead::deallocate(p); }
void operator delete[](void* p, NoThrow) noexcept { bulkhead::deallocate(p); }
void operator delete(void* p, Alignment) noexcept { bulkhead::deallocate(p); }
void operator delete[](void* p, Alignment) noexcept { bulkhead::deallocate(p); }
void operator delete(void* p, std::size_t, Alignment) noexcept { bulkhead::deallocate(p); }
void operator delete[](void* p, std::size_t, Alignment) noexcept { bulkhead::deallocate(p); }
// NOLINTEND(readability-named-parameter)

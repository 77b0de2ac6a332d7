// A stand-in for libcuda.so.1, for machines with no GPU. Its device memory faults when the CPU
// touches it, and each stream copies on a thread of its own, at an uneven pace. What NVIDIA's
// documentation leaves undefined or forbids ends the process, so that no caller can ignore it.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace stand_in {

using Address = unsigned long long;
using Lock = std::unique_lock<std::mutex>;

enum Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_device = 101,
  invalid_handle = 400,
  not_ready = 600,
  illegal_address = 700,
};

struct Context;

struct Allocation {
  enum Kind { device, pool, mapped, managed, pinned };

  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  Kind kind = device;
  Context* context = nullptr;
  Address address = 0;
  std::size_t bytes = 0;
  std::byte* storage = nullptr;  // Where the streams find it.
  std::uint64_t id = 0;
  int file = -1;
  int copies_pending = 0;  // In the streams that have been made by cuStreamCreate.
  int opens = 0;           // Of a mapping.
  std::string source;      // Its IPC handle.
};

struct Stream {
  struct Work {
    std::function<void()> run;
    std::vector<std::pair<Stream*, std::uint64_t>> after;
    std::vector<std::shared_ptr<Allocation>> touched;
  };

  Context* context = nullptr;
  bool follows_default = false;
  bool is_destroyed = false;
  std::deque<Work> queue;
  std::condition_variable changed;
  std::uint64_t queued = 0;
  std::uint64_t done = 0;
  bool has_thread = false;
};

struct Event {
  Stream* stream = nullptr;
  std::uint64_t position = 0;
};

struct Context {
  int device = 0;
  int retains = 0;
  bool is_active = false;
  int sticky_error = success;
  Stream default_stream;
  std::set<Stream*> streams;
  std::set<Event*> events;
};

struct PlannedFailure {
  int calls_to_pass = 0;
  int result = success;
};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_initialized = false;
  Context contexts[2];
  std::map<Address, std::shared_ptr<Allocation>> allocations;
  std::uint64_t allocations_made = 0;
  std::map<std::string, PlannedFailure> failures;
  std::map<std::string, long> calls;
  std::deque<Stream> all_streams;  // Never freed, since work may refer to one that is destroyed.
};
State& state();

[[noreturn]] void forbid(const char* call, const char* what);

// Holds the lock during one call of the API, and makes the checks that all have.
class Call {
 public:
  enum Needs { nothing, driver, context };
  Call(const char* name, Needs needs);

  Context& current() const { return *current_; }
  Stream& stream(void* handle) const;

  const char* const name;
  Lock lock;
  int error = success;  // If set, the call returns it at once.

 private:
  Context* current_ = nullptr;
};

#define BEGIN_CALL(needs)                               \
  stand_in::Call call(__func__, stand_in::Call::needs); \
  if (call.error) return call.error

// Null for pageable memory.
std::shared_ptr<Allocation> allocation_at(Address address);
// Gives the work's position in the stream.
std::uint64_t enqueue(Stream& stream, Stream::Work work);
void await(Call& call, Stream& stream, std::uint64_t position);
void await_context(Call& call, Context& context);

extern thread_local bool is_in_host_function;

}  // namespace stand_in

// All that the library asks of a GPU's driver. cuda.cpp implements it, and another maker's could.
// Nothing here throws. Any thread may call it, and failures have the codes of errors.hpp.
#pragma once

#include <array>
#include <memory>

#include "core/base/status.hpp"

namespace bulkhead::gpu {

enum class Memory : std::uint8_t { pageable, pinned, managed, device };
inline bool is_on_gpu(Memory memory) { return memory >= Memory::managed; }

// The driver's handles.
using Context = struct OpaqueContext*;
using Event = struct OpaqueEvent*;

// Copies in one stream run in order, after the work that the program has already put in its
// default stream.
enum class Stream : std::uint8_t { download, upload };

// `rows` runs of `width` bytes, with any kind of memory on either side.
struct Copy {
  std::byte* to;
  const std::byte* from;
  Count width;
  Count rows = 1;
  Count to_stride = 0;
  Count from_stride = 0;
};

// An allocation that other processes of the machine can map. It is sent as plain bytes.
struct SharedAllocation {
  std::uint64_t id = 0;  // Never reused in its process.
  std::uint64_t address = 0;
  Count bytes = 0;
  std::array<std::byte, 64> handle{};
};

// The library's streams and events in one context of the program's. Only `exists`, `free_pinned`
// and `unmap` may run beside another call.
class Device {
 public:
  virtual ~Device() = default;  // Waits for its copies.

  // False once the program has destroyed the context, and with it all that was made here.
  virtual bool exists() = 0;
  // Whether all work in the program's default stream is certainly done.
  virtual bool default_stream_is_idle() = 0;

  virtual Status copy(Stream stream, const Copy& copy) = 0;
  // Marks the stream's present end. After a failure, no earlier copy is still running.
  virtual Result<Event> record(Stream stream) = 0;
  // Once this gives true or fails, the copies before the event are over, and it must not be used.
  virtual Result<bool> has_passed(Event event) = 0;
  // Has a thread of the driver's call `wake` at the stream's present end, unless a copy fails.
  virtual void notify(Stream stream, void (*wake)(void*)) = 0;
  virtual void synchronize() = 0;

  virtual Result<std::byte*> allocate_pinned(Count bytes) = 0;
  // False if the allocation that holds `address` is of a kind that cannot be shared.
  virtual bool share(const std::byte* address, SharedAllocation& shared) = 0;
  // Null if this device cannot reach it. A mapping keeps the memory, even if its owner dies.
  virtual std::byte* map(const SharedAllocation& shared) = 0;
  // These two may wait for the program's kernels.
  virtual void free_pinned(std::byte* memory) = 0;
  virtual void unmap(std::byte* mapping) = 0;
};

class Driver {
 public:
  virtual Memory memory_at(const void* address) = 0;
  // Whether all of the range is in one pinned allocation, which a device copies without the CPU.
  virtual bool is_pinned(const void* address, Count bytes) = 0;
  // The context that owns the memory. For pageable memory, any that the program has, or null.
  virtual Result<Context> context_for(const void* address) = 0;
  virtual Result<std::unique_ptr<Device>> open(Context context) = 0;
  // For one of the driver's own error numbers. May be null.
  virtual const char* error_name(int number) = 0;

 protected:
  ~Driver() = default;
};

}  // namespace bulkhead::gpu

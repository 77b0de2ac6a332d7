// The stand-in's allocations. Device memory is a file that is mapped where only the streams look,
// and a range of addresses with no access.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "state.hpp"

namespace stand_in {
namespace {

// As the real driver does, it keeps other memory out of the neighbourhood.
constexpr std::size_t granule = 64 << 10;
std::size_t reserved_for(std::size_t bytes) { return (bytes + granule - 1) / granule * granule; }

struct IpcHandle {
  pid_t process;
  int file;
  ino_t inode;
  std::size_t bytes;
  char unused[40];
};
static_assert(sizeof(IpcHandle) == 64);

std::byte* reserve(std::size_t bytes, int access) {
  const std::size_t size = reserved_for(bytes);
  void* mapped = mmap(nullptr, size + granule, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  const std::size_t before = -reinterpret_cast<Address>(start) % granule;
  if (before > 0) munmap(start, before);
  munmap(start + before + size, granule - before);
  return start + before;
}

// Takes over `file`, which is -1 for memory that the CPU can touch.
Allocation* add(Context& context, Allocation::Kind kind, std::size_t bytes, int file) {
  auto made = std::make_shared<Allocation>();
  made->file = file;
  made->bytes = bytes;
  made->storage = reserve(bytes, file < 0 ? PROT_READ | PROT_WRITE : PROT_NONE);
  made->address = reinterpret_cast<Address>(made->storage);
  if (!made->storage) return nullptr;
  if (file >= 0) {
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    made->storage = mapped == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapped);
    if (!made->storage) return nullptr;
  }
  made->kind = kind;
  made->context = &context;
  made->id = ++state().allocations_made;
  return (state().allocations[made->address] = std::move(made)).get();
}

int allocate(const Call& call, Allocation::Kind kind, std::size_t bytes, Address* address) {
  if (bytes == 0) return invalid_value;
  int file = -1;
  if (kind == Allocation::device || kind == Allocation::pool) {
    file = memfd_create("device memory", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, static_cast<off_t>(bytes)) != 0) return out_of_memory;
  }
  const Allocation* made = add(call.current(), kind, bytes, file);
  if (made) *address = made->address;
  return made ? success : out_of_memory;
}

int release(Call& call, Address address, std::initializer_list<Allocation::Kind> kinds) {
  const std::shared_ptr<Allocation> allocation = allocation_at(address);
  if (!allocation || allocation->address != address ||
      std::ranges::find(kinds, allocation->kind) == kinds.end()) {
    forbid(call.name, "of an address that its allocator did not give");
  }
  if (allocation->copies_pending > 0) forbid(call.name, "of memory that a copy has yet to touch");
  if (--allocation->opens > 0) return success;
  await_context(call, call.current());
  state().allocations.erase(address);
  return success;
}

}  // namespace

Allocation::~Allocation() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (address != 0) munmap(reinterpret_cast<void*>(address), reserved_for(bytes));
  if (file < 0) return;
  if (storage) munmap(storage, bytes);
  close(file);
}

std::shared_ptr<Allocation> allocation_at(Address address) {
  const auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return nullptr;
  const std::shared_ptr<Allocation>& found = std::prev(after)->second;
  return address < found->address + found->bytes ? found : nullptr;
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  BEGIN_CALL(context);
  return allocate(call, Allocation::device, bytes, address);
}

int cuMemAllocAsync(Address* address, std::size_t bytes, void* /*stream*/) {
  BEGIN_CALL(context);
  return allocate(call, Allocation::pool, bytes, address);
}

int cuMemAllocManaged(Address* address, std::size_t bytes, unsigned /*flags*/) {
  BEGIN_CALL(context);
  return allocate(call, Allocation::managed, bytes, address);
}

int cuMemHostAlloc(Address* address, std::size_t bytes, unsigned /*flags*/) {
  BEGIN_CALL(context);
  return allocate(call, Allocation::pinned, bytes, address);
}

int cuMemFree_v2(Address address) {
  BEGIN_CALL(context);
  return release(call, address, {Allocation::device, Allocation::pool, Allocation::managed});
}

int cuMemFreeHost(Address address) {
  BEGIN_CALL(context);
  return release(call, address, {Allocation::pinned});
}

int cuMemGetAddressRange_v2(Address* base, std::size_t* bytes, Address address) {
  BEGIN_CALL(context);
  const std::shared_ptr<Allocation> allocation = allocation_at(address);
  if (!allocation) return invalid_value;
  *base = allocation->address;
  *bytes = allocation->bytes;
  return success;
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  BEGIN_CALL(driver);
  const std::shared_ptr<Allocation> found = allocation_at(address);
  for (unsigned i = 0; i < count; ++i) {
    const auto give = [&](auto value) { std::memcpy(values[i], &value, sizeof value); };
    switch (attributes[i]) {
      case 1:
        give(found && found->kind != Allocation::pool ? reinterpret_cast<Address>(found->context)
                                                      : 0);
        break;
      case 2:
        give(!found ? 0U : found->kind == Allocation::pinned ? 1U : 2U);
        break;
      case 7:
        give(found ? found->id : std::uint64_t{0});
        break;
      case 8:
        give(unsigned{found && found->kind == Allocation::managed});
        break;
      case 9:
        give(found ? found->context->device : -2);
        break;
      default:
        forbid(call.name, "for an attribute that only the real driver has");
    }
  }
  return success;
}

int cuIpcGetMemHandle(IpcHandle* handle, Address address) {
  BEGIN_CALL(context);
  const std::shared_ptr<Allocation> allocation = allocation_at(address);
  if (!allocation || allocation->kind != Allocation::device) return invalid_value;
  if (allocation->address != address) forbid(call.name, "for the middle of an allocation");
  struct stat file {};
  fstat(allocation->file, &file);
  *handle = {getpid(), allocation->file, file.st_ino, allocation->bytes, {}};
  return success;
}

int cuIpcOpenMemHandle_v2(Address* address, IpcHandle handle, unsigned flags) {
  BEGIN_CALL(context);
  if (handle.process == getpid()) forbid(call.name, "in the process that made the handle");
  if (flags != 1) return invalid_value;
  const std::string source(reinterpret_cast<const char*>(&handle), sizeof handle);
  Allocation* mapping = nullptr;
  for (const auto& [start, known] : state().allocations) {
    if (known->source == source && known->context == &call.current() && known->opens > 0) {
      mapping = known.get();
    }
  }
  if (!mapping) {
    const std::string path =
        "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || file.st_ino != handle.inode) return invalid_handle;
    const int opened = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (opened < 0) return invalid_handle;
    mapping = add(call.current(), Allocation::mapped, handle.bytes, opened);
    if (!mapping) return out_of_memory;
    mapping->source = source;
  }
  ++mapping->opens;
  *address = mapping->address;
  return success;
}

int cuIpcCloseMemHandle(Address address) {
  BEGIN_CALL(context);
  return release(call, address, {Allocation::mapped});
}

// The bytes that the process holds: of neighbours' allocations, or of pinned memory.
std::size_t stand_in_bytes(int pinned) {
  const Lock lock(state().mutex);
  std::size_t bytes = 0;
  for (const auto& [address, allocation] : state().allocations) {
    if (allocation->kind == (pinned ? Allocation::pinned : Allocation::mapped)) {
      bytes += allocation->bytes;
    }
  }
  return bytes;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

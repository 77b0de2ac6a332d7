#include "core/base/headroom.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include "core/base/descriptor.hpp"

namespace bulkhead {

namespace {

bool can_open(int count) {
  if (count == 0) return true;
  const Descriptor held(eventfd(0, EFD_CLOEXEC));
  return held && can_open(count - 1);
}

}  // namespace

bool can_open_descriptors(int count) {
  const StandardStreamsGuard guard;
  return can_open(count);
}

Status check_headroom(const char* user, int descriptors, std::size_t bytes) {
  if (!can_open_descriptors(descriptors)) {
    return fail(MPI_ERR_NO_MEM, "%s needs %d free file descriptors; raise ulimit -n", user,
                descriptors);
  }
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED)
    return fail(MPI_ERR_NO_MEM, "%s needs %zu MiB of free memory", user, bytes >> 20);
  munmap(room, bytes);
  return {};
}

}  // namespace bulkhead

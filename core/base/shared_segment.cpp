#include "core/base/shared_segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>

#include "core/base/descriptor.hpp"

namespace bulkhead {
namespace {

Status segment_failure(const char* action, std::uint64_t bytes) {
  return fail(class_of_errno(), "cannot %s %" PRIu64 " KiB of shared memory: %s", action,
              (bytes + 1023) / 1024, std::strerror(errno));
}

}  // namespace

SharedSegment::SharedSegment(SharedSegment&& other) noexcept { *this = std::move(other); }

SharedSegment& SharedSegment::operator=(SharedSegment&& other) noexcept {
  std::swap(base_, other.base_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(fetched_, other.fetched_);
  std::swap(ticket_, other.ticket_);
  return *this;
}

SharedSegment::~SharedSegment() {
  close_descriptor();
  if (base_) munmap(base_, ticket_.bytes);
}

Result<SharedSegment> SharedSegment::create(std::size_t bytes, Mapping mapping) {
  SharedSegment segment;
  Ticket& ticket = segment.ticket_;
  ticket.bytes = std::max<std::size_t>(bytes, 1);

  // Passing this limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && ticket.bytes > limit.rlim_cur) {
    return fail(
        MPI_ERR_NO_MEM,
        "%zu KiB of shared memory is more than the file size limit; raise it with ulimit -f",
        bytes / 1024);
  }
  segment.descriptor_ = open_descriptor([] { return memfd_create("bulkhead", MFD_CLOEXEC); });
  if (segment.descriptor_ < 0 ||
      ftruncate(segment.descriptor_, static_cast<off_t>(ticket.bytes)) != 0) {
    return segment_failure("make", bytes);
  }
  if (mapping == Mapping::whole) BULKHEAD_TRY(segment.map());
  return segment;
}

Result<SharedSegment> SharedSegment::open(const Ticket& ticket, Nanoseconds patience,
                                          Mapping mapping) {
  SharedSegment segment;
  segment.ticket_.bytes = ticket.bytes;
  segment.fetched_ = Descriptor(fetch_descriptor(ticket.file, patience));
  segment.descriptor_ = segment.fetched_.get();
  if (segment.descriptor_ < 0) {
    if (errno != ETIMEDOUT) return segment_failure("get a peer's", ticket.bytes);
    return fail(MPI_ERR_PENDING, "a peer does not hand over its shared memory. Is it stopped?");
  }
  if (lseek(segment.descriptor_, 0, SEEK_END) != static_cast<off_t>(ticket.bytes)) {
    return fail(MPI_ERR_OTHER, "a peer's shared memory does not have the size that it announced");
  }
  if (mapping == Mapping::whole) BULKHEAD_TRY(segment.map());
  return segment;
}

Status SharedSegment::offer() {
  auto offered = offer_descriptor(descriptor_);
  ticket_.file = *offered;
  return offered.status();
}

Status SharedSegment::map() {
  void* mapped = mmap(nullptr, ticket_.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (mapped == MAP_FAILED) return segment_failure("map", ticket_.bytes);
  base_ = static_cast<std::byte*>(mapped);
  return {};
}

Status SharedSegment::back(std::size_t offset, std::size_t bytes) const {
  while (bytes > 0 &&
         fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0) {
    if (errno != EINTR) return segment_failure("reserve", bytes);
  }
  return {};
}

void SharedSegment::exclude_from_core_files() const {
  madvise(base_, ticket_.bytes, MADV_DONTDUMP);
}

void SharedSegment::withdraw() {
  if (descriptor_ >= 0 && ticket_.file) withdraw_descriptor(descriptor_);
}

void SharedSegment::close_descriptor() {
  if (descriptor_ < 0) return;
  withdraw();
  if (!fetched_) close(descriptor_);
  fetched_.close();
  descriptor_ = -1;
}

}  // namespace bulkhead

// Memory shared between processes of one machine. It has no name in any file system, so nothing
// is left behind.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/descriptor_passing.hpp"

namespace bulkhead {

class SharedSegment {
 public:
  // What another process needs to map the segment, while its maker lives and has not called
  // `close_descriptor`.
  struct Ticket {
    DescriptorTicket file;  // Empty until the segment has been offered.
    std::uint64_t bytes = 0;
  };

  enum class Mapping : std::uint8_t { whole, none };

  SharedSegment() = default;
  SharedSegment(SharedSegment&& other) noexcept;
  SharedSegment& operator=(SharedSegment&& other) noexcept;
  ~SharedSegment();

  // Zeroed and page-aligned. Call `back` on a range before anyone touches it.
  static Result<SharedSegment> create(std::size_t bytes, Mapping mapping = Mapping::whole);
  // Asks the maker for it. MPI_ERR_PENDING if that has not answered in time.
  static Result<SharedSegment> open(const Ticket& ticket, Nanoseconds patience,
                                    Mapping mapping = Mapping::whole);

  // Makes the ticket valid.
  Status offer();
  // Makes it invalid for good.
  void withdraw();

  // Puts real pages behind a range, so that exhaustion is an error here and not SIGBUS later.
  Status back(std::size_t offset, std::size_t bytes) const;
  // Keeps the mapping. Neither `back` nor the ticket works afterwards.
  void close_descriptor();
  // Dumping a mostly unbacked segment would back all of it.
  void exclude_from_core_files() const;

  std::byte* base() const { return base_; }
  int descriptor() const { return descriptor_; }
  const Ticket& ticket() const { return ticket_; }

 private:
  Status map();

  std::byte* base_ = nullptr;
  int descriptor_ = -1;
  Descriptor
      fetched_;  // Owns `descriptor_` for a peer's segment, which a forked child must not pin.
  Ticket ticket_;
};

}  // namespace bulkhead

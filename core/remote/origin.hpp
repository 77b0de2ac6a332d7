// The origin's side of an access: picks the way to the target, and starts the access on it.
#pragma once

#include "core/remote/exposed_memory.hpp"
#include "core/remote/flushes.hpp"
#include "core/remote/imports.hpp"

namespace bulkhead::remote {

class Origin {
 public:
  Origin(const Members& members, const ExposedMemory& exposed, Imports& imports, Channels& channels,
         Flushes& flushes)
      : members_(members),
        exposed_(exposed),
        imports_(imports),
        channels_(channels),
        flushes_(flushes) {}

  // The caller has checked the range of mapped memory; a target checks its own. The buffers are
  // in use until `done` completes, or with no `done` until a flush. `done` is begun only on
  // success. May throw.
  Status start(int rank, const Access& access, Request* done = nullptr);
  // The same, but returns once the buffers are free and the result has come.
  Status perform(int rank, const Access& access);

  // From here on no access by RDMA overtakes a message to the same target, nor a message one by
  // RDMA. A put of one element is a message, which wakes whoever waits for it.
  void keep_order() { keeps_order_ = true; }

 private:
  bool order_allows_rdma(int rank, const Access& access);
  std::optional<std::byte*> mapped_base(int rank, const Access& access);
  Status perform_through_host(int rank, const Access& access);
  Status apply_to_own_memory(const Access& access);
  void start_on_channel(int rank, const Access& access, Request* done);

  const Members& members_;
  const ExposedMemory& exposed_;
  Imports& imports_;
  Channels& channels_;
  Flushes& flushes_;
  bool keeps_order_ = false;
};

}  // namespace bulkhead::remote

// Buffered sends. An attached buffer sets how many bytes may wait; the bytes themselves are on the
// heap, so fragmentation never refuses a message that the standard's model would take.
#pragma once

#include "core/p2p/send.hpp"
#include "core/staging/host_copy.hpp"

namespace bulkhead {

// A message in the buffer, or a flush that waits for those before it.
struct BufferEntry : Listed<BufferEntry> {
  Request* flush = nullptr;
};

class SendBuffer : public Counted {
 public:
  SendBuffer(void* address, Count size) : address(address), size(size) {}

  bool has_room(Count bytes) const {
    return address == MPI_BUFFER_AUTOMATIC || bytes <= size - used;
  }
  void complete_flushes() {
    while (!entries.empty() && entries.front().flush) entries.pop_front().flush->complete();
  }

  void* const address;
  const Count size;
  Count used = 0;
  BorrowedList<BufferEntry> entries;
};

// Copies the data and returns; the copy counts against the buffer that applies to `to.comm`.
Status buffered_send(Data data, const Address& to);

// The request of a buffered send. It is complete at once, and can still be cancelled.
class BufferedRequest : public Request, RequestListener {
 public:
  Status post(const Data& data, const Address& to);
  Status cancel() override;
  Status query() override;

 private:
  void on_complete(Request& message) override;

  const Ref<Send> uncopied_ = make<Send>();  // For a message that can leave at once.
  Ref<Send> message_;
};

// A send of a private copy of the data.
class CopiedSend : public Send {
 public:
  explicit CopiedSend(Count bytes) : copy_(new std::byte[bytes]), bytes_(bytes) {}
  // A failure to copy also shows at the completion of the send, and of its receive.
  Status copy(const Data& data) {
    return copied_ = copy_any_memory(data, Data::raw(copy_.get(), bytes_), bytes_);
  }
  void post_copy(const Address& to) {
    if (!copied_.ok()) return post_gpu_failure(copied_, bytes_, to);
    post(Data::raw(copy_.get(), bytes_), to);
  }
  Count bytes() const { return bytes_; }
  void drop_copy() { copy_.reset(); }

 private:
  std::unique_ptr<std::byte[]> copy_;
  Count bytes_;
  Status copied_;
};

}  // namespace bulkhead

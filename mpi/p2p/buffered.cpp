#include "mpi/p2p/buffered.hpp"

#include "core/engine/wait.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/p2p/failures.hpp"
#include "mpi/p2p/globals.hpp"
#include "mpi/session/session.hpp"

namespace bulkhead {
namespace {

struct AttachedBuffer : Attachment {
  static constexpr CommunicatorSlot slot = CommunicatorSlot::send_buffer;
  Ref<SendBuffer> buffer;
};

// Nobody can be told of its failure, as with any send that has already returned.
class BufferedSend final : public CopiedSend, public BufferEntry, RequestListener {
 public:
  BufferedSend(Count bytes, SendBuffer& buffer) : CopiedSend(bytes), buffer_(retain(buffer)) {}

  Status copy_and_post(const Data& data, const Address& to) {
    const Status copied = copy(data);
    listener = this;
    buffer_->used += bytes();
    buffer_->entries.push_back(*this);
    post_copy(to);
    return copied;
  }

  RequestListener* canceller = nullptr;

 private:
  void on_complete(Request& /*request*/) override {
    if (canceller) std::exchange(canceller, nullptr)->on_complete(*this);
    if (!BufferEntry::linked()) return;
    drop_copy();
    buffer_->used -= bytes();
    BufferEntry::unlink();
    buffer_->complete_flushes();
  }

  Ref<SendBuffer> buffer_;
};

struct BufferFlush final : Request, BufferEntry {
  BufferFlush(SendBuffer* buffer, ErrorScope* owner) : buffer(buffer) {
    scope = retain(owner);
    flush = this;
    begin();
    if (!buffer) {
      complete();
      return;
    }
    buffer->entries.push_back(*this);
    buffer->complete_flushes();
  }

  // While a flush is in flight, the first entry is a send, which keeps the buffer alive.
  Peer* needed() const override {
    return static_cast<const BufferedSend&>(buffer->entries.front()).needed();
  }

  SendBuffer* const buffer;
};

SendBuffer* buffer_in(const Attachment* attachment) {
  return attachment ? static_cast<const AttachedBuffer*>(attachment)->buffer.get() : nullptr;
}
SendBuffer* buffer_of(const Communicator& comm) {
  return buffer_in(comm.attachment<AttachedBuffer>());
}
SendBuffer* buffer_of(const Session& session) { return buffer_in(session.send_buffer.get()); }

Ref<SendBuffer>& place_in(Communicator& comm) {
  auto* attached = comm.attachment<AttachedBuffer>();
  return (attached ? *attached : comm.attach(std::make_unique<AttachedBuffer>())).buffer;
}
Ref<SendBuffer>& place_in(Session& session) {
  if (!session.send_buffer) session.send_buffer = std::make_unique<AttachedBuffer>();
  return static_cast<AttachedBuffer&>(*session.send_buffer).buffer;
}

SendBuffer* buffer_for(const Communicator& comm) {
  if (SendBuffer* own = buffer_of(comm)) return own;
  const auto* session = static_cast<const Session*>(comm.group().session.get());
  SendBuffer* shared = session ? buffer_of(*session) : nullptr;
  return shared ? shared : p2p_globals.process_buffer.get();
}

Status attach_to(Ref<SendBuffer>& place, void* address, Count size) {
  if (address == MPI_BUFFER_AUTOMATIC) size = 0;
  BULKHEAD_TRY(check_not_negative(size, "size", MPI_ERR_ARG));
  if (!address && size > 0) return fail(MPI_ERR_BUFFER, "buffer is a null pointer");
  if (place) return fail(MPI_ERR_BUFFER, "a buffer is already attached; detach it first");
  place = make<SendBuffer>(address, size);
  return {};
}

Status flush_buffer(SendBuffer* buffer) {
  const BufferFlush flush(buffer, nullptr);
  wait_until([&] { return !flush.in_flight(); }, {}, [&] { return flush.needed(); });
  return {};
}

Status start_flush(SendBuffer* buffer, ErrorScope* owner, Ref<Request>& request) {
  request = make<BufferFlush>(buffer, owner);
  return {};
}

Status detach_from(Ref<SendBuffer>& place, void*& address, Count& size) {
  const Ref<SendBuffer> buffer = std::exchange(place, nullptr);
  address = buffer ? buffer->address : nullptr;
  size = buffer ? buffer->size : 0;
  return flush_buffer(buffer.get());
}

Result<Ref<SendBuffer>> buffer_with_room(const Communicator& comm, Count bytes) {
  Ref<SendBuffer> buffer = retain(buffer_for(comm));
  if (!buffer) return fail(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
  while (!buffer->has_room(bytes)) {
    if (progress()) continue;
    return fail(MPI_ERR_BUFFER, "the message has %ld bytes, but %ld of the buffer's %ld are free",
                bytes, buffer->size - buffer->used, buffer->size);
  }
  return buffer;
}

}  // namespace

Status buffered_send(Data data, const Address& to) {
  if (to.rank == MPI_PROC_NULL) return {};
  Result<Ref<SendBuffer>> buffer = buffer_with_room(to.comm, data.bytes);
  if (!buffer || try_send(data, to)) return buffer.status();
  return make<BufferedSend>(data.bytes, **buffer)->copy_and_post(data, to);
}

Status BufferedRequest::post(const Data& data, const Address& to) {
  scope = retain(to.comm);
  if (is_bound_to_fail(to) || to.rank == MPI_PROC_NULL) {
    message_ = uncopied_;
    message_->post(data, to);
    complete_at_once();
    completion = message_->completion;
    return {};
  }
  Result<Ref<SendBuffer>> buffer = buffer_with_room(to.comm, data.bytes);
  BULKHEAD_TRY(buffer.status());
  if (uncopied_->try_post(data, to, false)) {
    message_ = uncopied_;
  } else {
    const auto copied = make<BufferedSend>(data.bytes, **buffer);
    BULKHEAD_TRY(copied->copy_and_post(data, to));
    message_ = copied;
  }
  complete_at_once();
  return {};
}

Status BufferedRequest::cancel() {
  if (in_flight()) return {};
  BULKHEAD_TRY(message_->cancel());
  completion.cancelled = message_->completion.cancelled;
  if (!message_->is_being_cancelled()) return {};
  begin();
  (message_.get() == uncopied_.get() ? message_->listener
                                     : static_cast<BufferedSend&>(*message_).canceller) = this;
  return {};
}

void BufferedRequest::on_complete(Request& message) {
  uncopied_->listener = nullptr;
  completion.cancelled = message.completion.cancelled;
  complete();
}

Status BufferedRequest::query() {
  if (completion.error == MPI_SUCCESS) return {};
  const Status status = message_->query();
  completion.error = status.code;
  return status;
}

namespace api {

Status buffer_attach(void* buffer, Count size) {
  return attach_to(p2p_globals.process_buffer, buffer, size);
}
Status buffer_detach(void*& buffer_addr, Count& size) {
  return detach_from(p2p_globals.process_buffer, buffer_addr, size);
}
Status buffer_flush() { return flush_buffer(p2p_globals.process_buffer.get()); }
Status buffer_iflush(Ref<Request>& request) {
  return start_flush(p2p_globals.process_buffer.get(), nullptr, request);
}

Status comm_attach_buffer(Communicator& comm, void* buffer, Count size) {
  return attach_to(place_in(comm), buffer, size);
}
Status comm_detach_buffer(Communicator& comm, void*& buffer_addr, Count& size) {
  return detach_from(place_in(comm), buffer_addr, size);
}
Status comm_flush_buffer(Communicator& comm) { return flush_buffer(buffer_of(comm)); }
Status comm_iflush_buffer(Communicator& comm, Ref<Request>& request) {
  return start_flush(buffer_of(comm), &comm, request);
}

Status session_attach_buffer(Session& session, void* buffer, Count size) {
  return attach_to(place_in(session), buffer, size);
}
Status session_detach_buffer(Session& session, void*& buffer_addr, Count& size) {
  return detach_from(place_in(session), buffer_addr, size);
}
Status session_flush_buffer(Session& session) { return flush_buffer(buffer_of(session)); }
Status session_iflush_buffer(Session& session, Ref<Request>& request) {
  return start_flush(buffer_of(session), &session, request);
}

}  // namespace api
}  // namespace bulkhead

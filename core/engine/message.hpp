// Point-to-point messages. Arguments have been checked. Nothing here throws, but for `new`.
#pragma once

#include "core/engine/communicator.hpp"
#include "core/engine/request.hpp"
#include "core/engine/transport.hpp"

namespace bulkhead {

// `rank` may be MPI_PROC_NULL; for a receive, also MPI_ANY_SOURCE, and `tag` MPI_ANY_TAG.
// Tags are from 0 to INT_MAX.
struct Address {
  Communicator& comm;
  int rank;
  int tag;
  Channel channel = Channel::user;
};

enum class SendMode : std::uint8_t { standard, synchronous };

struct Arrival;
struct InFlightRole;
struct PostedRole;

// What a send and a receive have in common. One can be posted again once it has completed.
class Transfer : public Request, public Outgoing, public Loan, public Listed<InFlightRole> {
 public:
  // Ends it with this class as soon as nobody uses the buffer; usually at once.
  void abort(int code);

  Status query() override;
  Peer* awaited() const override { return peer_; }
  Communicator& comm() const { return static_cast<Communicator&>(*scope); }
  Channel channel() const { return channel_; }

  static void* operator new(std::size_t size);
  static void operator delete(void* block, std::size_t size);

 protected:
  friend class Protocol;

  // False if it has already completed.
  bool open(Data data, const Address& address);
  void finish(int code);
  void give_back() override;
  void on_link_closed() override {}
  virtual void leave_queues() {}

  Data data_;
  Ref<Datatype> layout_;
  Peer* peer_ = nullptr;
  Count moved_ = 0;
  Count wanted_ = 0;
  std::uint64_t id_ = 0;
  std::uint64_t remote_id_ = 0;
  int tag_ = 0;
  int verdict_ = MPI_SUCCESS;
  Channel channel_ = Channel::user;
  bool ending_ = false;
  bool is_send_ = false;
};

class Send : public Transfer {
 public:
  // Failures, shortage included, show at completion.
  void post(Data data, const Address& to, SendMode mode = SendMode::standard,
            bool may_hold = false);
  Status cancel() override;

 private:
  friend class Protocol;
  enum class Step : std::uint8_t { envelope, offered, retracting, retracted, body };

  bool emit(Link& link) override;
  bool emit_envelope(Link& link);
  bool emit_body(Link& link);

  Step step_ = Step::envelope;
  SendMode mode_ = SendMode::standard;
  bool may_hold_ = false;
};

class Receive : public Transfer, public Listed<PostedRole> {
 public:
  // Failures show at completion.
  void post(Data data, const Address& from);
  // Receives a message that `take_message` found.
  void post(Data data, Communicator& comm, Arrival* message);
  Status cancel() override;
  Status interruption() override;

 protected:
  // Gets the pieces in order. All but the last are a multiple of 64 bytes, at an address that is
  // a multiple of 16. An override (which must also set `consumes_`) can reduce without a copy.
  virtual void store(Count offset, std::span<const std::byte> piece) {
    data_.write(offset, static_cast<Count>(piece.size()), piece.data());
  }
  bool consumes_ = false;

 private:
  friend class Protocol;
  friend struct Mailbox;

  bool emit(Link& link) override;
  void leave_queues() override;

  std::uint64_t order_ = 0;
  int source_ = 0;
};

// Sends a small message without a request, if that can be done this instant.
bool try_send(Data data, const Address& to, bool may_hold = false);

Status send(Data data, const Address& to, SendMode mode = SendMode::standard);
Status receive(Data data, const Address& from, Completion& completion);

// Neither makes progress. `found` is set, and the envelope given, if a message has arrived.
Status probe(const Address& from, bool& found, Completion& envelope);
// Takes the message out of matching. It is the caller's until `Receive::post` or `discard_message`.
// Null with `found` set stands for MPI_PROC_NULL.
Status take_message(const Address& from, bool& found, Completion& envelope, Arrival*& message);
void discard_message(Arrival* message);

// For MPI_T.
struct MessageCounters {
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t posted_receives = 0;
  std::uint64_t unexpected_messages = 0;
};
extern constinit MessageCounters message_counters;

}  // namespace bulkhead

#pragma once

#include "core/p2p/protocol.hpp"
#include "core/p2p/transfer.hpp"

namespace bulkhead {

struct PostedRole;
struct UnexpectedMessage;

Status receive(const Data& data, const Address& from, Completion& completion);

// Neither makes progress. `found` is set, and the envelope given, if a message has arrived.
Status probe(const Address& from, bool& found, Completion& envelope);
// Takes the message out of matching. It is the caller's until `Receive::post` or `discard_message`.
// Null with `found` set stands for MPI_PROC_NULL.
Status take_message(const Address& from, bool& found, Completion& envelope,
                    UnexpectedMessage*& message);
void discard_message(UnexpectedMessage* message);

class Receive : public Transfer, public Listed<PostedRole> {
 public:
  Receive() { is_send_ = false; }
  // Failures show at completion.
  void post(const Data& data, const Address& from);
  // Receives a message that `take_message` found.
  void post(const Data& data, Communicator& comm, UnexpectedMessage* message);
  Status cancel() override;
  // Waits as a blocking receive does: a wildcard ends with FAILED where it would be PENDING.
  void await();
  Peer* needed() const override;
  Status interruption() override;
  Status query() override;

  // For `deliver`. The first three give false if memory is short.
  static bool on_eager(Link& from, const Envelope& envelope, std::span<const std::byte> bytes);
  static bool on_request(Link& from, const Envelope& envelope, const RequestToSend& request,
                         std::span<const std::byte> extra);
  static bool on_cancel(Link& from, const Envelope& envelope, const CancelRequest& request);
  static void on_early_data(Link& from, const Frame& frame, std::span<const std::byte> piece);
  static void on_body(Link& from, const Frame& frame, std::span<const std::byte> piece);
  static void on_body_failed(Link& from, const Frame& frame);
  static Landing landing(Link& from, const Frame& frame, Count size);

  std::uint64_t posting_order = 0;

 protected:
  // Gets the pieces in order. All but the last are a multiple of 64 bytes, at an address that is
  // a multiple of 16. An override (which must also set `consumes_`) can reduce without a copy.
  virtual void store(Count offset, std::span<const std::byte> piece) {
    if (data_.on_gpu) [[unlikely]]
      return store_on_gpu(piece);
    data_.write(offset, static_cast<Count>(piece.size()), piece.data());
  }
  bool consumes_ = false;

 private:
  void take(UnexpectedMessage* message);
  void match(Peer& sender, const Envelope& envelope, Count size);
  void take_eager(Peer& sender, const Envelope& envelope, std::span<const std::byte> bytes);
  void take_request(Peer& sender, const Envelope& envelope, const RequestToSend& request,
                    std::span<const std::byte> extra, bool before_early_data);
  bool emit(Link& link) override { return is_reading_ ? read_piece(link) : emit_answer(link); }
  bool emit_answer(Link& link);
  bool begin_read(Link& link, const BulkKey& key);
  void queue_read(const BulkKey& key);
  bool read_piece(Link& link);
  void end_read(Link& link, bool has_all);
  // gpu_receive.cpp has these four.
  void fail_with_sender(std::uint64_t sent_code);
  void store_on_gpu(std::span<const std::byte> piece);
  bool begin_mapped_read(Link& link, const BulkKey& key, std::span<const std::byte> description);
  bool poll_mapped_read(Link& link);
  static bool is_reading(Link& from, std::uint64_t send_number);
  static Receive* expecting(Link& from, const Frame& frame, Count size);
  void leave_matching() override;
  bool is_interrupted() const;

  Count message_size_ = 0;
  BulkKey key_;
  FrameKind answer_ = FrameKind::clear_to_send;
  bool is_reading_ = false;
};

}  // namespace bulkhead

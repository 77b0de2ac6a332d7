// What has arrived on one lane from one peer, handed on in the order of sending. The body of a long
// message is read from the sender's memory: with one read into the user's buffer if it can be, and
// otherwise in pieces, through buffers of our own.
#pragma once

#include "transports/rdma/connection.hpp"
#include "transports/rdma/message_header.hpp"

namespace bulkhead::rdma {

class Inbox {
 public:
  class Owner {
   public:
    // As `deliver`, and `landing_for`.
    virtual bool take(Lane lane, const Frame& frame, std::span<const std::byte> payload) = 0;
    virtual Landing landing(const Frame& frame, Count size) = 0;
    // False if it has to be tried again.
    virtual bool signal(Signal signal, std::uint32_t number) = 0;

   protected:
    ~Owner() = default;
  };

  Inbox(LinkSet& links, Connection& connection, Owner& owner, Lane lane)
      : links_(links), connection_(connection), owner_(owner), lane_(lane) {}

  // From the device's callback.
  void arrive(const MessageHeader& header, std::span<const std::byte> contents);
  // The sender wants this body's buffer back. It may not have arrived yet.
  void withdraw(std::uint32_t sequence);
  // From outside the device's callbacks. True if anything happened.
  bool advance();

  std::uint32_t delivered_weight() const { return delivered_weight_; }
  bool empty() const { return waiting_.empty(); }
  // Whether the lane's first `count` messages are all here, or have been.
  bool has_received(std::uint32_t count);

  void recall(const Loan& loan);
  // Once the connection is closed: drops all that waits, and gives back the loans.
  void discard();

 private:
  struct Message : Listed<Message> {
    std::uint32_t sequence = 0;
    std::uint32_t weight = 1;
    // Stored behind this: the frames that are not yet delivered, or a body's key.
    std::span<const std::byte> contents;

    bool is_body = false;
    bool is_unwanted = false;
    bool is_answered = false;
    bool is_unpinned = false;  // The back end has refused a read.
    WireHeader frame;
    std::optional<RemoteKey> key;
    Landing landing;  // If it is read straight into the user's buffer.
    Count asked = 0;  // Bytes for which a read was posted.
    Count delivered = 0;
    std::array<Operation*, 3> reads{};  // In order.
    int read_count = 0;

    bool is_being_read() const;
  };

  void break_off(const char* why) {
    connection_.fail({why});
    is_broken_ = true;
  }
  Message* keep(std::uint32_t sequence, std::span<const std::byte> contents);
  Message* find(std::uint32_t sequence);
  bool has_passed(std::uint32_t sequence) const;
  void release(Message& message);

  // Each is true when the message is finished with.
  bool deliver_frames(std::span<const std::byte>& frames);
  bool deliver_body(Message& body, bool& happened);

  // Each is true if anything happened.
  bool advance_body(Message& body);
  bool post_read(Message& body);
  Operation* direct_read(Message& body);
  Operation* staged_read(Message& body);
  void release_first_read(Message& body);
  void release_buffers(Message& body);

  LinkSet& links_;
  Connection& connection_;
  Owner& owner_;
  const Lane lane_;
  BorrowedList<Message> waiting_;  // Deleted by `release`.
  std::uint32_t next_sequence_ = 0;
  std::uint32_t delivered_weight_ = 0;
  int reads_ = 0;
  bool is_broken_ = false;  // A message was malformed, or has been lost.
};

}  // namespace bulkhead::rdma

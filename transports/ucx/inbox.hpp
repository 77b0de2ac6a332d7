// What has arrived on one lane from one peer, handed to the engine in the order of sending.
#pragma once

#include "transports/ucx/envelope.hpp"
#include "transports/ucx/worker.hpp"

namespace bulkhead::ucx {

class Inbox {
 public:
  Inbox(const Worker& worker, Link& link) : worker_(worker), link_(link) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { discard(); }

  // From UCX's callback. True if it keeps `data`.
  bool arrive(const Envelope& envelope, void* data, std::size_t size);
  // The sender wants this body's buffer back. It may not have arrived yet.
  void withdraw(std::uint32_t sequence);
  // From outside UCX's callbacks. True if anything happened.
  bool advance();

  std::uint32_t delivered_weight() const { return delivered_weight_; }
  bool empty() const { return waiting_.empty(); }
  // A message was malformed or has been lost.
  bool broken() const { return broken_; }

  void recall(const Loan& loan);
  // Once the endpoint is closed: drops all that waits, and gives back the loans.
  void discard();

 private:
  struct Arrival : Listed<Arrival> {
    Envelope envelope;
    std::size_t size = 0;
    std::span<const std::byte> frames;  // Those not yet delivered, which are stored behind this.

    void* offer = nullptr;  // UCX's, until the fetch begins.
    ucs_status_ptr_t fetch = nullptr;
    Landing landing;  // Without a loan, it is staging.
    bool unwanted = false;

    bool is_body() const { return envelope.kind == Envelope::Kind::body; }
  };

  Arrival* keep(const Envelope& envelope, std::size_t size, std::span<const std::byte> frames);
  Arrival* find(std::uint32_t sequence);
  bool has_passed(std::uint32_t sequence) const;
  void pass(Envelope::Kind kind, std::size_t size);
  void release(Arrival& arrival);

  // Each is true when the message is finished with.
  bool deliver_frames(std::span<const std::byte>& frames);
  bool deliver_body(Arrival& body);

  // True if anything happened.
  bool tend(Arrival& body);
  bool begin_fetch(Arrival& body);
  void let_go(Arrival& body);

  const Worker& worker_;
  Link& link_;
  BorrowedList<Arrival> waiting_;  // Deleted by `release`.
  std::uint32_t next_sequence_ = 0;
  std::uint32_t delivered_weight_ = 0;
  int fetches_ = 0;
  bool broken_ = false;
};

}  // namespace bulkhead::ucx

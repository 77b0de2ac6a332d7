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
  // From outside UCX's callbacks. True if it delivered anything.
  bool advance();

  std::uint32_t delivered_count() const { return next_sequence_; }
  bool empty() const { return waiting_.empty(); }
  // A message was malformed or has been lost.
  bool broken() const { return broken_; }

  void recall(const Loan& loan);
  // Once the endpoint is closed: drops all that waits, and gives back the loan.
  void discard();

 private:
  struct Arrival : Listed<Arrival> {
    Envelope envelope;
    void* data = nullptr;  // UCX's, until released or fetched.
    std::size_t size = 0;
    std::size_t delivered = 0;
  };

  // Each is true when the message is finished with.
  bool deliver_frames(Arrival& arrival);
  bool deliver_body(Arrival& arrival);
  bool begin_fetch(Arrival& arrival);
  void end_fetch();
  Arrival* next_arrival();
  void release(Arrival& arrival);

  const Worker& worker_;
  Link& link_;
  BorrowedList<Arrival> waiting_;  // Deleted by `release`.
  std::uint32_t next_sequence_ = 0;
  bool broken_ = false;

  bool fetch_begun_ = false;
  bool recalled_ = false;
  ucs_status_ptr_t fetch_request_ = nullptr;
  Landing landing_;
  bool uses_spare_staging_ = false;
  std::unique_ptr<std::byte[]> staging_;  // For a body that has nowhere to land.
};

}  // namespace bulkhead::ucx

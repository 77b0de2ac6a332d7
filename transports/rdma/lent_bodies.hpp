// The bodies that a peer may be reading from this process's memory. Each is its user's again when
// the peer says that it is done with it, or has been cut off.
#pragma once

#include "transports/rdma/inbox.hpp"

namespace bulkhead::rdma {

class LentBodies {
 public:
  explicit LentBodies(SpareHeap& heap) : heap_(heap) {}

  bool empty() const { return count_ == 0; }
  bool has_room() const { return count_ < Tuning::rdma_in_flight; }
  // Counts the loan. False if memory is short.
  bool add(std::uint32_t sequence, Registration registration, Loan& loan);
  void on_done(std::uint32_t sequence);
  void give_all_back();

  // A receiver whose data lane is stalled would not come to read a body, so it is told not to.
  void recall(const Loan& loan);
  // False if some have yet to be sent.
  bool send_withdrawals(Inbox::Owner& link);

 private:
  struct Body : Listed<Body> {
    std::uint32_t sequence = 0;
    Loan* loan = nullptr;
    Registration registration;
    bool is_to_withdraw = false;
  };

  void give_back(Body& body);

  SpareHeap& heap_;
  BorrowedList<Body> bodies_;  // Deleted by `give_back`.
  int count_ = 0;
};

}  // namespace bulkhead::rdma

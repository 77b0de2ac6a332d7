// A link's endpoint, and the operations that it has been given.
#pragma once

#include "transports/rdma/link_set.hpp"

namespace bulkhead::rdma {

class Connection {
 public:
  // `owner` is scheduled when it has something to look at. May throw.
  Connection(LinkSet& links, Work& owner, const Peer& peer);

  Endpoint& endpoint() { return *endpoint_; }
  Fault fault() const { return endpoint_->fault; }
  void fail(Fault fault);

  // Takes the operation. When that is done, its loan goes back, and it goes to the pool unless it
  // `is_held`. After a fault the loan stays out until `close`: given back, it would pass for done.
  // False, with nothing taken, for a read or write whose bytes cannot be pinned.
  bool post(Operation& operation);
  // Posts what had to wait. True if it posted any.
  bool retry();
  bool has_unposted() const { return !unposted_.empty(); }
  int in_flight(Lane lane) const { return in_flight_[static_cast<int>(lane)]; }
  bool is_idle() const { return in_flight_[0] + in_flight_[1] == 0; }
  // For one that `is_held`. If the device still has it, it is abandoned.
  void release(Operation& operation);

  static void on_completion(LinkSet& links, Operation& operation, Fault fault);
  // When it returns, the device uses no buffer of the user's, and all loans are back.
  void close(Closing how);

 private:
  Posted try_post(Operation& operation);
  void finish(Operation& operation, Fault fault);
  void retire(Operation& operation);
  bool device_fills_user_buffer();

  LinkSet& links_;
  Work& owner_;
  const Peer& peer_;
  const std::unique_ptr<Endpoint> endpoint_;
  BorrowedList<Operation> unposted_;
  BorrowedList<Operation> posted_;
  std::array<int, 2> in_flight_{};  // Both lists, by lane.
};

}  // namespace bulkhead::rdma

// Lets neighbours map memory that the program owns, and withdraws it from them again.
#pragma once

#include <vector>

#include "core/remote/exposed_memory.hpp"
#include "core/remote/key_grants.hpp"

namespace bulkhead::remote {

class Exports {
 public:
  // May throw.
  Exports(const Members& members, ExposedMemory& exposed, const KeyGrants& keys)
      : members_(members), exposed_(exposed), keys_(keys), unacknowledged_(members.size()) {}

  // Lets neighbours open the file of shareable memory, as they set the region up. May throw.
  void offer_file();
  // Does nothing unless the memory is shareable and the table has room.
  void add(const void* address, Count bytes);
  // These return once no member can touch the memory by a mapping or a key, and need no call by any
  // of them. The second also revokes the region at the members that could.
  void withdraw(const void* address);
  void withdraw_all();

  void on_acknowledgement(const Peer& from);

 private:
  void announce(Withdrawal::Kind kind);

  const Members& members_;
  ExposedMemory& exposed_;
  const KeyGrants& keys_;
  std::vector<int> unacknowledged_;  // Withdrawals, by rank.
  int withdrawals_under_way_ = 0;
};

}  // namespace bulkhead::remote

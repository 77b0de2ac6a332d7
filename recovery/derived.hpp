// What the program has made from the kit's communicator: further communicators, windows, files,
// requests and matched messages. They share its lineage.
#pragma once

#include <array>

#include "core/engine/communicator.hpp"

namespace bulkhead::kit {

using Lineage = std::uint32_t;
// Of the MPI_COMM_WORLD that a replacement has until it reaches the kit. Higher ones are kits'.
inline constexpr Lineage stand_in_lineage = Communicator::world_lineage + 1;

// What a repair can cure.
inline bool is_failure(int code) {
  return code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING ||
         code == MPIX_ERR_REVOKED;
}

// `Communicator::no_lineage` for null. A repair changes it for all that came before.
Lineage lineage_of(const ErrorScope* scope);

void revoke_derived(Lineage lineage);
// Revokes, and returns once neither the library nor a peer will touch the program's buffers.
void stop_derived(Lineage lineage);

// A program that repairs by itself may collect its failed requests afterwards, so those can be left
// for the next repair.
enum class OldRequests : std::uint8_t { go_now, go_next_time };
// After `stop_derived`: frees all but `root`. It runs the program's attribute callbacks.
void free_derived(Communicator& root, OldRequests requests);

// The latest handles that repairs have withdrawn.
class FreedHandles {
 public:
  void add(int handle) { handles_[count_++ % handles_.size()] = handle; }
  bool contains(std::intptr_t handle) const;

 private:
  std::array<int, 4096> handles_{};
  std::size_t count_ = 0;
};

}  // namespace bulkhead::kit

// Hands copies of descriptors to other processes of the machine. The first offer starts a thread,
// which answers requests on a private socket. Any thread may call these.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/private_socket.hpp"
#include "core/base/status.hpp"

namespace bulkhead {

// Whoever has it can fetch the descriptor, so it travels only between the processes of a job.
struct DescriptorTicket {
  explicit operator bool() const { return offer != 0; }

  SocketTicket socket;
  // The answer holds it. A stranger who has taken the name of a dead process's socket cannot.
  std::uint64_t countersign = 0;
  std::uint64_t offer = 0;  // Random, so that one ticket does not lead to the owner's others.
};

// Offering a descriptor again gives the same ticket.
Result<DescriptorTicket> offer_descriptor(int descriptor);
// Before a descriptor that may have been offered is closed.
void withdraw_descriptor(int descriptor);
// Withdraws all, and ends the thread. No other thread may be making an offer.
void stop_offering_descriptors();

// Gives the copy, or -1 and errno. That is ETIMEDOUT if the owner has not answered in time, as when
// it is stopped. Its death ends the wait at once. Does not allocate.
int fetch_descriptor(const DescriptorTicket& ticket, Nanoseconds patience);

}  // namespace bulkhead

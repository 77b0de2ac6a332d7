// Messages between processes that are about to share a communicator, and have none to use for it.
// They travel on the recovery lane, so a rank that is short of memory still plays its part.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/engine/communicator.hpp"

namespace bulkhead {

// What the sender and the receiver both know. Introductions on one subject keep their order.
struct Subject {
  enum class Purpose : std::uint32_t { group, two_groups, leaders };

  Purpose purpose;
  Communicator* parent = nullptr;  // Its revocation ends the wait.
  int tag = 0;
  std::string_view label = {};
};

// Takes an introduction that its receiver stopped waiting for when the parent was revoked. The
// sender may have gone on to make the communicator, which must then be revoked too.
struct Forfeit : Counted, Listed<Forfeit> {
  // Perhaps from inside progress, and always with the reserve at hand.
  virtual void revoke_what_was_made(std::span<const std::byte> body) = 0;

  Peer* from = nullptr;
  std::vector<std::byte> heading;
};

// Both throw only if the reserve is used up too.
void introduce(Peer& to, const Subject& subject, std::span<const std::byte> body);
Result<std::vector<std::byte>> await_introduction(Peer& from, const Subject& subject,
                                                  Ref<Forfeit> forfeit = nullptr);

// Collective over the groups alone: `founder`, a member of one of them, mints the context ids.
Result<Ref<Communicator>> found_communicator(Group& local, Group* remote, Peer& founder,
                                             const Subject& subject);

void forget_introductions();

}  // namespace bulkhead

// Set-up messages pass between processes that are making a communicator, and share none to use for
// it. They travel on the recovery lane, so a rank that is short of memory still plays its part.
#pragma once

#include <array>
#include <list>
#include <span>
#include <string_view>
#include <vector>

#include "core/engine/communicator.hpp"
#include "core/engine/component.hpp"

namespace bulkhead {

// What a set-up message is matched by. Messages with the same envelope keep their order.
struct SetupEnvelope {
  enum class Purpose : std::uint32_t { group, two_groups, leaders };

  Purpose purpose;
  Communicator* parent = nullptr;  // Its revocation ends the wait.
  int tag = 0;
  std::string_view label = {};
  // The new communicator's groups, in the same order on all members. They keep a call that is
  // repeated after a shrink from matching the failed call's messages.
  std::array<const Group*, 2> groups = {};

  // Stands in for a parent where there is none, but takes no part in matching.
  Communicator* adoptive_parent = nullptr;

  // The error that a revoked parent or a dead member gives the call.
  Status check() const;
};

// These throw only if the reserve is used up too.
void send_setup_message(Peer& to, const SetupEnvelope& envelope, std::span<const std::byte> body);
// For use after a failure: the receiver may have skipped the call, and would keep the message.
void withdraw_setup_message(Peer& to, const SetupEnvelope& envelope,
                            std::span<const std::byte> body);
// Fails once the sender or a member of the envelope's groups is gone, or the parent is revoked.
Result<std::vector<std::byte>> await_setup_message(Peer& from, const SetupEnvelope& envelope);
Result<std::vector<std::byte>> exchange_setup_messages(Peer& with, const SetupEnvelope& envelope,
                                                       std::span<const std::byte> body);

// Keeps set-up messages until the constructor that they are for is called.
struct SetupInbox final : Component {
  struct Message {
    Peer* from;
    std::vector<std::byte> bytes;
  };

  SetupInbox();
  void on_control(Peer& from, Topic topic, std::span<const std::byte> bytes) override;

  std::list<Message> unread;
};

}  // namespace bulkhead

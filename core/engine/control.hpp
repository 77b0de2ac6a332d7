// Control messages travel on the recovery lane. They have any length, arrive in order, and work
// with the heap exhausted. A Component receives those of its topic.
#pragma once

#include <list>

#include "core/engine/component.hpp"

namespace bulkhead {

// Copies the bytes if it cannot send them at once. Dropped if the peer is gone. Not to `self()`.
void send_control(Peer& to, Topic topic, std::span<const std::byte> bytes);

class ControlQueues {
 public:
  void send(Peer& to, Topic topic, std::span<const std::byte> bytes);
  // With the contract of `deliver`.
  bool take_frame(Peer& from, const Frame& frame, std::span<const std::byte> payload);
  // Hands over what has arrived, and sends the backlog. Both give true if anything happened.
  bool process();
  bool send_backlog();
  // Every message for a living peer has left this process.
  bool all_sent() const { return unsent_.empty(); }
  bool is_idle() const { return inbox_.messages.empty() && unsent_.empty(); }

 private:
  // The unsent rest of a message, or the received beginning of one.
  struct Partial {
    Peer* peer;
    Topic topic;
    std::vector<std::byte> bytes;
  };
  struct Backlog {
    Peer* peer;
    std::list<Partial> messages;
  };
  struct Arrived {
    Peer* sender;
    Topic topic;
    std::size_t offset;
    std::size_t size;
  };
  struct Inbox {
    std::vector<Arrived> messages;
    std::vector<std::byte> bytes;
  };
  struct Header;
  static bool send_pieces(Peer& to, Topic topic, std::span<const std::byte>& bytes);
  void keep_piece(Peer& sender, const Header& header, std::span<const std::byte> payload);

  Inbox inbox_;
  std::vector<Backlog> unsent_;
  std::vector<Partial> unfinished_;
  Inbox being_handled_;
};

}  // namespace bulkhead

// A TCP connection beside a link, which does not depend on the device. It is opened
//
// - before the link, if the device uses sockets or the peer is of another job;
// - when the device seems not to reach the peer, to learn whether the peer is listening.
//
// Its closing tells of the peer's death at once. If the device cannot connect, TCP takes over.
#pragma once

#include "transports/rdma/link_set.hpp"

namespace bulkhead::rdma {

class SideChannel {
 public:
  enum class Word : std::uint8_t {
    prepared,  // This end is ready for the device to connect.
    give_up,   // This end will not finish the handshake.
    question,
    answer,
    count,
  };

  SideChannel(LinkSet& links, Work& owner, Peer& peer)
      : links_(links), owner_(owner), peer_(peer) {}

  // Made on first use. Null if memory is short.
  Link* link();
  void on_frame(const Frame& frame);

  void say(Word word);
  // False if some word has yet to be sent.
  bool send_what_is_due();
  bool has_said(Word word) const { return said_[index(word)]; }
  bool has_heard(Word word) const { return heard_[index(word)]; }
  // Whether the latest question has been answered; asks the next, if so or if there was none.
  bool ask_again();
  void close();
  // Once both ends have given up on the device.
  std::unique_ptr<Link> release() { return std::move(link_); }

 private:
  using Words = std::array<bool, static_cast<std::size_t>(Word::count)>;
  static std::size_t index(Word word) { return static_cast<std::size_t>(word); }

  LinkSet& links_;
  Work& owner_;
  Peer& peer_;
  std::unique_ptr<Link> link_;
  Words due_{};
  Words said_{};
  Words heard_{};
  bool awaits_answer_ = false;
};

}  // namespace bulkhead::rdma

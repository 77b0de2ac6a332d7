// How a link opens.
//
// 1. If the side channel comes first, each end says there that it is `prepared`, and waits for the
//    other. A library that opens sockets then does so only while we keep descriptors free for it.
// 2. Each end connects, and says `hello`. After step 1 the higher name waits to hear it first,
//    since libfabric's `tcp` can lose its way when both ends connect at once.
// 3. An end that has said and heard it says `ready`, and sends nothing else until it has heard
//    that.
//
// Until it has said `ready`, an end may `give_up` on the side channel. Neither has taken a frame by
// then, so both can turn to TCP.
#pragma once

#include "core/base/standard_streams.hpp"
#include "transports/rdma/connection.hpp"
#include "transports/rdma/message_header.hpp"
#include "transports/rdma/side_channel.hpp"

namespace bulkhead::rdma {

class Handshake {
 public:
  class Owner {
   public:
    // False if it has to be tried again.
    virtual bool greet(MessageHeader::Kind kind) = 0;

   protected:
    ~Owner() = default;
  };

  enum class State : std::uint8_t {
    unused,
    preparing,
    connecting,
    said_hello,
    said_ready,
    open,
    giving_up,
    given_up,  // By both ends.
  };

  Handshake(LinkSet& links, Connection& connection, SideChannel& side, Owner& owner, Peer& peer)
      : links_(links), connection_(connection), side_(side), owner_(owner), peer_(peer) {}
  ~Handshake() { release_descriptors(); }

  State state() const { return state_; }
  bool is_open() const { return state_ == State::open; }
  // Whether a fault of the device's is dealt with here, and is no loss.
  bool may_give_up() const;

  // For a send that finds the link not open.
  Sent ask_for(Lane lane);
  void hear(MessageHeader::Kind kind);
  // True if anything happened.
  bool advance();
  // False if it has ended, or only waits for the peer's next word.
  bool must_try_again() const;
  void on_check(Nanoseconds now);
  void release_descriptors();

 private:
  bool step();
  bool begin();
  bool set_descriptors_aside();
  bool connect();
  void note_shortage();
  bool move_to(State state) {
    state_ = state;
    return true;
  }
  bool is_wanted_by_peer() const;
  bool is_under_way() const;

  LinkSet& links_;
  Connection& connection_;
  SideChannel& side_;
  Owner& owner_;
  Peer& peer_;
  State state_ = State::unused;
  bool is_wanted_ = false;
  bool is_wanted_for_recovery_ = false;
  bool is_short_ = false;  // Of memory or descriptors, at the last try.
  bool heard_hello_ = false;
  bool heard_ready_ = false;
  Shortage shortage_;
  std::optional<StandardStreamsGuard> guard_;
  Nanoseconds checked_at_ = 0;
  int answers_ = 0;
};

}  // namespace bulkhead::rdma

// How the engine calls up into higher layers. There are two other kinds of hook: a Task for work
// that is put off, and a Timer on the service thread.
#pragma once

#include "core/engine/link.hpp"

namespace bulkhead {

class Communicator;

// Which component a control message is for.
enum class Topic : std::uint8_t {
  revoke,
  agreement,
  detector,
  abort,
  setup_message,
  withdrawn_setup_message,
  program_recovers,
  finalizing,
  connected_process,
  remote_memory,
  shmem,
  count
};

// Its functions are called under the engine lock, from a safe point in progress or from a user's
// call. They may send, and must not wait. None may throw but `on_created`.
class Component : public Listed<Component> {
 public:
  virtual ~Component() { stop_receiving(); }

  // From now on, and until it is destroyed, it gets the events below. Earlier observers go first.
  void observe();
  // Only deaths, departures and this communicator's revoke, after the observers of all events.
  // For what a program can have thousands of.
  void observe(Communicator& comm);
  void stop_observing() { unlink(); }
  bool is_observing() const { return linked(); }

  virtual void on_death(Peer& /*peer*/) {}
  virtual void on_departure(Peer& /*peer*/) {}
  virtual void on_revoke(Communicator& /*comm*/) {}
  virtual void on_created(Communicator& /*comm*/) {}
  // From its destructor: the groups and attachments are still there.
  virtual void on_retired(Communicator& /*comm*/) {}
  // This process is about to wait for the others to finalize, so release any that wait for it.
  virtual void on_finalize() {}
  // About ten times a second, and after `request_checks`.
  virtual void on_check(Nanoseconds /*now*/) {}

  // It becomes the one receiver of these. What has no receiver is dropped.
  void receive(Topic topic);
  void receive(FrameKind kind);
  void stop_receiving();

  // Inside a ReserveScope. A peer's control messages are handled before its death or departure is.
  virtual void on_control(Peer& /*from*/, Topic /*topic*/, std::span<const std::byte> /*bytes*/) {}
  // From inside a transport, with the contract of `deliver`.
  virtual bool on_frame(Link& /*from*/, const Frame& /*frame*/,
                        std::span<const std::byte> /*payload*/) {
    return true;
  }

 private:
  bool receives_ = false;
};

struct Observers {
  // Calls `event` of each observer. One may fail requests, and so destroy others.
  template <class... Arguments>
  void notify(void (Component::*event)(Arguments...),
              std::type_identity_t<Arguments>... arguments) {
    Component cursor;
    observers.walk(cursor, [&](Component& component) { (component.*event)(arguments...); });
  }

  BorrowedList<Component> observers;
};

struct Components : Observers {
  std::array<Component*, static_cast<int>(Topic::count)> by_topic{};
  std::array<Component*, static_cast<int>(FrameKind::count)> by_frame{};
};

}  // namespace bulkhead

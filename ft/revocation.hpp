// Spreads a revoke to all members and finds out when that is done, as a state machine that does
// no I/O. docs/protocols.md gives the argument for it.
#pragma once

#include <cstdint>

#include "ft/tree.hpp"

namespace bulkhead::ft {

enum class RevokeMessage : std::uint8_t {
  revoked,   // To each neighbour.
  covered,   // To a parent: the whole subtree has it.
  finished,  // Everyone has it.
  absent,    // The sender passes nothing on: go around it.
};

// The call may not re-enter the machine.
class RevokeOutbox {
 public:
  virtual void send(Member to, RevokeMessage message) = 0;

 protected:
  ~RevokeOutbox() = default;
};

class Revocation {
 public:
  Revocation(const Shape& shape, Member self) : tree_(shape, self) {}

  void revoke(RevokeOutbox& out);
  void on_message(Member from, RevokeMessage message, RevokeOutbox& out);
  void on_gone(Member member, RevokeOutbox& out);

  // A member with no machine answers `absent` to such a message. If it makes the communicator
  // afterwards, that starts out revoked, and its machine must `stand_aside`.
  static bool needs_answer(RevokeMessage message) { return message <= RevokeMessage::covered; }
  void stand_aside() { stage_ = Stage::aside; }

  bool revoked() const { return stage_ != Stage::quiet; }
  // Unless this holds, the machine may be destroyed.
  bool spreading() const { return stage_ == Stage::spreading; }

 private:
  enum class Stage : std::uint8_t { quiet, spreading, finished, aside };

  bool all_children_covered() const;
  void advance(RevokeOutbox& out);
  void finish(Member source, RevokeOutbox& out);

  Tree tree_;
  Stage stage_ = Stage::quiet;
  Member covered_to_ = nobody;
  MemberSet contacts_;  // Those that a message went to or came from.
  MemberSet covered_;
};

}  // namespace bulkhead::ft

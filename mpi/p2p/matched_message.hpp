#pragma once

#include "core/engine/message.hpp"

namespace bulkhead {

// A message that MPI_Mprobe has reserved. MPI_MESSAGE_NO_PROC has no communicator.
class MatchedMessage : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::message;

  explicit MatchedMessage(Ref<Communicator> comm) : Object(object_kind), comm(std::move(comm)) {}
  ~MatchedMessage() override { discard_message(arrival); }

  const Ref<Communicator> comm;
  Arrival* arrival = nullptr;
};

}  // namespace bulkhead

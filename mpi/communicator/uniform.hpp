// The info key mpi_error_uniform: one outcome at all survivors.
#pragma once

#include "core/engine/communicator.hpp"
#include "core/engine/request.hpp"

namespace bulkhead {

// Agrees on whether a call succeeded everywhere. A failure elsewhere becomes an error here.
Status agree_on_outcome(Communicator& comm, Status own);

// The last step of a constructor that users call, whether it failed here or not.
inline Status conclude_constructor(Communicator& parent, Status own) {
  return parent.error_uniformity == ErrorUniformity::local ? own : agree_on_outcome(parent, own);
}

// The same for any other blocking collective.
inline Status conclude_collective(Communicator& comm, Status own) {
  return comm.error_uniformity == ErrorUniformity::collective ? agree_on_outcome(comm, own) : own;
}

}  // namespace bulkhead

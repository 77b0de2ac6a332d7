// Where MPI's own calls ask the recovery kit, which lies above them.
#pragma once

#include <optional>

#include "mpi/entry/guard.hpp"

namespace bulkhead {

class Communicator;

class RecoveryHooks {
 public:
  // In MPI_Init, if the job has spares: gives MPI_COMM_WORLD a communicator without them. A spare
  // waits in here, and is told `false` if it is never needed.
  virtual Result<bool> hold_spares_back(int spares) = 0;
  // As MPI_Finalize begins. An error ends that call.
  virtual Status before_finalize() = 0;

  // MPI_COMM_WORLD while MPIX_Recovery_run is in progress, and otherwise null.
  virtual Communicator* communicator_of_run() const = 0;
  // Whether the object was made from a communicator that the kit repairs.
  virtual bool repairs(const ErrorScope* scope) const = 0;
  // Whether that handle went with its object in a repair.
  virtual bool has_freed(std::intptr_t handle) const = 0;
  // What happens in place of the handler of `scope`, if the kit deals with this error itself.
  virtual std::optional<entry::HandlerCall> intercept(const char* call, const ErrorScope* scope,
                                                      int code) = 0;

 protected:
  ~RecoveryHooks() = default;
};

// Set while the library is loaded.
inline constinit RecoveryHooks* recovery_hooks = nullptr;

}  // namespace bulkhead

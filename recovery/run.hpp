// MPIX_Recovery_run: calls the program's function, and takes the errors that a failure causes.
//
// The first such error revokes all that the function communicates on. Where the function cannot be
// left, its calls fail one after another until it can. So whatever it computes meanwhile reaches
// no other rank and no checkpoint.
#pragma once

#include <optional>

#include "mpi/entry/guard.hpp"
#include "recovery/escape.hpp"
#include "recovery/kit.hpp"

namespace bulkhead::kit {

class Run {
 public:
  // The kit is MPI_COMM_WORLD's, and goes with this object.
  explicit Run(Kit& kit);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  Status until_done(MPIX_Recovery_function* function, void* state);

  // See `RecoveryHooks`.
  std::optional<entry::HandlerCall> intercept(const char* call, const ErrorScope* scope, int code);
  Status before_finalize();

 private:
  std::optional<int> attempt(MPIX_Recovery_function* function, void* state);
  bool has_failed() const;
  void count_failed_call(const char* call);
  Status repair();

  Kit* kit_;  // Null once it has ended, or the function has finalized.
  Escape escape_;
  bool is_in_function_ = false;
  bool is_interrupted_ = false;
  int failed_calls_ = 0;  // Since then.
  Nanoseconds interrupted_at_ = 0;

  std::pair<std::size_t, Count> deaths_and_version_;  // As of the last repair.
  int fruitless_repairs_ = 0;
};

}  // namespace bulkhead::kit

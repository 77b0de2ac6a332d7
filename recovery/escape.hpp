// Leaves the program's function from inside an MPI call, by unwinding the stack.
//
// The exception is foreign to every language, so destructors and cleanups run, and only
// `catch (...)` sees it. Throwing it where it cannot pass would end the process, so the stack is
// examined first.
#pragma once

#include <mpi-types.h>
#include <pthread.h>
#include <unwind.h>

#include <cstdint>
#include <optional>

namespace bulkhead::kit {

class Escape {
 public:
  // Without the engine lock. Gives nothing if the function was left by `leave`.
  std::optional<int> call(MPIX_Recovery_function* function, void* state);

  // Clang marks a `noexcept` function as if it had a `catch (...)`.
  enum class ClangCatchAll : std::uint8_t { blocks, passes };
  // From the library's frames of an MPI call, on any thread.
  bool is_possible(ClangCatchAll doubtful) const;
  // Returns only if the unwinder refuses.
  void leave();

 private:
  struct Exception {
    _Unwind_Exception header;
    bool is_in_flight;
  };

  // Only this thread uses the rest.
  const pthread_t thread_ = pthread_self();
  Exception exception_{};
  std::uintptr_t frame_ = 0;  // Of `call`, while that is in progress.
  int openmp_level_ = 0;
};

}  // namespace bulkhead::kit

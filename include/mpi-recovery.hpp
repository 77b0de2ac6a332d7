// The recovery kit for C++17 and later. `mpix::run` and the functions after it work on
// MPI_COMM_WORLD. `mpix::Recovery` owns a communicator of its own, with failures as exceptions.
#ifndef BULKHEAD_MPI_RECOVERY_HPP
#define BULKHEAD_MPI_RECOVERY_HPP

#include <algorithm>
#include <cmath>
#include <exception>
#include <ostream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mpi.h"

namespace mpix {

class Error : public std::runtime_error {
 public:
  explicit Error(int code) : std::runtime_error(describe(code)), code_(code) {}
  int code() const { return code_; }

 private:
  static std::string describe(int code) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    return std::string(text, text + length);
  }

  int code_;
};

// What a repair can cure.
class Failure : public Error {
 public:
  using Error::Error;
};

inline bool is_curable(int code) {
  return code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING ||
         code == MPIX_ERR_REVOKED;
}

inline void check(int code) {
  if (is_curable(code)) throw Failure(code);
  if (code != MPI_SUCCESS) throw Error(code);
}

// An info key of the kit, and its value.
using Option = std::pair<std::string, std::string>;

namespace detail {

class Options {
 public:
  explicit Options(const std::vector<Option>& options) : Options() {
    for (const Option& option : options) {
      check(MPI_Info_set(info_, option.first.c_str(), option.second.c_str()));
    }
  }
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;
  ~Options() { MPI_Info_free(&info_); }

  MPI_Info info() const { return info_; }

 private:
  Options() { check(MPI_Info_create(&info_)); }

  MPI_Info info_ = MPI_INFO_NULL;
};

// Not `catch (...)`, which would see the kit leave the function.
template <class Function>
int attempt(void* function) {
  try {
    (*static_cast<Function*>(function))();
    return 0;
  } catch (const std::exception&) {
    // After a failure it may follow from a result that never came, and a repair comes next.
    int finalized = 0, revoked = 0;
    MPI_Finalized(&finalized);
    if (!finalized) MPIX_Comm_is_revoked(MPI_COMM_WORLD, &revoked);
    if (!revoked) throw;
    return 1;
  }
}

template <class Vector>
int vector_memory(int /*id*/, int resizes, MPI_Count* bytes, void** buffer, void* state) {
  Vector& vector = *static_cast<Vector*>(state);
  constexpr auto each = static_cast<MPI_Count>(sizeof(typename Vector::value_type));
  if (resizes && *bytes % each != 0) return MPI_ERR_TRUNCATE;
  try {
    if (resizes) vector.resize(static_cast<std::size_t>(*bytes / each));
  } catch (const std::exception&) {
    return MPI_ERR_NO_MEM;
  }
  *bytes = static_cast<MPI_Count>(vector.size()) * each;
  *buffer = vector.data();
  return MPI_SUCCESS;
}

inline int flush_stream(int /*id*/, int /*resizes*/, MPI_Count* bytes, void** /*buffer*/,
                        void* stream) {
  *bytes = 0;
  return static_cast<std::ostream*>(stream)->flush() ? MPI_SUCCESS : MPI_ERR_IO;
}

}  // namespace detail

// MPIX_Recovery_run. An exception of the program's own ends the run at all ranks.
template <class Function>
void run(Function function, const std::vector<Option>& options = {}) {
  check(MPIX_Recovery_run(detail::attempt<Function>, &function, detail::Options(options).info()));
}

template <class Value>
void protect(int id, Value& value) {
  static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>,
                "only the bytes of the object itself would be saved");
  check(MPIX_Recovery_protect_c(MPI_COMM_WORLD, id, &value, sizeof value, MPI_BYTE));
}

// It may grow, shrink and move. A restore resizes it.
template <class Value, class Allocator>
void protect(int id, std::vector<Value, Allocator>& values) {
  static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>,
                "only the bytes of the elements themselves would be saved");
  check(MPIX_Recovery_protect_dynamic(
      MPI_COMM_WORLD, id, detail::vector_memory<std::vector<Value, Allocator>>, &values, MPI_BYTE));
}

// Each commit flushes the stream, which must append to the file whenever it is open.
inline void protect_file(int id, const std::string& path, std::ostream& stream) {
  stream.flush();  // What a failed attempt has left in it must not land behind the cut.
  check(MPIX_Recovery_protect_dynamic(MPI_COMM_WORLD, id, detail::flush_stream, &stream, MPI_BYTE));
  check(MPIX_Recovery_set_replicated(MPI_COMM_WORLD, id));
  check(MPIX_Recovery_protect_file(MPI_COMM_WORLD, path.c_str()));
}

inline void set_part(int id, const std::vector<MPI_Count>& sizes,
                     const std::vector<MPI_Count>& subsizes, const std::vector<MPI_Count>& starts) {
  if (subsizes.size() != sizes.size() || starts.size() != sizes.size()) throw Error(MPI_ERR_ARG);
  check(MPIX_Recovery_set_part_c(MPI_COMM_WORLD, id, static_cast<int>(sizes.size()), sizes.data(),
                                 subsizes.data(), starts.data(), MPI_ORDER_C));
}

inline void set_replicated(int id) { check(MPIX_Recovery_set_replicated(MPI_COMM_WORLD, id)); }

inline MPI_Count restore() {
  MPI_Count version = 0;
  check(MPIX_Recovery_restore(MPI_COMM_WORLD, &version));
  return version;
}

inline void commit() { check(MPIX_Recovery_commit(MPI_COMM_WORLD)); }

inline bool commit_if_due() {
  int committed = 0;
  check(MPIX_Recovery_commit_if_due(MPI_COMM_WORLD, &committed));
  return committed != 0;
}

inline void flush() { check(MPIX_Recovery_flush(MPI_COMM_WORLD)); }

// The working time between checkpoints that loses least, by Daly's refinement of Young's formula.
// All three are in one unit.
inline double best_checkpoint_interval(double commit_time, double time_between_failures) {
  if (commit_time <= 0) return 0;
  const double ratio = commit_time / (2 * time_between_failures);
  if (ratio >= 1) return time_between_failures;
  return std::sqrt(2 * commit_time * time_between_failures) *
             (1 + std::sqrt(ratio) / 3 + ratio / 9) -
         commit_time;
}

// Owns a communicator from MPIX_Recovery_begin, on which MPI calls return their errors.
class Recovery {
 public:
  using Option = mpix::Option;

  // A spare waits in here. It is false afterwards if it was never needed.
  explicit Recovery(MPI_Comm all, int spares = 0, const std::vector<Option>& options = {}) {
    const int code =
        MPIX_Recovery_begin(all, spares, detail::Options(options).info(), &comm_, &is_replacement_);
    if (code != MPI_SUCCESS) throw Error(code);
    if (*this) MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }
  Recovery(Recovery&& other) noexcept { swap(other); }
  Recovery& operator=(Recovery other) noexcept {
    swap(other);
    return *this;
  }
  ~Recovery() {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!*this || finalized) return;
    // The others may be waiting for a rank that leaves by an exception.
    if (std::uncaught_exceptions() > exceptions_at_start_) MPIX_Comm_revoke(comm_);
    if (comm_ != MPI_COMM_WORLD) MPI_Comm_free(&comm_);
  }

  explicit operator bool() const { return comm_ != MPI_COMM_NULL; }
  // A repair changes it.
  MPI_Comm comm() const { return comm_; }
  bool is_replacement() const { return is_replacement_ != 0; }

  void protect(int id, void* buffer, MPI_Count count, MPI_Datatype type) {
    check(MPIX_Recovery_protect_c(comm_, id, buffer, count, type));
  }
  void commit() { check(MPIX_Recovery_commit(comm_)); }
  bool commit_if_due() {
    int committed = 0;
    check(MPIX_Recovery_commit_if_due(comm_, &committed));
    return committed != 0;
  }
  void flush() { check(MPIX_Recovery_flush(comm_)); }
  MPI_Count restore() {
    MPI_Count version = 0;
    check(MPIX_Recovery_restore(comm_, &version));
    return version;
  }
  MPI_Count read(int first_rank, int id, void* buffer, MPI_Count count, MPI_Datatype type) {
    MPI_Count received = 0;
    check(MPIX_Recovery_read_c(comm_, first_rank, id, buffer, count, type, &received));
    return received;
  }
  void repair() {
    const int code = MPIX_Recovery_repair(&comm_);
    if (code != MPI_SUCCESS) throw Error(code);
  }
  void end() { check(MPIX_Recovery_end(&comm_)); }

  MPI_Count get_count(int id, MPI_Datatype type) const {
    MPI_Count count = 0;
    check(MPIX_Recovery_get_count_c(comm_, id, type, &count));
    return count;
  }
  int first_rank() const { return first_place().first; }
  int first_size() const { return first_place().second; }
  bool is_signaled() const {
    int flag = 0;
    check(MPIX_Recovery_is_signaled(comm_, &flag));
    return flag != 0;
  }

  // Restores and calls `start(version)`, then `step()` until it gives false, then once all ranks
  // are that far `finish()`, and ends. After a Failure it calls `on_failure()`, repairs and does
  // all that again. It commits between steps, at all ranks after equally many, as often as is best
  // for the measured costs and the job's mean time between failures.
  template <class Start, class Step, class Finish, class OnFailure>
  void run(double seconds_between_failures, Start start, Step step, Finish finish,
           OnFailure on_failure) {
    if (!(seconds_between_failures > 0)) throw Error(MPI_ERR_ARG);
    try {
      while (*this) {
        try {
          start(restore());
          step_and_commit(seconds_between_failures, step);
          finish();
          return end();
        } catch (const Error& error) {
          if (!is_curable(error.code()) && !(error.code() == MPI_ERR_IN_STATUS && is_damaged())) {
            throw;
          }
        }
        on_failure();
        repair();
      }
    } catch (...) {
      // The others may be waiting for this rank.
      if (*this) MPIX_Comm_revoke(comm_);
      throw;
    }
  }
  template <class Start, class Step, class Finish>
  void run(double seconds_between_failures, Start start, Step step, Finish finish) {
    run(seconds_between_failures, std::move(start), std::move(step), std::move(finish), [] {});
  }

 private:
  // The ranks confer after each batch of steps, and so all come to the same decisions.
  template <class Step>
  void step_and_commit(double seconds_between_failures, Step& step) {
    constexpr double longest_batch = 1;  // Seconds. A signal waits this long for its commit.
    double unsaved_time = 0;
    double own_commit_time = 0;
    bool working = true;
    for (long long steps = 1;;) {
      const double began = MPI_Wtime();
      for (long long done = 0; done < steps && working; ++done) working = step();
      double most[] = {MPI_Wtime() - began, own_commit_time, working ? 1.0 : 0.0,
                       is_signaled() ? 1.0 : 0.0};
      check(MPI_Allreduce(MPI_IN_PLACE, most, 4, MPI_DOUBLE, MPI_MAX, comm_));
      const auto [batch_time, commit_time, any_working, any_signaled] = most;
      if (any_working <= 0) return;

      const double interval = best_checkpoint_interval(commit_time, seconds_between_failures);
      unsaved_time += batch_time;
      if (unsaved_time >= interval || any_signaled > 0) {
        own_commit_time = timed_commit();
        unsaved_time = 0;
      }
      // A few steps say little about the rest, so a batch grows by stages.
      const double growth =
          std::min(interval - unsaved_time, longest_batch) / std::max(batch_time, 1e-9);
      steps = 1 + static_cast<long long>(static_cast<double>(steps) * std::min(growth, 8.0));
    }
  }

  // A checkpoint that missed the disk is still in memory, and the cause has been printed.
  double timed_commit() {
    const double began = MPI_Wtime();
    const int code = MPIX_Recovery_commit(comm_);
    if (code != MPI_ERR_IO) check(code);
    return MPI_Wtime() - began;
  }

  std::pair<int, int> first_place() const {
    std::pair<int, int> place;
    check(MPIX_Recovery_get_first_rank(comm_, &place.first, &place.second));
    return place;
  }

  void swap(Recovery& other) noexcept {
    std::swap(comm_, other.comm_);
    std::swap(is_replacement_, other.is_replacement_);
  }

  bool is_damaged() const {
    int revoked = 0;
    MPI_Group failed;
    check(MPIX_Comm_is_revoked(comm_, &revoked));
    check(MPIX_Comm_get_failed(comm_, &failed));
    const bool damaged = revoked != 0 || failed != MPI_GROUP_EMPTY;
    MPI_Group_free(&failed);
    return damaged;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int is_replacement_ = 0;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace mpix

#endif

// The recovery kit for C++17 and later: an owning handle, failures as exceptions, and a loop that
// commits, repairs and restores by itself.
#ifndef BULKHEAD_MPI_RECOVERY_HPP
#define BULKHEAD_MPI_RECOVERY_HPP

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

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

inline void check(int code) {
  if (code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING ||
      code == MPIX_ERR_REVOKED) {
    throw Failure(code);
  }
  if (code != MPI_SUCCESS) throw Error(code);
}

// The working time between checkpoints that loses least, by Daly's refinement of Young's formula.
// All three are in one unit.
inline double best_checkpoint_interval(double commit_time, double time_between_failures) {
  const double ratio = commit_time / (2 * time_between_failures);
  if (ratio >= 1) return time_between_failures;
  return std::sqrt(2 * commit_time * time_between_failures) *
             (1 + std::sqrt(ratio) / 3 + ratio / 9) -
         commit_time;
}

// Owns a communicator from MPIX_Recovery_begin, on which MPI calls return their errors.
class Recovery {
 public:
  using Option = std::pair<const char*, const char*>;

  // A spare waits in here. It is false afterwards if it was never needed.
  explicit Recovery(MPI_Comm all, int spares = 0, std::initializer_list<Option> options = {}) {
    MPI_Info info;
    check(MPI_Info_create(&info));
    int code = MPI_SUCCESS;
    for (const Option& option : options) {
      if (code == MPI_SUCCESS) code = MPI_Info_set(info, option.first, option.second);
    }
    if (code == MPI_SUCCESS)
      code = MPIX_Recovery_begin(all, spares, info, &comm_, &is_replacement_);
    MPI_Info_free(&info);
    if (code != MPI_SUCCESS) throw Error(code);
    if (*this) MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }
  Recovery(const Recovery&) = delete;
  Recovery& operator=(const Recovery&) = delete;
  ~Recovery() {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (*this && !finalized) MPI_Comm_free(&comm_);
  }

  explicit operator bool() const { return comm_ != MPI_COMM_NULL; }
  // A repair changes it.
  MPI_Comm comm() const { return comm_; }
  bool is_replacement() const { return is_replacement_ != 0; }

  void protect(int id, void* buffer, MPI_Count count, MPI_Datatype type) {
    check(MPIX_Recovery_protect_c(comm_, id, buffer, count, type));
  }
  void commit() { check(MPIX_Recovery_commit(comm_)); }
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

  // Restores and calls `start(version)`, then `step()` until that gives false on all ranks, then
  // `finish()`, and ends. After a Failure it repairs and does all that again. It commits as often
  // as is best for the measured costs and the job's mean time between failures.
  template <class Start, class Step, class Finish>
  void run(double seconds_between_failures, Start start, Step step, Finish finish) {
    while (*this) {
      try {
        start(restore());
        step_and_commit(seconds_between_failures, step);
        finish();
        end();
      } catch (const Failure&) {
        repair();
      } catch (const Error& error) {
        if (error.code() != MPI_ERR_IN_STATUS || !is_damaged()) throw;
        repair();
      }
    }
  }

 private:
  template <class Step>
  void step_and_commit(double seconds_between_failures, Step& step) {
    for (long long steps = 1;;) {
      const double began = MPI_Wtime();
      for (long long done = 0; done < steps; ++done) {
        if (!step()) return;
      }
      const double worked = MPI_Wtime();
      commit();
      // All ranks must arrive at the same number.
      const double count = static_cast<double>(steps);
      double times[] = {(worked - began) / count, MPI_Wtime() - worked};
      check(MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, comm_));
      const double best =
          best_checkpoint_interval(times[1], seconds_between_failures) / std::max(times[0], 1e-9);
      // A few steps say little about the rest, so the interval grows by stages.
      steps = best > 1 ? std::llround(std::min(best, 8 * count)) : 1;
    }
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
};

}  // namespace mpix

#endif

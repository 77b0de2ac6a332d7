// Conjugate gradients that shrinks and shares out the dead ranks' unknowns.
//
// It solves -u'' = 1 on the unit interval, and prints the largest error. Only the solution is
// checkpointed: after a failure the iteration starts afresh from it.
//
//   mpicxx -O2 conjugate_gradients.cpp -o conjugate_gradients
//   mpiexec -n 8 --inject 'kill:rank=3,after=200ms' ./conjugate_gradients [UNKNOWNS]
#include <cstdio>
#include <cstdlib>
#include <mpi-recovery.hpp>
#include <numeric>
#include <vector>

namespace {

using mpix::check;
using Vector = std::vector<double>;

class Solver {
 public:
  Solver(mpix::Recovery& recovery, int unknowns) : recovery_(recovery), unknowns_(unknowns) {}

  void start(MPI_Count version) {
    MPI_Comm_rank(recovery_.comm(), &rank_);
    MPI_Comm_size(recovery_.comm(), &size_);
    first_ = boundary(rank_);
    solution_.assign(boundary(rank_ + 1) - first_, 0);
    recovery_.protect(first_id, &first_, 1, MPI_INT);
    recovery_.protect(solution_id, solution_.data(), count(), MPI_DOUBLE);
    // The checkpoint may be from before a shrink, when the shares were smaller.
    if (version > 0) collect_share();

    residual_ = multiply(solution_);
    for (double& value : residual_) value = spacing() * spacing() - value;
    direction_ = residual_;
    norm_ = dot(residual_, residual_);
  }

  // The shares change, so `start` fetches them and the restore is left nothing to fill.
  void release() { recovery_.protect(solution_id, nullptr, 0, MPI_DOUBLE); }

  bool step() {
    if (std::sqrt(norm_ / unknowns_) < 1e-7 * spacing() * spacing()) return false;
    const Vector product = multiply(direction_);
    const double length = norm_ / dot(direction_, product);
    for (int i = 0; i < count(); ++i) {
      solution_[i] += length * direction_[i];
      residual_[i] -= length * product[i];
    }
    const double last_norm = std::exchange(norm_, dot(residual_, residual_));
    for (int i = 0; i < count(); ++i) {
      direction_[i] = residual_[i] + norm_ / last_norm * direction_[i];
    }
    return true;
  }

  void report() const {
    double error = 0;
    for (int i = 0; i < count(); ++i) {
      const double x = (first_ + i + 1) * spacing();
      error = std::max(error, std::abs(solution_[i] - x * (1 - x) / 2));
    }
    check(MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, recovery_.comm()));
    if (rank_ == 0) std::printf("largest error %.1e on %d ranks\n", error, size_);
    std::fflush(stdout);
  }

 private:
  static constexpr int first_id = 0, solution_id = 1;

  int count() const { return static_cast<int>(solution_.size()); }
  int boundary(int rank) const { return static_cast<int>(1LL * rank * unknowns_ / size_); }
  double spacing() const { return 1.0 / (unknowns_ + 1); }

  void collect_share() {
    Vector saved(unknowns_);
    for (int owner = 0; owner < recovery_.first_size(); ++owner) {
      int first = 0;
      if (recovery_.read(owner, first_id, &first, 1, MPI_INT) == 0) continue;
      recovery_.read(owner, solution_id, &saved[first], unknowns_ - first, MPI_DOUBLE);
    }
    std::copy_n(saved.begin() + first_, count(), solution_.begin());
  }

  double dot(const Vector& a, const Vector& b) const {
    double sum = std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    check(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, recovery_.comm()));
    return sum;
  }

  Vector multiply(const Vector& in) const {
    const int left = rank_ > 0 ? rank_ - 1 : MPI_PROC_NULL;
    const int right = rank_ + 1 < size_ ? rank_ + 1 : MPI_PROC_NULL;
    double before = 0, after = 0;
    check(MPI_Sendrecv(&in.front(), 1, MPI_DOUBLE, left, 0, &after, 1, MPI_DOUBLE, right, 0,
                       recovery_.comm(), MPI_STATUS_IGNORE));
    check(MPI_Sendrecv(&in.back(), 1, MPI_DOUBLE, right, 0, &before, 1, MPI_DOUBLE, left, 0,
                       recovery_.comm(), MPI_STATUS_IGNORE));
    Vector out(in.size());
    for (int i = 0; i < count(); ++i) {
      out[i] = 2 * in[i] - (i > 0 ? in[i - 1] : before) - (i + 1 < count() ? in[i + 1] : after);
    }
    return out;
  }

  mpix::Recovery& recovery_;
  const int unknowns_;
  int rank_ = 0, size_ = 0, first_ = 0;
  Vector solution_, residual_, direction_;
  double norm_ = 0;
};

void solve(int unknowns) {
  mpix::Recovery recovery(MPI_COMM_WORLD, 0,
                          {{"recovery_without_spares", "shrink"},
                           {"recovery_copies", "2"},
                           {"recovery_death_after_end", "ignore"}});
  Solver solver(recovery, unknowns);
  constexpr double seconds_between_failures = 10;
  recovery.run(
      seconds_between_failures, [&](MPI_Count version) { solver.start(version); },
      [&] { return solver.step(); }, [&] { solver.report(); }, [&] { solver.release(); });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, size = 0, status = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  char* rest = nullptr;
  const long unknowns = argc > 1 ? std::strtol(argv[1], &rest, 10) : 20000;
  if (argc > 2 || (rest && *rest) || unknowns < size || unknowns > 100000) {
    if (rank == 0)
      std::fprintf(stderr, "usage: conjugate_gradients [UNKNOWNS from %d to 100000]\n", size);
    status = 2;
  }
  try {
    if (status == 0) solve(static_cast<int>(unknowns));
  } catch (const mpix::Error& error) {
    std::fprintf(stderr, "conjugate_gradients: rank %d cannot go on: %s\n", rank, error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}

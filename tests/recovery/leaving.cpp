// For test_run.py: where MPIX_Recovery_run leaves its function, and where it must not yet.
// It runs on two ranks. In each case rank 1 revokes, and rank 0 meets the failure in some place.
#include <omp.h>

#include <mpi-recovery.hpp>
#include <string>
#include <thread>

#include "check.h"

namespace {

std::string trail;
int rank = 0;

struct Note {
  ~Note() { trail += letter; }
  char letter;
};

// Nothing is ever sent.
int receive() { return MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
void fail_in_place(char letter) { trail += receive() == MPIX_ERR_REVOKED ? letter : '?'; }

struct Talker {
  ~Talker() { fail_in_place('t'); }
};

void unwinds_through_destructors() {
  const Note outer{'a'};
  const Talker talker;
  const Note inner{'b'};
  receive();
}

void waits_for_a_destructor() {
  const Note outer{'a'};
  { const Talker talker; }
  receive();
}

void promises_not_to_throw() noexcept {
  const Note note{'b'};
  fail_in_place('n');
}

void waits_for_a_noexcept_function() {
  promises_not_to_throw();
  receive();
}

void passes_typed_handlers() {
  try {
    receive();
  } catch (const std::exception&) {
    trail += '?';
  }
}

// Under Clang the first calls fail in place.
void outlasts_catch_all() {
  for (int round = 0; round < 2; ++round) {
    try {
      for (;;) receive();
    } catch (...) {
      trail += 'c';
      if (round == 1) throw;
    }
  }
}

void waits_for_openmp() {
  for (const int threads : {2, 1}) {
#pragma omp parallel num_threads(threads)
    {
#pragma omp master
      fail_in_place('m');
#pragma omp barrier
      if (omp_get_thread_num() == 1) fail_in_place('w');
    }
  }
  receive();
}

void waits_for_a_thread() {
  std::thread([] { fail_in_place('h'); }).join();
  receive();
}

void waits_for_a_callback() {
  int key = 0;
  const auto on_delete = [](MPI_Comm, int, void*, void*) {
    fail_in_place('k');
    return 0;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_delete_attr(MPI_COMM_SELF, key);
  MPI_Comm_free_keyval(&key);
  receive();
}

void forgives_what_follows_from_a_failure() {
  promises_not_to_throw();
  throw std::length_error("a count that never came");
}

void check_trail(void (*function)(), const char* expected) {
  int attempts = 0;
  trail.clear();
  mpix::run([&] {
    if (++attempts > 1) return;
    if (rank == 1) return static_cast<void>(MPIX_Comm_revoke(MPI_COMM_WORLD));
    function();
    trail += '!';
  });
  if (rank == 0 && trail != expected) fprintf(stderr, "%s, not %s\n", trail.c_str(), expected);
  CHECK(attempts == 2 && (rank == 1 || trail == expected) && omp_get_level() == 0);
}

void check_wrappers() {
  mpix::run([] {
    int step = 5 + rank;
    std::vector<int> cells(2, rank);
    mpix::protect(0, step);
    mpix::set_replicated(0);
    mpix::protect(1, cells);
    mpix::set_part(1, {4}, {2}, {2L * rank});
    mpix::commit();
    step = 0;
    mpix::set_part(1, {4}, {3}, {1});
    CHECK(mpix::restore() == 1 && step == 5 + rank && cells == std::vector({0, 1, 1}));
  });
}

void check_own_exception_ends_the_run() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  try {
    mpix::run([] { rank == 1 ? throw std::length_error("own") : static_cast<void>(receive()); });
  } catch (const std::length_error&) {
    return CHECK(rank == 1);
  } catch (const mpix::Error& error) {
    return CHECK(rank == 0 && error.code() == MPI_ERR_OTHER);
  }
  CHECK(!"reached");
}

void never_ends() {
#pragma omp parallel num_threads(1)
  while (receive() != MPI_SUCCESS) continue;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) check_trail(never_ends, "");
  check_trail(unwinds_through_destructors, "bta");
  check_trail(waits_for_a_destructor, "ta");
  check_trail(waits_for_a_noexcept_function, "nb");
  check_trail(passes_typed_handlers, "");
  check_trail(outlasts_catch_all, "cc");
  check_trail(waits_for_openmp, "mwm");
  check_trail(waits_for_a_thread, "h");
  check_trail(waits_for_a_callback, "k");
  check_trail(forgives_what_follows_from_a_failure, "nb");
  check_wrappers();
  check_own_exception_ends_the_run();
  return MPI_Finalize();
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return 1;
}

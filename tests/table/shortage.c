/* For each call and on each of two ranks, fails each of the library's allocations in turn: once,
   and from there on. Arguments name the cases; by default all. */
#include "table/refusals.h"
/* That one comes first, since it asks for GNU's extensions. */
#include "generated.h"

static int try_call(const struct Case* test, int* half_made) {
  const int was_empty = made_nothing();
  int code = make_call(test);
  *half_made = code != MPI_SUCCESS && was_empty && !made_nothing();
  if (code == MPI_ERR_NO_MEM && !(test->traits & COLLECTIVE)) {
    armed = 0; /* Once room is back, it works. */
    code = make_call(test);
  }
  return code == MPI_SUCCESS ? complete_call(test) : code;
}

static int is_allowed(const struct Case* test, int code) {
  if (code == MPI_SUCCESS) return 1;
  if (!(test->traits & COLLECTIVE) || test->traits & IS_RECOVERY) return 0;
  return code == MPI_ERR_NO_MEM || code == MPIX_ERR_REVOKED;
}

static int all_right = 1;

/* Tells whether any allocation was refused. */
static int attempt(const struct Case* test, int short_rank, int allocation, int for_good) {
  static int inbox[4];
  MPI_Request partners[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int half_made;
  set_up(MPI_COMM_WORLD, test);
  if (test->shape != INTER) {
    OK(MPI_Irecv(inbox, 4, MPI_INT, peer, SEND_TAG, comm, &partners[0]));
    OK(MPI_Isend(sent, 1, MPI_INT, peer, RECEIVE_TAG, comm, &partners[1]));
  }
  test->help();
  OK(MPI_Barrier(MPI_COMM_WORLD));

  if (own == 0) {
    printf("trying %s: rank %d lacks allocation %d%s\n", test->name, short_rank, allocation,
           for_good ? " and all later ones" : "");
  }
  refuse_from(allocation, for_good, own == short_rank);
  const int code = try_call(test, &half_made);
  armed = 0;

  /* Both get here without help from the other. */
  int nothing_refused = refusals == 0;
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &nothing_refused));
  if (half_made || !is_allowed(test, code) || (nothing_refused && code != MPI_SUCCESS)) {
    printf("WRONG: %s gave class %d%s on rank %d; rank %d was to lack allocation %d%s\n",
           test->name, code, half_made ? " and a handle" : "", own, short_rank, allocation,
           for_good ? " and all later ones" : "");
    all_right = 0;
  }
  if (comm == MPI_COMM_NULL && partners[0] != MPI_REQUEST_NULL) OK(MPI_Cancel(&partners[0]));
  tear_down();
  finish_request(&partners[0]);
  finish_request(&partners[1]);
  return !nothing_refused;
}

int main(int argc, char** argv) {
  int refused_attempts = 0;
  find_library();
  setvbuf(stdout, NULL, _IOLBF, 0);
  start_world();
  for (const struct Case* test = cases; test < cases + CASE_COUNT; ++test) {
    int wanted = argc == 1;
    for (int index = 1; index < argc; ++index) wanted |= strcmp(argv[index], test->name) == 0;
    if (!wanted) continue;
    for (int variant = 0; variant < 4; ++variant) {
      for (int allocation = 1; attempt(test, variant % 2, allocation, variant / 2); ++allocation) {
        ++refused_attempts;
      }
    }
  }
  if (own == 0) printf("%d attempts met a refusal\n", refused_attempts);
  OK(MPI_Finalize());
  return !all_right;
}

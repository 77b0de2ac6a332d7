/* The soak's one-sided traffic: each kind of window under each kind of synchronisation. */
#include "soak.h"

/* A window's words. Nobody writes to the guards, so they are intact whoever dies. */
enum { FIRST_GUARD, COUNTER, TICKETS, PAYLOAD, WINDOW_WORDS = PAYLOAD + MOST_WORDS + 1 };
enum { CREATED, DYNAMIC, ALLOCATED, SHARED, FLAVORS };

static MPI_Win win;
static unsigned* exposed;
static MPI_Aint starts[MOST_RANKS];

static MPI_Aint at(int target, int index) { return starts[target] + index * sizeof(unsigned); }

static int put_words(int words, int to) {
  return succeeds(
      MPI_Put(sent, words, MPI_UNSIGNED, to, at(to, PAYLOAD), words, MPI_UNSIGNED, win));
}

static int get_words(int words, int from) {
  return succeeds(
      MPI_Get(received, words, MPI_UNSIGNED, from, at(from, PAYLOAD), words, MPI_UNSIGNED, win));
}

static int between_fences(int words, int choice) {
  const int to = (rank + choice) % size, from = (rank + size - choice) % size;
  if (!succeeds(MPI_Win_fence(0, win)) || !put_words(words, to) ||
      !succeeds(MPI_Win_fence(0, win))) {
    return 0;
  }
  check_words(exposed + PAYLOAD, words, from, 0);
  if (!get_words(words, to) || !succeeds(MPI_Win_fence(MPI_MODE_NOSUCCEED, win))) return 0;
  check_words(received, words, rank, 0);
  return 1;
}

static int between_post_and_wait(int words, int choice) {
  const int to = (rank + choice) % size, from = (rank + size - choice) % size;
  MPI_Group origin = group_of_one(comm, from), target = group_of_one(comm, to);
  const int ok = succeeds(MPI_Win_post(origin, 0, win)) &&
                 succeeds(MPI_Win_start(target, 0, win)) && put_words(words, to) &&
                 succeeds(MPI_Win_complete(win)) && succeeds(MPI_Win_wait(win));
  if (ok) check_words(exposed + PAYLOAD, words, from, 0);
  OK(MPI_Group_free(&origin));
  OK(MPI_Group_free(&target));
  return ok;
}

/* The counter names the last holder, whose words the next one must find whole. */
static int under_exclusive_lock(int words, int owner) {
  const MPI_Aint counter = at(owner, COUNTER);
  unsigned seen;
  if (!succeeds(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, owner, 0, win)) ||
      !succeeds(MPI_Get(&seen, 1, MPI_UNSIGNED, owner, counter, 1, MPI_UNSIGNED, win)) ||
      !get_words(words, owner) || !succeeds(MPI_Win_flush(owner, win))) {
    return 0;
  }
  if (seen > 0) check_words(received, words, (int)(seen % MOST_RANKS), 0);
  static unsigned next;
  next = (seen / MOST_RANKS + 1) * MOST_RANKS + rank;
  if (!succeeds(MPI_Put(&next, 1, MPI_UNSIGNED, owner, counter, 1, MPI_UNSIGNED, win)) ||
      !put_words(words, owner) || !succeeds(MPI_Win_unlock(owner, win)) ||
      !succeeds(MPI_Win_fence(MPI_MODE_NOSUCCEED, win))) {
    return 0;
  }
  if (rank == owner) CHECK_EQ(exposed[COUNTER] / MOST_RANKS, size);
  return 1;
}

static int with_atomics(int words, int owner) {
  static const unsigned one = 1;
  static unsigned ticket;
  MPI_Request request;
  if (!succeeds(MPI_Win_lock_all(0, win))) return 0;
  OK(MPI_Raccumulate(sent, words, MPI_UNSIGNED, owner, at(owner, PAYLOAD), words, MPI_UNSIGNED,
                     MPI_SUM, win, &request));
  if (!succeeds(MPI_Wait(&request, MPI_STATUS_IGNORE)) ||
      !succeeds(
          MPI_Fetch_and_op(&one, &ticket, MPI_UNSIGNED, owner, at(owner, COUNTER), MPI_SUM, win)) ||
      !succeeds(MPI_Win_flush(owner, win))) {
    return 0;
  }
  CHECK(ticket < (unsigned)size);
  if (!succeeds(MPI_Accumulate(&ticket, 1, MPI_UNSIGNED, owner, at(owner, TICKETS), 1, MPI_UNSIGNED,
                               MPI_SUM, win)) ||
      !succeeds(MPI_Win_unlock_all(win)) || !succeeds(MPI_Win_fence(MPI_MODE_NOSUCCEED, win))) {
    return 0;
  }
  if (rank != owner) return 1;
  CHECK_EQ(exposed[COUNTER], size);
  CHECK_EQ(exposed[TICKETS], size * (size - 1) / 2);
  check_sums(exposed + PAYLOAD, words);
  return 1;
}

static int make_window(int flavor, MPI_Aint bytes) {
  static unsigned own_words[WINDOW_WORDS];
  MPI_Info none = MPI_INFO_NULL;
  if (!exposed) exposed = own_words;
  if (flavor == ALLOCATED) return MPI_Win_allocate(bytes, 1, none, comm, &exposed, &win);
  if (flavor == SHARED) return MPI_Win_allocate_shared(bytes, 1, none, comm, &exposed, &win);
  if (flavor == DYNAMIC) return MPI_Win_create_dynamic(none, comm, &win);
  return MPI_Win_create(exposed, bytes, 1, none, comm, &win);
}

static int use_window(int flavor, MPI_Aint bytes, int words, int choice) {
  static int (*const ways[])(int words, int choice) = {between_fences, between_post_and_wait,
                                                       under_exclusive_lock, with_atomics};
  MPI_Aint start = 0;
  OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  memset(exposed, 0, bytes);
  exposed[FIRST_GUARD] = exposed[PAYLOAD + words] = salt;
  if (flavor == DYNAMIC) {
    OK(MPI_Win_attach(win, exposed, bytes));
    OK(MPI_Get_address(exposed, &start));
  }
  const int ok = succeeds(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, comm)) &&
                 ways[salt / 64 % 4](words, choice);
  CHECK(exposed[FIRST_GUARD] == salt && exposed[PAYLOAD + words] == salt);
  if (!ok) OK(MPIX_Win_revoke(win));
  const int freed = succeeds(MPI_Win_free(&win));
  CHECK(win == MPI_WIN_NULL);
  return ok && freed;
}

static int one_sided(int words, int choice) {
  const int flavor = (int)(salt / 256 % FLAVORS);
  const MPI_Aint bytes = (PAYLOAD + words + 1) * sizeof(unsigned);
  void* block = NULL; /* Each rank's memory is private or from MPI_Alloc_mem. */
  if (flavor <= DYNAMIC && salt >> (12 + rank % 16) & 1) {
    OK(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block));
  }
  exposed = block;
  const int ok = succeeds(make_window(flavor, bytes)) && use_window(flavor, bytes, words, choice);
  if (block) OK(MPI_Free_mem(block));
  return ok;
}

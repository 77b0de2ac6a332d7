// Puts and gets by the network's own calls: their data, their place before an unlock, and a
// target's memory after a revoke and after a death.
// clang-format off
// run: BULKHEAD_TRANSPORTS=ucx UCX_TLS=tcp,self UCX_NET_DEVICES=lo BULKHEAD_UCX_REMOTE_MEMORY=on -n 3 --on-failure continue
// clang-format on
// run: -n 3 --on-failure continue
#include <signal.h>

#include "windows.h"

enum { large = 1 << 20, rounds = 100 };
static unsigned char model[large], buffer[large];
static MPI_T_pvar_session session;
static MPI_T_pvar_handle meter;

static unsigned long long accesses_by_key(void) {
  unsigned long long count = 0;
  OK(MPI_T_pvar_read(session, meter, &count));
  return count;
}

static int put(MPI_Win win, int target, int at, int bytes) {
  return MPI_Put(model + at, bytes, MPI_BYTE, target, at, bytes, MPI_BYTE, win);
}

static void random_accesses(int flavor) {
  Window window = open_window(flavor, large);
  const int target = (rank + 1) % size;
  const unsigned long long before = accesses_by_key();
  memset(model, 0, large);
  OK(MPI_Win_lock_all(0, window.win));
  for (int round = 0; round < rounds; ++round) {
    const int at = (int)(test_random() % large);
    const int bytes = 1 + (int)(test_random() % (large - at) >> test_random() % 20);
    for (int i = 0; i < bytes; ++i) model[at + i] = (unsigned char)(round + i);
    OK(put(window.win, target, at, bytes));
    OK(MPI_Win_flush(target, window.win));
    MPI_Request request;
    const int wider = at / 2;
    OK(MPI_Rget(buffer, at + bytes - wider, MPI_BYTE, target, wider, at + bytes - wider, MPI_BYTE,
                window.win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(memcmp(buffer, model + wider, at + bytes - wider) == 0);
  }
  OK(MPI_Win_unlock_all(window.win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK(memcmp(window.memory, model, large) == 0);
  CHECK(accesses_by_key() - before >= 2 * rounds - 4);
  OK(close_window(&window));
}

static void counting_under_a_lock(void) {
  Window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int));
  for (int round = 0; round < rounds; ++round) {
    int count = -1;
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    OK(MPI_Get(&count, 1, MPI_INT, 0, 0, 1, MPI_INT, window.win));
    OK(MPI_Win_flush(0, window.win));
    ++count;
    OK(MPI_Put(&count, 1, MPI_INT, 0, 0, 1, MPI_INT, window.win));
    OK(MPI_Win_unlock(0, window.win));
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) CHECK_EQ(*(int*)window.memory, size * rounds);
  OK(close_window(&window));
}

/* Tells the target once its puts go by key. */
static int put_until_error(MPI_Win win, int target) {
  const unsigned long long before = accesses_by_key();
  int code = MPI_SUCCESS;
  for (int told = 0; code == MPI_SUCCESS;) {
    for (int piece = 0; piece < 8 && code == MPI_SUCCESS; ++piece) {
      code = put(win, target, piece * (large / 8), large / 8);
    }
    if (code == MPI_SUCCESS) code = MPI_Win_flush_local(target, win);
    if (!told && accesses_by_key() > before) {
      OK(MPI_Send(NULL, 0, MPI_INT, target, told++, MPI_COMM_WORLD));
    }
  }
  return class_of(code);
}

static void await_the_streams(void) {
  for (int i = 1; i < size; ++i) {
    OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }
}

static void nothing_lands_after_the_free(void) {
  MPI_Win win;
  memset(model, 0xff, large);
  OK(MPI_Win_create(buffer, large, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  if (rank == 0) {
    await_the_streams();
    OK(MPIX_Win_revoke(win));
  } else {
    const int locked = MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win);
    CHECK_EQ(locked == MPI_SUCCESS ? put_until_error(win, 0) : locked, MPIX_ERR_REVOKED);
  }
  CHECK_CLASS(MPI_Win_free(&win), MPIX_ERR_REVOKED);
  memset(buffer, 0, large);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK(memchr(buffer, 0xff, large) == NULL);
}

static void the_target_dies(void) {
  Window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, large);
  if (rank == 0) {
    await_the_streams();
    raise(SIGKILL);
  }
  OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window.win));
  CHECK_EQ(put_until_error(window.win, 0), MPIX_ERR_PROC_FAILED);
  CHECK_CLASS(MPI_Win_unlock(0, window.win), MPIX_ERR_PROC_FAILED);
  CHECK_EQ(close_window(&window), MPIX_ERR_PROC_FAILED);
}

int main(int argc, char** argv) {
  int number = 0, count = 0;
  if (!getenv("BULKHEAD_UCX_REMOTE_MEMORY") && !getenv("BULKHEAD_OFI_REMOTE_MEMORY")) {
    skip_test("this transport has no keys");
  }
  start_test(&argc, &argv);
  OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
  OK(MPI_T_pvar_session_create(&session));
  OK(MPI_T_pvar_get_index("accesses_by_key", MPI_T_PVAR_CLASS_COUNTER, &number));
  OK(MPI_T_pvar_handle_alloc(session, number, NULL, &meter, &count));
  OK(MPI_T_pvar_start(session, meter));
  random_accesses(MPI_WIN_FLAVOR_ALLOCATE);
  random_accesses(MPI_WIN_FLAVOR_CREATE);
  counting_under_a_lock();
  for (int round = 0; round < 10; ++round) nothing_lands_after_the_free();
  the_target_dies();
  OK(MPI_T_finalize());
  OK(MPI_Finalize());
  return 0;
}

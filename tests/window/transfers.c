// Puts and gets carry the right bytes, and no others, under each kind of synchronisation.
// run: -n 1
// run: -n 3
#include "windows.h"

enum { capacity = 400000 };
static int out[capacity], in[capacity];

typedef enum { by_fence, by_post, by_lock, by_lock_all, kinds } Synchronisation;

static int next, previous;

static void open_epoch(Synchronisation kind, MPI_Win win) {
  if (kind == by_fence) {
    OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
  } else if (kind == by_post) {
    MPI_Group origins = group_of_one(MPI_COMM_WORLD, previous),
              targets = group_of_one(MPI_COMM_WORLD, next);
    OK(MPI_Win_start(targets, 0, win));
    OK(MPI_Win_post(origins, 0, win));
    OK(MPI_Group_free(&origins));
    OK(MPI_Group_free(&targets));
  } else {
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(kind == by_lock ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win) : MPI_Win_lock_all(0, win));
  }
}

static void close_epoch(Synchronisation kind, MPI_Win win) {
  if (kind == by_fence) {
    OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  } else if (kind == by_post) {
    int done = 0;
    OK(MPI_Win_complete(win));
    if (test_random() % 2) {
      OK(MPI_Win_wait(win));
    } else {
      while (!done) OK(MPI_Win_test(win, &done));
    }
  } else {
    OK(kind == by_lock ? MPI_Win_unlock(next, win) : MPI_Win_unlock_all(win));
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
}

static MPI_Datatype every_nth(int count, int stride) {
  MPI_Datatype type;
  OK(MPI_Type_vector(count, 1, stride, MPI_INT, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

static void round_trip(Window* window, Synchronisation kind, int count, int here, int there) {
  int* memory = window->memory;
  const MPI_Aint place = window->start[next] + sizeof(int);
  const int span = count * there + 2;
  const int requests = kind == by_lock_all;
  MPI_Request request;
  MPI_Datatype origin = every_nth(count, here), target = every_nth(count, there);
  for (int i = 0; i < count * here; ++i) out[i] = rank * capacity + i, in[i] = -1;
  for (int i = 0; i < span; ++i) memory[i] = -2;

  open_epoch(kind, window->win);
  if (requests) {
    OK(MPI_Rput(out, 1, origin, next, place, 1, target, window->win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    memset(out, 0, sizeof *out * count * here);
  } else {
    OK(MPI_Put(out, 1, origin, next, place, 1, target, window->win));
  }
  close_epoch(kind, window->win);
  for (int i = 0; i < span; ++i) {
    const int written = i > 0 && (i - 1) % there == 0 && (i - 1) / there < count;
    CHECK_EQ(memory[i], written ? previous * capacity + (i - 1) / there * here : -2);
  }

  open_epoch(kind, window->win);
  if (requests) {
    OK(MPI_Rget(in, 1, origin, next, place, 1, target, window->win, &request));
  } else {
    OK(MPI_Get(in, 1, origin, next, place, 1, target, window->win));
  }
  OK(MPI_Type_free(&origin));
  OK(MPI_Type_free(&target));
  if (requests) {
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  } else {
    close_epoch(kind, window->win);
  }
  for (int i = 0; i < count * here; ++i) CHECK_EQ(in[i], i % here ? -1 : rank * capacity + i);
  if (requests) close_epoch(kind, window->win);
}

// The target stays out of MPI until the value has arrived.
static void target_computes(Window* window) {
  volatile int* flag = window->memory;
  const int one = 1;
  *flag = 0;
  OK(MPI_Barrier(MPI_COMM_WORLD));
  while (rank != 0 && __atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) continue;
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window->win));
  OK(MPI_Accumulate(&one, 1, MPI_INT, next, window->start[next], 1, MPI_INT, MPI_SUM, window->win));
  OK(MPI_Win_unlock(next, window->win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK_EQ(*flag, 1);
}

static void local_flush_frees_buffers(Window* window) {
  enum { count = 100000 };
  OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, window->win));
  for (int i = 0; i < count; ++i) out[i] = i;
  OK(MPI_Put_c(out, count, MPI_INT, next, window->start[next], count, MPI_INT, window->win));
  OK(MPI_Win_flush_local(next, window->win));
  memset(out, 0, sizeof out);
  OK(MPI_Win_flush_all(window->win));
  OK(MPI_Get_c(in, count, MPI_INT, next, window->start[next], count, MPI_INT, window->win));
  OK(MPI_Win_flush_local_all(window->win));
  for (int i = 0; i < count; ++i) CHECK_EQ(in[i], i);
  OK(MPI_Win_unlock_all(window->win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  for (int f = 0; f < flavor_count; ++f) {
    Window window = open_window(flavors[f], sizeof(int) * (capacity + 2));
    for (int kind = 0; kind < kinds; ++kind) {
      round_trip(&window, kind, 0, 1, 1);
      round_trip(&window, kind, 2, 1, 1);
      round_trip(&window, kind, 1 + test_random() % 9000, 1, 3);
      round_trip(&window, kind, 1 + test_random() % 9000, 2, 1);
      round_trip(&window, kind, 1 + test_random() % 9000, 3, 2);
    }
    round_trip(&window, by_lock_all, capacity, 1, 1);
    local_flush_frees_buffers(&window);
    target_computes(&window);
    OK(close_window(&window));
  }
  OK(MPI_Finalize());
  return 0;
}

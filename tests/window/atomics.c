// Updates that race lose nothing, whatever the type, and locks exclude.
// run: -n 4
#include <complex.h>
#include <stddef.h>

#include "windows.h"

enum { rounds = 100, strided = 3000, packed = 29 };

typedef struct {
  short value;
  short untouched;
  int index;
} ShortInt;
typedef struct {
  double value;
  int index;
} DoubleInt;

typedef struct {
  long double wide;
  double complex rotating;
  long tickets, swapped, guarded, ordered;
  double real;
  unsigned bits;
  unsigned char small;
  ShortInt lowest[2];
  DoubleInt highest[2];
  char misaligned[16];
  unsigned char in_a_row[packed + 2];
  int every_other[2 * strided];
} Counters;

static Window window;
#define AT(field) 0, window.start[0] + (MPI_Aint)offsetof(Counters, field)

static void add(const void* value, MPI_Datatype type, int target, MPI_Aint place, MPI_Op op) {
  OK(MPI_Accumulate(value, 1, type, target, place, 1, type, op, window.win));
}

static long race(void) {
  const long one = 1;
  const long double wide = 0.5L;
  const double complex turn = 1 + 2 * I;
  const double real = 0.25;
  const unsigned char small = 3;
  unsigned char large_steps[packed];
  long sum = 0;
  memset(large_steps, 201, packed);
  for (int round = 0; round < rounds; ++round) {
    long ticket, seen = 0, expected;
    add(&wide, MPI_LONG_DOUBLE, AT(wide), MPI_SUM);
    add(&turn, MPI_C_DOUBLE_COMPLEX, AT(rotating), MPI_SUM);
    add(&real, MPI_DOUBLE, AT(real), MPI_SUM);
    add(&small, MPI_UNSIGNED_CHAR, AT(small), MPI_SUM);
    // Whole words of these race with single ones, and no carry may pass between them.
    OK(MPI_Accumulate(large_steps, packed, MPI_UNSIGNED_CHAR, AT(in_a_row) + 1, packed,
                      MPI_UNSIGNED_CHAR, MPI_SUM, window.win));
    add(&small, MPI_UNSIGNED_CHAR, AT(in_a_row) + 12, MPI_SUM);
    add(&one, MPI_LONG, AT(misaligned) + 3, MPI_SUM);
    OK(MPI_Fetch_and_op(&one, &ticket, MPI_LONG, AT(tickets), MPI_SUM, window.win));
    do {
      const long wanted = (expected = seen) + 1;
      OK(MPI_Compare_and_swap(&wanted, &expected, &seen, MPI_LONG, AT(swapped), window.win));
      OK(MPI_Win_flush(0, window.win));
    } while (seen != expected);
    sum += ticket;
  }
  return sum;
}

static void update_arrays(void) {
  static int ones[strided], before[2 * strided];
  const unsigned bit = 1U << rank;
  const ShortInt low[2] = {{(short)(-1 - rank), 99, rank}, {(short)(rank - 9), 99, rank}};
  const DoubleInt high[2] = {{1.5 + rank, rank}, {9.5 - rank, rank}};
  MPI_Datatype alternate;
  MPI_Request requests[2];
  for (int i = 0; i < strided; ++i) ones[i] = i + 1;
  OK(MPI_Type_vector(strided, 1, 2, MPI_INT, &alternate));
  OK(MPI_Type_commit(&alternate));
  add(&bit, MPI_UNSIGNED, AT(bits), MPI_BXOR);
  OK(MPI_Accumulate(low, 2, MPI_SHORT_INT, AT(lowest), 2, MPI_SHORT_INT, MPI_MINLOC, window.win));
  OK(MPI_Raccumulate(high, 2, MPI_DOUBLE_INT, AT(highest), 2, MPI_DOUBLE_INT, MPI_MAXLOC,
                     window.win, &requests[0]));
  OK(MPI_Rget_accumulate(ones, strided, MPI_INT, before, 1, alternate, AT(every_other), 1,
                         alternate, MPI_SUM, window.win, &requests[1]));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < strided; ++i) {
    CHECK(before[2 * i] % (i + 1) == 0 && before[2 * i] / (i + 1) < size);
  }
  OK(MPI_Win_flush(0, window.win));
  OK(MPI_Type_free(&alternate));
}

static void updates_keep_their_order(void) {
  long values[rounds], seen[rounds];
  for (int i = 0; i < rounds; ++i) {
    values[i] = i;
    add(&values[i], MPI_LONG, AT(ordered), MPI_REPLACE);
    OK(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &seen[i], 1, MPI_LONG, AT(ordered), 1,
                          MPI_LONG, MPI_NO_OP, window.win));
  }
  OK(MPI_Win_flush(0, window.win));
  for (int i = 0; i < rounds; ++i) CHECK_EQ(seen[i], i);
}

// A writer leaves the value odd in the middle of its epoch; no reader may see that.
static void count_under_lock(void) {
  for (int round = 0; round < 2 * rounds; ++round) {
    const int writes = (round + rank) % 2;
    long value;
    OK(MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window.win));
    OK(MPI_Get(&value, 1, MPI_LONG, AT(guarded), 1, MPI_LONG, window.win));
    OK(MPI_Win_flush(0, window.win));
    CHECK_EQ(value % 2, 0);
    for (int step = 0; step < 2 * writes; ++step) {
      ++value;
      OK(MPI_Put(&value, 1, MPI_LONG, AT(guarded), 1, MPI_LONG, window.win));
      OK(MPI_Win_flush(0, window.win));
    }
    OK(MPI_Win_unlock(0, window.win));
  }
}

// Rank 2 must get a shared lock past a waiting writer, since the holder waits for rank 2.
static void reader_passes_blocked_writer(void) {
  if (rank == 0) OK(MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, window.win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 1) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, window.win));
  if (rank == 2) {
    for (int round = 0; round < 3; ++round) {
      OK(MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, window.win));
      OK(MPI_Win_unlock(3, window.win));
    }
    OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
  }
  if (rank == 0) OK(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  if (rank < 2) OK(MPI_Win_unlock(3, window.win));
}

static void check_totals(const Counters* found, long ticket_sum) {
  const long total = (long)size * rounds;
  long misaligned;
  memcpy(&misaligned, found->misaligned + 3, sizeof misaligned);
  CHECK(found->wide == 0.5L * total && found->real == 0.25 * total);
  CHECK(found->rotating == total * (1 + 2 * I));
  CHECK_EQ(found->small, 3 * total % 256);
  for (int i = 0; i < packed + 2; ++i) {
    CHECK_EQ(found->in_a_row[i], i == 0 || i > packed ? 0 : (i == 12 ? 204 : 201) * total % 256);
  }
  CHECK_EQ(misaligned, total);
  CHECK_EQ(found->tickets, total);
  CHECK_EQ(ticket_sum, total * (total - 1) / 2);
  CHECK_EQ(found->swapped, total);
  CHECK_EQ(found->guarded, 2 * total);
  CHECK_EQ(found->bits, (1U << size) - 1);
  CHECK(found->lowest[0].value == -size && found->lowest[0].index == size - 1);
  CHECK(found->lowest[1].value == -9 && found->lowest[1].index == 0);
  CHECK(found->lowest[0].untouched == 0 && found->lowest[1].untouched == 0);
  CHECK(found->highest[0].value == 0.5 + size && found->highest[0].index == size - 1);
  CHECK(found->highest[1].value == 9.5 && found->highest[1].index == 0);
  for (int i = 0; i < 2 * strided; ++i) {
    CHECK_EQ(found->every_other[i], i % 2 ? 0 : size * (i / 2 + 1));
  }
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  for (int f = 0; f < flavor_count; ++f) {
    window = open_window(flavors[f], sizeof(Counters));
    OK(MPI_Win_lock_all(0, window.win));
    long ticket_sum = race();
    update_arrays();
    if (rank == 1) updates_keep_their_order();
    OK(MPI_Win_unlock_all(window.win));
    count_under_lock();
    OK(MPI_Allreduce(MPI_IN_PLACE, &ticket_sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD));
    if (rank == 0) check_totals(window.memory, ticket_sum);
    reader_passes_blocked_writer();
    OK(close_window(&window));
  }
  OK(MPI_Finalize());
  return 0;
}

/* A master and workers that finish every task, whoever dies.
 *
 * Each task counts the primes in a range. A worker's death costs only its current task, which the
 * master hands out again: nobody else is disturbed. If the master dies, the workers choose another,
 * who starts over.
 *
 *   mpicc -O2 master_workers.c -o master_workers
 *   mpiexec -n 8 --inject 'kill:rank=3,after=200ms' ./master_workers [TASKS]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBERS_PER_TASK = 10000, DEFAULT_TASKS = 500, MOST_TASKS = 100000 };
enum { IDLE = -1, DEAD = -2, STOP = -3 }; /* In place of a task's number. */

struct ledger {
  int* waiting; /* A stack of the tasks that nobody has. */
  int waiting_count;
  int* task_of; /* For each rank. */
};

static int count_primes(int task) {
  int count = 0;
  for (int number = task * NUMBERS_PER_TASK; number < (task + 1) * NUMBERS_PER_TASK; ++number) {
    int divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    count += number > 1 && divisor * divisor > number;
  }
  return count;
}

static void work(MPI_Comm comm) {
  int task;
  while (MPI_Recv(&task, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
         task != STOP) {
    const int primes = count_primes(task);
    MPI_Send(&primes, 1, MPI_INT, 0, 0, comm); /* If it fails, so does the next receive. */
  }
}

/* Acknowledges the deaths known so far, so that MPI_ANY_SOURCE waits again, and takes back the
 * tasks of the dead. */
static void write_off_the_dead(MPI_Comm comm, struct ledger* ledger) {
  MPI_Group everyone, failed;
  int count;
  MPI_Comm_group(comm, &everyone);
  MPIX_Comm_get_failed(comm, &failed);
  MPI_Group_size(failed, &count);
  MPIX_Comm_ack_failed(comm, count, &count);
  for (int index = 0; index < count; ++index) {
    int worker;
    MPI_Group_translate_ranks(failed, 1, &index, everyone, &worker);
    const int task = ledger->task_of[worker];
    if (task >= 0) ledger->waiting[ledger->waiting_count++] = task;
    ledger->task_of[worker] = DEAD;
  }
  MPI_Group_free(&failed);
  MPI_Group_free(&everyone);
}

/* Gives the number of busy workers. A send that fails shows in the next receive. */
static int hand_out(MPI_Comm comm, int ranks, struct ledger* ledger) {
  int busy = 0;
  for (int worker = 1; worker < ranks; ++worker) {
    int* task = &ledger->task_of[worker];
    if (*task == IDLE && ledger->waiting_count > 0) {
      *task = ledger->waiting[--ledger->waiting_count];
      MPI_Send(task, 1, MPI_INT, worker, 0, comm);
    }
    busy += *task >= 0;
  }
  return busy;
}

static long lead(MPI_Comm comm, int tasks) {
  int ranks;
  MPI_Comm_size(comm, &ranks);
  struct ledger ledger = {calloc(tasks, sizeof(int)), tasks, calloc(ranks, sizeof(int))};
  if (!ledger.waiting || !ledger.task_of) {
    fprintf(stderr, "master_workers: out of memory\n");
    exit(1);
  }
  for (int task = 0; task < tasks; ++task) ledger.waiting[task] = task;
  for (int rank = 0; rank < ranks; ++rank) ledger.task_of[rank] = IDLE;

  long total = 0;
  while (hand_out(comm, ranks, &ledger) > 0) {
    int primes;
    MPI_Status status;
    if (MPI_Recv(&primes, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &status) != MPI_SUCCESS) {
      write_off_the_dead(comm, &ledger);
    } else if (ledger.task_of[status.MPI_SOURCE] != DEAD) { /* Or else its task was taken back. */
      total += primes;
      ledger.task_of[status.MPI_SOURCE] = IDLE;
    }
  }
  /* Tasks are left only if no worker is. */
  while (ledger.waiting_count > 0) total += count_primes(ledger.waiting[--ledger.waiting_count]);

  const int stop = STOP;
  for (int worker = 1; worker < ranks; ++worker) MPI_Send(&stop, 1, MPI_INT, worker, 0, comm);
  free(ledger.task_of);
  free(ledger.waiting);
  return total;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int rank;
  MPI_Comm_rank(comm, &rank);

  char* rest = "";
  const long tasks = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_TASKS;
  if (argc > 2 || *rest || tasks < 1 || tasks > MOST_TASKS) {
    if (rank == 0) fprintf(stderr, "usage: master_workers [TASKS from 1 to %d]\n", MOST_TASKS);
    MPI_Finalize();
    return 2;
  }

  for (int unfinished = 1; unfinished;) {
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) {
      printf("%ld primes below %ld\n", lead(comm, (int)tasks), tasks * NUMBERS_PER_TASK);
      fflush(stdout);
      unfinished = 0;
    } else {
      work(comm);
    }
    /* The flag is valid even when the call reports a failure. It stays 1 if the master died. */
    MPIX_Comm_agree(comm, &unfinished);
    if (unfinished) {
      MPI_Comm survivors;
      MPIX_Comm_shrink(comm, &survivors);
      if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
      comm = survivors;
    }
  }

  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}

/* The soak's point-to-point and collective traffic. */
#include "soak.h"

static int shift(int words, int choice) {
  const int to = (rank + choice) % size, from = (rank + size - choice) % size;
  if (!succeeds(MPI_Sendrecv(sent, words, MPI_UNSIGNED, to, 0, received, words, MPI_UNSIGNED, from,
                             0, comm, MPI_STATUS_IGNORE))) {
    return 0;
  }
  check_words(received, words, from, 0);
  return 1;
}

static int funnel(int words, int root) {
  if (rank != root) return succeeds(MPI_Ssend(sent, words, MPI_UNSIGNED, root, 0, comm));
  for (int count = 1; count < size; ++count) {
    MPI_Status status;
    if (!succeeds(MPI_Recv(received, words, MPI_UNSIGNED, MPI_ANY_SOURCE, 0, comm, &status))) {
      return 0;
    }
    check_words(received, words, status.MPI_SOURCE, 0);
  }
  return 1;
}

static int exchange(int words, int choice) {
  static MPI_Request requests[2 * MOST_RANKS];
  const int share = words / size;
  for (int peer = 0; peer < size; ++peer) {
    OK(MPI_Irecv(received + peer * share, share, MPI_UNSIGNED, peer, choice, comm,
                 &requests[peer]));
    OK(MPI_Isend(sent + peer * share, share, MPI_UNSIGNED, peer, choice, comm,
                 &requests[size + peer]));
  }
  if (!succeeds(MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE))) {
    OK(MPIX_Comm_revoke(comm));
    for (int each = 0; each < 2 * size; ++each) {
      succeeds(MPI_Wait(&requests[each], MPI_STATUS_IGNORE));
    }
    return 0;
  }
  for (int peer = 0; peer < size; ++peer) {
    check_words(received + peer * share, share, peer, rank * share);
  }
  return 1;
}

static int sum_on(MPI_Comm on, int words, int nonblocking) {
  MPI_Request request;
  if (nonblocking) OK(MPI_Iallreduce(sent, received, words, MPI_UNSIGNED, MPI_SUM, on, &request));
  if (!succeeds(nonblocking ? MPI_Wait(&request, MPI_STATUS_IGNORE)
                            : MPI_Allreduce(sent, received, words, MPI_UNSIGNED, MPI_SUM, on))) {
    return 0;
  }
  check_sums(received, words);
  return 1;
}

static int sum(int words, int choice) { return sum_on(comm, words, choice % 2); }

static int broadcast(int words, int root) {
  if (!succeeds(MPI_Bcast(sent, words, MPI_UNSIGNED, root, comm))) return 0;
  check_words(sent, words, root, 0);
  return 1;
}

static int transpose(int words, int choice) {
  const int share = words / size;
  if (choice % 2 && !succeeds(MPI_Barrier(comm))) return 0;
  if (!succeeds(MPI_Alltoall(sent, share, MPI_UNSIGNED, received, share, MPI_UNSIGNED, comm))) {
    return 0;
  }
  for (int peer = 0; peer < size; ++peer) {
    check_words(received + peer * share, share, peer, rank * share);
  }
  return 1;
}

/* The new communicator may exist on some ranks only. */
static int derive(int words, int choice) {
  MPI_Comm made;
  if (!succeeds(choice % 2 ? MPI_Comm_dup(comm, &made) : MPI_Comm_split(comm, 0, -rank, &made))) {
    return 0;
  }
  const int ok = sum_on(made, words, 0);
  if (!ok) OK(MPIX_Comm_revoke(made));
  OK(MPI_Comm_free(&made));
  return ok;
}

/* A false alarm, in the middle of traffic. */
static int interrupt(int words, int revoker) {
  if (rank == revoker) return 0;
  return exchange(words, revoker);
}

// Replaces each dead rank: shrink, spawn, merge, and split back to the old order. The ranks die in
// turn, so after three rounds none of the first generation is left.
// Arguments: ROUNDS, and the signal by which a rank fails.
// run: -n 3 -- 5 9
// run: -n 3 --failure-timeout 1s -- 4 19
// run: -n 3 --inject kill:rank=1,point=spawn_launched -- 2 9
// run: -n 3 --inject kill:rank=1,point=meeting_offered -- 2 9
// run: -n 3 --inject kill:rank=2,point=meeting_offered -- 2 9
// run: -n 3 --inject kill:rank=1,point=meeting_confirmed -- 2 9
// run: -n 3 --inject kill:rank=2,point=meeting_confirmed -- 2 9
#include <dirent.h>

#include "process.h"

enum { SIZE = 3 };

static int round_number, place;

static int all_succeeded(MPI_Comm comm, int code) {
  int flag = code == MPI_SUCCESS;
  if (!flag) MPIX_Comm_revoke(comm);
  return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

// Newcomers take the places that nobody holds. Gives MPI_COMM_NULL to all, or to none.
static MPI_Comm merge_in_order(MPI_Comm inter, int is_new) {
  MPI_Comm merged = MPI_COMM_NULL, ordered = MPI_COMM_NULL;
  int held[SIZE + 1] = {0};
  if (!is_new) held[place] = 1, held[SIZE] = round_number;
  int code = MPI_Intercomm_merge(inter, is_new, &merged);
  if (code == MPI_SUCCESS)
    code = MPI_Allreduce(MPI_IN_PLACE, held, SIZE + 1, MPI_INT, MPI_MAX, merged);
  if (code == MPI_SUCCESS) {
    for (int i = 0, vacancies = 0; is_new && i < SIZE; ++i) {
      if (!held[i] && vacancies++ == rank_in(inter)) place = i;
    }
    round_number = held[SIZE];
    code = MPI_Comm_split(merged, 0, place, &ordered);
  }
  if (code != MPI_SUCCESS && merged != MPI_COMM_NULL) MPIX_Comm_revoke(merged);
  // On an intercommunicator each side hears the other's flag, so twice makes it everyone's.
  const int agreed = all_succeeded(inter, code);
  if (!all_succeeded(inter, agreed ? MPI_SUCCESS : MPI_ERR_OTHER) || !agreed) {
    if (ordered != MPI_COMM_NULL) OK(MPI_Comm_free(&ordered));
  }
  if (merged != MPI_COMM_NULL) OK(MPI_Comm_free(&merged));
  OK(MPI_Comm_free(&inter));
  return ordered;
}

static MPI_Comm repair(MPI_Comm damaged, char** argv) {
  MPI_Comm repaired = MPI_COMM_NULL, survivors, inter;
  while (repaired == MPI_COMM_NULL) {
    OK(MPIX_Comm_shrink(damaged, &survivors));
    const int code = MPI_Comm_spawn(argv[0], argv + 1, SIZE - size_of(survivors), MPI_INFO_NULL, 0,
                                    survivors, &inter, MPI_ERRCODES_IGNORE);
    CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED);
    if (code == MPI_SUCCESS) repaired = merge_in_order(inter, 0);
    OK(MPI_Comm_free(&survivors));
  }
  if (damaged != MPI_COMM_WORLD) OK(MPI_Comm_free(&damaged));
  return repaired;
}

static int open_descriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

int main(int argc, char** argv) {
  MPI_Comm parents = start(&argc, &argv);
  place = rank_in(MPI_COMM_WORLD);
  MPI_Comm comm = parents == MPI_COMM_NULL ? MPI_COMM_WORLD : merge_in_order(parents, 1);
  const int rounds = atoi(argv[1]);
  // A long run spares the last rank, to see that nothing piles up in it.
  const int mortals = rounds > 10 ? SIZE - 1 : SIZE;
  for (int early_descriptors = 0; comm != MPI_COMM_NULL;) {
    int places[SIZE];
    CHECK_EQ(rank_in(comm), place);
    CHECK(all_succeeded(comm, MPI_Allgather(&place, 1, MPI_INT, places, 1, MPI_INT, comm)));
    for (int i = 0; i < SIZE; ++i) CHECK_EQ(places[i], i);
    if (round_number == 5) early_descriptors = open_descriptors();
    if (early_descriptors) CHECK(open_descriptors() <= early_descriptors + 2 * SIZE);
    if (round_number == rounds) break;
    if (round_number++ % mortals == place) raise(atoi(argv[2]));
    CHECK(!all_succeeded(comm, MPI_Barrier(comm)));
    comm = repair(comm, argv);
  }
  if (comm != MPI_COMM_NULL) printf("whole after %d rounds\n", rounds);
  OK(MPI_Finalize());
  return 0;
}

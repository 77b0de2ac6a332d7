// Replaces each dead rank: shrink, spawn, merge, and split back to the old order. The ranks die in
// turn, so after three rounds none of the first generation is left.
// Arguments: ROUNDS, the signal by which a rank fails, and anything if newcomers are to die too.
// run: -n 3 -- 5 9
// run: -n 3 -- 4 9 fragile
// run: -n 3 --failure-timeout 1s -- 4 19
// run: -n 3 --inject kill:rank=1,point=spawn_launched -- 2 9
// run: -n 3 --inject kill:rank=1,point=meeting_offered -- 2 9
// run: -n 3 --inject kill:rank=2,point=meeting_offered -- 2 9
// run: -n 3 --inject kill:rank=1,point=meeting_confirmed -- 2 9
// run: -n 3 --inject kill:rank=2,point=meeting_confirmed -- 2 9
#include <dirent.h>

#include "process.h"

enum { SIZE = 3 };

// Where a newcomer dies. Its parents say so in a fourth argument.
enum { BEFORE_INIT, BEFORE_MERGE, BEFORE_SPLIT, BEFORE_AGREEMENT, STAGES };

static int round_number, place, fatal_stage = STAGES;

static void pass(int stage) {
  if (stage == fatal_stage) raise(SIGKILL);
}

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
  pass(BEFORE_MERGE);
  int code = MPI_Intercomm_merge(inter, is_new, &merged);
  if (code == MPI_SUCCESS)
    code = MPI_Allreduce(MPI_IN_PLACE, held, SIZE + 1, MPI_INT, MPI_MAX, merged);
  if (code == MPI_SUCCESS) {
    for (int i = 0, vacancies = 0; is_new && i < SIZE; ++i) {
      if (!held[i] && vacancies++ == rank_in(inter)) place = i;
    }
    round_number = held[SIZE];
    pass(BEFORE_SPLIT);
    code = MPI_Comm_split(merged, 0, place, &ordered);
  }
  pass(BEFORE_AGREEMENT);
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
  for (int tries = 0; repaired == MPI_COMM_NULL; ++tries) {
    const int stage = argv[3] && tries == 0 ? round_number % STAGES : STAGES;
    char* arguments[] = {argv[1], argv[2], argv[3], (char[]){(char)('0' + stage), '\0'}, NULL};
    OK(MPIX_Comm_shrink(damaged, &survivors));
    const int code = MPI_Comm_spawn(argv[0], arguments, SIZE - size_of(survivors), MPI_INFO_NULL, 0,
                                    survivors, &inter, MPI_ERRCODES_IGNORE);
    CHECK(stage == BEFORE_INIT ? code == MPI_ERR_SPAWN
                               : code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED);
    if (code == MPI_SUCCESS) repaired = merge_in_order(inter, 0);
    CHECK(stage == STAGES || repaired == MPI_COMM_NULL);
    OK(MPI_Comm_free(&survivors));
  }
  if (damaged != MPI_COMM_WORLD) OK(MPI_Comm_free(&damaged));
  return repaired;
}

struct Usage {
  long descriptors, kibibytes;
};

static struct Usage usage_of(int pid) {
  struct Usage usage = {-2, 0};
  char text[256];
  snprintf(text, sizeof text, "/proc/%d/fd", pid);
  DIR* folder = opendir(text);
  while (readdir(folder)) ++usage.descriptors;
  closedir(folder);
  snprintf(text, sizeof text, "/proc/%d/status", pid);
  FILE* file = fopen(text, "r");
  while (fgets(text, sizeof text, file)) {
    if (strncmp(text, "RssAnon:", 8) == 0) usage.kibibytes += atol(text + 8);
    if (strncmp(text, "RssShmem:", 9) == 0) usage.kibibytes += atol(text + 9);
  }
  fclose(file);
  return usage;
}

// In the rank that lives through a long run, and in its launcher.
static void check_flat_usage(int rounds) {
  enum { WARM_ROUNDS = 20 };
  static struct Usage early[2];
  if (round_number != WARM_ROUNDS && round_number != rounds) return;
  for (int launcher = 0; launcher < 2; ++launcher) {
    const struct Usage now = usage_of(launcher ? getppid() : getpid());
    printf("round %d, %s: %ld descriptors, %ld KiB\n", round_number, launcher ? "launcher" : "rank",
           now.descriptors, now.kibibytes);
    if (round_number == WARM_ROUNDS) early[launcher] = now;
    CHECK(now.descriptors <= early[launcher].descriptors + 2L * SIZE);
#ifndef __SANITIZE_ADDRESS__  // Which keeps freed memory.
    // PMIx 4.2's server keeps some 5 KiB for each job that it has served.
    CHECK(now.kibibytes <= early[launcher].kibibytes + (launcher ? 8L : 1L) * rounds);
#endif
  }
}

int main(int argc, char** argv) {
  if (argc == 5) fatal_stage = atoi(argv[4]);
  pass(BEFORE_INIT);
  MPI_Comm parents = start(&argc, &argv);
  place = rank_in(MPI_COMM_WORLD);
  MPI_Comm comm = parents == MPI_COMM_NULL ? MPI_COMM_WORLD : merge_in_order(parents, 1);
  const int rounds = atoi(argv[1]);
  // A long run spares the last rank, to see that nothing piles up in it.
  const int mortals = rounds > 20 ? SIZE - 1 : SIZE;
  while (comm != MPI_COMM_NULL) {
    int places[SIZE];
    CHECK_EQ(rank_in(comm), place);
    CHECK(all_succeeded(comm, MPI_Allgather(&place, 1, MPI_INT, places, 1, MPI_INT, comm)));
    for (int i = 0; i < SIZE; ++i) CHECK_EQ(places[i], i);
    if (place == mortals) check_flat_usage(rounds);
    if (round_number == rounds) break;
    if (round_number++ % mortals == place) raise(atoi(argv[2]));
    CHECK(!all_succeeded(comm, MPI_Barrier(comm)));
    comm = repair(comm, argv);
  }
  if (comm != MPI_COMM_NULL) printf("whole after %d rounds\n", rounds);
  OK(MPI_Finalize());
  return 0;
}

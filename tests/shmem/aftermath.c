// What must hold around a death or a shortage. Each case runs in a job of its own.
// run: -n 4 -- allocation_gives_way_to_a_shrink
// run: -n 3 -- death_before_the_handler
// run: -n 3 -- free_gives_way_to_an_agreement
// run: -n 3 -- a_slow_allocation_is_left_alone
// run: BULKHEAD_TRANSPORTS=tcp -n 3 -- last_puts_come_before_the_repair
// run: BULKHEAD_TRANSPORTS=tcp -n 3 -- a_lock_does_not_tie_teams_together
// run: BULKHEAD_TRANSPORTS=tcp -n 3 -- a_lost_put_shows_in_the_next_quiet
// run: BULKHEAD_TRANSPORTS=tcp -n 12 -- no_descriptor_gives_no_lock
// run: BULKHEAD_TRANSPORTS=tcp -n 12 -- no_descriptor_loses_no_put_unseen
// run: -n 3 --inject nomem:rank=1,call=shmem_pcontrol,count=all -- failed_split
// run: -n 2 --transports tcp --inject nomem:rank=1,call=shmem_pcontrol,count=all -- refused_get
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

static long lock, flag, cells[1 << 18];
enum { cell_count = sizeof cells / sizeof *cells };

static int agree(shmem_team_t team) {
  int yes = 1;
  return shmemx_team_agree(team, &yes);
}

// Listing the death tells the program of it, as an exit status of 0 needs.
static void await_death_of(int pe) {
  int failed = -1, count = 0;
  while (count == 0) shmemx_team_get_failed(SHMEM_TEAM_WORLD, 1, &failed, &count);
  EXPECT(failed == pe);
}

static void check_heaps_are_alike(shmem_team_t team) {
  shmemx_last_error();
  long* sum = shmem_calloc(3, sizeof *sum);
  EXPECT(sum);
  *sum = 1;
  EXPECT(shmem_long_sum_reduce(team, sum + 1, sum, 1) == 0 && sum[1] == shmem_team_n_pes(team));
  shmem_long_atomic_inc(sum + 2, 0);
  if (me == 0) shmem_long_wait_until(sum + 2, SHMEM_CMP_EQ, sum[1]);
  shmem_free(sum);
  EXPECT(shmemx_last_error() == SHMEMX_SUCCESS);
}

// As when a barrier has succeeded at PE 0 and failed at the others.
static void allocation_gives_way_to_a_shrink(void) {
  shmem_team_t team;
  if (me == 3) raise(SIGKILL);
  if (me == 0) EXPECT(!shmem_malloc(64) && shmemx_last_error() == SHMEMX_ERR_REVOKED);
  shmemx_team_revoke(SHMEM_TEAM_WORLD);
  EXPECT(shmemx_team_shrink(SHMEM_TEAM_WORLD, &team) == SHMEMX_SUCCESS);
  EXPECT(shmem_team_n_pes(team) == pes - 1);
  check_heaps_are_alike(team);
}

static void free_gives_way_to_an_agreement(void) {
  shmem_team_t team;
  void* block = shmem_malloc(64);
  if (me == 2) raise(SIGKILL);
  if (me == 0) shmem_free(block), EXPECT(shmemx_last_error() == SHMEMX_ERR_PE_FAILED);
  EXPECT(agree(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED);
  shmem_free(block);
  EXPECT(shmemx_team_shrink(SHMEM_TEAM_WORLD, &team) == SHMEMX_SUCCESS);
  check_heaps_are_alike(team);
}

// PE 1 agrees on a team of its own, for long, while PE 0 waits for it with a death unacknowledged.
static void a_slow_allocation_is_left_alone(void) {
  shmem_team_t own;
  EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 1, NULL, 0, &own) == 0);
  agree(SHMEM_TEAM_WORLD);
  if (me == 2) raise(SIGKILL);
  EXPECT(agree(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED && shmemx_last_error());
  for (int turn = 0; me == 1 && turn < 30; ++turn) usleep(10000), agree(own);
  EXPECT(shmem_malloc(64) && shmemx_last_error() == SHMEMX_SUCCESS);
}

// PE 2 computes while PE 0 dies with puts to it under way, and PE 1 takes over the lock.
static void last_puts_come_before_the_repair(void) {
  static long ones[cell_count], twos[cell_count];
  for (int at = 0; at < cell_count; ++at) ones[at] = 1, twos[at] = 2;
  if (me == 0) shmem_set_lock(&lock);
  agree(SHMEM_TEAM_WORLD);
  if (me == 0) shmem_long_put_nbi(cells, ones, cell_count, 2), raise(SIGKILL);
  if (me == 1) {
    shmem_set_lock(&lock);
    EXPECT(shmemx_last_error() == SHMEMX_ERR_PE_FAILED);
    shmem_long_put(cells, twos, cell_count, 2);
    shmem_clear_lock(&lock);
  } else {
    usleep(300000);
  }
  EXPECT(agree(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED);
  EXPECT(me == 1 || memcmp(cells, twos, sizeof cells) == 0);
}

static void a_lock_does_not_tie_teams_together(void) {
  if (me == 0) shmem_set_lock(&lock), shmem_long_p(&flag, 1, 1);
  if (me == 1) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
  agree(SHMEM_TEAM_WORLD);
  if (me == 2) raise(SIGKILL);
  await_death_of(2);
  if (me == 0) shmem_clear_lock(&lock);
  EXPECT(shmemx_last_error() == SHMEMX_SUCCESS);
}

static void a_lost_put_shows_in_the_next_quiet(void) {
  if (me == 0) shmem_long_p(&flag, 1, 2);
  if (me == 2) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1), raise(SIGKILL);
  await_death_of(2);
  EXPECT(shmem_malloc(64) && shmemx_last_error() == SHMEMX_SUCCESS);
  shmem_quiet();
  EXPECT(shmemx_last_error() == (me == 0 ? SHMEMX_ERR_PE_FAILED : SHMEMX_SUCCESS));
}

// Runs the body at the last PE, which has not yet had to connect to all others, and now cannot.
static void without_descriptors(void (*body)(void)) {
  enum { most = 256 };
  const struct rlimit limit = {most, most};
  int taken[most], count = 0;
  if (me != pes - 1) return;
  EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  while ((taken[count] = dup(STDERR_FILENO)) >= 0) ++count;
  body();
  while (count > 0) close(taken[--count]);
}

static void try_the_lock(void) {
  EXPECT(shmem_test_lock(&lock) != 0 && shmemx_last_error() == SHMEMX_ERR_NO_MEM);
}

static void no_descriptor_gives_no_lock(void) {
  without_descriptors(try_the_lock);
  agree(SHMEM_TEAM_WORLD);
}

static void put_to_all(void) {
  for (int pe = 0; pe < pes; ++pe) shmem_long_p(&flag, 1, pe);
}

static void no_descriptor_loses_no_put_unseen(void) {
  without_descriptors(put_to_all);
  EXPECT(shmem_malloc(64));
  int arrived = flag == 1;
  const int error = shmemx_last_error();
  shmemx_team_agree(SHMEM_TEAM_WORLD, &arrived);
  EXPECT(!arrived && error == (me == pes - 1 ? SHMEMX_ERR_NO_MEM : SHMEMX_SUCCESS));
}

static void failed_split(void) {
  shmem_team_t team;
  shmem_pcontrol(0);
  const int code = shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &team);
  if (me == 1) EXPECT(code == SHMEMX_ERR_NO_MEM && team == SHMEM_TEAM_INVALID);
  if (code == 0) EXPECT(shmem_team_sync(team) == SHMEMX_ERR_REVOKED);
}

static void refused_get(void) {
  static long copy[cell_count];
  cells[0] = 7;
  shmem_pcontrol(0);
  agree(SHMEM_TEAM_WORLD);
  if (me == 1) return;
  shmem_long_get(copy, cells, cell_count, 1);
  EXPECT(shmemx_last_error() == SHMEMX_ERR_NO_MEM);
  EXPECT(shmem_long_g(cells, 1) == 7 && shmemx_last_error() == SHMEMX_SUCCESS);
}

static int death_before_the_handler(void) {
  if (me == 2) raise(SIGKILL);
  while (shmem_pe_accessible(2)) usleep(1000);
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, SHMEMX_ERRORS_RETURN, NULL);
  EXPECT(agree(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED);
  return 0;
}

int main(int argc, char** argv) {
  start_test();
  EXPECT(argc == 2);
  if (strcmp(argv[1], "death_before_the_handler") == 0) return death_before_the_handler();
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, SHMEMX_ERRORS_RETURN, NULL);
  EXPECT(agree(SHMEM_TEAM_WORLD) == SHMEMX_SUCCESS);
  int cases = 0;
#define CASE(name) \
  if (strcmp(argv[1], #name) == 0) name(), ++cases
  CASE(allocation_gives_way_to_a_shrink);
  CASE(free_gives_way_to_an_agreement);
  CASE(a_slow_allocation_is_left_alone);
  CASE(last_puts_come_before_the_repair);
  CASE(a_lock_does_not_tie_teams_together);
  CASE(a_lost_put_shows_in_the_next_quiet);
  CASE(no_descriptor_gives_no_lock);
  CASE(no_descriptor_loses_no_put_unseen);
  CASE(failed_split);
  CASE(refused_get);
  EXPECT(cases == 1);
  shmem_finalize();
  return 0;
}

// PE 0 dies holding a lock while each survivor waits for it in another way.
// run: -n 6
#include <setjmp.h>
#include <signal.h>

#include "expect.h"

static long lock, never_set, guarded, sync_words[SHMEM_SYNC_SIZE];
static int handled;
static jmp_buf escape;

static void count_error(shmem_team_t team, int error, void* counter) {
  EXPECT(team == SHMEM_TEAM_WORLD && error != SHMEMX_SUCCESS);
  ++*(int*)counter;
}

static void jump_out(shmem_team_t team, int error, void* unused) {
  (void)team, (void)unused;
  longjmp(escape, error);
}

static void wait_for_the_dead(void) {
  if (me == 1) shmem_barrier_all();
  if (me == 2) shmem_long_wait_until(&never_set, SHMEM_CMP_NE, 0);
  if (me == 3) shmem_set_lock(&lock), shmem_clear_lock(&lock);
  while (me == 4 && handled == 0) shmem_long_atomic_fetch_inc(&never_set, 0);
  if (me == 5) shmem_barrier(0, 0, pes, sync_words);
  EXPECT(handled == 1 && shmemx_last_error() == SHMEMX_ERR_PE_FAILED);
  EXPECT(shmemx_last_error() == SHMEMX_SUCCESS);
}

static void acknowledge(void) {
  int flag = 8 | me, failed[2] = {-1, -1}, count;
  EXPECT(shmemx_team_agree(SHMEM_TEAM_WORLD, &flag) == SHMEMX_ERR_PE_FAILED && flag == 8);
  EXPECT(shmemx_team_get_failed(SHMEM_TEAM_WORLD, 2, failed, &count) == SHMEMX_SUCCESS);
  EXPECT(count == 1 && failed[0] == 0 && failed[1] == -1);
  EXPECT(!shmem_pe_accessible(0) && !shmem_ptr(&lock, 0));
  EXPECT(shmemx_team_agree(SHMEM_TEAM_WORLD, &flag) == SHMEMX_SUCCESS);
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, jump_out, NULL);
  if (setjmp(escape) == 0) {
    shmem_long_p(&never_set, 1, 0);
    EXPECT(!"the handler ran");
  }
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, SHMEMX_ERRORS_RETURN, NULL);
  EXPECT(shmemx_last_error() == SHMEMX_ERR_PE_FAILED);
}

static void revoke_ends_waits(void) {
  int revoked;
  if (me == 1) EXPECT(shmemx_team_revoke(SHMEM_TEAM_WORLD) == SHMEMX_SUCCESS);
  shmem_long_wait_until(&never_set, SHMEM_CMP_NE, 0);
  EXPECT(shmemx_last_error() == SHMEMX_ERR_REVOKED);
  EXPECT(shmemx_team_is_revoked(SHMEM_TEAM_WORLD, &revoked) == SHMEMX_SUCCESS && revoked);
  EXPECT(shmem_team_sync(SHMEM_TEAM_WORLD) == SHMEMX_ERR_REVOKED);
  EXPECT(shmemx_last_error() == SHMEMX_ERR_REVOKED);
}

static void survivors_go_on(void) {
  shmem_team_t team;
  shmem_ctx_t ctx;
  EXPECT(shmemx_team_shrink(SHMEM_TEAM_WORLD, &team) == SHMEMX_SUCCESS);
  const int own = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
  EXPECT(own == me - 1 && size == pes - 1 && shmem_team_create_ctx(team, 0, &ctx) == 0);
  long* fresh = shmem_calloc(1 << 18, sizeof *fresh);
  shmem_ctx_long_p(ctx, fresh, own + 1, (own + 1) % size);
  shmem_long_wait_until(fresh, SHMEM_CMP_NE, 0);
  shmem_set_lock(&lock);
  shmem_long_p(&guarded, shmem_long_g(&guarded, 1) + 1, 1);
  shmem_clear_lock(&lock);
  EXPECT(shmem_long_sum_reduce(team, fresh + 1, fresh, 1) == 0);
  EXPECT(fresh[1] == size * (size + 1) / 2 && shmem_long_g(&guarded, 1) == size);
  shmem_free(fresh);
  EXPECT(shmemx_last_error() == SHMEMX_SUCCESS);
}

int main(void) {
  int flag = 1;
  start_test();
  EXPECT(shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, count_error, &handled) == SHMEMX_SUCCESS);
  if (me == 0) shmem_set_lock(&lock);
  EXPECT(shmemx_team_agree(SHMEM_TEAM_WORLD, &flag) == SHMEMX_SUCCESS);
  if (me == 0) raise(SIGKILL);
  wait_for_the_dead();
  acknowledge();
  revoke_ends_waits();
  survivors_go_on();
  shmem_finalize();
  return 0;
}

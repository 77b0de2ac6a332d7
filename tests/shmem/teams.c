// Splitting teams, and contexts that number PEs as their team does.
// run: -n 5
#include "expect.h"

static void reversed_team(void) {
  static int from = -1;
  shmem_team_config_t config = {3}, found = {0};
  shmem_team_t team, owner;
  shmem_ctx_t ctx;
  EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, &config,
                                  SHMEM_TEAM_NUM_CONTEXTS, &team) == 0);
  EXPECT(shmem_team_my_pe(team) == pes - 1 - me && shmem_team_n_pes(team) == pes);
  EXPECT(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &found) == 0);
  EXPECT(found.num_contexts == 3);
  EXPECT(shmem_team_create_ctx(team, 0, &ctx) == 0);
  EXPECT(shmem_ctx_get_team(ctx, &owner) == 0 && owner == team);
  shmem_ctx_int_p(ctx, &from, me, me);
  shmem_ctx_destroy(ctx);
  shmem_sync_all();
  EXPECT(from == pes - 1 - me);
  shmem_team_destroy(team);
}

// Two columns: the last row is short.
static void grid(void) {
  static int own, sum;
  shmem_team_t row, column;
  EXPECT(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column) == 0);
  EXPECT(shmem_team_my_pe(row) == me % 2 && shmem_team_n_pes(row) == (me == 4 ? 1 : 2));
  EXPECT(shmem_team_my_pe(column) == me / 2 && shmem_team_n_pes(column) == 3 - me % 2);
  EXPECT(shmem_team_translate_pe(column, 1, SHMEM_TEAM_WORLD) == 2 + me % 2);
  EXPECT(shmem_team_translate_pe(SHMEM_TEAM_WORLD, (me + 2) % pes, row) == -1);
  own = me;
  EXPECT(shmem_int_sum_reduce(column, &sum, &own, 1) == 0 && sum == (me % 2 ? 4 : 6));
  shmem_team_destroy(row);
  shmem_team_destroy(column);
}

static void invalid_arguments(void) {
  shmem_team_t team = SHMEM_TEAM_WORLD;
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, 3, NULL, 0, &team) != 0);
  EXPECT(team == SHMEM_TEAM_INVALID);
  EXPECT(shmem_team_split_strided(team, 0, 1, 1, NULL, 0, &team) != 0);
  EXPECT(shmem_team_split_2d(SHMEM_TEAM_WORLD, 0, NULL, 0, &team, NULL, 0, &team) != 0);
  EXPECT(shmem_team_my_pe(team) == -1 && shmem_team_n_pes(team) == -1);
  EXPECT(shmem_team_create_ctx(team, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
  EXPECT(shmem_ctx_get_team(ctx, &team) != 0);
  int made = 0;
  while (shmem_ctx_create(0, &ctx) == 0) ++made;
  EXPECT(made == 4094 && ctx == SHMEM_CTX_INVALID);
}

static void shared_team(void) {
  static int value;
  value = 100 + me;
  shmem_barrier_all();
  for (int pe = 0; pe < pes; ++pe) {
    const int* there = shmem_ptr(&value, pe);
    EXPECT(!there == (shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) < 0));
    EXPECT(!there || *there == 100 + pe);
  }
  EXPECT(shmem_ptr(&value, me) == &value);
  EXPECT(getenv("BULKHEAD_TRANSPORTS") || shmem_team_n_pes(SHMEM_TEAM_SHARED) == pes);
}

int main(void) {
  start_test();
  reversed_team();
  grid();
  shared_team();
  invalid_arguments();
  shmem_finalize();
  return 0;
}

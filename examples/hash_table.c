/* A distributed hash table in OpenSHMEM that keeps every entry when a PE dies.
 *
 *   oshcc hash_table.c -o hash_table
 *   oshrun -n 4 --inject kill:rank=2,call=shmem_clear_lock,nth=50 ./hash_table
 *
 * Each entry lives on two PEs. Entries go in by batches, and a batch counts once all PEs agree
 * that it went well. After a failure the survivors shrink their team, spread the copies that they
 * hold over a new table, and repeat only the unfinished batch. Two PEs that die before that repair
 * is done can take an entry with them.
 */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>

enum { batches = 8, batch_size = 64, entries = batches * batch_size, slots = 2 * entries };

typedef struct {
  long key; /* 0: free. */
  long value;
} Slot;

static shmem_team_t team = SHMEM_TEAM_WORLD;
static shmem_ctx_t context = SHMEM_CTX_DEFAULT;
static long* locks; /* One for each PE's part of the table. */

static unsigned long hash(long key) { return (unsigned long)key * 0x9e3779b97f4a7c15UL >> 32; }
static long value_for(long key) { return key * key + 7; }
static int home_of(long key, int copy) {
  return (int)((hash(key) + copy) % shmem_team_n_pes(team));
}

/* The key's slot on that PE, or the free one where it belongs. A dead PE's slots read as free. */
static Slot* find(Slot* table, long key, int pe) {
  for (unsigned long index = hash(key) >> 8;; ++index) {
    Slot* slot = &table[index % slots];
    const long found = shmem_ctx_long_g(context, &slot->key, pe);
    if (found == key || found == 0) return slot;
  }
}

/* The key goes in last, so a PE that dies holding the lock leaves no half entry. */
static void insert(Slot* table, long key, long value) {
  for (int copy = 0; copy < 2; ++copy) {
    const int pe = home_of(key, copy);
    shmem_set_lock(&locks[pe]);
    Slot* slot = find(table, key, pe);
    shmem_ctx_long_p(context, &slot->value, value, pe);
    shmem_ctx_fence(context);
    shmem_ctx_long_p(context, &slot->key, key, pe);
    shmem_ctx_quiet(context);
    shmem_clear_lock(&locks[pe]);
  }
}

/* The same answer on all survivors. */
static int all_went_well(void) {
  int well = shmemx_last_error() == SHMEMX_SUCCESS;
  return shmemx_team_agree(team, &well) == SHMEMX_SUCCESS && well;
}

static void* symmetric_zeros(size_t count, size_t size) {
  void* memory = shmem_calloc(count, size);
  if (!memory) shmem_global_exit(2);
  return memory;
}

static Slot* repair(Slot* old) {
  for (;;) {
    shmem_team_t survivors;
    if (shmemx_team_shrink(team, &survivors) != SHMEMX_SUCCESS) shmem_global_exit(2);
    if (team != SHMEM_TEAM_WORLD) shmem_team_destroy(team);
    team = survivors;
    if (shmem_team_create_ctx(team, 0, &context) != 0) shmem_global_exit(2);
    shmemx_last_error();

    Slot* table = symmetric_zeros(slots, sizeof *table);
    for (int index = 0; index < slots; ++index) {
      if (old[index].key != 0) insert(table, old[index].key, old[index].value);
    }
    const int repaired = all_went_well();
    shmem_free(repaired ? old : table);
    if (repaired) return table;
  }
}

static void insert_batch(Slot* table, int batch) {
  for (int index = shmem_team_my_pe(team); index < batch_size; index += shmem_team_n_pes(team)) {
    const long key = 1 + batch * batch_size + index;
    insert(table, key, value_for(key));
  }
}

static int count_entries(Slot* table) {
  int count = 0;
  for (long key = 1; key <= entries; ++key) {
    const int pe = home_of(key, shmem_team_my_pe(team) % 2);
    count += shmem_ctx_long_g(context, &find(table, key, pe)->value, pe) == value_for(key);
  }
  return count;
}

/* Before the last agreement, so that the count is made again after a death. The last line holds. */
static void report(int found) {
  if (shmem_team_my_pe(team) != 0) return;
  printf("%d of %d entries on %d of %d PEs\n", found, entries, shmem_team_n_pes(team),
         shmem_n_pes());
  fflush(stdout);
}

int main(void) {
  shmem_init();
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, SHMEMX_ERRORS_RETURN, NULL);
  locks = symmetric_zeros(shmem_n_pes(), sizeof *locks);
  Slot* table = symmetric_zeros(slots, sizeof *table);

  int found = 0;
  for (int step = 0; step <= batches;) {
    if (step < batches) {
      insert_batch(table, step);
    } else {
      found = count_entries(table);
      report(found);
    }
    if (all_went_well()) {
      ++step;
    } else {
      table = repair(table);
    }
  }

  shmem_finalize();
  return found == entries ? EXIT_SUCCESS : EXIT_FAILURE;
}

// run: -n 3 --spares 2 -- spares_stay_outside
// run: -n 3 --spares 2 -- replaces_the_dead
// run: -n 4 --spares 3 -- frees_what_was_derived
// run: -n 3 --spares 1 -- nobody_waits_on_a_freed_duplicate
// run: -n 3 --spares 1 -- nobody_waits_for_a_group
// run: -n 3 --spares 1 -- repairs_the_world_by_hand
// run: -n 4 -- repairs_by_hand
// run: -n 4 --spares 1 -- shrinks_after_the_spares
// run: -n 3 --spares 1 -- gives_up_together
// run: -n 2 -- gives_up_on_endless_revokes
// run: -n 2 --spares 1 -- may_finalize_inside
// run: -n 2 --spares 1 -- refuses_bad_input
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <malloc.h>

#include "ft/faults.h"

static int process; /* Its rank in the whole job, spares included. */
static int attempts;

static void find_place(void) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

/* Once every rank has come here. The others go on, whether or not they have noticed. */
static void lose(int victim) {
  int flag = 1;
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
  if (process == victim) raise(SIGKILL);
}

static int run(MPIX_Recovery_function* function) {
  return MPIX_Recovery_run(function, &attempts, MPI_INFO_NULL);
}

static void spares_stay_outside(void) {
  MPI_Session session;
  MPI_Group group;
  CHECK(size == 3 && rank == process);
  check_works(MPI_COMM_WORLD);
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
  CHECK_EQ(digits_of(group), 123);
  OK(MPI_Session_finalize(&session));
}

/* No code is checked, and the handler is the fatal one. */
static int count_to_three(void* state) {
  static char room[1000];
  int step = 0, sum = 0, bytes;
  void* detached;
  MPI_Count version;
  ++*(int*)state;
  find_place();
  MPI_Buffer_attach(room, sizeof room);
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, &step, 1, MPI_INT);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  CHECK_EQ(step, version);
  while (step < 3) {
    if (step > 0) lose(step - 1);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * (size - 1) / 2);
    ++step;
    MPIX_Recovery_commit(MPI_COMM_WORLD);
  }
  MPI_Buffer_detach(&detached, &bytes);
  return 0;
}

static void replaces_the_dead(void) {
  const int first_rank = rank;
  CHECK_EQ(rank, process < 3 ? process : 4 - process);
  OK(run(count_to_three));
  CHECK(rank == first_rank && size == 3);
  CHECK_EQ(attempts, process == 2 ? 3 : process - 2);
  check_works(MPI_COMM_WORLD);
}

static int deletions, key = MPI_KEYVAL_INVALID;

static int count_deletion(MPI_Comm owner, int keyval, void* value, void* state) {
  (void)owner, (void)keyval, (void)value, (void)state;
  ++deletions;
  return MPI_SUCCESS;
}

static int open_descriptors_on(const char* name) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  for (const struct dirent* entry; (entry = readdir(folder));) {
    char target[4096] = "";
    count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
             strstr(target, name);
  }
  closedir(folder);
  return count;
}

static struct {
  MPI_Comm comms[5];
  MPI_Win window;
  MPI_File file;
  MPI_Request requests[3];
  int place;
} made;
static char file_name[64];

/* Makes one of everything, and leaves it all in use. */
static void derive_from(MPI_Comm parent) {
  const int periodic = 1;
  int* base;
  MPI_Group group;
  MPI_Message message;
  MPI_Comm_dup(parent, &made.comms[0]);
  MPI_Cart_create(made.comms[0], 1, &size, &periodic, 0, &made.comms[1]);
  MPI_Comm_split(made.comms[1], rank % 2, 0, &made.comms[2]);
  MPI_Intercomm_create(made.comms[2], 0, parent, 1 - rank % 2, 7, &made.comms[3]);
  MPI_Comm_group(parent, &group);
  MPI_Comm_create_group(parent, group, 8, &made.comms[4]);
  MPI_Group_free(&group);
  if (key == MPI_KEYVAL_INVALID) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL);
  }
  for (int each = 0; each < COUNT_OF(made.comms); ++each) {
    MPI_Comm_set_attr(made.comms[each], key, NULL);
  }
  MPI_Win_allocate(1 << 16, 1, MPI_INFO_NULL, made.comms[1], &base, &made.window);
  MPI_Win_lock_all(0, made.window);
  MPI_File_open(made.comms[0], file_name,
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &made.file);
  MPI_Irecv(&made.place, 1, MPI_INT, MPI_ANY_SOURCE, 1, made.comms[1], &made.requests[0]);
  MPI_Recv_init(&made.place, 1, MPI_INT, 0, 2, parent, &made.requests[1]);
  MPI_Start(&made.requests[1]);
  MPI_Barrier_init(made.comms[0], MPI_INFO_NULL, &made.requests[2]);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 3, made.comms[0]);
  MPI_Mprobe((rank + size - 1) % size, 3, made.comms[0], &message, MPI_STATUS_IGNORE);
}

/* The handles are stale, but may be freed once more. */
static void check_all_is_freed(void) {
  int found;
  CHECK_EQ(deletions, COUNT_OF(made.comms));
  deletions = 0;
  CHECK_EQ(open_descriptors_on(file_name), 0);
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  CHECK_CLASS(MPI_Comm_rank(made.comms[1], &found), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Win_sync(made.window), MPI_ERR_WIN);
  for (int each = 0; each < COUNT_OF(made.comms); ++each) {
    OK(MPI_Comm_free(&made.comms[each]));
    CHECK(made.comms[each] == MPI_COMM_NULL);
  }
  OK(MPI_Win_free(&made.window));
  OK(MPI_File_close(&made.file));
}

static size_t heap_in_use(void) {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/* Three rounds have a death, and the rest only a revoke. */
static int derive_again_and_again(void* state) {
  enum { ROUNDS = 60, WARM_UP = 20, LEAK_OF_A_ROUND = 2000 };
  static size_t heap;
  int round = 0;
  MPI_Count version;
  ++*(int*)state;
  if (made.comms[0] && made.comms[0] != MPI_COMM_NULL) {
    check_all_is_freed();
    CHECK_CLASS(MPI_Start(&made.requests[2]), MPI_ERR_REQUEST);
  }
  find_place();
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, &round, 1, MPI_INT);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  if (round == WARM_UP) heap = heap_in_use();
  if (round == ROUNDS) return heap_in_use() > heap + (size_t)(ROUNDS - WARM_UP) * LEAK_OF_A_ROUND;
  derive_from(MPI_COMM_WORLD);
  ++round;
  MPIX_Recovery_commit(MPI_COMM_WORLD);
  if (round <= 3 && process == round) raise(SIGKILL);
  if (round > 3 && rank == round % size) MPIX_Comm_revoke(made.comms[4]);
  MPI_Recv(NULL, 0, MPI_INT, (rank + 1) % size, 9, made.comms[rank == round % size ? 4 : 1],
           MPI_STATUS_IGNORE);
  return 1;
}

static void name_the_file(void) {
  snprintf(file_name, sizeof file_name, "/tmp/bulkhead-run-test-%d", getppid());
}

static void frees_what_was_derived(void) {
  name_the_file();
  OK(run(derive_again_and_again));
  CHECK(access(file_name, F_OK) != 0);
}

/* Rank 0 waits for rank 1, which frees their communicator as a destructor would. */
static int wait_on_a_pair(void* state) {
  MPI_Comm pair;
  find_place();
  if (++*(int*)state > 1 || process > 2) return 0;
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair);
  if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 2) raise(SIGKILL);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, pair, MPI_STATUS_IGNORE);
  MPI_Comm_free(&pair);
  MPI_Sendrecv(NULL, 0, MPI_INT, 2, 0, NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(!"reached");
  return 1;
}

static void nobody_waits_on_a_freed_duplicate(void) { OK(run(wait_on_a_pair)); }

static int wait_for_a_group(void* state) {
  const int members[] = {0, 1};
  MPI_Group all, two;
  MPI_Comm pair;
  find_place();
  if (++*(int*)state > 1 || process > 2) return 0;
  if (rank == 2) raise(SIGKILL);
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_incl(all, 2, members, &two);
  MPI_Comm_create_from_group(two, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &pair);
  CHECK(!"reached");
  return 1;
}

static void nobody_waits_for_a_group(void) { OK(run(wait_for_a_group)); }

static void repairs_the_world_by_hand(void) {
  MPI_Comm world;
  MPI_Request request;
  int is_replacement;
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  CHECK_CLASS(MPIX_Recovery_begin(MPI_COMM_WORLD, 1, MPI_INFO_NULL, &world, &is_replacement),
              MPI_ERR_ARG);
  OK(MPIX_Recovery_begin(MPI_COMM_WORLD, 0, MPI_INFO_NULL, &world, &is_replacement));
  CHECK(world == MPI_COMM_WORLD && is_replacement == (process == 3));
  if (!is_replacement) {
    lose(1);
    OK(MPI_Irecv(NULL, 0, MPI_INT, 1, 0, world, &request));
    const int code = MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    CHECK(code == FAILED || code == REVOKED);
    OK(MPIX_Recovery_repair(&world));
  }
  CHECK(world == MPI_COMM_WORLD && comm_size(world) == 3);
  check_works(MPI_COMM_WORLD);
  OK(MPIX_Recovery_end(&world));
  CHECK(world == MPI_COMM_NULL);
  check_works(MPI_COMM_WORLD);
}

/* Such a program may still collect its requests after the repair. */
static void repairs_by_hand(void) {
  MPI_Comm other;
  MPI_Status statuses[2];
  int is_replacement;
  name_the_file();
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &other));
  OK(MPIX_Recovery_begin(MPI_COMM_WORLD, 0, MPI_INFO_NULL, &comm, &is_replacement));
  OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  derive_from(comm);
  OK(MPI_Barrier(other));
  if (rank > 0) {
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, 9, made.comms[1], MPI_STATUS_IGNORE), REVOKED);
  }
  OK(MPIX_Recovery_repair(&comm));
  check_all_is_freed();
  CHECK_CLASS(MPI_Waitall(2, made.requests, statuses), MPI_ERR_IN_STATUS);
  CHECK(statuses[0].MPI_ERROR == REVOKED && statuses[1].MPI_ERROR == REVOKED);
  OK(MPIX_Recovery_repair(&comm));
  CHECK_CLASS(MPI_Start(&made.requests[1]), MPI_ERR_REQUEST);
  check_works(other);
  OK(MPI_Comm_free(&other));
  OK(MPIX_Recovery_end(&comm));
}

static int lose_two(void* state) {
  (void)state;
  find_place();
  lose(0);
  MPI_Barrier(MPI_COMM_WORLD);
  lose(2);
  MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}

/* The spare learns the program's policy from the others. */
static void shrinks_after_the_spares(void) {
  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "recovery_without_spares", "shrink"));
  OK(MPIX_Recovery_run(lose_two, NULL, info));
  OK(MPI_Info_free(&info));
  CHECK(size == 3 && rank == (process == 4 ? 0 : process == 1 ? 1 : 2));
  check_works(MPI_COMM_WORLD);
}

static int fail_at_one_rank(void* state) {
  ++*(int*)state;
  if (rank != 1) MPI_Barrier(MPI_COMM_WORLD);
  return 7;
}

static void gives_up_together(void) {
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  CHECK_CLASS(run(fail_at_one_rank), MPI_ERR_OTHER);
  CHECK_EQ(attempts, 1);
}

static int revoke_at_once(void* state) {
  ++*(int*)state;
  return MPIX_Comm_revoke(MPI_COMM_WORLD);
}

static void gives_up_on_endless_revokes(void) {
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  CHECK_CLASS(run(revoke_at_once), MPI_ERR_OTHER);
  CHECK_EQ(attempts, 10);
}

static int finalize(void* state) {
  (void)state;
  lose(0);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}

static void may_finalize_inside(void) {
  OK(run(finalize));
  exit(0);
}

static int misuse_inside(void* state) {
  MPI_Comm world = MPI_COMM_WORLD;
  int values[6], flag;
  const int sizes[] = {4, 4}, subsizes[] = {2, 2}, inside[] = {2, 0}, outside[] = {3, 0};
  CHECK_CLASS(run(misuse_inside), MPI_ERR_OTHER);
  CHECK_CLASS(MPIX_Recovery_repair(&world), MPI_ERR_OTHER);
  CHECK_CLASS(MPIX_Recovery_end(&world), MPI_ERR_OTHER);
  CHECK_CLASS(MPIX_Recovery_flush(world), MPI_ERR_IO);
  CHECK_CLASS(MPIX_Recovery_set_replicated(world, 0), MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Recovery_protect_file(world, ""), MPI_ERR_BAD_FILE);
  CHECK_CLASS(MPIX_Recovery_protect_file(world, "/dev/null"), MPI_ERR_BAD_FILE);
  CHECK_CLASS(MPIX_Recovery_protect_pointer(world, 0, NULL, &flag, MPI_INT), MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Recovery_protect_dynamic(world, 0, NULL, state, MPI_INT), MPI_ERR_ARG);
  OK(MPIX_Recovery_protect(world, 0, values, 4, MPI_INT));
  CHECK_CLASS(MPIX_Recovery_set_part(world, 0, 2, sizes, subsizes, outside, MPI_ORDER_C),
              MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Recovery_set_part(world, 0, 0, sizes, subsizes, inside, MPI_ORDER_C),
              MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Recovery_set_part(world, 0, 2, sizes, subsizes, inside, 0), MPI_ERR_ARG);
  OK(MPIX_Recovery_set_part(world, 0, 2, sizes, subsizes, inside, MPI_ORDER_C));
  OK(MPIX_Recovery_commit_if_due(world, &flag));
  CHECK(flag);

  /* Nobody has saved the first rows. */
  MPI_Count version;
  const int first_rows[] = {1, 0};
  if (rank == 0) OK(MPIX_Recovery_set_part(world, 0, 2, sizes, subsizes, first_rows, MPI_ORDER_C));
  CHECK_CLASS(MPIX_Recovery_restore(world, &version), MPI_ERR_TRUNCATE);
  OK(MPIX_Recovery_set_part(world, 0, 2, sizes, subsizes, inside, MPI_ORDER_C));
  OK(MPIX_Recovery_restore(world, &version));
  return 0;
}

static void refuses_bad_input(void) {
  const char* const options[][2] = {{"recovery_memory", "xor"},
                                    {"recovery_memory", "none"},
                                    {"recovery_keep", "0"},
                                    {"recovery_local_directory", "local"},
                                    {"recovery_resume_version", "3"},
                                    {"recovery_parity_group", "1"},
                                    {"recovery_commit_interval", "soon"},
                                    {"recovery_time_between_failures", "0"}};
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  CHECK_CLASS(MPIX_Recovery_commit(MPI_COMM_WORLD), MPI_ERR_COMM);
  CHECK_CLASS(run(NULL), MPI_ERR_ARG);
  for (int each = 0; each < COUNT_OF(options); ++each) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, options[each][0], options[each][1]));
    CHECK_CLASS(MPIX_Recovery_run(misuse_inside, NULL, info), MPI_ERR_INFO_VALUE);
    OK(MPI_Info_free(&info));
  }
  OK(run(misuse_inside));
}

/* For test_run.py. */
static void communicates_too_early(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  OK(run(lose_two));
}

int main(int argc, char** argv) {
  const struct test_case cases[] = {
      CASE(spares_stay_outside),      CASE(replaces_the_dead),
      CASE(frees_what_was_derived),   CASE(nobody_waits_on_a_freed_duplicate),
      CASE(nobody_waits_for_a_group), CASE(repairs_the_world_by_hand),
      CASE(repairs_by_hand),          CASE(shrinks_after_the_spares),
      CASE(gives_up_together),        CASE(gives_up_on_endless_revokes),
      CASE(may_finalize_inside),      CASE(refuses_bad_input),
      CASE(communicates_too_early)};
  OK(MPI_Init(&argc, &argv));
  process = atoi(getenv("BULKHEAD_RANK"));
  find_place();
  int index = 0;
  while (index < COUNT_OF(cases) && strcmp(cases[index].name, argv[1]) != 0) ++index;
  CHECK(index < COUNT_OF(cases));
  cases[index].run();
  return MPI_Finalize();
}

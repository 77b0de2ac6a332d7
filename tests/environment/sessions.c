// run: -n 3 -- alone
// run: -n 3 -- around
// run: -n 3 -- after
#include <string.h>

#include "check.h"

static int last_code;

static void note(MPI_Session* session, int* code, ...) {
  (void)session;
  last_code = *code;
}

static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Errhandler handler;
  OK(MPI_Session_create_errhandler(note, &handler));
  OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
  OK(MPI_Errhandler_free(&handler));
  return session;
}

static void use_and_close(MPI_Session session) {
  char name[MPI_MAX_PSET_NAME_LEN];
  int count, room = 0, one = 1, sum = 0;
  MPI_Group group;
  MPI_Comm comm;
  OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
  CHECK_EQ(count, 2);
  OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, NULL));
  OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, name));
  CHECK(strcmp(name, "mpi://WORLD") == 0);

  last_code = MPI_SUCCESS;
  CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
  CHECK_EQ(last_code, MPI_ERR_ARG);

  OK(MPI_Group_from_session_pset(session, name, &group));
  OK(MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm));
  CHECK_EQ(sum, 3);
  OK(MPI_Group_free(&group));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Session_finalize(&session));
  CHECK(session == MPI_SESSION_NULL);
}

static void a_failed_init_goes_to_the_given_handler(void) {
  MPI_Info info;
  MPI_Session session;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "thread_level", "MPI_THREAD_MANY"));
  CHECK_CLASS(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_ARG);
  CHECK(session == MPI_SESSION_NULL);
  OK(MPI_Info_free(&info));
}

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2);
  a_failed_init_goes_to_the_given_handler();
  MPI_Session early = strcmp(argv[1], "around") == 0 ? open_session() : MPI_SESSION_NULL;
  if (strcmp(argv[1], "alone") != 0) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    OK(MPI_Finalize());
  }
  if (early != MPI_SESSION_NULL) use_and_close(early);
  for (int round = 0; round < 3; ++round) use_and_close(open_session());
  return 0;
}

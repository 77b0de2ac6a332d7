// run: -n 1
#include <setjmp.h>
#include <string.h>

#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;
static jmp_buf escape;

static void note(MPI_Comm* comm, int* code, ...) {
  ++calls;
  last_comm = *comm;
  last_code = *code;
}

static void free_and_jump(MPI_Comm* comm, int* code, ...) {
  OK(MPI_Comm_free(comm));
  longjmp(escape, *code);
}

static void for_windows(MPI_Win* win, int* code, ...) { (void)win, (void)code; }

static MPI_Comm comm_with(MPI_Comm_errhandler_function* function) {
  MPI_Comm comm;
  MPI_Errhandler handler;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Comm_create_errhandler(function, &handler));
  OK(MPI_Comm_set_errhandler(comm, handler));
  OK(MPI_Errhandler_free(&handler));
  return comm;
}

static void forgive(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  *code = MPI_SUCCESS;
}

static void a_handler_may_replace_the_code(void) {
  MPI_Comm comm = comm_with(forgive);
  OK(MPI_Send(NULL, -1, MPI_INT, 0, 0, comm));
  OK(MPI_Comm_free(&comm));
}

static void the_handler_of_the_object_runs_once(void) {
  MPI_Comm comm = comm_with(note);
  MPI_Errhandler wrong;
  CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, 7, 0, comm), MPI_ERR_RANK);
  CHECK(calls == 1 && last_comm == comm && last_code == MPI_ERR_RANK);
  OK(MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER));
  CHECK(calls == 2 && last_code == MPI_ERR_OTHER);
  OK(MPI_Win_create_errhandler(for_windows, &wrong));
  CHECK_CLASS(MPI_Comm_set_errhandler(comm, wrong), MPI_ERR_ARG);
  CHECK_EQ(calls, 3);
  OK(MPI_Errhandler_free(&wrong));
  OK(MPI_Comm_free(&comm));
}

static void a_handler_may_free_its_object_and_never_return(void) {
  const MPI_Comm comm = comm_with(free_and_jump);
  if (setjmp(escape) == 0) {
    MPI_Send(NULL, 0, MPI_INT, 0, -5, comm);
    CHECK(!"the handler returned");
  }
  CHECK_CLASS(MPI_Barrier(comm), MPI_ERR_COMM);
}

static void an_error_without_an_object_goes_to_self(void) {
  MPI_Errhandler handler;
  int size;
  OK(MPI_Comm_create_errhandler(note, &handler));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
  CHECK_CLASS(MPI_Group_size(MPI_GROUP_NULL, &size), MPI_ERR_GROUP);
  CHECK(last_comm == MPI_COMM_WORLD);  // Until self has a handler of its own.
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
  CHECK_CLASS(MPI_Group_size(MPI_GROUP_NULL, &size), MPI_ERR_GROUP);
  CHECK(last_comm == MPI_COMM_SELF);
  OK(MPI_Errhandler_free(&handler));
}

static void every_class_has_a_string(void) {
  char text[MPI_MAX_ERROR_STRING];
  int length, class;
  for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; ++code) {
    OK(MPI_Error_class(code, &class));
    OK(MPI_Error_string(code, text, &length));
    CHECK(class == code && length == (int)strlen(text) && length > 12);
  }
  OK(MPI_Error_string(MPIX_ERR_REVOKED, text, &length));
  CHECK(strstr(text, "revoked"));
  CHECK_CLASS(MPI_Error_class(999, &class), MPI_ERR_ARG);
}

static void added_codes_come_and_go(void) {
  char text[MPI_MAX_ERROR_STRING];
  int class, code, found, length, *last;
  OK(MPI_Add_error_class(&class));
  OK(MPI_Add_error_code(class, &code));
  OK(MPI_Add_error_string(code, "the mesh is torn"));
  OK(MPI_Error_class(code, &found));
  CHECK_EQ(found, class);
  OK(MPI_Error_string(code, text, &length));
  CHECK(strcmp(text, "the mesh is torn") == 0);
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found));
  CHECK(*last >= class && class > MPI_ERR_LASTCODE);

  CHECK_CLASS(MPI_Add_error_string(MPI_ERR_RANK, "mine"), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
  OK(MPI_Remove_error_string(code));
  OK(MPI_Remove_error_code(code));
  OK(MPI_Remove_error_class(class));
  CHECK_CLASS(MPI_Error_class(code, &found), MPI_ERR_ARG);
}

int main(void) {
  OK(MPI_Init(NULL, NULL));
  the_handler_of_the_object_runs_once();
  a_handler_may_replace_the_code();
  an_error_without_an_object_goes_to_self();
  a_handler_may_free_its_object_and_never_return();
  every_class_has_a_string();
  added_codes_come_and_go();
  CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
  OK(MPI_Finalize());
  return 0;
}

// run: -n 2 -- one two
#include <stdint.h>
#include <string.h>

#include "check.h"

static int has(MPI_Info info, const char* key, const char* expected) {
  char value[MPI_MAX_INFO_VAL + 1];
  int room = sizeof value, found = 0;
  OK(MPI_Info_get_string(info, key, &room, value, &found));
  return found && strcmp(value, expected) == 0;
}

static void keys_keep_their_order_and_values_are_cut_to_fit(void) {
  MPI_Info info, copy;
  char text[MPI_MAX_INFO_KEY];
  int count, found, room = 3;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "z", "first"));
  OK(MPI_Info_set(info, "a", "second"));
  OK(MPI_Info_set(info, "z", "third"));
  OK(MPI_Info_dup(info, &copy));
  OK(MPI_Info_delete(info, "z"));
  OK(MPI_Info_get_nkeys(copy, &count));
  CHECK_EQ(count, 2);
  OK(MPI_Info_get_nthkey(copy, 0, text));
  CHECK(strcmp(text, "z") == 0 && has(copy, "z", "third") && !has(info, "z", "third"));
  OK(MPI_Info_get_string(copy, "a", &room, text, &found));
  CHECK(found && room == 7 && strcmp(text, "se") == 0);
  OK(MPI_Info_get(copy, "a", 3, text, &found));
  CHECK(strcmp(text, "sec") == 0);
  OK(MPI_Info_free(&info));
  OK(MPI_Info_free(&copy));
  CHECK(info == MPI_INFO_NULL);
}

static void bad_keys_and_values_are_refused(void) {
  static char long_text[MPI_MAX_INFO_VAL + 2];
  MPI_Info info, environment = MPI_INFO_ENV;
  memset(long_text, 'x', MPI_MAX_INFO_VAL + 1);
  OK(MPI_Info_create(&info));
  CHECK_CLASS(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
  CHECK_CLASS(MPI_Info_set(info, long_text, "v"), MPI_ERR_INFO_KEY);
  CHECK_CLASS(MPI_Info_set(info, "k", long_text), MPI_ERR_INFO_VALUE);
  CHECK_CLASS(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY);
  CHECK_CLASS(MPI_Info_get_nthkey(info, 0, long_text), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Info_free(&environment), MPI_ERR_INFO);
  OK(MPI_Info_free(&info));
}

static void a_communicator_shows_its_name_and_the_hints_in_force(void) {
  MPI_Comm comm;
  MPI_Info given, used;
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Info_create(&given));
  OK(MPI_Info_set(given, "mpi_error_range", "nonsense"));
  OK(MPI_Info_set(given, "mpi_error_uniform", "construct"));
  OK(MPI_Info_set(given, "unknown", "true"));
  OK(MPI_Comm_set_info(comm, given));
  OK(MPI_Comm_get_info(comm, &used));
  CHECK(has(used, "mpi_error_range", "operation") && has(used, "mpi_error_uniform", "construct"));
  CHECK(!has(used, "unknown", "true"));

  OK(MPI_Comm_get_name(MPI_COMM_WORLD, name, &length));
  CHECK(strcmp(name, "MPI_COMM_WORLD") == 0);
  OK(MPI_Comm_set_name(comm, " solver  "));
  OK(MPI_Comm_get_name(comm, name, &length));
  CHECK(strcmp(name, " solver") == 0 && length == 7);
  OK(MPI_Info_free(&given));
  OK(MPI_Info_free(&used));
  OK(MPI_Comm_free(&comm));
}

static void memory_is_aligned_as_asked_and_freed_once(void) {
  MPI_Info info;
  void* memory;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
  OK(MPI_Alloc_mem(10, info, &memory));
  CHECK_EQ((uintptr_t)memory % 65536, 0);
  OK(MPI_Free_mem(memory));
  CHECK_CLASS(MPI_Free_mem(memory), MPI_ERR_BASE);
  OK(MPI_Info_free(&info));
}

static void the_machine_and_the_abi_are_described(void) {
  MPI_Info info;
  OK(MPI_Get_hw_resource_info(&info));
  CHECK(has(info, "hwloc://Machine", "true"));
  OK(MPI_Info_free(&info));
  OK(MPI_Abi_get_info(&info));
  CHECK(has(info, "mpi_count_size", "8"));
  CHECK(MPI_Info_fromint(MPI_Info_toint(info)) == info);
  OK(MPI_Info_free(&info));
}

int main(void) {
  keys_keep_their_order_and_values_are_cut_to_fit();
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  CHECK(has(MPI_INFO_ENV, "maxprocs", "2") && has(MPI_INFO_ENV, "argv", "one two"));
  bad_keys_and_values_are_refused();
  a_communicator_shows_its_name_and_the_hints_in_force();
  memory_is_aligned_as_asked_and_freed_once();
  the_machine_and_the_abi_are_described();
  OK(MPI_Finalize());
  keys_keep_their_order_and_values_are_cut_to_fit();
  return 0;
}

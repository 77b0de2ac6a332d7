// Attributes, names, hints, handlers and the layout of shared windows.
// run: -n 3
#include "windows.h"

static int deletions, handled;

static int count_deletion(MPI_Win win, int keyval, void* value, void* extra) {
  (void)keyval, (void)extra;
  CHECK(win != MPI_WIN_NULL && value == &deletions);
  ++deletions;
  return MPI_SUCCESS;
}

static void note_error(MPI_Win* win, int* code, ...) {
  (void)win;
  handled = class_of(*code);
}

static void* attribute(MPI_Win win, int keyval) {
  void* value;
  int found;
  OK(MPI_Win_get_attr(win, keyval, &value, &found));
  CHECK(found);
  return value;
}

static void check_hint(MPI_Win win, const char* key, const char* expected) {
  char value[64];
  int length = sizeof value, found;
  MPI_Info info;
  OK(MPI_Win_get_info(win, &info));
  OK(MPI_Info_get_string(info, key, &length, value, &found));
  CHECK(expected ? found && strcmp(value, expected) == 0 : !found);
  OK(MPI_Info_free(&info));
}

static void check_properties(int flavor) {
  Window window = open_window(flavor, 48);
  flavor = window.flavor;
  MPI_Win win = window.win;
  const int dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
  CHECK(attribute(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : window.memory));
  CHECK_EQ(*(MPI_Aint*)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : 48);
  CHECK_EQ(*(int*)attribute(win, MPI_WIN_DISP_UNIT), 1);
  CHECK_EQ(*(int*)attribute(win, MPI_WIN_CREATE_FLAVOR), flavor);
  CHECK_EQ(*(int*)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

  char name[MPI_MAX_OBJECT_NAME];
  int length;
  OK(MPI_Win_set_name(win, "halo  "));
  OK(MPI_Win_get_name(win, name, &length));
  CHECK(length == 4 && strcmp(name, "halo") == 0);

  MPI_Info info;
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "accumulate_ordering", "none"));
  OK(MPI_Info_set(info, "unknown", "true"));
  OK(MPI_Info_set(info, "same_size", "TRUE"));
  OK(MPI_Win_set_info(win, info));
  OK(MPI_Info_free(&info));
  check_hint(win, "accumulate_ordering", "none");
  check_hint(win, "no_locks", "false");
  check_hint(win, "same_size", "true");
  check_hint(win, "unknown", NULL);

  MPI_Group group;
  OK(MPI_Win_get_group(win, &group));
  OK(MPI_Group_size(group, &length));
  CHECK_EQ(length, size);
  OK(MPI_Group_free(&group));

  MPI_Errhandler handler, current;
  OK(MPI_Win_create_errhandler(note_error, &handler));
  CHECK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler) != MPI_SUCCESS);
  OK(MPI_Win_set_errhandler(win, handler));
  OK(MPI_Win_get_errhandler(win, &current));
  CHECK(current == handler);
  OK(MPI_Errhandler_free(&current));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Win_call_errhandler(win, MPI_ERR_OTHER));
  CHECK_EQ(handled, MPI_ERR_OTHER);
  CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  CHECK_EQ(handled, MPI_ERR_RMA_SYNC);

  int keyval;
  deletions = 0;
  OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, NULL));
  OK(MPI_Win_set_attr(win, keyval, &deletions));
  CHECK(attribute(win, keyval) == &deletions);
  OK(MPI_Win_delete_attr(win, keyval));
  OK(MPI_Win_set_attr(win, keyval, &deletions));
  OK(MPI_Win_free_keyval(&keyval));
  OK(close_window(&window));
  CHECK_EQ(deletions, 2);
}

// Rank r has r ints, and the parts follow one another.
static void check_shared_layout(void) {
  MPI_Win win;
  MPI_Aint bytes;
  int *own, *first, *last, unit, fetched = 0;
  OK(MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own,
                             &win));
  OK(MPI_Win_lock_all(0, win));
  for (int i = 0; i < rank; ++i) own[i] = 10 * rank + i;
  OK(MPI_Win_sync(win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Win_sync(win));
  OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first));
  CHECK(bytes == sizeof(int) && unit == sizeof(int));
  CHECK(first[0] == 10 && first[1] == 20 && first[2] == 21);
  OK(MPI_Win_shared_query(win, 2, &bytes, &unit, &last));
  CHECK(bytes == 2 * sizeof(int) && last == first + 1);
  OK(MPI_Get(&fetched, 1, MPI_INT, 2, 1, 1, MPI_INT, win));
  OK(MPI_Win_unlock_all(win));
  CHECK_EQ(fetched, 21);
  OK(MPI_Win_free(&win));
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  for (int f = 0; f < flavor_count; ++f) check_properties(flavors[f]);
  check_shared_layout();
  OK(MPI_Finalize());
  return 0;
}

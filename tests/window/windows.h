/* Windows of every flavour behind one interface. */
#ifndef BULKHEAD_TESTS_WINDOWS_H
#define BULKHEAD_TESTS_WINDOWS_H

#include "check.h"

enum { max_ranks = 16 };

typedef struct {
  MPI_Win win;
  int flavor;
  int from_alloc_mem;
  void* memory;
  MPI_Aint start[max_ranks]; /* Each rank's displacement of its first byte. */
} Window;

/* Added to a flavour: the memory is from MPI_Alloc_mem, which neighbours map. */
enum { alloc_mem = 1 << 16 };

static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE,
                              MPI_WIN_FLAVOR_CREATE,
                              MPI_WIN_FLAVOR_DYNAMIC,
                              MPI_WIN_FLAVOR_SHARED,
                              MPI_WIN_FLAVOR_CREATE + alloc_mem,
                              MPI_WIN_FLAVOR_DYNAMIC + alloc_mem};
enum { flavor_count = sizeof flavors / sizeof *flavors };

static int rank, size;

static inline void start_test(int* argc, char*** argv) {
  OK(MPI_Init(argc, argv));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
}

/* Zeroed, with displacements in bytes and errors returned. */
static inline Window open_window(int flavor, MPI_Aint bytes) {
  Window made = {MPI_WIN_NULL, flavor % alloc_mem, flavor >= alloc_mem, NULL, {0}};
  flavor = made.flavor;
  if (made.from_alloc_mem) OK(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &made.memory));
  MPI_Aint start = 0;
  if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
    OK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.memory, &made.win));
  } else if (flavor == MPI_WIN_FLAVOR_SHARED) {
    OK(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.memory, &made.win));
  } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
    if (!made.memory) made.memory = malloc(bytes);
    OK(MPI_Win_create(made.memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.win));
  } else {
    if (!made.memory) made.memory = malloc(bytes);
    OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &made.win));
    OK(MPI_Win_attach(made.win, made.memory, bytes));
    OK(MPI_Get_address(made.memory, &start));
  }
  memset(made.memory, 0, bytes);
  OK(MPI_Win_set_errhandler(made.win, MPI_ERRORS_RETURN));
  OK(MPI_Allgather(&start, 1, MPI_AINT, made.start, 1, MPI_AINT, MPI_COMM_WORLD));
  return made;
}

/* Gives the class that MPI_Win_free returned. */
static inline int close_window(Window* window) {
  const int outcome = class_of(MPI_Win_free(&window->win));
  CHECK(window->win == MPI_WIN_NULL);
  if (window->from_alloc_mem) {
    OK(MPI_Free_mem(window->memory));
  } else if (window->flavor == MPI_WIN_FLAVOR_CREATE || window->flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    free(window->memory);
  }
  return outcome;
}

#endif

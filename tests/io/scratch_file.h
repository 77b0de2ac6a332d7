/* A folder for a test's files, with the same name on all ranks. */
#ifndef BULKHEAD_TESTS_SCRATCH_FILE_H
#define BULKHEAD_TESTS_SCRATCH_FILE_H

#include <unistd.h>

#include "check.h"

static char folder[256], path[300];
static int rank, size;

static inline void start_with_folder(int* argc, char*** argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* base = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/bulkhead-io-XXXXXX", base ? base : "/tmp");
  if (rank == 0) CHECK(mkdtemp(folder));
  OK(MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD));
  snprintf(path, sizeof path, "%s/data", folder);
}

static inline MPI_File open_new(MPI_Info info) {
  MPI_File file;
  OK(MPI_File_open(MPI_COMM_WORLD, path,
                   MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info,
                   &file));
  return file;
}

/* Past the library. */
static inline size_t read_plainly(void* to, size_t bytes) {
  FILE* file = fopen(path, "rb");
  CHECK(file);
  size_t got = fread(to, 1, bytes, file);
  fclose(file);
  return got;
}

static inline int count_in(const MPI_Status* status, MPI_Datatype type) {
  int count;
  OK(MPI_Get_count(status, type, &count));
  return count;
}

/* It fails if anything is left in the folder. */
static inline int finish_with_folder(int remover) {
  OK(MPI_Finalize());
  return rank == remover && rmdir(folder) != 0;
}

#endif

/* Prints the best time of a collective write of a 3-D array of doubles, in blocks on 4 ranks.
 * It prints nothing if the file is wrong. Usage: block_write FILE */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 192, OWN = SIDE * SIDE * SIDE / 4, REPEATS = 7 };

/* Where the rank's element lies in the whole array, which is also its value. */
static int place_of(int rank, int index) {
  const int half = SIDE / 2, x = index / half / half, y = index / half % half, z = index % half;
  return (x * SIDE + rank / 2 * half + y) * SIDE + rank % 2 * half + z;
}

static int is_right(const char* path) {
  FILE* file = fopen(path, "rb");
  int place = 0;
  for (double value; file && fread(&value, sizeof value, 1, file) == 1 && value == place;) ++place;
  if (file) fclose(file);
  return place == SIDE * SIDE * SIDE;
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Datatype block;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double* values = malloc(OWN * sizeof *values);
  if (size != 4 || argc != 2 || !values) return MPI_Abort(MPI_COMM_WORLD, 2);
  for (int i = 0; i < OWN; i++) values[i] = place_of(rank, i);
  MPI_Type_create_subarray(3, (int[]){SIDE, SIDE, SIDE}, (int[]){SIDE, SIDE / 2, SIDE / 2},
                           (int[]){0, rank / 2 * SIDE / 2, rank % 2 * SIDE / 2}, MPI_ORDER_C,
                           MPI_DOUBLE, &block);
  MPI_Type_commit(&block);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_DOUBLE, block, "native", MPI_INFO_NULL);
  double best = 1e9;
  for (int i = 0; i < REPEATS; i++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    MPI_File_write_at_all(file, 0, values, OWN, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    seconds += MPI_Wtime();
    if (seconds < best) best = seconds;
  }
  if (rank == 0 && is_right(argv[1])) printf("block_write_ms %.1f\n", best * 1e3);
  MPI_File_close(&file);
  free(values);
  return MPI_Finalize();
}

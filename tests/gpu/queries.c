/* Prints what the library says of GPU buffers. It is also built for other MPIs' interfaces. */
#include <mpi.h>
#include <stdio.h>

int MPIX_Query_cuda_support(void);  // NOLINT(readability-redundant-declaration)

int main(void) {
  char kinds[100] = "";
  int is_set = 0;
  MPI_Info info;
  MPI_Init(NULL, NULL);
  MPI_Comm_get_info(MPI_COMM_WORLD, &info);
  MPI_Info_get(info, "mpi_memory_alloc_kinds", sizeof kinds - 1, kinds, &is_set);
  printf("%d %s\n", MPIX_Query_cuda_support(), kinds);
  MPI_Info_free(&info);
  return MPI_Finalize();
}

/* Says when MPI_Finalize has returned. With an argument, rank 1 first exits with that status. */
#include "check.h"

int main(int argc, char** argv) {
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (argc > 1 && rank == 1) return atoi(argv[1]);
  OK(MPI_Finalize());
  printf("%d\n", rank);
  return 0;
}

/* Linked with greeting.c. It prints the calls that it sees. */
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  puts("saw MPI_Allreduce");
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Comm_rank(MPI_Comm comm, int* rank) {
  puts("saw MPI_Comm_rank");
  return PMPI_Comm_rank(comm, rank);
}

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  puts("saw MPI_Send");
  return PMPI_Send(buffer, count, type, to, tag, comm);
}

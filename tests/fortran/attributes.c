/* The C side of callbacks.f90. */
#include <mpi.h>

MPI_Aint pointee_in_c(const MPI_Fint* comm, int keyval, int is_narrow) {
  void* value;
  int found;
  MPI_Comm_get_attr(MPI_Comm_f2c(*comm), keyval, &value, &found);
  if (!found) return 0;
  return is_narrow ? *(int*)value : *(MPI_Aint*)value;
}

void* set_in_c(const MPI_Fint* comm, int keyval) {
  static int anything;
  MPI_Comm_set_attr(MPI_Comm_f2c(*comm), keyval, &anything);
  return &anything;
}

! The last rank kills itself, and the others count who is left.
program survive
  use mpi_f08
  implicit none
  integer :: rank, ranks, code, count = 1
  type(MPI_Comm) :: survivors

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (rank == ranks - 1) call kill(getpid(), 9)
  call MPI_Barrier(MPI_COMM_WORLD, code)
  if (code /= MPIX_ERR_PROC_FAILED) error stop
  call MPIX_Comm_shrink(MPI_COMM_WORLD, survivors)
  call MPI_Allreduce(MPI_IN_PLACE, count, 1, MPI_INTEGER, MPI_SUM, survivors)
  if (rank == 0) print '(i0, " of ", i0, " survive")', count, ranks
  call MPI_Finalize()
end program

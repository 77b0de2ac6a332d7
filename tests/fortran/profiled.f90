! Linked with a C profiler, and has the Fortran one that a tool for both languages would add.
subroutine MPI_Comm_rank(comm, rank, ierror)
  integer, intent(in) :: comm
  integer :: rank, ierror
  print '(a)', 'saw MPI_Comm_rank in Fortran'
  call PMPI_Comm_rank(comm, rank, ierror)
end subroutine

subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, ierror)
  use mpi_f08, replaced => MPI_Irecv_f08ts
  type(*), asynchronous :: buf(..)
  integer, intent(in) :: count, source, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request) :: request
  integer, optional :: ierror
  print '(a, i0)', 'saw MPI_Irecv in Fortran of ', size(buf)
  call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

integer function own_rank()
  use mpi
  integer :: ierror
  call MPI_Comm_rank(MPI_COMM_WORLD, own_rank, ierror)
end function

program profiled
  use mpi_f08
  implicit none
  type pair
    integer :: key, value
  end type
  type(pair), asynchronous :: pairs(3)
  type(MPI_Request) :: request
  integer, external :: own_rank
  integer :: rank

  call MPI_Init()
  rank = own_rank()
  pairs = pair(0, 0)
  call MPI_Irecv(pairs%value, 3, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, request)
  call MPI_Send([1, 2, 3], 3, MPI_INTEGER, rank, 0, MPI_COMM_WORLD)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (any(pairs%key /= 0) .or. any(pairs%value /= [1, 2, 3])) stop 1
  call MPI_Finalize()
end program

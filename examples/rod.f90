! Heat flow along a rod, made resilient with a spare rank and checkpoints.
!
! The result depends neither on the number of ranks nor on who died.
!
!   mpifort -O2 rod.f90 -o rod
!   mpiexec -n 5 --inject kill:rank=2,call=MPI_Sendrecv,nth=500 ./rod
program rod
  use mpi_f08
  implicit none
  integer, parameter :: spares = 1, cells = 1200, steps = 1000, steps_per_commit = 100
  type(MPI_Comm) :: comm
  ! The library reads and writes protected variables in calls that do not name them.
  integer, asynchronous :: step
  real(8), allocatable, asynchronous :: heat(:)
  integer :: rank, ranks, first, last, code
  logical :: is_replacement

  call MPI_Init()
  call MPIX_Recovery_begin(MPI_COMM_WORLD, spares, MPI_INFO_NULL, comm, is_replacement)
  if (comm /= MPI_COMM_NULL) then  ! Otherwise a spare that was never needed.
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call MPI_Comm_rank(comm, rank)
    call MPI_Comm_size(comm, ranks)
    first = rank * cells / ranks + 1
    last = (rank + 1) * cells / ranks
    allocate (heat(first - 1:last + 1), source=0d0)
    call MPIX_Recovery_protect(comm, 0, step, 1, MPI_INTEGER)
    call MPIX_Recovery_protect(comm, 1, heat(first:last), last - first + 1, MPI_DOUBLE_PRECISION)
    do
      call resume()
      if (code /= MPIX_ERR_PROC_FAILED .and. code /= MPIX_ERR_REVOKED) exit
      call MPIX_Recovery_repair(comm, code)
      if (code /= MPI_SUCCESS) exit
    end do
    if (code /= MPI_SUCCESS) call give_up()
  end if
  call MPI_Finalize()

contains

  ! Works from the latest checkpoint, and stops at the first error, which is left in `code`.
  subroutine resume()
    integer(MPI_COUNT_KIND) :: version
    integer(8) :: own, checksum
    integer :: i

    call MPIX_Recovery_restore(comm, version, code)
    if (code /= MPI_SUCCESS) return
    if (version == 0) then
      step = 0
      heat(first:last) = [(merge(100d0, 20d0, mod(i / 50, 3) == 0), i = first, last)]
    else if (rank == 0) then
      print '(a, i0)', 'resuming from step ', step
    end if

    do while (step < steps)
      call exchange(heat(first), heat(last + 1), rank - 1, rank + 1)
      if (code == MPI_SUCCESS) call exchange(heat(last), heat(first - 1), rank + 1, rank - 1)
      if (code /= MPI_SUCCESS) return
      heat(first:last) = (heat(first - 1:last - 1) + heat(first:last) + heat(first + 1:last + 1)) / 3
      step = step + 1
      if (mod(step, steps_per_commit) == 0) call MPIX_Recovery_commit(comm, code)
      if (code /= MPI_SUCCESS) return
    end do

    own = sum([(i * nint(heat(i) * 1d6, 8), i = first, last)])
    call MPI_Reduce(own, checksum, 1, MPI_INTEGER8, MPI_SUM, 0, comm, code)
    if (code /= MPI_SUCCESS) return
    if (rank == 0) print '(a, i0)', 'checksum ', checksum
    call MPIX_Recovery_end(comm, code)
  end subroutine

  subroutine exchange(sent, received, to, from)
    real(8), intent(in) :: sent
    real(8), intent(inout) :: received
    integer, intent(in) :: to, from
    call MPI_Sendrecv(sent, 1, MPI_DOUBLE_PRECISION, neighbor(to), 0, received, 1, &
                      MPI_DOUBLE_PRECISION, neighbor(from), 0, comm, MPI_STATUS_IGNORE, code)
  end subroutine

  integer function neighbor(place)
    integer, intent(in) :: place
    neighbor = merge(place, MPI_PROC_NULL, place >= 0 .and. place < ranks)
  end function

  subroutine give_up()
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: length
    call MPI_Error_string(code, text, length)
    call MPI_Finalize()
    error stop 'rod: cannot go on: ' // text(:length)
  end subroutine
end program

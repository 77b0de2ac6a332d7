! Solves Poisson's equation on a square by Jacobi's method, with persistent requests for the halos.
! poisson_plain.f90 is an ordinary MPI program, and poisson.f90 the same one made resilient.
!
!   mpifort -O2 poisson.f90 -o poisson
!   mpiexec -n 4 --spares 2 ./poisson [STEPS [OUTPUT FILE]]
module jacobi
  use mpi_f08
  implicit none
  integer, parameter :: side = 96, steps_per_record = 10
  integer :: steps = 5000, rank, first, last
  character(4096) :: path = 'poisson.out'

contains

  ! Each rank has the columns from `first` to `last`, and one of each neighbour's.
  subroutine plan_halos(u, requests)
    real(8), asynchronous :: u(0:side + 1, first - 1:last + 1)
    type(MPI_Request), intent(out) :: requests(4)
    integer :: left, right

    left = merge(rank - 1, MPI_PROC_NULL, first > 1)
    right = merge(rank + 1, MPI_PROC_NULL, last < side)
    call MPI_Recv_init(u(1, first - 1), side, MPI_REAL8, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Recv_init(u(1, last + 1), side, MPI_REAL8, right, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Send_init(u(1, first), side, MPI_REAL8, left, 0, MPI_COMM_WORLD, requests(3))
    call MPI_Send_init(u(1, last), side, MPI_REAL8, right, 0, MPI_COMM_WORLD, requests(4))
  end subroutine

  subroutine sweep(u, requests, change)
    real(8), asynchronous :: u(0:side + 1, first - 1:last + 1)
    type(MPI_Request), intent(inout) :: requests(4)
    real(8), intent(out) :: change
    real(8) :: next(side, first:last)

    call MPI_Startall(4, requests)
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
    next = (u(:side - 1, first:last) + u(2:, first:last) + u(1:side, :last - 1) &
            + u(1:side, first + 1:) + 1d0 / (side + 1)**2) / 4
    change = maxval(abs(next - u(1:side, first:last)))
    u(1:side, first:last) = next
  end subroutine

  subroutine empty_output()
    integer :: unit

    open (newunit=unit, file=path, status='replace')
    close (unit)
  end subroutine

  subroutine record(step, own_change)
    integer, intent(in) :: step
    real(8), intent(in) :: own_change
    real(8) :: change
    integer :: unit

    call MPI_Reduce(own_change, change, 1, MPI_REAL8, MPI_MAX, 0, MPI_COMM_WORLD)
    if (rank /= 0) return
    open (newunit=unit, file=path, position='append')
    write (unit, '(i8, es25.16)') step, change
    close (unit)
  end subroutine

  subroutine print_checksum(u)
    real(8), intent(in) :: u(side, first:last)
    integer(8) :: own, checksum
    integer :: i, j

    own = 0
    do j = first, last
      do i = 1, side
        own = ieor(own, ishftc(transfer(u(i, j), own), mod(i + 7 * j, 64)))
      end do
    end do
    call MPI_Reduce(own, checksum, 1, MPI_INTEGER8, MPI_BXOR, 0, MPI_COMM_WORLD)
    if (rank == 0) print '(a, z16.16)', 'checksum ', checksum
    if (rank == 0) flush (6)
  end subroutine

  subroutine solve()
    real(8), allocatable, asynchronous, save :: u(:, :)
    integer, asynchronous :: step
    integer(MPI_COUNT_KIND) :: version
    logical :: committed
    type(MPI_Request) :: requests(4)
    real(8) :: change
    integer :: ranks, i

    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    if (ranks > side) error stop 'there are more ranks than columns'
    first = rank * side / ranks + 1
    last = (rank + 1) * side / ranks
    if (allocated(u)) deallocate (u)
    allocate (u(0:side + 1, first - 1:last + 1), source=0d0)
    call plan_halos(u, requests)
    step = 0
    call MPIX_Recovery_protect(MPI_COMM_WORLD, 0, step, 1, MPI_INTEGER)
    call MPIX_Recovery_protect(MPI_COMM_WORLD, 1, u, size(u), MPI_REAL8)
    if (rank == 0) call MPIX_Recovery_protect_file(MPI_COMM_WORLD, path)
    call MPIX_Recovery_restore(MPI_COMM_WORLD, version)
    if (rank == 0 .and. version == 0) call empty_output()
    do while (step < steps)
      call sweep(u, requests, change)
      step = step + 1
      if (mod(step, steps_per_record) == 0) call record(step, change)
      call MPIX_Recovery_commit_if_due(MPI_COMM_WORLD, committed)
    end do
    call print_checksum(u(1:side, first:last))
    do i = 1, 4
      call MPI_Request_free(requests(i))
    end do
  end subroutine
end module

program poisson
  use jacobi
  implicit none
  character(32) :: word
  type(MPI_Info) :: options

  call MPI_Init()
  call get_command_argument(1, word)
  if (command_argument_count() > 0) read (word, *) steps
  if (command_argument_count() > 1) call get_command_argument(2, path)
  call MPI_Info_create(options)
  call MPI_Info_set(options, 'recovery_death_after_end', 'ignore')
  call MPIX_Recovery_run(solve, options)
  call MPI_Info_free(options)
  call MPI_Finalize()
end program

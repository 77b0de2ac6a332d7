! Array sections as the buffers of mpi_f08 calls, on two ranks. Fortran's own assignment to the
! same section gives the expected result.
program sections
  use mpi_f08
  implicit none
  type particle
    integer :: id
    real(8) :: x
  end type
  integer :: rank, other

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  if (.not. (MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)) stop 1
  call every_count()
  call components()
  call types_with_gaps()
  call collectives()
  call allocatables()
  call persistent()
  call one_sided()
  call refusals()
  call MPI_Finalize()

contains

  function numbered(owner) result(values)
    integer :: owner, values(5, 4, 3), i
    values = reshape([(1000 * owner + i, i = 1, size(values))], shape(values))
  end function

  ! A count may end anywhere in a section.
  subroutine every_count()
    integer, asynchronous :: sent(5, 4, 3), got(5, 4, 3)
    integer :: theirs(5, 4, 3), wanted(5, 4, 3), flat(18), count, arrived
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    sent = numbered(rank)
    theirs = numbered(other)
    do count = 0, 18
      got = -1
      call MPI_Irecv(got(2:4, 4:1:-2, :), 18, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(sent(::2, 2:3, 3:1:-1), int(count, MPI_COUNT_KIND), MPI_INTEGER, other, 0, &
                     MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, statuses)
      flat = reshape(theirs(::2, 2:3, 3:1:-1), [18])
      flat(count + 1:) = -1
      wanted = -1
      wanted(2:4, 4:1:-2, :) = reshape(flat, [3, 2, 3])
      call MPI_Get_count(statuses(1), MPI_INTEGER, arrived)
      if (any(got /= wanted) .or. arrived /= count) stop 2

      got = -1
      call MPI_Sendrecv(flat, count, MPI_INTEGER, rank, 0, got(2:4, 4:1:-2, :), count, &
                        MPI_INTEGER, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      if (any(got /= wanted)) stop 3
    end do
  end subroutine

  subroutine components()
    type(particle), asynchronous :: cloud(4)
    character(5), asynchronous :: words(2)
    type(MPI_Request) :: requests(2)
    cloud = particle(7, 0)
    words = '-----'
    call MPI_Irecv(cloud%x, 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(words(:)(2:3), 4, MPI_CHARACTER, other, 1, MPI_COMM_WORLD, requests(2))
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Send([1d0, 2d0, 3d0, 4d0], 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD)
    call MPI_Send('abcd', 4, MPI_CHARACTER, other, 1, MPI_COMM_WORLD)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(cloud%id /= 7) .or. any(nint(cloud%x) /= [1, 2, 3, 4])) stop 4
    if (any(words /= ['-ab--', '-cd--'])) stop 5
  end subroutine

  ! Two receives at once into different parts of one section.
  subroutine types_with_gaps()
    integer, asynchronous :: got(2, 4)
    type(MPI_Datatype) :: odd, even
    type(MPI_Request) :: requests(2)
    integer :: which, done, indices(2)
    call MPI_Type_indexed(2, [1, 1], [0, 2], MPI_INTEGER, odd)
    call MPI_Type_indexed(2, [1, 1], [1, 3], MPI_INTEGER, even)
    call MPI_Type_commit(odd)
    call MPI_Type_commit(even)
    got = 0
    call MPI_Irecv(got(1, :), 1, odd, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(got(1, :), 1, even, other, 1, MPI_COMM_WORLD, requests(2))
    call MPI_Send([2, 4], 2, MPI_INTEGER, other, 1, MPI_COMM_WORLD)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE)
    if (which /= 2 .or. got(1, 2) /= 2 .or. got(1, 4) /= 4) stop 6
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Send([1, 3], 2, MPI_INTEGER, other, 0, MPI_COMM_WORLD)
    call MPI_Waitsome(2, requests, done, indices, MPI_STATUSES_IGNORE)
    if (done /= 1 .or. any(got(1, :) /= [1, 2, 3, 4]) .or. any(got(2, :) /= 0)) stop 7
    call MPI_Type_free(odd)
    call MPI_Type_free(even)
  end subroutine

  subroutine collectives()
    integer, asynchronous :: sent(5, 4, 3), got(9)
    type(MPI_Request) :: request
    logical :: done
    sent = numbered(rank)
    got = 0
    call MPI_Iallreduce(sent(1, 1, :), got(::3), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    done = .false.
    do while (.not. done)
      call MPI_Request_get_status(request, done, MPI_STATUS_IGNORE)
    end do
    if (any(got /= [1002, 0, 0, 1042, 0, 0, 1082, 0, 0])) stop 8
    got = 5
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(got /= 5)) stop 9

    got(1 + 4 * rank) = 10 + rank
    call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got(::2), [1, 1], [0, 2], &
                        MPI_INTEGER, MPI_COMM_WORLD)
    if (any(got /= [10, 5, 5, 5, 11, 5, 5, 5, 5])) stop 10
  end subroutine

  subroutine allocatables()
    integer, allocatable, asynchronous, target :: gathered(:, :)
    integer, pointer :: row(:)
    type(MPI_Request) :: request
    if (rank == 0) allocate (gathered(-1:0, 5:6))
    call MPI_Igather([rank, 7], 2, MPI_INTEGER, gathered, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (rank == 1) allocate (gathered(-1:0, 5:6), source=9)
    row => gathered(-1, :)
    call MPI_Ibcast(row, 2, MPI_INTEGER, 0, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(row /= [0, 1]) .or. any(gathered(0, :) /= 7 + 2 * rank)) stop 18
  end subroutine

  subroutine persistent()
    integer, asynchronous :: sent(2, 4), got(3, 4)
    type(MPI_Request) :: requests(2)
    integer :: round
    got = 0
    call MPI_Allreduce_init(sent(1, :), got(2, :), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, requests(1))
    do round = 1, 3
      sent(1, :) = round * [1, 2, 3, 4]
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      if (any(got(2, :) /= 2 * sent(1, :)) .or. any(got(::2, :) /= 0)) stop 11
    end do
    call MPI_Request_free(requests(1))

    sent(2, :) = [5, 6, 7, 8]
    call MPI_Psend_init(sent(2, 4:1:-1), 2, 2_MPI_COUNT_KIND, MPI_INTEGER, other, 0, &
                        MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
    call MPI_Precv_init(got(3, :), 4, 1_MPI_COUNT_KIND, MPI_INTEGER, other, 0, MPI_COMM_WORLD, &
                        MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    call MPI_Pready_range(0, 1, requests(1))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(got(3, :) /= [8, 7, 6, 5]) .or. any(got(1, :) /= 0)) stop 12
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine one_sided()
    integer, asynchronous :: exposed(3), sent(5, 4, 3), got(6)
    type(MPI_Win) :: win
    sent = numbered(rank)
    exposed = 1
    got = 0
    call MPI_Win_create(exposed, 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(sent(1, 1, :), 3, MPI_INTEGER, other, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, &
                        MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(got(2::2), 3, MPI_INTEGER, other, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    if (any(got(2::2) /= sent(1, 1, :) + 1) .or. any(got(1::2) /= 0)) stop 13
    call MPI_Win_free(win)
  end subroutine

  subroutine refusals()
    integer, asynchronous :: numbers(8)
    type(MPI_Request) :: request
    integer :: ierr
    numbers = 0
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Send(numbers(::2), 5, MPI_INTEGER, other, 0, MPI_COMM_WORLD, ierr)
    if (ierr /= MPI_ERR_COUNT) stop 14
    call MPI_Buffer_attach(numbers(::2), 16, ierr)
    if (ierr /= MPI_ERR_BUFFER) stop 15
    call MPI_Irecv(numbers(::2), 2, MPI_2INTEGER, rank, 0, MPI_COMM_WORLD, request)
    call MPI_Request_free(request, ierr)
    if (ierr /= MPI_ERR_REQUEST) stop 16
    call MPI_Send([1, 2, 3, 4], 2, MPI_2INTEGER, rank, 0, MPI_COMM_WORLD)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(numbers /= [1, 0, 2, 0, 3, 0, 4, 0])) stop 17
  end subroutine
end program

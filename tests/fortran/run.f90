! MPIX_Recovery_run with each kind of state. The test supplies the included file.
module work
  use, intrinsic :: iso_c_binding
  include 'interface.inc'
  integer, parameter :: rounds = 12
  integer, allocatable, target :: list(:)
  integer :: attempts = 0
  integer(c_size_t) :: heap_at_first

  type, bind(C) :: heap_facts
    integer(c_size_t) :: arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, rest(2)
  end type
  interface
    type(heap_facts) function mallinfo2() bind(C)
      import
    end function
  end interface

contains

  subroutine list_memory(id, resizes, count, buf)
    integer :: id
    logical :: resizes
    integer(8) :: count
    type(c_ptr) :: buf
    if (id /= 1) error stop 1
    if (resizes) then
      deallocate (list)
      allocate (list(count))
    end if
    count = size(list)
    buf = c_loc(list)
  end subroutine

  ! Every round leaves with a request that has a large copy of a section.
  subroutine attempt()
    integer, asynchronous, save :: scratch(200000) = 0, sums(200000)
    integer, asynchronous :: column(3)
    integer(MPI_COUNT_KIND) :: version
    integer :: rank, code, i
    type(heap_facts) :: heap

    heap = mallinfo2()
    attempts = attempts + 1
    if (attempts == 2) heap_at_first = heap%uordblks + heap%hblkhd
    if (attempts > 2 .and. heap%uordblks + heap%hblkhd > heap_at_first + 1000000) error stop 2
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
    list = [0]
    column = 0
    call MPIX_Recovery_protect_dynamic(MPI_COMM_WORLD, 1, list_memory, MPI_INTEGER, code)
    call MPIX_Recovery_protect(MPI_COMM_WORLD, 2, column, 3, MPI_INTEGER, code)
    ! The ranks swap their columns at each restore.
    call MPIX_Recovery_set_part(MPI_COMM_WORLD, 2, 2, [3, 2], [3, 1], [0, mod(rank + attempts, 2)], &
                                MPI_ORDER_FORTRAN, code)
    call MPIX_Recovery_restore(MPI_COMM_WORLD, version, code)
    if (version /= attempts - 1 .or. any(list /= [(i, i=0, attempts - 1)])) error stop 3
    if (version > 0 .and. any(column /= [1, 2, 3] * (2 - rank))) error stop 4
    if (version == rounds) return

    list = [list, attempts]
    column = [1, 2, 3] * (rank + 1)
    call MPIX_Recovery_commit(MPI_COMM_WORLD, code)
    call MPI_Iallreduce(scratch(::2), sums(::2), 100000, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                        request, code)
    call MPIX_Comm_revoke(MPI_COMM_WORLD, code)
    call MPI_Barrier(MPI_COMM_WORLD, code)
    error stop 5
  end subroutine
end module

program run
  use work
  integer :: code

  call MPI_Init(code)
  call MPIX_Recovery_run(attempt, MPI_INFO_NULL, code)
  if (attempts /= rounds + 1) error stop 6
  call MPI_Finalize(code)
end program

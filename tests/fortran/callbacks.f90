! Attributes across the languages, the callbacks with extra state, and spawning. Linked with
! attributes.c.
module procedures
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: deleted = 0, last_error = 0

  interface
    integer(c_intptr_t) function pointee_in_c(comm, keyval, is_narrow) bind(C)
      import
      type(MPI_Comm) :: comm
      integer(c_int), value :: keyval, is_narrow
    end function

    type(c_ptr) function set_in_c(comm, keyval) bind(C)
      import
      type(MPI_Comm) :: comm
      integer(c_int), value :: keyval
    end function
  end interface

contains

  subroutine add_state(oldcomm, keyval, state, original, copy, wanted, ierror)
    type(MPI_Comm) :: oldcomm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: state, original, copy
    logical :: wanted
    copy = original + state
    wanted = oldcomm /= MPI_COMM_NULL .and. keyval /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, keyval, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (value == 2_8**40 + state) deleted = deleted + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_SELF) last_error = code
  end subroutine

  subroutine add_on_writing(memory, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: memory, file
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(memory, from, [position + count])
    call c_f_pointer(file, to, [count])
    to = from(position + 1:) + int(state)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine four_bytes(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, state
    integer :: ierror
    extent = 4
    ierror = MPI_SUCCESS
  end subroutine
end module

program callbacks
  use procedures
  implicit none
  type(MPI_Comm) :: parent

  call MPI_Init()
  call MPI_Comm_get_parent(parent)
  if (parent == MPI_COMM_NULL) then
    call attributes()
    call errors()
    call representation()
    call spawn()
  else
    call report_arguments()
  end if
  call MPI_Finalize()

contains

  subroutine attributes()
    type(MPI_Comm) :: copy
    integer :: keyval, ierr
    integer(MPI_ADDRESS_KIND) :: value
    type(c_ptr) :: address
    logical :: found
    call MPI_Comm_create_keyval(comm_copy_attr_fn=add_state, comm_delete_attr_fn=count_deletion, &
                                comm_keyval=keyval, extra_state=2_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(MPI_COMM_SELF, keyval, 2_MPI_ADDRESS_KIND**40)
    call MPI_Comm_dup(MPI_COMM_SELF, copy)
    if (pointee_in_c(copy, keyval, 0) /= 2_8**40 + 2) stop 1
    address = set_in_c(copy, keyval)
    call MPI_Comm_get_attr(copy, keyval, value, found)
    if (.not. found .or. value /= transfer(address, value) .or. deleted /= 1) stop 2
    call MPI_Attr_put(copy%MPI_VAL, keyval, -5, ierr)
    call MPI_Comm_get_attr(copy, keyval, value, found)
    if (value /= -5) stop 3
    if (pointee_in_c(copy, keyval, 1) /= -5) stop 4
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found)
    if (.not. found .or. value /= MPI_ANY_SOURCE) stop 5
    call MPI_Comm_free(copy)
  end subroutine

  subroutine errors()
    type(MPI_Errhandler) :: handler
    integer :: ierr, number
    call MPI_Comm_create_errhandler(note_error, handler)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler)
    call MPI_Bcast(number, 1, MPI_INTEGER, 5, MPI_COMM_SELF, ierr)
    if (ierr /= MPI_ERR_ROOT .or. last_error /= ierr) stop 6
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL)
    call MPI_Errhandler_free(handler)
  end subroutine

  subroutine representation()
    type(MPI_File) :: file
    character(40) :: name
    integer :: got(2)
    write (name, '(a, i0)') 'data-', getpid()
    call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
    call MPI_Register_datarep('shifted', MPI_CONVERSION_FN_NULL, add_on_writing, four_bytes, &
                              10_MPI_ADDRESS_KIND)
    call MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR + MPI_MODE_CREATE + &
                       MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'shifted', &
                           MPI_INFO_NULL)
    call MPI_File_write(file, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
    if (any(got /= [11, 12])) stop 7
    call MPI_File_close(file)
  end subroutine

  subroutine spawn()
    character(1000) :: commands(2)
    character(8) :: words(2, 3), seen
    type(MPI_Comm) :: children
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    words(1, :) = [' a b', 'c   ', '    ']
    words(2, :) = ' '
    call MPI_Comm_spawn_multiple(2, commands, words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
    call MPI_Bcast(seen, 8, MPI_CHARACTER, 0, children)
    if (seen /= 'a b;c;') stop 8
    call MPI_Bcast(seen, 8, MPI_CHARACTER, 1, children)
    if (seen /= '') stop 9
    call MPI_Comm_disconnect(children)
  end subroutine

  subroutine report_arguments()
    character(8) :: word, seen
    integer :: rank, i
    seen = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, word)
      seen = trim(seen) // trim(word) // ';'
    end do
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    do i = 0, 1
      call MPI_Bcast(seen, 8, MPI_CHARACTER, merge(MPI_ROOT, MPI_PROC_NULL, i == rank), parent)
    end do
    call MPI_Comm_disconnect(parent)
  end subroutine
end program

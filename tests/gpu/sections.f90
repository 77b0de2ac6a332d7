! An array section with gaps, in device memory: sent in place, and refused where it would be copied.
program sections
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  interface
    type(c_ptr) function device_integers() bind(c)
      import c_ptr
    end function
  end interface
  integer, pointer :: on_device(:)
  integer :: on_host(4) = [1, 2, 3, 4], error

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  if (MPIX_Query_cuda_support() /= 1) stop 1
  call c_f_pointer(device_integers(), on_device, [8])
  call MPI_Sendrecv(on_host, 4, MPI_INTEGER, 0, 0, on_device(1:8:2), 4, MPI_INTEGER, 0, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  on_host = 0
  call MPI_Sendrecv(on_device(3:7:2), 3, MPI_INTEGER, 0, 0, on_host, 3, MPI_INTEGER, 0, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  if (any(on_host /= [2, 3, 4, 0])) stop 2
  call MPI_Allreduce(on_device(1:8:2), on_host, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_ERR_BUFFER) stop 3
  call MPI_Finalize()
end program

/* Says which extensions there are. mpi.h itself declares the ULFM calls and the recovery kit. */
#ifndef BULKHEAD_MPI_EXT_H
#define BULKHEAD_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#define MPIX_HAVE_COMM_AGREE_FAILED 1
#define MPIX_HAVE_RECOVERY 1
#define MPIX_HAVE_RECOVERY_RUN 1

/* Every build has it. MPIX_Query_cuda_support tells whether this machine has the driver. */
#define MPIX_CUDA_AWARE_SUPPORT 1

#endif

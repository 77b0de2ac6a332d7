AC_INIT([survive], [1])
AC_PROG_CC
AC_PROG_CXX
AC_PROG_FC
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no mpi.h])])
AC_CHECK_FUNC([MPIX_Comm_shrink], [], [AC_MSG_ERROR([no ULFM])])
AC_CHECK_SIZEOF([MPI_Count], [], [#include <mpi.h>])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

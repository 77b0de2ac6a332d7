// What the parts of the workload share.
#include <string.h>

#include "check.h"

static int rank;
static MPI_Comm comm;
// What a rank that gives up must revoke, besides `comm`.
static MPI_Comm made = MPI_COMM_NULL;
static MPI_Win window = MPI_WIN_NULL;
static MPI_File file = MPI_FILE_NULL;

static void end_shortage(void);

// A local call works once there is room again.
#define LOCAL(call)                         \
  do {                                      \
    const int first_try = (call);           \
    if (first_try == MPI_SUCCESS) break;    \
    CHECK_CLASS(first_try, MPI_ERR_NO_MEM); \
    end_shortage();                         \
    OK(call);                               \
  } while (0)

// Any other ends the workload.

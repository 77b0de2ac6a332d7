/* Whether refusals.h is making allocations fail. */
#ifndef BULKHEAD_TESTS_ARMED_H
#define BULKHEAD_TESTS_ARMED_H

#include <stdatomic.h>

#include "check.h"

static atomic_int armed;
static int last_code;

static inline int makes_room_after(int code) {
  last_code = code;
  if (code == MPI_ERR_NO_MEM) armed = 0;
  return code == MPI_ERR_NO_MEM;
}

/* A call that is not collective works once room is back. */
#define AGAIN_IF_SHORT(call) (makes_room_after(call) ? (call) : last_code)

#endif

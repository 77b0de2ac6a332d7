/* What the soak's kinds of traffic share. Each kind tells whether it succeeded here. */
#ifndef BULKHEAD_TESTS_SOAK_H
#define BULKHEAD_TESTS_SOAK_H

#include "check.h"

enum { MOST_RANKS = 256, MOST_WORDS = 1 << 16 };

static MPI_Comm comm;
static int rank, size;
static unsigned sent[MOST_WORDS], received[MOST_WORDS];
static unsigned salt; /* New for each step, so that a stale message shows. */

static inline unsigned word(int from, int index) { return salt + 7919U * from + 31U * index; }

static inline void fill(int words) {
  for (int index = 0; index < words; ++index) sent[index] = word(rank, index);
}

static inline void check_words(const unsigned* words, int count, int from, int first) {
  for (int index = 0; index < count; ++index) {
    if (words[index] != word(from, first + index))
      CHECK_EQ(words[index], word(from, first + index));
  }
}

/* Of all ranks' words. */
static inline void check_sums(const unsigned* sums, int words) {
  for (int index = 0; index < words; ++index) {
    const unsigned expected = size * word(0, index) + 7919U * (size * (size - 1) / 2);
    if (sums[index] != expected) CHECK_EQ(sums[index], expected);
  }
}

static inline int is_success(int code, const char* call, const char* file, int line) {
  if (code != MPIX_ERR_PROC_FAILED && code != MPIX_ERR_REVOKED &&
      code != MPIX_ERR_PROC_FAILED_PENDING && code != MPI_ERR_IN_STATUS) {
    check_equal(code, MPI_SUCCESS, call, file, line);
  }
  return code == MPI_SUCCESS;
}

/* No error but a process's failure is allowed. */
#define succeeds(call) is_success(call, #call, __FILE__, __LINE__)

#endif

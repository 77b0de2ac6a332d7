/* Times the rows of a benchmark. Under `duel`, a row runs in short batches, each when this job has
 * its turn; between turns the ranks sleep on a FIFO, so that another MPI's job has the cores.
 * Alone, a row prints its name and its microseconds. ROWS, a regular expression, picks rows. */
#pragma once

#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <unistd.h>

#include "timing.h"

static int turn_fd = -1, answer_fd = -1;

static inline int is_first_rank(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 0;
}

/* Sleeps until this job's turn. False when the row is over. */
static inline int next_turn(void) {
  if (turn_fd < 0) {
    char path[4096];
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(path, sizeof path, "%s/turn.%d", getenv("DUEL_FOLDER"), rank);
    turn_fd = open(path, O_RDONLY);
    snprintf(path, sizeof path, "%s/answer", getenv("DUEL_FOLDER"));
    if (rank == 0) answer_fd = open(path, O_WRONLY);
  }
  char word;
  if (read(turn_fd, &word, 1) != 1) MPI_Abort(MPI_COMM_WORLD, 2);
  return word == 'g';
}

static inline int is_picked(const char* name) {
  regex_t pattern;
  if (!getenv("ROWS")) return 1;
  if (regcomp(&pattern, getenv("ROWS"), REG_EXTENDED) != 0) MPI_Abort(MPI_COMM_WORLD, 2);
  const int matches = regexec(&pattern, name, 0, NULL, 0) == 0;
  regfree(&pattern);
  return matches;
}

/* The time is of one of the `operations` that a step performs. The first turn chooses the batch's
 * length, and every turn begins by warming the caches again. */
static inline void row(const char* name, void (*step)(int), int argument, int operations) {
  MPI_Comm world = MPI_COMM_WORLD;
  if (!is_picked(name)) return;
  if (!getenv("DUEL_FOLDER")) {
    const double microseconds = step_microseconds(world, step, argument, 0.02);
    if (is_first_rank()) dprintf(STDOUT_FILENO, "%s %.4f\n", name, microseconds / operations);
    return;
  }
  for (long repeats = 0; next_turn();) {
    if (repeats == 0) {
      for (int i = 0; i < 8; i++) step(argument);
      repeats = 2;
      while (slowest_rank_seconds(world, step, argument, repeats) < 0.004) repeats *= 2;
    }
    slowest_rank_seconds(world, step, argument, repeats / 2);
    const double seconds = slowest_rank_seconds(world, step, argument, repeats) / (double)repeats;
    if (answer_fd >= 0) dprintf(answer_fd, "%s %.5f\n", name, seconds * 1e6 / operations);
  }
}

static inline void no_more_rows(void) {
  if (!getenv("DUEL_FOLDER")) return;
  next_turn();
  if (answer_fd >= 0) dprintf(answer_fd, "end 0\n");
  next_turn();
}

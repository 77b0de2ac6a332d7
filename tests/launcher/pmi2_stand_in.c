/* Stands in for Slurm's libpmi2.so.0, for rank 0 of a job whose other rank has been lost. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

int PMI2_Init(int* spawned, int* size, int* rank, int* app_number) {
  *spawned = *rank = *app_number = 0;
  *size = 2;
  return 0;
}

int PMI2_KVS_Put(void) { return 0; }
int PMI2_KVS_Get(void) { return 1; }

int PMI2_KVS_Fence(void) {
  if (getenv("REUSE_DESCRIPTOR")) dup2(socket(AF_UNIX, SOCK_STREAM, 0), atoi(getenv("PMI_FD")));
  return 1;
}

int PMI2_Abort(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("abort at %.3f\n", (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  fflush(stdout);
  exit(0); /* As the real one does. */
}

// Graphs, the neighbourhood collectives in each form, and a neighbour's death.
// run: -n 4
#include <mpi.h>
#include <signal.h>

#include "check.h"

static int rank;

static void star_graph(void) {
  MPI_Comm star;
  int count, neighbours[3], in[3] = {-1, -1, -1};
  OK(MPI_Graph_create(MPI_COMM_WORLD, 4, (int[]){3, 4, 5, 6}, (int[]){3, 1, 2, 0, 0, 0}, 0, &star));
  OK(MPI_Graph_neighbors_count(star, 0, &count));
  OK(MPI_Graph_neighbors(star, 0, 3, neighbours));
  CHECK(count == 3 && neighbours[0] == 3 && neighbours[2] == 2);
  CHECK_CLASS(MPI_Graph_neighbors_count(star, 4, &count), MPI_ERR_RANK);
  OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, star));
  CHECK(rank == 0 ? in[0] == 3 && in[1] == 1 && in[2] == 2 : in[0] == 0 && in[1] == -1);
  OK(MPI_Comm_free(&star));
}

// Rank 2 gives all the edges: two from each rank to the next.
static MPI_Comm double_ring(void) {
  MPI_Comm ring;
  int in, out, weighted, sources[2], destinations[2], in_weights[2], out_weights[2];
  OK(MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 2 ? 4 : 0, (int[]){0, 1, 2, 3},
                           (int[]){2, 2, 2, 2}, (int[]){1, 1, 2, 2, 3, 3, 0, 0},
                           rank == 2 ? (int[]){0, 1, 2, 3, 4, 5, 6, 7} : MPI_WEIGHTS_EMPTY,
                           MPI_INFO_NULL, 0, &ring));
  OK(MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted));
  CHECK(in == 2 && out == 2 && weighted);
  OK(MPI_Dist_graph_neighbors(ring, 2, sources, in_weights, 2, destinations, out_weights));
  for (int i = 0; i < 2; i++) {
    CHECK(sources[i] == (rank + 3) % 4 && in_weights[i] == 2 * sources[i] + i);
    CHECK(destinations[i] == (rank + 1) % 4 && out_weights[i] == 2 * rank + i);
  }
  return ring;
}

static void varied_blocks(MPI_Comm ring) {
  const int from = (rank + 3) % 4, counts[2] = {1, 2};
  int out[3] = {0}, in[4] = {0};
  MPI_Request request;
  OK(MPI_Neighbor_alltoallv_init(out, counts, (int[]){0, 1}, MPI_INT, in, counts, (int[]){3, 0},
                                 MPI_INT, ring, MPI_INFO_NULL, &request));
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < 3; i++) out[i] = 100 * round + 10 * rank + i;
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    const int first = 100 * round + 10 * from;
    CHECK(in[3] == first && in[0] == first + 1 && in[1] == first + 2 && in[2] == 0);
  }
  OK(MPI_Request_free(&request));

  OK(MPI_Ineighbor_allgatherv(&rank, 1, MPI_INT, in, (int[]){1, 1}, (int[]){2, 0}, MPI_INT, ring,
                              &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK(in[0] == from && in[2] == from);

  struct {
    double real;
    int integer;
  } mine = {rank + 0.5, rank}, theirs;
  const MPI_Datatype types[2] = {MPI_DOUBLE, MPI_INT};
  const MPI_Aint places[2] = {0, sizeof(double)};
  const MPI_Count ones[2] = {1, 1};
  OK(MPI_Neighbor_alltoallw_c(&mine, ones, places, types, &theirs, ones, places, types, ring));
  CHECK(theirs.real == from + 0.5 && theirs.integer == from);
  CHECK_CLASS(MPI_Neighbor_alltoallv(out, (int[]){1, -1}, counts, MPI_INT, in, counts, counts,
                                     MPI_INT, ring),
              MPI_ERR_COUNT);
}

static void a_dead_source_fails_its_neighbour(MPI_Comm ring) {
  int in[2], flag = 1;
  OK(MPIX_Comm_agree(ring, &flag));
  if (rank == 3) raise(SIGKILL);
  int code = MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, ring);
  CHECK(code == MPIX_ERR_PROC_FAILED || (rank != 0 && code == MPI_SUCCESS && in[1] == rank - 1));
  CHECK_CLASS(MPIX_Comm_agree(ring, &flag), MPIX_ERR_PROC_FAILED);
  OK(MPIX_Comm_revoke(ring));
  CHECK_CLASS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, ring), MPIX_ERR_REVOKED);
}

int main(int argc, char** argv) {
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  star_graph();
  MPI_Comm ring = double_ring();
  varied_blocks(ring);
  a_dead_source_fails_its_neighbour(ring);
  OK(MPI_Comm_free(&ring));
  return MPI_Finalize();
}

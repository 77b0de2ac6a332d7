// A grid cut from a session's communicator belongs to that session, and has its send buffer.
// run: -n 3
#include "check.h"

static void send_buffered(MPI_Comm comm) {
  int sent = 42, received = 0, rank;
  OK(MPI_Comm_rank(comm, &rank));
  OK(MPI_Bsend(&sent, 1, MPI_INT, rank, 0, comm));
  OK(MPI_Recv(&received, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE));
  CHECK_EQ(received, sent);
}

int main(void) {
  const int lengths[] = {2, 1}, periods[] = {0, 0}, kept[] = {0, 1};
  MPI_Session session;
  MPI_Group everyone;
  MPI_Comm all, grid, row;
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  OK(MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0));
  OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone));
  OK(MPI_Comm_create_from_group(everyone, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &all));
  OK(MPI_Cart_create(all, 2, lengths, periods, 0, &grid));
  if (grid != MPI_COMM_NULL) {
    send_buffered(grid);
    OK(MPI_Cart_sub(grid, kept, &row));
    send_buffered(row);
    OK(MPI_Comm_free(&row));
    OK(MPI_Comm_free(&grid));
  }
  OK(MPI_Comm_free(&all));
  OK(MPI_Group_free(&everyone));
  return MPI_Session_finalize(&session);
}

/* Fails each of the library's allocations in turn, in the calls that make or meet other processes.
   Whoever gets an error tries again once room is back, and that must work.
   Arguments: spawn, child, connect, join or names; and the rank that runs short. */
#include "table/refusals.h"
/* That one comes first, since it asks for GNU's extensions. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int rank, size, allocation, for_good;
static char *program, port[MPI_MAX_PORT_NAME];
static int listener;
static struct sockaddr_un address = {.sun_family = AF_UNIX};

static int spawn_with(MPI_Comm side, MPI_Comm* inter, int childs_allocation) {
  char number[16], kind[] = {(char)('0' + for_good), '\0'};
  snprintf(number, sizeof number, "%d", childs_allocation);
  return MPI_Comm_spawn(program, (char*[]){"spawned", number, kind, NULL}, 1, MPI_INFO_NULL, 0,
                        side, inter, MPI_ERRCODES_IGNORE);
}

static int spawn(MPI_Comm side, MPI_Comm* inter) { return spawn_with(side, inter, 0); }

static int spawn_short_child(MPI_Comm side, MPI_Comm* inter) {
  const int is_first_try = armed;
  armed = 0;
  const int code = spawn_with(side, inter, is_first_try ? allocation : 0);
  refusals += code != MPI_SUCCESS;
  return code;
}

static int accept_or_connect(MPI_Comm side, MPI_Comm* inter) {
  return (rank < size / 2 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, side,
                                                                inter);
}

static int join(MPI_Comm side, MPI_Comm* inter) {
  (void)side;
  const int line = rank == 0 ? accept(listener, NULL, NULL) : socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK(rank == 0 || connect(line, (struct sockaddr*)&address, sizeof address) == 0);
  const int code = MPI_Comm_join(line, inter);
  close(line);
  return code;
}

static int use_names(MPI_Comm side, MPI_Comm* inter) {
  char own[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
  const char* const name = "a name that is too long to be stored in place";
  OK(AGAIN_IF_SHORT(MPI_Open_port(MPI_INFO_NULL, own)));
  OK(AGAIN_IF_SHORT(MPI_Publish_name(name, MPI_INFO_NULL, own)));
  OK(AGAIN_IF_SHORT(MPI_Lookup_name(name, MPI_INFO_NULL, found)));
  CHECK(strcmp(found, own) == 0);
  OK(AGAIN_IF_SHORT(MPI_Unpublish_name(name, MPI_INFO_NULL, own)));
  OK(AGAIN_IF_SHORT(MPI_Close_port(own)));
  armed = 0;
  return MPI_Comm_dup(side, inter);
}

/* A member that did not get the communicator has revoked it. */
static int is_usable(MPI_Comm inter) {
  int own = refusals, theirs = 0;
  const int code = MPI_Allreduce(&own, &theirs, 1, MPI_INT, MPI_SUM, inter);
  if (code == MPI_SUCCESS) refusals += theirs; /* A child has no other way to tell. */
  MPI_Comm_disconnect(&inter);
  return code == MPI_SUCCESS;
}

/* Tells whether any allocation was refused. */
static int attempt(int (*meet)(MPI_Comm, MPI_Comm*), MPI_Comm group, int is_short) {
  int tries = 0;
  for (int met = 0; !met; ++tries) {
    MPI_Comm side, inter;
    OK(MPIX_Comm_shrink(group, &side));
    if (tries == 0) refuse_from(allocation, for_good, is_short);
    const int code = meet(side, &inter);
    armed = 0;
    CHECK((code == MPI_SUCCESS) == (inter != MPI_COMM_NULL));
    CHECK(code == MPI_SUCCESS || code == MPI_ERR_NO_MEM || code == MPIX_ERR_REVOKED ||
          code == MPI_ERR_OTHER || code == MPIX_ERR_PROC_FAILED || code == MPI_ERR_PORT ||
          (code == MPI_ERR_SPAWN && meet == spawn_short_child));
    if (code != MPI_SUCCESS && tries == 0 && refusals > 0 && meet != spawn_short_child) {
      CHECK_CLASS(code, MPI_ERR_NO_MEM);
    }
    met = code == MPI_SUCCESS && is_usable(inter);
    OK(MPI_Comm_free(&side));
    CHECK(met || tries < 2);
  }
  int nothing_refused = refusals == 0;
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &nothing_refused));
  CHECK(tries == 1 || !nothing_refused);
  return !nothing_refused;
}

static int be_spawned(char** argv) {
  MPI_Comm parents;
  refuse_from(atoi(argv[2]), atoi(argv[3]), atoi(argv[2]) > 0);
  OK(MPI_Init(NULL, NULL));
  armed = 0;
  OK(MPI_Comm_get_parent(&parents));
  OK(MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN));
  is_usable(parents);
  return MPI_Finalize();
}

int main(int argc, char** argv) {
  MPI_Comm group;
  int refused_attempts = 0;
  find_library();
  if (argc == 4) return be_spawned(argv);
  program = argv[0];
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  int (*const meet)(MPI_Comm, MPI_Comm*) = strcmp(argv[1], "spawn") == 0     ? spawn
                                           : strcmp(argv[1], "child") == 0   ? spawn_short_child
                                           : strcmp(argv[1], "connect") == 0 ? accept_or_connect
                                           : strcmp(argv[1], "join") == 0    ? join
                                                                             : use_names;
  OK(MPI_Comm_split(MPI_COMM_WORLD, meet == accept_or_connect && rank >= size / 2, 0, &group));
  snprintf(address.sun_path, sizeof address.sun_path, "line");
  if (rank == 0 && meet == accept_or_connect) OK(MPI_Open_port(MPI_INFO_NULL, port));
  if (rank == 0 && meet == join) {
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr*)&address, sizeof address) == 0 && !listen(listener, 1));
  }
  OK(MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD));
  for (for_good = 0; for_good < 2; ++for_good) {
    for (allocation = 1;; ++allocation, ++refused_attempts) {
      if (rank == 0) printf("allocation %d%s\n", allocation, for_good ? " and all later ones" : "");
      fflush(stdout);
      if (!attempt(meet, group, rank == atoi(argv[2]))) break;
    }
  }
  if (rank == 0) printf("%d attempts met a refusal\n", refused_attempts);
  return MPI_Finalize();
}

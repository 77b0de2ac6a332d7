// Spawning: arguments, directories, several programs, grandchildren and bad input.
// run: -n 2
#include "process.h"

static char* program;

static void check_errors(void) {
  MPI_Comm world = MPI_COMM_WORLD, inter;
  int codes[2] = {0, 0};
  CHECK_CLASS(
      MPI_Comm_spawn("no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, world, &inter, codes),
      MPI_ERR_SPAWN);
  CHECK(inter == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN);
  CHECK_CLASS(MPI_Comm_spawn("true", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, world, &inter, codes),
              MPI_ERR_SPAWN);
  CHECK_CLASS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 2000000000, MPI_INFO_NULL, 0, world, &inter,
                             MPI_ERRCODES_IGNORE),
              MPI_ERR_SPAWN);
  CHECK_CLASS(MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, world, &inter, codes),
              MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_spawn(NULL, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, &inter, codes),
              MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 9, world, &inter, codes),
              MPI_ERR_ROOT);
}

// The parents and their grandchild have never met, and join through the children.
static void check_three_generations(MPI_Comm local, MPI_Comm bridge, int remote_leader,
                                    int partners) {
  MPI_Comm inter;
  OK(MPI_Intercomm_create(local, 0, bridge, remote_leader, 5, &inter));
  check_traffic(inter, partners);
  OK(MPI_Comm_disconnect(&inter));
}

static void be_parent(void) {
  check_errors();
  const int size = size_of(MPI_COMM_WORLD), root = size - 1;
  char count[16];
  snprintf(count, sizeof count, "%d", size);
  char* commands[] = {program, program};
  char* first[] = {count, "a b", NULL};
  char* second[] = {count, "", NULL};
  char** arguments[] = {first, second};
  int ranks[] = {1, 1}, codes[] = {-1, -1};
  MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  OK(MPI_Info_create(&infos[1]));
  OK(MPI_Info_set(infos[1], "wdir", "/"));
  MPI_Comm children;
  if (rank_in(MPI_COMM_WORLD) == root) {
    OK(MPI_Comm_spawn_multiple(2, commands, arguments, ranks, infos, root, MPI_COMM_WORLD,
                               &children, codes));
  } else {
    OK(MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, MPI_COMM_WORLD, &children, codes));
  }
  CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
  check_traffic(children, 2);
  check_three_generations(MPI_COMM_WORLD, children, 0, 3);
  OK(MPI_Info_free(&infos[1]));
  OK(MPI_Comm_disconnect(&children));
}

static void be_child(MPI_Comm parents, char** argv) {
  const int rank = rank_in(MPI_COMM_WORLD), parent_count = atoi(argv[1]);
  int *app, found, length;
  char text[4096];
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found));
  CHECK(found && *app == rank);
  CHECK(strcmp(argv[2], rank == 0 ? "a b" : "") == 0 && !argv[3]);
  CHECK(getcwd(text, sizeof text) && (rank == 0 || strcmp(text, "/") == 0));
  OK(MPI_Comm_get_name(parents, text, &length));
  CHECK(strcmp(text, "MPI_COMM_PARENT") == 0);
  check_traffic(parents, parent_count);

  MPI_Comm grandchild, family, again;
  char* arguments[] = {argv[1], NULL};
  OK(MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &grandchild,
                    MPI_ERRCODES_IGNORE));
  OK(MPI_Intercomm_merge(grandchild, 0, &family));
  check_three_generations(family, parents, 0, parent_count);
  OK(MPI_Comm_get_parent(&again));
  CHECK(again == parents);
  OK(MPI_Comm_disconnect(&parents));
  OK(MPI_Comm_get_parent(&again));
  CHECK(again == MPI_COMM_NULL);
}

int main(int argc, char** argv) {
  MPI_Comm parents = start(&argc, &argv), family;
  program = argv[0];
  if (parents == MPI_COMM_NULL) {
    be_parent();
  } else if (argc == 3) {
    be_child(parents, argv);
  } else {
    OK(MPI_Intercomm_merge(parents, 1, &family));
    check_three_generations(family, MPI_COMM_NULL, 0, atoi(argv[1]));
  }
  OK(MPI_Finalize());
  if (argc == 2) puts("the grandchild has finished");
  return 0;
}

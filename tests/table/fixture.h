/* The objects that a generated case uses, between two processes. cases.py writes the cases. */
#ifndef BULKHEAD_TESTS_FIXTURE_H
#define BULKHEAD_TESTS_FIXTURE_H

#include "table/armed.h"

enum Shape { CARTESIAN, GRAPH, DISTRIBUTED_GRAPH, INTER };

enum Trait {
  USES_WINDOW = 1,
  USES_DYNAMIC_WINDOW = 2,
  USES_FILE = 4,
  USES_SESSION = 8,
  COLLECTIVE = 16,
  LOCAL = 32,       /* Neither a death nor a revoke concerns it. */
  NEVER_WAITS = 64, /* It can finish while the peer does nothing. */
  POLLS = 128,
  PERSISTENT = 256,
  IS_ACCESS = 512, /* A flush completes it. */
  MAY_MISS_DEATH = 1024,
  MAKES_REQUEST = 2048,
  IS_RECOVERY = 4096, /* It works with the heap exhausted. */
};

enum { NOT_APPLICABLE = -1, SEND_TAG = 1, RECEIVE_TAG = 2, LARGE = 1 << 18 };

struct Case {
  const char* name;
  enum Shape shape;
  int traits;
  int when_dead, when_revoked;
  void (*prepare)(void);
  void (*help)(void);
  int (*call)(void);
  int (*follow)(void);
};

static int own, peer;
static MPI_Comm comm, half, made_comm;
static MPI_Group group, own_group, peer_group, made_group;
static MPI_Datatype derived, made_type;
static MPI_Errhandler made_errhandler;
static MPI_File file, made_file;
static MPI_Info info, made_info;
static MPI_Message message, made_message;
static MPI_Op made_op;
static MPI_Request request, other_request, made_request;
static MPI_Session session, made_session;
static MPI_Win win, made_win;
static MPI_Status status;
static int flag, number, keyval;
static void* pointer;
static const char* path;
static char text[MPI_MAX_LIBRARY_VERSION_STRING];
static int sent[LARGE], received[LARGE], private_words[16], *exposed = private_words;
static int allocates_windows, meeting_root;
static MPI_Count results[16];

static inline void user_reduction(void* in, void* inout, void* length, MPI_Datatype* type) {
  (void)in, (void)inout, (void)length, (void)type;
}

static inline int succeed(void) { return MPI_SUCCESS; }

static inline void make_communicator(MPI_Comm pair, enum Shape shape) {
  const int two = 2, yes = 1;
  OK(MPI_Comm_split(pair, own, 0, &half));
  if (shape == CARTESIAN) OK(MPI_Cart_create(pair, 1, &two, &yes, 0, &comm));
  if (shape == GRAPH) OK(MPI_Graph_create(pair, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &comm));
  if (shape == INTER) OK(MPI_Intercomm_create(half, 0, pair, peer, 0, &comm));
  if (shape == DISTRIBUTED_GRAPH) {
    OK(MPI_Dist_graph_create_adjacent(pair, 1, &peer, &yes, 1, &peer, &yes, MPI_INFO_NULL, 0,
                                      &comm));
  }
  OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
}

static inline void set_up(MPI_Comm pair, const struct Case* test) {
  made_comm = MPI_COMM_NULL;
  made_group = MPI_GROUP_NULL;
  made_type = MPI_DATATYPE_NULL;
  made_errhandler = MPI_ERRHANDLER_NULL;
  made_info = MPI_INFO_NULL;
  made_op = MPI_OP_NULL;
  file = made_file = MPI_FILE_NULL;
  message = made_message = MPI_MESSAGE_NULL;
  request = other_request = made_request = MPI_REQUEST_NULL;
  session = made_session = MPI_SESSION_NULL;
  win = made_win = MPI_WIN_NULL;
  flag = number = 0;
  memset(&status, 0, sizeof status);
  memset(results, 0, sizeof results);

  OK(MPI_Comm_rank(pair, &own));
  peer = 1 - own;
  make_communicator(pair, test->shape);
  OK(MPI_Comm_group(pair, &group));
  OK(MPI_Group_incl(group, 1, &peer, &peer_group));
  OK(MPI_Comm_group(half, &own_group));
  OK(MPI_Type_contiguous(2, MPI_INT, &derived));
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "native", "a value that is too long to be stored in place"));
  if (test->traits & USES_SESSION) OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
  if (test->traits & USES_WINDOW) {
    OK(allocates_windows ? MPI_Win_allocate(sizeof private_words, 4, info, pair, &pointer, &win)
                         : MPI_Win_create(exposed, sizeof private_words, 4, info, pair, &win));
  }
  if (test->traits & USES_DYNAMIC_WINDOW) OK(MPI_Win_create_dynamic(info, pair, &win));
  if (win != MPI_WIN_NULL) OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
  if (test->traits & USES_FILE) {
    OK(MPI_File_open(pair, path, MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file));
  }
  test->prepare();
}

static inline void revoke_all(void) {
  if (comm != MPI_COMM_NULL) OK(MPIX_Comm_revoke(comm));
  if (win != MPI_WIN_NULL) OK(MPIX_Win_revoke(win));
  if (file != MPI_FILE_NULL) OK(MPIX_File_revoke(file));
}

static inline void free_window(MPI_Win* window) {
  if (*window == MPI_WIN_NULL) return;
  OK(MPI_Win_set_errhandler(*window, MPI_ERRORS_RETURN));
  OK(MPIX_Win_revoke(*window));
  MPI_Win_free(window);
  CHECK(*window == MPI_WIN_NULL);
}

static inline void close_file(MPI_File* handle) {
  if (*handle == MPI_FILE_NULL) return;
  OK(MPIX_File_revoke(*handle));
  MPI_File_close(handle);
  CHECK(*handle == MPI_FILE_NULL);
}

static inline void finish_request(MPI_Request* handle) {
  MPI_Wait(handle, MPI_STATUS_IGNORE);
  if (*handle != MPI_REQUEST_NULL) OK(MPI_Request_free(handle));
}

/* Whatever has happened, every object can be freed. */
static inline void tear_down(void) {
  revoke_all();
  finish_request(&request);
  finish_request(&other_request);
  finish_request(&made_request);
  free_window(&win);
  free_window(&made_win);
  close_file(&file);
  close_file(&made_file);
  if (comm != MPI_COMM_NULL) OK(MPI_Comm_free(&comm));
  if (made_comm != MPI_COMM_NULL) OK(MPI_Comm_free(&made_comm));
  if (made_group != MPI_GROUP_NULL) OK(MPI_Group_free(&made_group));
  if (made_type != MPI_DATATYPE_NULL) MPI_Type_free(&made_type); /* Unless it is predefined. */
  if (made_errhandler != MPI_ERRHANDLER_NULL) OK(MPI_Errhandler_free(&made_errhandler));
  if (made_info != MPI_INFO_NULL) OK(MPI_Info_free(&made_info));
  if (made_op != MPI_OP_NULL) OK(MPI_Op_free(&made_op));
  if (group != MPI_GROUP_NULL) OK(MPI_Group_free(&group));
  if (derived != MPI_DATATYPE_NULL) OK(MPI_Type_free(&derived));
  if (info != MPI_INFO_NULL) OK(MPI_Info_free(&info));
  if (session != MPI_SESSION_NULL) OK(MPI_Session_finalize(&session));
  if (made_session != MPI_SESSION_NULL) OK(MPI_Session_finalize(&made_session));
  OK(MPI_Group_free(&own_group));
  OK(MPI_Group_free(&peer_group));
  OK(MPI_Comm_free(&half));
}

/* A call that failed has made nothing. */
static inline int made_nothing(void) {
  return made_comm == MPI_COMM_NULL && made_group == MPI_GROUP_NULL &&
         made_type == MPI_DATATYPE_NULL && made_info == MPI_INFO_NULL && made_op == MPI_OP_NULL &&
         made_request == MPI_REQUEST_NULL && made_win == MPI_WIN_NULL &&
         made_file == MPI_FILE_NULL && made_session == MPI_SESSION_NULL;
}

static inline int make_call(const struct Case* test) {
  int code;
  do {
    code = test->call();
  } while (test->traits & POLLS && code == MPI_SUCCESS && !flag);
  return code == MPI_ERR_IN_STATUS ? status.MPI_ERROR : code;
}

/* Sees through what a successful call has only begun. */
static inline int complete_call(const struct Case* test) {
  int code = MPI_SUCCESS;
  if (test->traits & PERSISTENT) code = MPI_Start(&made_request);
  if (code == MPI_SUCCESS) code = test->follow();
  if (code == MPI_SUCCESS) code = MPI_Wait(&made_request, MPI_STATUS_IGNORE);
  if (code == MPI_SUCCESS && test->traits & IS_ACCESS) {
    code = AGAIN_IF_SHORT(MPI_Win_flush(peer, win));
  }
  return code;
}

static inline void start_world(void) {
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  path = getenv("TEST_FILE");
  const char* variant = getenv("TEST_VARIANT");
  if (!variant) return;
  allocates_windows = strcmp(variant, "allocated") == 0;
  meeting_root = strcmp(variant, "root survives") == 0;
  if (strcmp(variant, "lent") == 0)
    OK(MPI_Alloc_mem(sizeof private_words, MPI_INFO_NULL, &exposed));
}

#endif

/* Linked into a test program by `pytest --own-namespaces`. Before `main`, it moves the process into
 * user, pid and mount namespaces of its own, so spawned processes get theirs too. As in a
 * container, a small init is the namespace's first process, and every rank has the pid 2.
 *
 * The tests themselves signal one another, and look at one another in /proc. So the linker wraps
 * those calls to work with the pids of outside: for the program's code only, and not the library's.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_kill(pid_t pid, int signal);
pid_t __real_getpid(void);
pid_t __real_getppid(void);
FILE* __real_fopen(const char* path, const char* mode);
DIR* __real_opendir(const char* path);

static int outer_proc, to_outside;
static pid_t outer_parent;

/* To the process that stays outside. A pid of 0 gives the rank's wait status instead. */
struct Request {
  pid_t pid;
  int number;
};

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "check failed: own namespaces: %s: %s\n", what, strerror(errno));
  _exit(1);
}

static void write_file(const char* path, const char* text) {
  const int file = open(path, O_WRONLY);
  require(file >= 0 && write(file, text, strlen(text)) > 0, path);
  close(file);
}

static void keep_own_id(const char* path, unsigned id) {
  char map[32];
  snprintf(map, sizeof map, "%u %u 1", id, id);
  write_file(path, map);
}

/* It ends as the rank did. */
static void serve_from_outside(int socket) {
  struct Request request;
  while (read(socket, &request, sizeof request) == sizeof request && request.pid != 0) {
    /* A pid from inside a namespace, given by mistake, must not hit a process of another session.
     */
    const int is_ours = getsid(request.pid) == getsid(0);
    const int error = is_ours && __real_kill(request.pid, request.number) == 0 ? 0 : ESRCH;
    send(socket, &error, sizeof error, MSG_NOSIGNAL);
  }
  const int status = request.pid == 0 ? request.number : SIGKILL;
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, NULL);
  raise(WTERMSIG(status));
  _exit(1);
}

static void be_init(pid_t rank) {
  struct Request end = {0, 0};
  while (wait(&end.number) != rank) continue;
  send(to_outside, &end, sizeof end, MSG_NOSIGNAL);
  _exit(0);
}

__attribute__((constructor(101))) static void enter_own_namespaces(void) {
  /* A program that a rank starts stays in the rank's. */
  if (__real_getppid() == 2 || __real_getpid() == 2) return;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  int ends[2];
  sigset_t all, before;
  outer_parent = __real_getppid();
  outer_proc = open("/proc", O_PATH | O_CLOEXEC);
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
  require(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS) == 0, "unshare");
  write_file("/proc/self/setgroups", "deny");
  keep_own_id("/proc/self/uid_map", user);
  keep_own_id("/proc/self/gid_map", group);
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  const pid_t init = fork();
  require(init >= 0, "fork");
  close(ends[init == 0 ? 0 : 1]);
  if (init != 0) serve_from_outside(ends[0]);

  to_outside = ends[1];
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  struct pollfd outside = {to_outside, POLLIN, 0};
  if (poll(&outside, 1, 0) != 0) _exit(1); /* It was killed before that. */
  require(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0, "mount");
  const pid_t rank = fork();
  require(rank >= 0, "fork");
  if (rank != 0) be_init(rank);
  sigprocmask(SIG_SETMASK, &before, NULL);
}

pid_t __wrap_getpid(void) {
  char text[16] = "";
  if (outer_proc == 0 || readlinkat(outer_proc, "self", text, sizeof text - 1) < 0) {
    return __real_getpid();
  }
  return (pid_t)strtol(text, NULL, 10);
}

pid_t __wrap_getppid(void) { return outer_parent ? outer_parent : __real_getppid(); }

int __wrap_kill(pid_t pid, int signal) {
  siginfo_t child;
  if (waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0) {
    return __real_kill(pid, signal);
  }
  const struct Request request = {pid, signal};
  int error = 0;
  require(pid > 0 && write(to_outside, &request, sizeof request) > 0, "kill");
  while (read(to_outside, &error, sizeof error) < 0 && errno == EINTR) continue;
  errno = error;
  return error ? -1 : 0;
}

static const char* from_outside(const char* path, char (*changed)[128]) {
  if (strncmp(path, "/proc/", 6) != 0 || !isdigit(path[6])) return path;
  snprintf(*changed, sizeof *changed, "/proc/self/fd/%d/%s", outer_proc, path + 6);
  return *changed;
}

FILE* __wrap_fopen(const char* path, const char* mode) {
  char changed[128];
  return __real_fopen(from_outside(path, &changed), mode);
}

DIR* __wrap_opendir(const char* path) {
  char changed[128];
  return __real_opendir(from_outside(path, &changed));
}
/* NOLINTEND(bugprone-reserved-identifier) */

#include "core/bootstrap/pmi2_client.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/base/library_thread.hpp"
#include "core/base/standard_streams.hpp"
#include "core/bootstrap/pending_call.hpp"
#include "core/config/rank_variables.hpp"
#include "core/config/words.hpp"

namespace bulkhead::pmi2 {
namespace {

// A value is text of under 1024 letters. So bytes go as hexadecimal digits, in numbered pieces,
// each after a letter that says whether it is the last.
constexpr int longest_value = 1024;
constexpr std::size_t bytes_in_piece = 500;
constexpr char last_piece = '.';
constexpr char further_piece = '+';

// Each of the library's functions gives 0 for success.
struct {
  int (*init)(int* spawned, int* size, int* rank, int* app_number);
  int (*put)(const char* key, const char* value);
  int (*get)(const char* job, int owner, const char* key, char* value, int room, int* length);
  int (*fence)();
  int (*abort)(int whole_job, const char* message);
  std::atomic<bool> connected;
  int rank;
  int size;
  PendingCall pending_fence;  // Here, because one that timed out may still answer.
  bool fence_is_abandoned;
  int socket;
  ino_t inode;  // The socket's, when this library was loaded. 0 if it was no Unix socket.
} client;

ino_t inode_of_socket() {
  int family = AF_UNSPEC;
  socklen_t size = sizeof family;
  struct stat facts {};
  const bool is_unix = getsockopt(client.socket, SOL_SOCKET, SO_DOMAIN, &family, &size) == 0 &&
                       family == AF_UNIX && fstat(client.socket, &facts) == 0;
  return is_unix ? facts.st_ino : 0;
}

[[gnu::constructor]] void note_socket() {
  const char* text = std::getenv("PMI_FD");
  if (!text) return;
  client.socket = static_cast<int>(parse_integer(text).value_or(-1));
  client.inode = inode_of_socket();
}

template <class Function>
bool look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

Status load_library() {
  const StandardStreamsGuard guard;
  void* library = dlopen(library_name, RTLD_NOW | RTLD_NODELETE);
  if (library && look_up(library, "PMI2_Init", client.init) &&
      look_up(library, "PMI2_KVS_Put", client.put) &&
      look_up(library, "PMI2_KVS_Get", client.get) &&
      look_up(library, "PMI2_KVS_Fence", client.fence) &&
      look_up(library, "PMI2_Abort", client.abort)) {
    return {};
  }
  return fail(MPI_ERR_OTHER,
              "srun offers PMI-2, but Slurm's client library cannot be loaded (%s). %s", dlerror(),
              library_advice);
}

// The library would write to whatever has that number now.
Status check_socket() {
  if (client.inode != 0 && client.inode == inode_of_socket()) return {};
  return fail(MPI_ERR_OTHER,
              "descriptor %d, on which Slurm offers PMI-2, has been closed. The program and its "
              "wrappers must leave PMI_FD open",
              client.socket);
}

Status take_socket() {
  const int number = client.socket;
  // A second greeting would hang Slurm's server. This flag means nothing to a socket, and all
  // processes of the task see it, so it marks one that has been used.
  const int flags = fcntl(number, F_GETFL);
  pollfd closed{number, POLLIN, 0};
  if ((flags & O_APPEND) != 0 || poll(&closed, 1, 0) > 0) {
    return fail(MPI_ERR_OTHER,
                "Slurm's PMI-2 serves only the first MPI program of a task. Give each program an "
                "srun or mpiexec of its own");
  }
  fcntl(number, F_SETFL, flags | O_APPEND);
  fcntl(number, F_SETFD, FD_CLOEXEC);
  return {};
}

std::string piece_key(const std::string& key, int rank, int piece) {
  return key + "." + std::to_string(rank) + "." + std::to_string(piece);
}

}  // namespace

bool server_named() {
  // MPICH's launcher sets the others too, and may itself have been started by srun.
  if (std::getenv("MPI_LOCALNRANKS") && !std::getenv(size_variable)) return false;
  return std::getenv("PMI_FD") && std::getenv("PMI_RANK") && std::getenv("PMI_JOBID") &&
         std::getenv("SLURM_STEP_ID");
}

Status connect() {
  BULKHEAD_TRY(check_socket());
  if (client.connected) return {};
  BULKHEAD_TRY(load_library());
  BULKHEAD_TRY(take_socket());
  int spawned = 0, app_number = 0;
  if (client.init(&spawned, &client.size, &client.rank, &app_number) != 0) {
    return fail(MPI_ERR_OTHER, "Slurm's PMI-2 server does not answer");
  }
  client.connected = true;
  return {};
}

int own_rank() { return client.rank; }

int job_size() { return client.size; }

Status put(const std::string& key, std::span<const std::byte> value) {
  for (int piece = 0; piece == 0 || !value.empty(); ++piece) {
    const auto part = value.first(std::min(value.size(), bytes_in_piece));
    value = value.subspan(part.size());
    std::string text(1, value.empty() ? last_piece : further_piece);
    for (const std::byte byte : part) {
      for (const int shift : {4, 0}) text += "0123456789abcdef"[(int(byte) >> shift) & 15];
    }
    if (client.put(piece_key(key, client.rank, piece).c_str(), text.c_str()) != 0) {
      return fail(MPI_ERR_OTHER, "Slurm's PMI-2 server refused this rank's address");
    }
  }
  return {};
}

Result<std::vector<std::byte>> bytes(int rank, const std::string& key) {
  std::vector<std::byte> value;
  char text[longest_value + 1] = {further_piece};
  for (int piece = 0; text[0] == further_piece; ++piece) {
    int length = 0;
    const std::string name = piece_key(key, rank, piece);
    if (client.get("", rank, name.c_str(), text, longest_value, &length) != 0) {
      return fail(MPI_ERR_OTHER, "Slurm's PMI-2 server has no address for rank %d", rank);
    }
    for (const char* at = text + 1; at < text + std::min(length, longest_value) - 1; at += 2) {
      std::uint8_t byte = 0;
      std::from_chars(at, at + 2, byte, 16);
      value.push_back(std::byte{byte});
    }
  }
  return value;
}

// The library's fence has no time limit, so a thread of its own makes the call.
Status fence(Nanoseconds timeout) {
  client.pending_fence.answers = 0;
  const auto call = [](void*) -> void* {
    client.pending_fence.answer(client.fence());
    return nullptr;
  };
  pthread_t thread{};
  BULKHEAD_TRY(start_library_thread(thread, "bulkhead-pmi2", call, nullptr));
  if (!client.pending_fence.wait(timeout)) {
    pthread_detach(thread);
    client.fence_is_abandoned = true;
    return late_rank_error(timeout);
  }
  pthread_join(thread, nullptr);
  if (client.pending_fence.status == 0) return {};
  return fail(MPI_ERR_OTHER, "Slurm's PMI-2 server lost a node while the job was starting");
}

bool fence_has_timed_out() { return client.fence_is_abandoned; }

void abort(void (*leave)()) {
  if (!connect().ok()) return;
  // The library ends with `exit`. This handler runs first, and keeps the program's from running.
  // Not `atexit`, whose calls from this library are dropped.
  on_exit([](int /*status*/, void* own) { (*static_cast<decltype(leave)*>(own))(); }, &leave);
  client.abort(1, "");
}

}  // namespace bulkhead::pmi2

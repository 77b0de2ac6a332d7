#include "core/bootstrap/pmix_client.hpp"

#include <pmix.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/base/headroom.hpp"
#include "core/base/process.hpp"
#include "core/base/standard_streams.hpp"
#include "core/bootstrap/home_guard.hpp"
#include "core/bootstrap/pending_call.hpp"
#include "core/config/launch_variables.hpp"

namespace bulkhead::pmix {
namespace {

pmix_info_t flag_info(std::string_view key, bool value) {
  pmix_info_t info{};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = value;
  return info;
}

// PMIx has one client in a process. The calls are here because one that timed out may still answer.
struct {
  pmix_proc_t own_process;
  std::atomic<bool> connected;
  PendingCall spawn;
  PendingCall fence;
  pmix_info_t fence_collects;
  bool fence_is_abandoned;
} client;

Status failure(const char* what, pmix_status_t status) {
  const bool shortage = status == PMIX_ERR_NOMEM || status == PMIX_ERR_OUT_OF_RESOURCE;
  return fail(shortage ? MPI_ERR_NO_MEM : MPI_ERR_OTHER, "%s (PMIx: %s)", what,
              PMIx_Error_string(status));
}

class Value {
 public:
  Value(int rank, const char* key, bool ask_server) {
    pmix_proc_t process = client.own_process;
    process.rank = rank == whole_job ? PMIX_RANK_WILDCARD : rank;
    const pmix_info_t optional = flag_info(PMIX_OPTIONAL, !ask_server);
    status = PMIx_Get(&process, key, &optional, 1, &value_);
  }
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  ~Value() {
    if (value_) PMIX_VALUE_RELEASE(value_);
  }

  bool is(pmix_data_type_t type) const { return status == PMIX_SUCCESS && value_->type == type; }
  const auto& data() const { return value_->data; }

  std::atomic<pmix_status_t> status;

 private:
  pmix_value_t* value_ = nullptr;
};

}  // namespace

bool server_named() { return std::getenv("PMIX_NAMESPACE") && std::getenv("PMIX_RANK"); }

bool server_is_slurm() {
  const char* name = std::getenv("PMIX_NAMESPACE");
  return name && std::string_view(name).starts_with("slurm.");
}

Status connect() {
  if (client.connected) return {};
  BULKHEAD_TRY(check_headroom("PMIx", 12, std::size_t{24} << 20));
  // In PMIx 3 this component reads a freed setting when a process connects for the second time.
  if (PMIX_VERSION_MAJOR < 4) setenv("PMIX_MCA_plog", "^syslog", 0);
  const StandardStreamsGuard guard;
  const HomeGuard home;
  // PMIx's thread inherits the mask, and so takes none of the program's signals.
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int kept : {SIGALRM, SIGINT, SIGTERM}) sigdelset(&blocked, kept);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const pmix_status_t status = PMIx_Init(&client.own_process, nullptr, 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (status != PMIX_SUCCESS) return failure("the launcher's PMIx server does not answer", status);
  client.connected = true;
  return {};
}

void disconnect() {
  if (client.connected.exchange(false)) PMIx_Finalize(nullptr, 0);
}

const char* job_name() { return client.own_process.nspace; }

int own_rank() { return static_cast<int>(client.own_process.rank); }

std::optional<std::uint32_t> number(int rank, const char* key) {
  const Value value(rank, key, false);
  if (value.is(PMIX_UINT32)) return value.data().uint32;
  if (value.is(PMIX_UINT16)) return value.data().uint16;
  if (value.is(PMIX_INT)) return value.data().integer;
  return std::nullopt;
}

std::optional<std::string> text(int rank, const char* key) {
  const Value value(rank, key, false);
  if (!value.is(PMIX_STRING) || !value.data().string) return std::nullopt;
  return value.data().string;
}

Result<std::vector<std::byte>> bytes(int rank, const char* key) {
  const Value value(rank, key, true);
  if (!value.is(PMIX_BYTE_OBJECT)) {
    return fail(MPI_ERR_OTHER, "the launcher has no address for rank %d (PMIx: %s)", rank,
                PMIx_Error_string(value.status));
  }
  const auto* start = reinterpret_cast<const std::byte*>(value.data().bo.bytes);
  return std::vector<std::byte>(start, start + value.data().bo.size);
}

Status put(const char* key, std::span<const std::byte> content) {
  pmix_value_t value{};
  value.type = PMIX_BYTE_OBJECT;
  value.data.bo.bytes = const_cast<char*>(reinterpret_cast<const char*>(content.data()));
  value.data.bo.size = content.size();
  pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
  if (status == PMIX_SUCCESS) status = PMIx_Commit();
  if (status != PMIX_SUCCESS) return failure("the launcher refused this rank's address", status);
  return {};
}

Status fence(bool collect, Nanoseconds timeout) {
  if (client.fence_is_abandoned)
    return fail(MPI_ERR_OTHER, "an earlier start of this job timed out");
  client.fence.answers = 0;
  client.fence_collects = flag_info(PMIX_COLLECT_DATA, collect);
  const auto on_done = [](pmix_status_t status, void*) { client.fence.answer(status); };
  // A PMIx server completes a fence of only its own clients by itself, and does so twice, on freed
  // memory, if one dies at that moment. A job that it does not know makes it leave that to mpiexec.
  pmix_proc_t members[] = {client.own_process, {"elsewhere", PMIX_RANK_WILDCARD}};
  members[0].rank = PMIX_RANK_WILDCARD;
  const bool server_is_mpiexec = std::string_view(job_name()).starts_with(mpiexec_job_prefix);
  pmix_status_t status = PMIx_Fence_nb(members, server_is_mpiexec ? 2 : 1, &client.fence_collects,
                                       1, on_done, nullptr);
  if (status == PMIX_SUCCESS) {
    if (!client.fence.wait(timeout)) {
      client.fence_is_abandoned = true;
      return late_rank_error(timeout);
    }
    status = client.fence.status;
  }
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return failure("a rank was lost while the job was starting", status);
}

// Slurm has a time limit of its own.
bool fence_has_timed_out() {
  return client.fence_is_abandoned || client.fence.status == PMIX_ERR_TIMEOUT;
}

Status spawn(const std::vector<SpawnedProgram>& programs, const std::vector<std::string>& variables,
             SpawnWaiter& waiter) {
  std::vector<std::vector<std::string>> settings(programs.size(), variables);
  std::vector<std::vector<char*>> environments(programs.size());
  std::vector<std::vector<char*>> arguments(programs.size());
  std::vector<pmix_info_t> hosts(programs.size());
  std::vector<pmix_app_t> apps(programs.size());
  for (std::size_t i = 0; i < programs.size(); ++i) {
    if (!programs[i].initial_handler.empty()) {
      const std::string start = std::string(initial_handler_variable) + "=";
      std::erase_if(settings[i],
                    [&](const std::string& entry) { return entry.starts_with(start); });
      settings[i].push_back(start + programs[i].initial_handler);
    }
    environments[i] = c_strings(settings[i]);
    arguments[i] = c_strings(programs[i].arguments);
    apps[i].cmd = arguments[i][0];
    apps[i].argv = arguments[i].data();
    apps[i].env = environments[i].data();
    apps[i].cwd = const_cast<char*>(programs[i].directory.c_str());
    apps[i].maxprocs = programs[i].ranks;
    if (programs[i].host.empty()) continue;
    std::strcpy(hosts[i].key, PMIX_HOST);
    hosts[i].value.type = PMIX_STRING;
    hosts[i].value.data.string = const_cast<char*>(programs[i].host.c_str());
    apps[i].info = &hosts[i];
    apps[i].ninfo = 1;
  }
  if (!connect().ok()) return fail(MPI_ERR_SPAWN, "the launcher's PMIx server does not answer");
  client.spawn.answers = 0;
  const auto on_done = [](pmix_status_t status, char* /*job*/, void* /*data*/) {
    client.spawn.answer(status);
  };
  pmix_status_t status = PMIx_Spawn_nb(nullptr, 0, apps.data(), apps.size(), on_done, nullptr);
  Status waited;
  while (status == PMIX_SUCCESS && waited.ok()) {
    if (client.spawn.wait(20 * millisecond)) {
      status = client.spawn.status;
      break;
    }
    waited = waiter.check();
  }
  disconnect();  // Ends PMIx's thread, so no answer comes later.
  BULKHEAD_TRY(waited);
  if (status == PMIX_SUCCESS) return {};
  return fail(MPI_ERR_SPAWN, "the launcher could not start %s (PMIx: %s)", apps[0].cmd,
              PMIx_Error_string(status));
}

void abort(int status, const char* message) {
  if (server_named() && connect().ok()) PMIx_Abort(status, message, nullptr, 0);
}

}  // namespace bulkhead::pmix

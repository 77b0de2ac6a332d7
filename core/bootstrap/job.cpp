#include "core/bootstrap/job.hpp"

#include <pmix_common.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "core/base/bytes.hpp"
#include "core/base/clock.hpp"
#include "core/base/process.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/bootstrap/pmi2_client.hpp"
#include "core/bootstrap/pmix_client.hpp"
#include "core/bootstrap/rank_identity.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/launch_variables.hpp"
#include "core/config/settings.hpp"
#include "core/config/words.hpp"

namespace bulkhead {
namespace {

struct Bootstrap {
  Job job;
  LaunchProtocol protocol = LaunchProtocol::none;
  int wire_ups = 0;
  int finished_wire_ups = 0;
  std::vector<std::byte> own_address;
} bootstrap;

// A new key each time, so that an earlier start's endpoint address is never taken for the present
// one.
std::string address_key() { return "bulkhead.address." + std::to_string(bootstrap.wire_ups); }

Job job_of_one() {
  Job alone;
  alone.id =
      job_id_of(own_host() + std::to_string(getpid()) + "." + std::to_string(monotonic_now()));
  return alone;
}

bool uses_pmi2() { return bootstrap.protocol == LaunchProtocol::pmi2; }

Status launcher_fence(bool collect) {
  if (job().size == 1) return {};
  const Nanoseconds timeout = settings().start_timeout;
  return uses_pmi2() ? pmi2::fence(timeout) : pmix::fence(collect, timeout);
}

// Nodes stay numbered in the order of their first ranks.
void give_own_nodes(Job& changed, const std::vector<bool>& apart) {
  std::vector<std::string> hosts;
  std::vector<int> new_numbers(changed.hosts.size(), -1);
  for (int rank = 0; rank < changed.size; ++rank) {
    const int old = changed.node_of_rank[rank];
    int node = apart[rank] ? -1 : new_numbers[old];
    if (node < 0) {
      node = static_cast<int>(hosts.size());
      hosts.push_back(changed.hosts[old]);
    }
    if (!apart[rank]) new_numbers[old] = node;
    if (apart[rank]) changed.ranks_apart.push_back(rank);
    changed.node_of_rank[rank] = node;
  }
  changed.hosts = std::move(hosts);
}

using HostOfRank = std::vector<std::string>;

Result<HostOfRank> hosts_from_pmix() {
  HostOfRank hosts;
  for (int rank = 0; rank < job().size; ++rank) {
    auto host = pmix::text(rank, PMIX_HOSTNAME);
    if (!host) return fail(MPI_ERR_OTHER, "the launcher does not say where rank %d runs", rank);
    hosts.push_back(std::move(*host));
  }
  return hosts;
}

// Slurm's own map of the ranks is wrong for a step whose hosts were listed. Each value costs a
// round trip, so rank 0 alone reads all the names, and publishes them as one.
Result<HostOfRank> hosts_from_pmi2() {
  const char* node = std::getenv("SLURMD_NODENAME");
  const std::string line = (node && *node ? node : own_host()) + "\n";
  BULKHEAD_TRY(pmi2::put("bulkhead.host", std::as_bytes(std::span(line))));
  BULKHEAD_TRY(launcher_fence(true));
  if (job().rank == 0) {
    std::vector<std::byte> lines;
    for (int rank = 0; rank < job().size; ++rank) {
      auto next = pmi2::bytes(rank, "bulkhead.host");
      BULKHEAD_TRY(next.status());
      lines.insert(lines.end(), next->begin(), next->end());
    }
    BULKHEAD_TRY(pmi2::put("bulkhead.hosts", lines));
  }
  BULKHEAD_TRY(launcher_fence(true));
  auto lines = pmi2::bytes(0, "bulkhead.hosts");
  BULKHEAD_TRY(lines.status());
  const Words names = split({reinterpret_cast<const char*>(lines->data()), lines->size()}, "\n");
  if (std::ssize(names) != job().size) return fail(MPI_ERR_OTHER, "a rank's host has no name");
  return HostOfRank(names.begin(), names.end());
}

bool is_known_to_have_one_node() {
  if (job().size == 1) return true;
  return !uses_pmi2() &&
         pmix::number(pmix::whole_job, PMIX_LOCAL_SIZE) == static_cast<unsigned>(job().size);
}

Job job_from_pmix() {
  Job launched;
  launched.id = job_id_of(pmix::job_name());
  launched.rank = pmix::own_rank();
  launched.size = static_cast<int>(pmix::number(pmix::whole_job, PMIX_JOB_SIZE).value_or(0));
  launched.universe_size =
      static_cast<int>(pmix::number(pmix::whole_job, PMIX_UNIV_SIZE).value_or(launched.size));
  launched.app_number = static_cast<int>(pmix::number(launched.rank, PMIX_APPNUM).value_or(0));
  return launched;
}

Job job_from_pmi2() {
  Job launched;
  launched.id = job_id_of(std::getenv(job_name_variable()));
  launched.rank = pmi2::own_rank();
  launched.size = launched.universe_size = pmi2::job_size();
  return launched;
}

Result<Job> launched_job() {
  Job launched = uses_pmi2() ? job_from_pmi2() : job_from_pmix();
  if (launched.rank >= launched.size) {
    return fail(MPI_ERR_OTHER, "the launcher does not give the job's size");
  }
  if (const char* text = std::getenv(universe_variable); text && *text) {
    launched.universe_size =
        std::max(static_cast<int>(parse_integer(text).value_or(0)), launched.size);
  }
  if (const char* app = std::getenv(app_variable)) {
    launched.app_number = static_cast<int>(parse_integer(app).value_or(0));
  }
  launched.spawned = std::getenv(parent_variable) != nullptr;
  return launched;
}

// Launchers read output from a pipe, which stdio would buffer: a killed rank's lines would be lost.
void flush_output_by_line() {
  struct stat output {};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode)) return;
  if (__flbf(stdout) != 0 || __fbufsize(stdout) == 1) return;  // The program's own choice.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::fflush(stdout);
}

Status learn_job() {
  if (bootstrap.protocol != LaunchProtocol::none) {
    Result<Job> launched = launched_job();
    BULKHEAD_TRY(launched.status());
    mark_rank_as_taken();
    bootstrap.job = std::move(*launched);
    flush_output_by_line();
  } else {
    bootstrap.job = job_of_one();
  }
  return {};
}

}  // namespace

const Job& job() { return bootstrap.job; }

Status connect_to_launcher() {
  ++bootstrap.wire_ups;
  if (job().id == 0) bootstrap.protocol = launch_protocol();
  if (bootstrap.protocol == LaunchProtocol::pmix) BULKHEAD_TRY(pmix::connect());
  if (uses_pmi2()) BULKHEAD_TRY(pmi2::connect());
  if (job().id == 0) BULKHEAD_TRY(learn_job());
  if (job().size > 1 && bootstrap.wire_ups != bootstrap.finished_wire_ups + 1) {
    return fail(MPI_ERR_OTHER,
                "an earlier start failed here, and the other ranks cannot start over");
  }
  return {};
}

Status locate_ranks() {
  if (!job().hosts.empty()) return {};
  std::vector<int> node_of_rank(job().size);
  std::vector<std::string> hosts;
  if (is_known_to_have_one_node()) {
    hosts = {own_host()};
  } else {
    Result<HostOfRank> names = uses_pmi2() ? hosts_from_pmi2() : hosts_from_pmix();
    BULKHEAD_TRY(names.status());
    std::unordered_map<std::string_view, int> nodes;
    for (int rank = 0; const std::string& name : *names) {
      const auto [entry, is_new] = nodes.try_emplace(name, nodes.size());
      if (is_new) hosts.push_back(name);
      node_of_rank[rank++] = entry->second;
    }
  }
  bootstrap.job.machine_of_rank = node_of_rank;
  bootstrap.job.machines = static_cast<int>(hosts.size());
  bootstrap.job.node_of_rank = std::move(node_of_rank);
  bootstrap.job.hosts = std::move(hosts);
  return {};
}

Status publish_address(std::span<const std::byte> address) {
  bootstrap.own_address.assign(address.begin(), address.end());
  if (job().size == 1) return {};
  const std::string key = address_key();
  return uses_pmi2() ? pmi2::put(key, address) : pmix::put(key.c_str(), address);
}

Status exchange_addresses() { return launcher_fence(true); }

Result<std::vector<std::byte>> published_address(int rank) {
  if (rank == job().rank) return bootstrap.own_address;
  const std::string key = address_key();
  return uses_pmi2() ? pmi2::bytes(rank, key) : pmix::bytes(rank, key.c_str());
}

Status meet_during_wire_up() { return launcher_fence(false); }

Status regroup_job(bool is_apart) {
  const auto use_new_key = [] { bootstrap.finished_wire_ups = bootstrap.wire_ups++; };
  use_new_key();
  BULKHEAD_TRY(publish_address(bytes_of(is_apart)));
  BULKHEAD_TRY(launcher_fence(true));
  std::vector<bool> apart;
  for (int rank = 0; rank < job().size; ++rank) {
    auto answer = published_address(rank);
    if (!answer) return fail(MPI_ERR_OTHER, "rank %d was lost while the job was starting", rank);
    apart.push_back(*answer == std::vector{std::byte{1}});
  }
  use_new_key();
  const auto first_apart = std::find(apart.begin(), apart.end(), true) - apart.begin();
  if (first_apart == job().size) {
    return fail(MPI_ERR_OTHER, "a rank was lost while the job was starting");
  }
  if (first_apart == job().rank) {
    speak(
        "%s cannot share memory with its machine's other ranks, and uses the network, which is "
        "slower. To share memory, ranks need Unix sockets and one network namespace.",
        Signature().text);
  }
  give_own_nodes(bootstrap.job, apart);
  return {};
}

void disconnect_from_launcher() {
  bootstrap.own_address = std::vector<std::byte>();
  pmix::disconnect();
  ++bootstrap.finished_wire_ups;
}

}  // namespace bulkhead

// bulkhead-info: what this installation is, and what it can do here.
#include <dlfcn.h>
#include <pmix.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/base/resource_limits.hpp"
#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/config/words.hpp"
#include "core/inject/points.hpp"
#include "core/node/topology.hpp"
#include "tools/installation.hpp"
#include "tools/site_check.hpp"

namespace bulkhead {
namespace {

constexpr const char* usage =
    "Usage: bulkhead-info [--version | --settings | --tuning | --points | --check [HOSTS]]\n"
    "\n"
    "With no flag, prints the version, the transports, the settings and the injection points.\n"
    "  --settings  every setting, with its default, its value here and its meaning\n"
    "  --tuning    this machine, and the thresholds that the library would use on it\n"
    "  --points    the names for --inject ACTION:point=NAME\n"
    "  --check     runs a small job over each transport, checks the launchers, the limits and\n"
    "              the ports between nodes, and says what to change. The nodes are the Slurm\n"
    "              allocation's, or HOSTS: mpiexec's --host or --hostfile\n";

// Empty if the transport is there.
std::string why_not_installed(std::string_view transport) {
  if (transport != "ucx" && transport != "ofi") return "";
  if (!(transport == "ucx" ? BULKHEAD_HAS_UCX : BULKHEAD_HAS_OFI)) {
    return "Bulkhead was built without it";
  }
  const std::string library = transport == "ucx" ? "libucp.so.0" : "libfabric.so.1";
  return dlopen(library.c_str(), RTLD_LAZY) ? "" : library + " is missing";
}

void print_installation() {
  std::printf("Standards: MPI 5.0 (standard ABI) with ULFM, OpenSHMEM\nPrefix: %s\nPMIx: %s\n",
              installation_prefix().c_str(), PMIx_Get_version());
  std::printf("Transports: shm tcp");
  for (const char* transport : {"ucx", "ofi"}) {
    const std::string reason = why_not_installed(transport);
    std::printf(reason.empty() ? " %s%s" : " (no %s: %s)", transport, reason.c_str());
  }
  std::puts("");
}

void print_settings() {
  for (const Setting& setting : setting_table()) {
    std::printf("%s (default: %s", setting.name,
                *setting.default_text ? setting.default_text : "none");
    if (const char* text = text_in_force(setting); text != setting.default_text) {
      std::printf("; here: %s", in_quotes(text).c_str());
    }
    std::printf(")\n    %s\n", setting.meaning);
  }
}

void print_tuning() {
  const TopologySummary machine = NodeTopology(NodeTopology::Discovery::quick).summary();
  std::printf("Machine: %s", machine.text().c_str());
  if (const int cores = cores_in_quota(); cores != INT_MAX) std::printf(", CPU quota %d", cores);
  std::puts("");
  tune_for_machine(tuning, machine.level3_bytes);
  for (const TuningRow& row : tuning_rows()) {
    std::printf("%-36s %10" PRId64 "  %s\n", row.name, row.value(), row.meaning);
  }
}

void print_points() {
  for (const auto& [name, meaning] : point_table) std::printf("%-24s %s\n", name, meaning);
}

bool job_succeeds(const char* transports, const char* mode) {
  const std::string mpiexec = installation_prefix() + "/bin/mpiexec";
  const std::string probe = installation_prefix() + "/libexec/bulkhead-probe";
  const char* command[] = {mpiexec.c_str(), "--launcher",  "local", "--timeout",
                           "20s",           "-n",          "2",     "--transports",
                           transports,      probe.c_str(), mode,    nullptr};
  pid_t child = 0;
  int status = 0;
  std::fflush(stdout);
  return posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command), environ) ==
             0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

bool check_transports() {
  const struct {
    const char* part;
    const char* transports;
    const char* mode;
    const char* remedy;
  } trials[] = {
      {"launcher", "auto", "none",
       "mpiexec needs the loopback interface to be up, and an installation that is whole."},
      {"shm", "shm", "exchange",
       "Ranks must be able to reach one another's Unix sockets. Otherwise leave shm out of "
       "BULKHEAD_TRANSPORTS."},
      {"tcp", "tcp", "exchange", "Check the firewall, and the interface and port settings."},
      {"ucx", "ucx", "exchange",
       "Check UCX_TLS and UCX_NET_DEVICES, or leave ucx out of BULKHEAD_TRANSPORTS."},
      {"ofi", "ofi", "exchange", "Check FI_PROVIDER, or leave ofi out of BULKHEAD_TRANSPORTS."},
  };
  bool all_work = true;
  for (const auto& [part, transports, mode, remedy] : trials) {
    if (const std::string reason = why_not_installed(part); !reason.empty()) {
      std::printf("%s: not installed (%s). Only RDMA networks need it.\n", part, reason.c_str());
    } else if (job_succeeds(transports, mode)) {
      std::printf("%s: works\n", part);
    } else {
      std::printf("%s: FAILS. %s\n", part, remedy);
      all_work = false;
    }
  }
  return all_work;
}

int run(std::string_view flag, std::span<char* const> hosts) {
  if (flag == node_probe_flag) {
    describe_node();
    return 0;
  }
  if (flag == "--help" || flag == "-h") return std::fputs(usage, stdout) < 0;
  if (flag.empty() || flag == "--version") std::puts("Bulkhead " BULKHEAD_VERSION);
  if (flag.empty()) {
    print_installation();
    std::puts("\nSettings:");
    print_settings();
    std::puts("\nInjection points:");
    print_points();
  } else if (flag == "--settings") {
    print_settings();
  } else if (flag == "--tuning") {
    print_tuning();
  } else if (flag == "--points") {
    print_points();
  } else if (flag != "--version" && flag != "--check") {
    std::fprintf(
        stderr, "bulkhead-info: there is no flag %s.%s\n", in_quotes(flag).c_str(),
        advice(flag, {"--version", "--settings", "--tuning", "--points", "--check", "--help"})
            .c_str());
    return 2;
  }
  warn_of_unknown_settings();
  if (!load_settings().ok()) {
    std::fprintf(stderr, "bulkhead: %s\n", take_cause(MPI_ERR_ARG));
    return 1;
  }
  if (flag != "--check") return 0;
  const bool transports_work = check_transports();
  return !check_site(hosts) || !transports_work;
}

}  // namespace
}  // namespace bulkhead

int main(int argc, char** argv) {
  if (argc <= 2) return bulkhead::run(argc == 2 ? argv[1] : "", {});
  if (std::string_view(argv[1]) == "--check" && argv[2][0] == '-') {
    return bulkhead::run(argv[1], {argv + 2, argv + argc});
  }
  std::fputs(bulkhead::usage, stderr);
  return 2;
}

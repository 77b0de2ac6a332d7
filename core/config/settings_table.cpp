#include "core/config/recovery_kinds.hpp"
#include "core/config/setting_kinds.hpp"
#include "core/config/trace_topics.hpp"

namespace bulkhead {
namespace setting_kind {
namespace {

constexpr char quorum_words[] = "half strict off auto";
constexpr char choice_words[] = "auto on off";
constexpr char failure_words[] = "auto continue abort";

std::string transports(std::string_view value, Settings& into) {
  const std::string list = lowered(value);
  const bool given = list != "auto";
  Words names;
  for (const TransportRow& row : transport_table) names.emplace_back(row.name);
  const Words wanted = given ? split(list, ",; ") : names;
  if (wanted.empty()) return refuse(value, " Name at least one." + advice("", names));
  decltype(into.allows_transport) allowed{};
  for (const std::string_view name : wanted) {
    const auto row = std::ranges::find(names, name);
    if (row == names.end()) return "names " + in_quotes(name) + "." + advice(name, names);
    allowed[row - names.begin()] = true;
  }
  into.allows_transport = allowed;
  into.allows_shm = std::ranges::count(wanted, "shm") > 0;
  return "";
}

std::string failure_timeout(std::string_view value, Settings& into) {
  into.failure_timeout_given = lowered(value) != "auto";
  return duration<&Settings::failure_timeout>(into.failure_timeout_given ? value : "5s", into);
}

std::string core_limit(std::string_view value, Settings& into) {
  const std::string word = lowered(value);
  return store(into.core_limit,
               word == "inherit"     ? Settings::inherited
               : word == "unlimited" ? Settings::unlimited
                                     : parse_size(word),
               value, " Give a size such as 0 or 64M, unlimited or inherit.");
}

std::string abort_delay(std::string_view value, Settings& into) {
  const std::string word = lowered(value);
  return store(into.abort_delay,
               word == "off"       ? 0
               : word == "forever" ? Settings::unlimited
                                   : parse_duration(word),
               value, " Give a time such as 30s, forever or off.");
}

std::string collective_algorithms(std::string_view value, Settings& into) {
  const std::string list = lowered(value);
  const Words collectives(collective_names.begin(), collective_names.end());
  decltype(into.collective_algorithms) chosen{};
  for (const std::string_view item : list == "auto" ? Words{} : split(list, ",;")) {
    const Words pair = split(item, "=:");
    if (pair.size() != 2) return refuse(value, " Give a list such as bcast=tree,alltoall=direct.");
    const auto found = std::find(collectives.begin(), collectives.end(), pair[0]);
    if (found == collectives.end()) {
      return "names " + in_quotes(pair[0]) + "." + advice(pair[0], collectives);
    }
    const auto index = found - collectives.begin();
    Words choices;
    for (std::size_t number = 0; number < algorithm_names.size(); ++number) {
      const auto algorithm = static_cast<Algorithm>(number);
      if (!has_algorithm(static_cast<Collective>(index), algorithm)) continue;
      choices.emplace_back(algorithm_names[number]);
      if (choices.back() == pair[1]) chosen[index] = algorithm;
    }
    if (std::find(choices.begin(), choices.end(), pair[1]) == choices.end()) {
      return "names " + in_quotes(pair[1]) + " for " + std::string(*found) + "." +
             advice(pair[1], choices);
    }
  }
  into.collective_algorithms = chosen;
  return "";
}

std::string traced_topics(std::string_view value, Settings& into) {
  const std::string list = lowered(value);
  Words choices(topic_names.begin(), topic_names.end());
  choices.emplace_back("all");
  std::uint32_t topics = 0;
  for (const std::string_view name : list == "off" ? Words{} : split(list, ",; ")) {
    const auto found = std::find(choices.begin(), choices.end(), name);
    if (found == choices.end()) return "names " + in_quotes(name) + "." + advice(name, choices);
    topics |= name == "all" ? UINT32_MAX : 1U << (found - choices.begin());
  }
  into.traced_topics = topics;
  return "";
}

std::string ports(std::string_view value, Settings& into) {
  const std::string range = lowered(value);
  if (range == "any") {
    into.first_port = into.last_port = 0;
    return "";
  }
  const std::size_t dash = range.find('-');
  const auto first = parse_integer(range.substr(0, dash));
  const auto last = dash == std::string::npos ? first : parse_integer(range.substr(dash + 1));
  if (!first || !last || *first < 1 || *first > *last || *last > 65535) {
    return refuse(value, " Give a range within 1-65535, such as 20000-20100, or any.");
  }
  into.first_port = static_cast<int>(*first);
  into.last_port = static_cast<int>(*last);
  return "";
}

// Only trying to write there tells whether a path is good.
std::string checked_by_journal(std::string_view /*value*/, Settings& /*into*/) { return ""; }

// docs/settings.md repeats these rows, and a test compares the two.
constexpr Setting rows[] = {
    {"BULKHEAD_TRANSPORTS", "auto",
     "A list out of shm, ucx, ofi and tcp. auto takes the fastest that reaches each peer.",
     transports},
    {"BULKHEAD_FAILURE_TIMEOUT", "auto",
     "Silence after which a process counts as failed, or off. auto is 5s, or five minutes in a job "
     "that cannot recover.",
     failure_timeout},
    {"BULKHEAD_QUORUM", "auto",
     "Who goes on after a partition. auto: a majority of the nodes, or the half that wins the "
     "witness; strict: a majority, or the half with the lowest node; half: both halves at a tie; "
     "off: every side.",
     choice<&Settings::quorum, quorum_words>},
    {"BULKHEAD_WITNESS_DIRECTORY", "auto",
     "A folder that all nodes share, in which a job keeps the witness that breaks ties; or off. "
     "auto is ~/.cache, ~ or the working directory.",
     text<&Settings::witness_directory>},
    {"BULKHEAD_ON_FAILURE", "auto",
     "After a death, continue goes on and abort ends the job. auto goes on only if the program "
     "uses a recovery function.",
     choice<&Settings::on_failure, failure_words>},
    {"BULKHEAD_INITIAL_ERRHANDLER", "mpi_errors_are_fatal",
     "The first error handler of MPI_COMM_WORLD, MPI_COMM_SELF and the parent, and that of errors "
     "before MPI_Init: mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return.",
     choice<&Settings::initial_handler, initial_handler_words>},
    {"BULKHEAD_INJECT", "", "Failures to inject: ACTION:key=value,... with several joined by ;.",
     text<&Settings::inject>},
    {"BULKHEAD_REPORT", "", "A file for a report of the job's deaths and recoveries, as JSON.",
     checked_by_journal},
    {"BULKHEAD_CORE_LIMIT", "inherit", "Largest core file of a rank: a size, unlimited or inherit.",
     core_limit},
    {"BULKHEAD_TRACE", "off",
     "Protocols whose steps are printed: all, or a list out of startup, connection, matching, "
     "rendezvous, cancel, flow, collective, rma, failure and ulfm.",
     traced_topics},
    {"BULKHEAD_CRASH_TRACE", "on",
     "Whether a rank that crashes prints its stack, and tells mpiexec the place.",
     on_or_off<&Settings::crash_trace>},
    {"BULKHEAD_ABORT_TRACE", "off", "Whether an abort prints a stack trace.",
     on_or_off<&Settings::abort_trace>},
    {"BULKHEAD_ABORT_DELAY", "off",
     "How long an abort waits for a debugger to attach: a time, forever or off.", abort_delay},
    {"BULKHEAD_START_TIMEOUT", "10min",
     "How long a starting rank waits for the others to start, or off.",
     duration<&Settings::start_timeout>},
    {"BULKHEAD_COLLECTIVE_ALGORITHMS", "auto",
     "Algorithms to use wherever they apply, as a list such as bcast=tree,alltoall=direct.",
     collective_algorithms},
    {"BULKHEAD_COLLECTIVE_SHARED_AFTER", "4",
     "The blocking collective at which a communicator sets up shared memory; 0 is never.",
     integer<&Settings::collective_shared_after, 0, 1000000>},
    {"BULKHEAD_COLLECTIVE_NODE_SIZE", "128",
     "The most ranks of one machine that collectives treat as one node.",
     integer<&Settings::collective_node_size, 1, 128>},
    {"BULKHEAD_COLLECTIVE_CHECK", "off",
     "Whether ranks compare the kind, root, operation and sizes of each collective before it runs. "
     "It is slow, and for debugging.",
     on_or_off<&Settings::collective_check>},
    {"BULKHEAD_INTERFACES", "",
     "Network interfaces for TCP and heartbeats: a list of names (ib0, eth*) and subnets "
     "(10.1.0.0/16). By default all.",
     text<&Settings::interfaces>},
    {"BULKHEAD_EXCLUDE_INTERFACES", "", "Network interfaces not to use, in the same form.",
     text<&Settings::excluded_interfaces>},
    {"BULKHEAD_PORTS", "any", "The range of TCP and UDP ports to listen on, such as 20000-20100.",
     ports},
    {"BULKHEAD_SINGLE_COPY", "auto",
     "Whether a rank reads long messages straight from a sender on its machine: on, off, or auto "
     "for when that is faster.",
     choice<&Settings::single_copy, choice_words>},
    {"BULKHEAD_GPU_IPC", "on",
     "Whether a rank lets a receiver on its machine map a GPU buffer, and copy from it directly.",
     on_or_off<&Settings::gpu_ipc>},
    {"BULKHEAD_UCX_REMOTE_MEMORY", "auto",
     "Whether windows use UCX's put and get: on, off, or auto for where RDMA hardware does them.",
     choice<&Settings::ucx_remote_memory, choice_words>},
    {"BULKHEAD_OFI_REMOTE_MEMORY", "auto", "The same for libfabric's read and write.",
     choice<&Settings::ofi_remote_memory, choice_words>},
    {"BULKHEAD_NAME_DIRECTORY", "~/.cache/bulkhead/names",
     "Where MPI_Publish_name keeps names. Jobs that share it see one another's.",
     text<&Settings::name_directory>},
    {"BULKHEAD_SPARES", "0",
     "How many of the job's ranks, the last ones, wait outside MPI_COMM_WORLD to replace dead "
     "ones.",
     integer<&Settings::spares, 0, 1000000>},
    {"BULKHEAD_RECOVERY_WITHOUT_SPARES", "error",
     "What a repair does when it lacks spares: error, or shrink to leave the dead out.",
     kit_choice<&RecoveryOptions::shrinks, without_spares_words>},
    {"BULKHEAD_RECOVERY_SPAWN_LIMIT", "0",
     "How many replacements may be spawned over the whole job, once no spare is left.",
     kit_integer<&RecoveryOptions::spawn_limit, 0, 1000000>},
    {"BULKHEAD_RECOVERY_DEATH_AFTER_END", "error",
     "Whether a death after the recovery kit's end spoils the exit status: error or ignore.",
     kit_choice<&RecoveryOptions::ignores_late_deaths, late_death_words>},
    {"BULKHEAD_RECOVERY_MEMORY", "copies",
     "How checkpoints in memory outlive a death: copies or parity. With none they are on disk "
     "only.",
     kit_choice<&RecoveryOptions::memory, memory_words>},
    {"BULKHEAD_RECOVERY_COPIES", "1",
     "Copies of each rank's checkpoint besides its own, or the deaths that a parity group "
     "outlives.",
     kit_integer<&RecoveryOptions::copies, 0, 16>},
    {"BULKHEAD_RECOVERY_PARITY_GROUP", "8", "The most ranks in a parity group.",
     kit_integer<&RecoveryOptions::parity_group, 2, 64>},
    {"BULKHEAD_RECOVERY_COMMIT_INTERVAL", "auto",
     "The time after which a commit is due. auto takes it from a commit's cost and the time "
     "between failures.",
     commit_interval},
    {"BULKHEAD_RECOVERY_TIME_BETWEEN_FAILURES", "24h",
     "The mean time between the failures of a job of this size.", time_between_failures},
    {"BULKHEAD_RECOVERY_DIRECTORY", "", "A directory for checkpoints, which all ranks share.",
     kit_text<&RecoveryOptions::directory>},
    {"BULKHEAD_RECOVERY_LOCAL_DIRECTORY", "",
     "A directory on each node's own disk, for the checkpoints that do not go to the shared one.",
     kit_text<&RecoveryOptions::local_directory>},
    {"BULKHEAD_RECOVERY_NAME", "",
     "Names the computation to which checkpoints belong. By default its command does.",
     kit_text<&RecoveryOptions::name>},
    {"BULKHEAD_RECOVERY_RESUME", "unfinished",
     "Which runs the recovery kit resumes from disk: unfinished, or always for finished ones too.",
     kit_choice<&RecoveryOptions::resumes_finished, resume_words>},
    {"BULKHEAD_RECOVERY_RESUME_VERSION", "newest", "The version to resume from disk, or newest.",
     kit_integer<&RecoveryOptions::resume_version, 1, INT64_MAX, newest_word>},
    {"BULKHEAD_RECOVERY_KEEP", "2", "How many of a run's checkpoints stay on disk, or all.",
     kit_integer<&RecoveryOptions::keep, 1, 1000000, all_word>},
    {"BULKHEAD_RECOVERY_DISK_INTERVAL", "auto",
     "Every Nth version goes to the shared directory. auto is 1, or 10 beside a local directory.",
     kit_integer<&RecoveryOptions::disk_interval, 1, INT32_MAX, auto_word>},
    {"BULKHEAD_RECOVERY_DISK_FILES", "auto",
     "The number of data files of a checkpoint. auto is one for each machine, up to 64.",
     kit_integer<&RecoveryOptions::disk_files, 1, 1000000, auto_word>},
    {"BULKHEAD_RECOVERY_DISK_SIGNAL", "none",
     "A signal after which the next commit goes to the shared directory: USR1, USR2, TERM, INT, "
     "HUP, URG or XCPU.",
     disk_signal},
    {"BULKHEAD_RECOVERY_DISK_WAIT", "auto",
     "on: a commit waits for its write to disk, and fails with it. off: the write overlaps with "
     "computing. auto: it waits only after MPIX_Recovery_begin, and does not fail.",
     kit_choice<&RecoveryOptions::disk_wait, choice_words>},
    {"BULKHEAD_CC", "cc", "The compiler that mpicc and oshcc run.", text<&Settings::c_compiler>},
    {"BULKHEAD_CXX", "c++", "The compiler that mpicxx and oshcxx run.",
     text<&Settings::cxx_compiler>},
    {"BULKHEAD_FC", "gfortran", "The compiler that mpifort runs.",
     text<&Settings::fortran_compiler>},
};

}  // namespace
}  // namespace setting_kind

std::span<const Setting> setting_table() { return setting_kind::rows; }

}  // namespace bulkhead

// The parent of one rank on a node. See relay.hpp.
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>

#include "core/bootstrap/launcher.hpp"
#include "core/config/launch_variables.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/binding.hpp"
#include "tools/launcher/control_client.hpp"
#include "tools/launcher/memory_kills.hpp"
#include "tools/launcher/paced_input.hpp"
#include "tools/launcher/rank_environment.hpp"
#include "tools/launcher/relay.hpp"
#include "tools/launcher/report_pipe.hpp"
#include "tools/launcher/signal_requests.hpp"

namespace bulkhead {
namespace {

RankPlace place_of(int rank, int size, const Order& order) {
  RankPlace place{rank, size};
  if (const std::vector<int>& nodes = order.node_of_rank; !nodes.empty()) {
    place.local_rank =
        static_cast<int>(std::count(nodes.begin(), nodes.begin() + rank, nodes[rank]));
    place.local_size = static_cast<int>(std::ranges::count(nodes, nodes[rank]));
  } else if (launcher_is_slurm()) {
    place.local_rank =
        static_cast<int>(parse_integer(environment_value("SLURM_LOCALID")).value_or(0));
    place.local_size = static_cast<int>(split(environment_value("SLURM_GTIDS"), ",").size());
  }
  return place;
}

class Proxy {
 public:
  Proxy(Frame::Origin origin, bool paces_input) : origin_(origin) {
    if (paces_input && origin.rank == 0) input_.emplace([this] { send(STDIN_FILENO, "more"); });
  }

  // Whatever became of the rank, the status is 0: the launcher must not react to it.
  [[noreturn]] void run(Program program, int job_size, const Order& order) {
    try {
      program.environment.merge(current_environment());
      describe_rank(place_of(origin_.rank, job_size, order), program.environment);
      const std::optional<cpu_set_t> cpus = cpus_from_rank_file(order);
      control_.emplace(order.control, origin_.rank);
      control_->start();
      if (start(program, cpus)) {
        report(ReportKind::proxy_started, child_, node_name());
        if (order.reports_bindings) {
          send(STDERR_FILENO, "bulkhead: " + binding_text(origin_.rank, cpus) + "\n");
        }
      } else {
        report(ReportKind::wait_status, W_EXITCODE(0, SIGKILL), "");
      }
    } catch (const Refusal& refusal) {
      report(ReportKind::abort_job, refusal.status, refusal.message);
    }
    for (reap(); child_ != 0 || (control_ && control_->is_busy()); reap()) {
      Poller poller;
      poller.watch(signals_.get(), POLLIN, [this] { next_signal(signals_); });
      for (const int source : {output_.get(), errors_.get(), reports_.descriptor()}) {
        poller.watch(source, POLLIN, [this] { pass_on(); });
      }
      if (input_ && child_ != 0) input_->prepare(poller);
      memory_kills_.prepare(poller);
      signal_requests_.prepare(poller, [this](int /*process*/) { return child_; });
      poller.wait();
    }
    _exit(0);  // The control thread may be running.
  }

 private:
  // Launchers signal the rank too, which decides for itself whether to end.
  static constexpr int outlived_signals[] = {SIGCHLD, SIGINT,  SIGTERM, SIGHUP,
                                             SIGQUIT, SIGUSR1, SIGUSR2};

  static std::string node_name() {
    const bool is_slurm_task = !environment_value("SLURM_STEP_ID").empty();
    const std::string name = is_slurm_task ? environment_value("SLURMD_NODENAME") : "";
    return name.empty() ? own_host() : name;
  }

  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      if (child != child_) continue;
      if (WIFEXITED(status) || WIFSIGNALED(status)) child_ = 0;
      pass_on();
      if (child_ == 0 && memory_kills_.explain(status)) report(ReportKind::out_of_memory, 0, "");
      report(ReportKind::wait_status, status, "");
    }
  }

  std::optional<cpu_set_t> cpus_from_rank_file(const Order& order) const {
    if (order.slot_list_of_rank.empty()) return std::nullopt;
    return Topology().cpus_in(order.slot_list_of_rank[origin_.rank]);
  }

  // False if the attempt has ended first.
  bool start(const Program& program, const std::optional<cpu_set_t>& cpus) {
    Pipe output, errors;
    const Descriptor paced = input_ ? input_->for_rank() : Descriptor();
    const bool has_our_group = getpgrp() == launchers_group_ || control_->passes_signals_on();
    ChildPlan plan{.path = find_program(program),
                   .program = program,
                   .input = paced ? paced.get() : STDIN_FILENO,
                   .output = output.writer.get(),
                   .errors = errors.writer.get(),
                   .group = has_our_group ? -1 : launchers_group_,
                   .cpus = cpus};
    reports_.connect(plan, origin_.rank);
    signal_requests_.connect(plan, origin_.rank);
    if (!control_->under_lease([&] { child_ = start_child(plan); })) return false;
    output_ = nonblocking(std::move(output.reader));
    errors_ = nonblocking(std::move(errors.reader));
    return true;
  }

  // Reports are read first and sent last, so that they follow the output that came before them.
  void pass_on() {
    std::string reports, output, errors;
    reports_.drain(reports);
    read_more(output_, output);
    read_more(errors_, errors);
    send(STDOUT_FILENO, output);
    send(STDERR_FILENO, errors);
    send(Frame::reports, reports);
  }

  void report(ReportKind kind, int value, const std::string& text) {
    const Report report{.kind = kind,
                        .text_bytes = static_cast<std::uint16_t>(text.size()),
                        .sender = static_cast<std::uint32_t>(origin_.rank),
                        .value = value};
    send(Frame::reports, std::string(reinterpret_cast<const char*>(&report), sizeof report) + text);
  }

  void send(int stream, const std::string& bytes) {
    const std::string lines = encode_frame({origin_, stream, bytes});
    if (std::fputs(lines.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return;
    if (control_) control_->leave();  // There is nobody left to tell.
    _exit(1);
  }

  const Frame::Origin origin_;
  const Descriptor signals_ = take_over_signals(outlived_signals);
  const pid_t launchers_group_ = getpgrp();  // The one that the launcher signals.
  std::optional<ControlClient> control_;
  ReportPipe reports_;
  SignalRequests signal_requests_;
  MemoryKills memory_kills_;
  std::optional<InputReceiver> input_;
  Descriptor output_;
  Descriptor errors_;
  pid_t child_ = 0;
};

}  // namespace

int run_proxy() {
  Order order = take_order();
  const std::int64_t rank = parse_integer(environment_value(rank_variable())).value_or(-1);
  int size = 0;
  for (const Program& program : order.programs) size += program.ranks;
  std::int64_t first = 0;
  for (int app = 0; Program & program : order.programs) {
    program.environment[app_variable] = std::to_string(app++);
    if (rank >= first && rank < first + program.ranks) {
      program.environment.merge(order.environment);
      Proxy({.rank = static_cast<int>(rank)}, order.paces_input).run(program, size, order);
    }
    first += program.ranks;
  }
  throw Refusal{"the launcher gave no PMIX_RANK or PMI_RANK that belongs to this job.", 1};
}

int run_spawn_proxy(std::span<char* const> words) {
  const std::int64_t size = parse_integer(words[0]).value_or(0);
  const std::int64_t rank = parse_integer(environment_value("PMIX_RANK")).value_or(-1);
  if (rank < 0 || rank >= size || size > most_ranks) {
    throw Refusal{std::string(spawn_proxy_flag) + " is for the library's own use."};
  }
  const std::uint32_t job = job_id_of(environment_value("PMIX_NAMESPACE"));
  Program program;
  program.arguments.assign(words.begin() + 1, words.end());
  Proxy({job, static_cast<int>(size), static_cast<int>(rank)}, false)
      .run(program, static_cast<int>(size), {});
}

}  // namespace bulkhead

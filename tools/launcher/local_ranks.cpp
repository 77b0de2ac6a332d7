// Ranks on this machine, as our own children.
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "core/config/launch_variables.hpp"
#include "core/config/words.hpp"
#include "core/report/abort.hpp"
#include "tools/launcher/descendants.hpp"
#include "tools/launcher/memory_kills.hpp"
#include "tools/launcher/other_mpis.hpp"
#include "tools/launcher/pmix_server.hpp"
#include "tools/launcher/rank_environment.hpp"
#include "tools/launcher/ranks.hpp"
#include "tools/launcher/report_pipe.hpp"
#include "tools/launcher/signal_requests.hpp"
#include "tools/launcher/this_machine.hpp"

namespace bulkhead {
namespace {

// Reading reports in batches keeps us off the CPU while ranks recover.
constexpr Nanoseconds report_pause = 5 * millisecond;
// For output that a rank's own children still write after it has ended.
constexpr Nanoseconds straggler_wait = 250 * millisecond;

void check_descriptor_limit(std::int64_t ranks) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t needed = 3 * static_cast<rlim_t>(ranks) + 32;
  if (needed <= limit.rlim_cur) return;
  throw Refusal{std::to_string(ranks) + " ranks on one machine need " + std::to_string(needed) +
                    " open files, but the limit is " + std::to_string(limit.rlim_cur) +
                    ". Start fewer, or raise ulimit -Hn.",
                1};
}

// What all attempts share.
struct LocalMachine {
  Environment environment = current_environment();  // Before hwloc and PMIx add to it.
  Topology topology;
  PmixServer server{topology};
};

LocalMachine& local_machine() {
  static LocalMachine* const machine = new LocalMachine;  // PMIx's thread runs to the end.
  return *machine;
}

class LocalRanks final : public Ranks {
 public:
  LocalRanks(const Options& options, JobState& job_state, Output& output)
      : options_(options), job_state_(job_state), output_(output) {
    server_.forget_jobs();
    server_.on_abort = [this](int code, const std::string& message) {
      job_state_.end_job(abort_exit_status(code), message);
    };
    server_.on_spawn = [this](auto&&... order) { spawn(order...); };
    for (const char* inherited : {parent_variable, app_variable}) environment_.erase(inherited);
    environment_[topology_variable] = topology_.summary().text();
  }

  void start(int input) override { start_job(options_.programs, input); }

  void prepare(Poller& poller) override {
    tend_jobs();
    server_.prepare(poller);
    memory_kills_.prepare(poller);
    signal_requests_.prepare(poller, [this](int wanted) {
      for (const auto& [child, index] : running_) {
        if (index == wanted) return child;
      }
      return 0;
    });
    if (monotonic_now() < next_reports_) {
      poller.wake_by(next_reports_);
    } else {
      poller.watch(reports_.descriptor(), POLLIN, [this] {
        take_reports();
        next_reports_ = monotonic_now() + report_pause;
      });
    }
    if (monotonic_now() < give_up_at_) poller.wake_by(give_up_at_);
    if (output_.is_backed_up()) return;
    for (auto& [source, pipe] : streams_) {
      poller.watch(pipe.get(), POLLIN, [this, from = source] { take_output(from); });
    }
  }

  void on_wait_status(pid_t child, int wait_status) override {
    if (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)) {
      if (running_.contains(child)) job_state_.on_wait_status(running_[child], wait_status);
      return;
    }
    group_.note_reaped(child);
    const auto entry = running_.extract(child);
    if (!entry) return;
    take_reports();
    take_output_of(entry.mapped());
    RankRecord& process = job_state_.processes()[entry.mapped()];
    const bool has_other_cause = process.silent || (has_killed_all_ && process.noticed_at == 0);
    process.ran_out_of_memory = !has_other_cause && memory_kills_.explain(wait_status);
    job_state_.on_end(entry.mapped(), wait_status);
  }

  void signal(int number) override {
    // A rank that ran on would kill the stopped ones for their silence. The group's keeper runs on.
    if (number == SIGSTOP || number == SIGCONT) {
      std::vector<pid_t> children;
      for (const auto& [child, index] : running_) children.push_back(child);
      signal_subtrees(children, number);
      if (number == SIGSTOP) return;
    }
    group_.signal(number);
    for (const auto& [child, index] : running_) {
      if (getpgid(child) != group_.id()) kill(child, number);
    }
  }

  void kill_all(bool fences) override {
    has_killed_all_ = true;
    signal(SIGKILL);
    if (fences && running_.empty()) signal_descendants(SIGKILL);
  }

  bool are_fenced() override { return are_gone() && !signal_descendants(SIGKILL); }

  bool are_gone() override {
    std::erase_if(streams_, [](const auto& entry) { return !entry.second; });
    if (!running_.empty()) return false;
    if (give_up_at_ == 0) give_up_at_ = monotonic_now() + straggler_wait;
    return streams_.empty() || monotonic_now() >= give_up_at_;
  }

 private:
  struct LiveJob {
    std::string name;
    PmixServer::SpawnAnswer answer;  // Until it has been given.
  };

  void spawn(std::vector<Program> programs, const std::vector<Host>& hosts,
             const PmixServer::SpawnAnswer& answer) {
    if (job_state_.job_is_ending() || running_.empty()) return answer("");
    const int first = static_cast<int>(job_state_.processes().size());
    try {
      for (const Host& host : hosts) {
        if (!is_this_machine(host)) throw Refusal{in_quotes(host.name) + " is not this machine."};
      }
      for (Program& program : programs) {
        program.environment.insert(options_.environment.begin(), options_.environment.end());
        redirect_to_bulkhead(program, options_.front_end);
      }
      start_job(programs, -1).answer = answer;
    } catch (const Refusal& refusal) {
      output_.say("a spawn has failed: " + refusal.message);
      for (int index = first; index < std::ssize(job_state_.processes()); ++index) {
        job_state_.fail_birth(job_state_.processes()[index].job);
        if (job_state_.processes()[index].pid == 0) job_state_.on_end(index, 0);
      }
      answer("");
    }
  }

  // Answers spawns, kills what must not go on, and forgets the jobs that are over.
  void tend_jobs() {
    std::set<int> populated;
    std::vector<pid_t> victims;
    // A child that is stuck on its way to its parents must not keep the job from ending.
    const bool parents_are_gone = std::none_of(running_.begin(), running_.end(), [&](auto& entry) {
      return job_state_.processes()[entry.second].joined;
    });
    for (const auto& [child, index] : running_) {
      const RankRecord& process = job_state_.processes()[index];
      populated.insert(process.job);
      if (parents_are_gone) job_state_.fail_birth(process.job);
      // A rank's own neighbours kill it for its silence, but those of another job cannot.
      const bool cut_off = process.silent && process.noticed_at != 0;
      const bool must_end = cut_off || job_state_.birth_of(process.job) == JobState::Birth::failed;
      if (must_end && killed_.insert(index).second) victims.push_back(child);
    }
    if (!victims.empty()) signal_subtrees(victims, SIGKILL);
    for (auto entry = jobs_.begin(); entry != jobs_.end();) {
      auto& [number, job] = *entry;
      const JobState::Birth birth = job_state_.birth_of(number);
      if (job.answer && birth != JobState::Birth::pending) {
        std::exchange(job.answer, nullptr)(birth == JobState::Birth::done ? job.name : "");
      }
      const bool is_over = !populated.contains(number);
      if (is_over) server_.remove_job(job.name);
      entry = is_over ? jobs_.erase(entry) : std::next(entry);
    }
  }

  // Spawned jobs are not bound.
  std::vector<std::optional<cpu_set_t>> cpus_of_next_job(int size) const {
    std::vector<std::optional<cpu_set_t>> cpus(size);
    for (int rank = 0; job_state_.processes().empty() && rank < size; ++rank) {
      cpus[rank] = options_.slot_list_of_rank.empty()
                       ? topology_.cpus_for(rank, size, options_.binding, options_.cores_per_rank)
                       : topology_.cpus_in(options_.slot_list_of_rank[rank]);
    }
    return cpus;
  }

  LiveJob& start_job(const std::vector<Program>& programs, int input) {
    std::vector<std::string> paths;
    std::int64_t wanted = 0;
    for (const Program& program : programs) {
      paths.push_back(find_program(program));
      wanted += program.ranks;
    }
    check_descriptor_limit(wanted + std::ssize(running_));
    const int size = static_cast<int>(wanted);
    const std::vector<std::optional<cpu_set_t>> cpus = cpus_of_next_job(size);
    const std::string job = server_.add_job(programs, topology_.cores());
    const int first = job_state_.add_job(size);
    LiveJob& live = jobs_[job_state_.processes()[first].job] = {job, nullptr};
    for (int app = 0, rank = 0; app < std::ssize(programs); ++app) {
      for (const int end = rank + programs[app].ranks; rank < end; ++rank) {
        ChildPlan plan{.path = paths[app], .program = programs[app], .group = group_.id()};
        plan.program.environment.insert(environment_.begin(), environment_.end());
        server_.introduce(job, rank, plan.program.environment);
        const RankPlace place{rank, size, rank, size};
        describe_rank(place, plan.program.environment);
        if (options_.stands_in_for_srun) describe_slurm_task(place, plan.program.environment);
        plan.input = rank == 0 ? input : -1;
        plan.cpus = cpus[rank];
        start_rank(plan, first + rank);
      }
    }
    return live;
  }

  void start_rank(ChildPlan& plan, int index) {
    Pipe output, errors;
    plan.output = output.writer.get();
    plan.errors = errors.writer.get();
    reports_.connect(plan, index);
    signal_requests_.connect(plan, index);
    RankRecord& process = job_state_.processes()[index];
    process.host = own_host();
    process.pid = start_child(plan);
    running_[process.pid] = index;
    streams_[{index, STDOUT_FILENO}] = nonblocking(std::move(output.reader));
    streams_[{index, STDERR_FILENO}] = nonblocking(std::move(errors.reader));
    if (options_.report_bindings) output_.say(binding_text(process.rank, plan.cpus));
  }

  // One read empties a pipe of the usual size.
  void take_output(Output::Source source) {
    const auto stream = streams_.find(source);
    std::string bytes;
    if (stream == streams_.end() || !read_more(stream->second, bytes)) return;
    job_state_.on_output(source.process, source.stream, bytes);
  }

  void take_output_of(int index) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) take_output({index, stream});
  }

  void take_reports() {
    reports_.drain(unread_reports_);
    job_state_.on_reports(unread_reports_);
  }

  const Options& options_;
  JobState& job_state_;
  Output& output_;
  MortalGroup group_;
  Environment& environment_ = local_machine().environment;
  const Topology& topology_ = local_machine().topology;
  PmixServer& server_ = local_machine().server;
  ReportPipe reports_;
  SignalRequests signal_requests_;
  MemoryKills memory_kills_;
  std::set<int> killed_;
  bool has_killed_all_ = false;
  std::string unread_reports_;
  std::map<int, LiveJob> jobs_;
  std::map<pid_t, int> running_;
  std::map<Output::Source, Descriptor> streams_;
  Nanoseconds next_reports_ = 0;
  Nanoseconds give_up_at_ = 0;
};

}  // namespace

std::unique_ptr<Ranks> local_ranks(const Options& options, JobState& job_state, Output& output) {
  return std::make_unique<LocalRanks>(options, job_state, output);
}

}  // namespace bulkhead

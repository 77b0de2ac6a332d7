#include "tools/launcher/slurm_job.hpp"

#include <algorithm>

#include "core/config/words.hpp"
#include "tools/command_output.hpp"
#include "tools/installation.hpp"
#include "tools/launcher/child.hpp"

namespace bulkhead {
namespace {

// The user's SQUEUE_ and SCANCEL_ variables are filters, which could hide the job.
constexpr char no_filters[] = "unset $(env | grep -oE '^(SQUEUE|SCANCEL)_[A-Z_]+'); ";

// A proxy's main thread may reap the shell, so its status tells nothing.
std::string output_of(const std::string& command) {
  return command_output(no_filters + command).text;
}

// "[DAYS-][HOURS:]MINUTES:SECONDS", or a word.
std::optional<Nanoseconds> parse_slurm_time(std::string_view text) {
  const Words parts = split(text, "-:");
  constexpr std::int64_t seconds_in[] = {1, 60, 3600, 86400};
  if (parts.size() < 2 || parts.size() > std::size(seconds_in)) return std::nullopt;
  Nanoseconds total = 0;
  for (std::size_t place = 0; place < parts.size(); ++place) {
    total +=
        parse_integer(parts[parts.size() - 1 - place]).value_or(0) * seconds_in[place] * second;
  }
  return total;
}

std::optional<SlurmJobFacts> parse_job_line(std::string_view line) {
  const Words fields = split(line, "|");
  if (fields.size() < 7) return std::nullopt;
  return SlurmJobFacts{.number = std::string(fields[6]),
                       .is_running = fields[0] == "RUNNING",
                       .may_be_requeued = fields[1] == "1",
                       .restarts = parse_integer(fields[2]).value_or(0),
                       // Slurm has a word for a limit that has passed.
                       .time_left = fields[3] == "INVALID" ? 0 : parse_slurm_time(fields[3]),
                       .user = std::string(fields[4]),
                       .batch_host = std::string(fields[5]),
                       .node_list = std::string(fields.size() > 7 ? fields[7] : "")};
}

}  // namespace

// A heterogeneous job has a line for each component, in no fixed order.
std::optional<SlurmJobFacts> slurm_job_facts(const std::string& job) {
  const std::string lines = output_of(
      "squeue --noheader --all --jobs=" + shell_word(job) +
      " --Format='State:|,Requeue:|,RestartCnt:|,TimeLeft:|,UserName:|,BatchHost:|,JobID:|,"
      "NodeList:|' 2>/dev/null");
  std::optional<SlurmJobFacts> facts;
  std::string nodes;
  for (const std::string_view line : split(lines, "\n")) {
    const std::optional<SlurmJobFacts> part = parse_job_line(line);
    if (!part) continue;
    if (!part->node_list.empty()) nodes += (nodes.empty() ? "" : ",") + part->node_list;
    if (!facts || part->number == job) facts = part;
  }
  if (facts) facts->node_list = nodes;
  return facts;
}

std::vector<std::string> slurm_host_names(const std::string& node_list) {
  const std::string lines = output_of("scontrol show hostnames " + shell_word(node_list));
  const Words names = split(lines, "\n");
  return {names.begin(), names.end()};
}

std::string own_slurm_job() {
  const std::string array = environment_value("SLURM_ARRAY_JOB_ID");
  return array.empty() ? environment_value("SLURM_JOB_ID")
                       : array + "_" + environment_value("SLURM_ARRAY_TASK_ID");
}

std::string own_batch_host() {
  return environment_value("SLURM_STEP_ID").empty() ? environment_value("SLURMD_NODENAME") : "";
}

std::string requeue_own_job() {
  return std::string(
      trimmed(output_of("scontrol requeue " + shell_word(own_slurm_job()) + " 2>&1")));
}

void signal_own_steps(int number) {
  output_of("scancel --signal=" + std::to_string(number) + " " + shell_word(own_slurm_job()));
}

void end_job_without_batch_host(const std::string& batch_host) {
  const std::optional<SlurmJobFacts> job = slurm_job_facts(own_slurm_job());
  // This node may have been cut off, while the job went on to another run.
  const auto own_run = parse_integer(environment_value("SLURM_RESTART_COUNT")).value_or(0);
  if (!job || !job->is_running || job->restarts != own_run || job->node_list.empty()) return;
  // An salloc inside a batch script inherits the name of another job's node.
  if (job->batch_host != batch_host) return;
  const std::vector<std::string> hosts = slurm_host_names(job->node_list);
  if (hosts.empty() || std::ranges::count(hosts, batch_host) > 0) return;
  if (job->may_be_requeued) {
    requeue_own_job();
  } else {
    output_of("scancel " + shell_word(own_slurm_job()));
  }
}

void NodeRelease::add(const std::set<std::string>& lost) {
  if (!environment_value("SLURM_HET_SIZE").empty()) return;  // Slurm cannot resize such a job.
  lost_.insert(lost.begin(), lost.end());
  start();
}

void NodeRelease::on_child_end(pid_t child) {
  if (child != command_) return;
  command_ = 0;
  start();
}

// One at a time, since each names all the nodes that stay.
void NodeRelease::start() {
  if (command_ != 0 || std::exchange(released_, lost_.size()) == lost_.size()) return;
  constexpr char script[] =
      "exec >/dev/null 2>&1; now=$(squeue --noheader --all --jobs=\"$1\" --format=%N) &&"
      " left=$(scontrol show hostnames \"$now\" | grep -vxF \"$2\" | paste -sd,) &&"
      " [ -n \"$left\" ] && scontrol update JobId=\"$1\" NodeList=\"$left\"";
  std::string names;
  for (const std::string& name : lost_) names += (names.empty() ? "" : "\n") + name;
  // scontrol leaves scripts in its working directory, if it can.
  const Program shell{
      .arguments = {"sh", "-c", std::string(no_filters) + script, "sh", own_slurm_job(), names},
      .directory = "/proc",
      .environment = current_environment()};
  command_ = start_child({.path = "/bin/sh", .program = shell});
}

}  // namespace bulkhead

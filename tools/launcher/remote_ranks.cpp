// Ranks that srun or prterun starts for us, each below a proxy. Neither launcher's exit status can
// be trusted after a failure, and srun waits minutes for a lost node: only the proxies count.
#include <sys/wait.h>

#include "core/config/portable_variables.hpp"
#include "tools/installation.hpp"
#include "tools/launcher/frame_reader.hpp"
#include "tools/launcher/hand_over.hpp"
#include "tools/launcher/node_watch.hpp"
#include "tools/launcher/paced_input.hpp"
#include "tools/launcher/ranks.hpp"
#include "tools/launcher/relay.hpp"

namespace bulkhead {
namespace {

// For a proxy to give the status of a rank that the others take for dead.
constexpr Nanoseconds proxy_wait = second;
// For the launcher to end by itself, and then again to obey SIGTERM.
constexpr Nanoseconds launcher_wait = 2 * second;

Order order_for(const Options& options) {
  Order order{options.programs, {}};
  for (Program& program : order.programs) {
    if (!program.directory.starts_with('/')) {
      program.directory = current_directory() + "/" + program.directory;
    }
  }
  order.slot_list_of_rank = options.slot_list_of_rank;
  order.reports_bindings = options.report_bindings && !order.slot_list_of_rank.empty();
  // srun passes the variables on by itself, and its own must not be overridden.
  if (options.launcher == Launcher::srun) return order;
  for (std::map<std::string, int> nodes; const std::string& host : options.host_of_rank) {
    order.node_of_rank.push_back(nodes.try_emplace(host, nodes.size()).first->second);
  }
  order.environment = current_environment();
  std::erase_if(order.environment,
                [](const auto& variable) { return !is_portable_variable(variable.first); });
  return order;
}

class RemoteRanks final : public Ranks {
 public:
  RemoteRanks(const Options& options, JobState& job_state, Output& output)
      : options_(options),
        job_state_(job_state),
        output_(output),
        reader_(job_state, options.total_ranks()),
        nodes_(options, job_state, output) {}

  void start(int input) override {
    Order order = order_for(options_);
    order.paces_input = input >= 0 && options_.launcher == Launcher::prterun;
    if (order.paces_input) input = paced_input_.emplace(input).for_launcher();
    order.control = nodes_.listen();
    Program command;
    command.environment = encode_order(order);
    command.arguments = launcher_command(
        options_, {installation_prefix() + "/bin/mpiexec", std::string(proxy_flag)},
        command.environment);
    name_ = command.arguments[0];
    const std::string path = find_in_path(name_, environment_value("PATH"));
    if (path.empty()) {
      throw Refusal{"starting ranks on other hosts needs " + name_ + ", which is not in PATH. " +
                        (name_ == "srun" ? "--launcher local runs them on this machine."
                                         : "Install PRRTE, or run inside a Slurm allocation."),
                    127};
    }
    command.environment.merge(launcher_environment(options_));
    Pipe frames, errors;
    // SIGTERM lets it end the ranks, should we be killed.
    launcher_ = start_child({.path = path,
                             .program = command,
                             .input = input,
                             .output = frames.writer.get(),
                             .errors = errors.writer.get(),
                             .group = 0,
                             .orphan_signal = SIGTERM});
    frames_ = nonblocking(std::move(frames.reader));
    errors_ = nonblocking(std::move(errors.reader));
    job_state_.add_job(options_.total_ranks());
  }

  void prepare(Poller& poller) override {
    poller.watch(errors_.get(), POLLIN, [this] { take_errors(); });
    if (output_.is_backed_up()) {
      frames_read_at_ = monotonic_now();
    } else {
      poller.watch(frames_.get(), POLLIN, [this] { take_frames(); });
      give_up_on_lost_ranks(poller);
    }
    if (job_state_.processes().empty()) return;
    if (all_joined_have_ended()) nodes_.end();
    nodes_.prepare(poller, frames_read_at_);
    if (launcher_ == 0) return;
    if (paced_input_) paced_input_->prepare(poller);
    // Only prterun can spawn, and it ends by itself when its last job has.
    const bool may_be_working = job_state_.has_unseen_children() && name_ != "srun";
    const bool awaits_proxies = options_.fences() && !nodes_.all_are_fenced(false);
    if (may_be_working || awaits_proxies || !all_joined_have_ended()) {
      if (!terminated_) next_push_ = INT64_MAX;  // A spawned job's frames may come late.
    } else if (next_push_ == INT64_MAX) {
      next_push_ =
          monotonic_now() + (any_lost_ || !nodes_.lost_hosts().empty() ? 0 : launcher_wait);
    }
    if (monotonic_now() >= next_push_) push_launcher();
    poller.wake_by(next_push_);
  }

  void on_wait_status(pid_t child, int wait_status) override {
    if (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)) return;
    if (child != launcher_) return nodes_.on_child_end(child, wait_status);
    launcher_ = 0;
    while (take_frames() || take_errors()) {
    }
    if (!job_state_.all_ended()) {
      const int status =
          WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
      const auto& all = job_state_.processes();
      const auto unaccounted = std::find_if(all.begin(), all.end(), [](const auto& process) {
        return process.joined && !process.ended && process.noticed_at == 0;
      });
      if (unaccounted != all.end()) {
        has_failed_ |= !job_state_.job_is_ending();
        job_state_.fail_job(std::max(status, 1), name_ + " ended with status " +
                                                     std::to_string(status) + " before rank " +
                                                     std::to_string(unaccounted->rank) + " did");
      }
    }
    for (int index = 0; const RankRecord& process : job_state_.processes()) {
      if (!process.joined) job_state_.fail_birth(process.job);
      job_state_.on_end(index++, std::nullopt);
    }
  }

  // The launchers forward only the user signals. Any other request to end, they take as an order.
  void signal(int number) override {
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGURG) {
      if (launcher_ != 0) kill(launcher_, number);
    } else if (number != SIGTSTP && number != SIGSTOP && number != SIGCONT) {
      job_state_.end_job(128 + number, "");
    }
  }

  // The launcher would kill the proxies before they could say that their ranks are gone. But only
  // it can kill spawned processes.
  void kill_all(bool fences) override {
    nodes_.end();
    const bool needs_launcher =
        !fences || (job_state_.has_spawned() && nodes_.all_are_fenced(false));
    if (launcher_ != 0 && !terminated_ && needs_launcher) push_launcher();
  }

  bool are_gone() override { return launcher_ == 0; }

  bool are_fenced() override {
    if (job_state_.processes().empty()) return true;
    return job_state_.all_ended() && nodes_.all_are_fenced(are_gone()) &&
           (are_gone() || !job_state_.has_spawned() || name_ == "srun");
  }

  NodeNews node_news() const override {
    return {nodes_.lost_hosts(), nodes_.silent_hosts(),
            has_failed_ ? nodes_.unheard_hosts() : std::set<std::string>()};
  }

 private:
  // A child that is stuck on its way to its parents must not keep the job from ending.
  bool all_joined_have_ended() const {
    return std::all_of(job_state_.processes().begin(), job_state_.processes().end(),
                       [](const auto& process) { return process.ended || !process.joined; });
  }

  void push_launcher() {
    kill(launcher_, terminated_ ? SIGKILL : SIGTERM);
    terminated_ = true;
    next_push_ = monotonic_now() + launcher_wait;
  }

  void give_up_on_lost_ranks(Poller& poller) {
    for (int index = 0; index < std::ssize(job_state_.processes()); ++index) {
      const RankRecord& process = job_state_.processes()[index];
      if (process.ended || process.noticed_at == 0) continue;
      poller.wake_by(process.noticed_at + proxy_wait);
      if (monotonic_now() < process.noticed_at + proxy_wait) continue;
      any_lost_ = true;
      job_state_.on_end(index, std::nullopt);
      nodes_.on_missing(process);
    }
  }

  bool take_errors() {
    std::string bytes;
    if (!read_more(errors_, bytes)) return false;
    // Once we have told it to stop, it only complains of that.
    if (!terminated_) output_.add({-2, STDERR_FILENO}, "", bytes);
    look_for_node_failures(partial_error_ += bytes);
    return true;
  }

  // With --no-kill this line is all that srun does about a lost node. Takes the whole lines.
  void look_for_node_failures(std::string& errors) {
    constexpr std::string_view sign = "error: Node failure on ";
    for (std::size_t end = 0; (end = errors.find('\n')) != errors.npos; errors.erase(0, end + 1)) {
      const std::string_view line(errors.data(), end);
      const std::size_t at = line.find(sign);
      if (at == line.npos) continue;
      has_failed_ = true;
      job_state_.on_node_failure(line.substr(at + sign.size()));
    }
  }

  bool take_frames() {
    if (!read_more(frames_, partial_line_)) return false;
    frames_read_at_ = monotonic_now();
    std::string_view rest = partial_line_;
    for (std::size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
      const std::string line = mend_line(rest.substr(0, end), fragment_);
      const std::optional<Frame> frame = decode_frame(line);
      if (frame && frame->stream == STDIN_FILENO) {
        if (paced_input_) paced_input_->on_request();
      } else if (!frame || !reader_.take(*frame)) {
        output_.add({-2, STDOUT_FILENO}, "", line + "\n");
      }
    }
    partial_line_ = std::string(rest);
    return true;
  }

  const Options& options_;
  JobState& job_state_;
  Output& output_;
  FrameReader reader_;
  NodeWatch nodes_;
  std::string name_;
  pid_t launcher_ = 0;
  std::optional<InputSender> paced_input_;
  Descriptor frames_;
  Descriptor errors_;
  std::string partial_line_;
  std::string fragment_;
  std::string partial_error_;
  Nanoseconds frames_read_at_ = 0;
  bool has_failed_ = false;  // The launcher has given up by itself, on the job or on a node.
  bool any_lost_ = false;
  bool terminated_ = false;
  Nanoseconds next_push_ = INT64_MAX;
};

}  // namespace

std::unique_ptr<Ranks> remote_ranks(const Options& options, JobState& job_state, Output& output) {
  return std::make_unique<RemoteRanks>(options, job_state, output);
}

}  // namespace bulkhead

#include "tools/launcher/supervisor.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <cstring>
#include <list>

#include "core/base/signal_name.hpp"
#include "core/config/words.hpp"
#include "core/report/journal.hpp"
#include "tools/launcher/descendants.hpp"
#include "tools/launcher/input.hpp"
#include "tools/launcher/rank_states.hpp"
#include "tools/launcher/slurm_job.hpp"
#include "tools/launcher/status_socket.hpp"
#include "tools/launcher/status_text.hpp"

namespace bulkhead {
namespace {

constexpr int timeout_status = 124;
// For the ranks to say what they wait for.
constexpr Nanoseconds answer_wait = 2 * second;
// For their handlers of SIGTSTP.
constexpr Nanoseconds handler_wait = 100 * millisecond;

// The ranks' reports do not arrive while their output waits, or while we are stopped.
class ListeningTime {
 public:
  // At each step. True if reports could arrive during all of the last `span`.
  bool covers(Nanoseconds span, const Output& output, Poller& poller) {
    const Nanoseconds now = monotonic_now();
    if (now - std::exchange(asked_at_, now) > span / 2 || output.is_backed_up()) since_ = now;
    poller.wake_by(now + span / 10);
    return now - since_ >= span;
  }

 private:
  Nanoseconds asked_at_ = 0;
  Nanoseconds since_ = 0;
};

struct JobAttempt {
  JobAttempt(Options placed, Descriptor input, Output& output, OnFailure on_failure)
      : options(std::move(placed)),
        input(std::move(input)),
        job_state(output, options.tag_output, on_failure),
        ranks((options.launcher == Launcher::local ? local_ranks : remote_ranks)(options, job_state,
                                                                                 output)) {}

  const Options options;
  const Descriptor input;
  JobState job_state;
  const std::unique_ptr<Ranks> ranks;
};

class Supervisor {
 public:
  Supervisor(const Options& options, OnFailure on_failure, std::optional<TimeLimit> time_limit)
      : options_(options),
        on_failure_(on_failure),
        time_limit_(time_limit),
        output_(options.total_ranks() == 1,
                {options.output_files, options.error_files, options.total_ranks()}),
        input_(options.forwards_input, options.restarts > 0),
        restarts_(options) {
    if (options.fences() && options.launcher == Launcher::local) adopt_orphans();
  }

  JobResult run(const std::vector<Injection>& injections) {
    Outcome outcome;
    Restarts::Decision decision;
    do {
      outcome = run_attempt(outcome.failure);
      decision = decide(outcome);
      if (!time_limit_ || decision.next != Next::requeue) release_silent_nodes();
      if (decision.next == Next::restart) output_.say(decision.message);
    } while (decision.next == Next::restart);
    is_stopping_ = true;
    while (!ranks().are_gone() || attempts_.size() > 1) step();
    // The script's next command must find the allocation as it will be.
    while (node_release_.is_busy() && first_request_ == 0) step();
    attempts_.clear();

    for (int clause = 0; has_started_ && clause < std::ssize(injections); ++clause) {
      if (fired_.contains(clause)) continue;
      output_.say("this injection never fired: " + injections[clause].text);
    }
    for (const std::string& line : outcome.explanations) output_.say(line);
    if (!decision.message.empty()) output_.say(decision.message);
    const bool requeues = time_limit_ && decision.next == Next::requeue;
    if (requeues) output_.say("putting the job back in the queue");
    return {finish_output(requeues ? requeue_status : outcome.status), requeues};
  }

 private:
  using Next = Restarts::Decision::Next;

  JobState& job_state() { return attempts_.back().job_state; }
  Ranks& ranks() { return *attempts_.back().ranks; }
  bool fences() const { return options_.fences() && !is_stopping_; }

  // `reason` is why the attempt before has ended.
  Outcome run_attempt(const std::string& reason) {
    const Options& options = restarts_.options();
    std::vector<std::string> hosts;
    for (const Host& host : options.hosts) hosts.push_back(host.name);
    journal_attempt(options.restart, hosts, reason, std::exchange(hung_at_, 0));
    if (options.launcher == Launcher::local) attempts_.clear();  // They share the PMIx server.
    attempts_.emplace_back(options, input_.open_for_child(), output_, on_failure_);
    try {
      ranks().start(attempts_.back().input.get());
      has_started_ = true;
    } catch (const Refusal& refusal) {
      stop(refusal.status, refusal.message);
    }
    give_way_to_children();
    while (!(fences() ? ranks().are_fenced() : ranks().are_gone())) step();
    job_state().leftovers().remove();
    fired_.insert(job_state().fired_injections().begin(), job_state().fired_injections().end());
    status_text_.close_attempt(options.restart, job_state());
    return job_state().conclude();
  }

  Restarts::Decision decide(const Outcome& outcome) {
    if (!fences() || outcome.failure.empty()) return {};
    if (time_is_up_) return {Next::requeue};
    if (restarts_.left() > 0 && !input_.can_repeat()) {
      return {Next::stop, "not restarting, because over " +
                              std::to_string(Input::longest_copy >> 20) +
                              " MiB have come from standard input. Redirect it from a file"};
    }
    return restarts_.decide(outcome.failure, job_state(), ranks().node_news());
  }

  int finish_output(int status) {
    restore_signals();
    output_.flush();
    const std::string& complaint = output_.files().complaint();
    if (output_.error() == 0 && complaint.empty()) return status;
    if (!complaint.empty()) output_.say(complaint);
    if (output_.error() != 0 && output_.error() != EPIPE) {
      output_.say(std::string("cannot write the ranks' output: ") + std::strerror(output_.error()));
    }
    output_.flush();
    return std::max(status, 1);
  }

  // Ends the attempt, and lets no other follow.
  void stop(int status, const std::string& message) {
    is_stopping_ = true;
    job_state().end_job(status, message);
  }

  void release_silent_nodes() {
    if (options_.launcher == Launcher::srun) node_release_.add(ranks().node_news().silent);
  }

  void step() {
    Poller poller;
    check_timeout(poller);
    if (!job_state().job_is_ending() && !job_state().all_ended()) {
      check_for_hang(poller);
      check_for_suspended_ranks(poller);
      check_time_limit(poller);
      release_silent_nodes();
    }
    if (output_.error() != 0) stop(output_.error() == EPIPE ? 128 + SIGPIPE : 1, "");
    if (!output_.files().complaint().empty()) stop(1, "");
    // An earlier attempt stays until its launcher has ended, which the next need not wait for.
    for (JobAttempt& attempt : attempts_) attempt.ranks->prepare(poller);
    if (monotonic_now() < job_state().kill_time()) {
      poller.wake_by(job_state().kill_time());
    } else if (job_state().job_is_ending()) {
      if (job_state().note_killing()) poller.wake_by(0);
      ranks().kill_all(fences());
    }
    input_.prepare(poller);
    output_.prepare(poller);
    status_server_.prepare(poller,
                           [this] { return status_text_.describe(restarts_, job_state()); });
    poller.watch(signals_.get(), POLLIN, [this] {
      while (const int number = next_signal(signals_)) on_signal(number);
    });
    poller.wait();
    attempts_.remove_if([&](JobAttempt& attempt) {
      return &attempt != &attempts_.back() && attempt.ranks->are_gone();
    });
  }

  void check_timeout(Poller& poller) {
    const bool is_over = job_state().job_is_ending() || job_state().all_ended();
    if (options_.timeout == 0 || (is_over && !fences())) return;
    const Nanoseconds due =
        started_at_ + options_.timeout + (job_state().all_described() ? 0 : answer_wait);
    if (monotonic_now() < due) return poller.wake_by(due);
    is_stopping_ = true;
    if (is_over) return;
    stop(timeout_status,
         "ending the job, because its time of " + duration_text(options_.timeout) + " is up");
    job_state().print_waits();
  }

  void check_for_hang(Poller& poller) {
    const Nanoseconds limit = options_.hang_timeout;
    if (limit == 0 || job_state().job_is_ending()) return;
    const Nanoseconds now = monotonic_now();
    const Nanoseconds progress = job_state().progress_time();
    if (!listening_for_progress_.covers(limit, output_, poller) || now - progress < limit) return;
    if (earliest_wait(job_state().processes()) > now - limit) return;
    const std::string failure = "no rank has made progress in MPI for " + duration_text(limit);
    output_.say("the job hangs: " + failure);
    for (const std::string& line : describe_ranks(job_state().processes(), now - limit / 2)) {
      output_.say("  " + line);
    }
    hung_at_ = wall_now() - (now - progress);
    job_state().fail_job(timeout_status, failure);
  }

  void check_for_suspended_ranks(Poller& poller) {
    const Nanoseconds limit = options_.failure_timeout;
    if (!options_.fences() || limit == 0) return;
    if (!listening_for_stops_.covers(limit, output_, poller)) return;
    job_state().give_up_on_suspended(monotonic_now() - limit);
  }

  void check_time_limit(Poller& poller) {
    if (!time_limit_ || (!time_is_up_ && !time_limit_->is_near(poller))) return;
    if (!std::exchange(time_is_up_, true) && job_state().awaits_save()) {
      output_.say("the job's time is nearly up, so the recovery kit is asked to save");
      if (options_.launcher == Launcher::srun) {
        signal_own_steps(save_signal);  // srun passes few signals on.
      } else {
        ranks().signal(save_signal);
      }
    }
    if (job_state().awaits_save() && monotonic_now() < time_limit_->save_deadline()) {
      return poller.wake_by(time_limit_->save_deadline());
    }
    if (job_state().awaits_save()) output_.say("the recovery kit has not saved in time");
    job_state().fail_job(requeue_status, "its time is nearly up");
  }

  void on_signal(int number) {
    if (number == SIGCHLD) {
      reap();
    } else if (number == SIGUSR1 || number == SIGUSR2 || number == SIGCONT) {
      ranks().signal(number);
    } else if (number == SIGTSTP) {
      suspend();
    } else {
      on_request_to_end(number);
    }
  }

  // SIGTSTP does not stop a rank that handles it, or is the first process of a pid namespace.
  void suspend() {
    ranks().signal(SIGTSTP);
    const Nanoseconds limit = options_.failure_timeout;
    const timespec wait{0, limit == 0 ? handler_wait : std::min(handler_wait, limit / 4)};
    sigset_t resume;
    sigemptyset(&resume);
    sigaddset(&resume, SIGCONT);
    if (sigtimedwait(&resume, nullptr, &wait) == SIGCONT) return ranks().signal(SIGCONT);
    ranks().signal(SIGSTOP);
    const timespec no_wait{};
    if (sigtimedwait(&resume, nullptr, &no_wait) == SIGCONT) return ranks().signal(SIGCONT);
    raise(SIGSTOP);
  }

  void reap() {
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
      for (JobAttempt& attempt : attempts_) attempt.ranks->on_wait_status(child, status);
      if (WIFEXITED(status) || WIFSIGNALED(status)) node_release_.on_child_end(child);
    }
  }

  void on_request_to_end(int number) {
    is_stopping_ = true;
    if (first_request_ == 0) {
      first_request_ = monotonic_now();
      output_.say(std::string("passing SIG") + signal_name(number) +
                  " on to the ranks; a second signal kills them");
      job_state().expect_signal(number);
      ranks().signal(number);
      ranks().signal(SIGCONT);
    } else if (monotonic_now() > first_request_ + second / 2) {  // Some senders signal twice.
      job_state().end_job(128 + number, "");
    }
  }

  const Options& options_;  // As for the first attempt.
  const OnFailure on_failure_;
  std::optional<TimeLimit> time_limit_;
  const Nanoseconds started_at_ = monotonic_now();
  const Descriptor signals_ = take_over_signals(signals_of_mpiexec);
  Output output_;
  Input input_;
  Restarts restarts_;
  StatusServer status_server_;
  StatusText status_text_;
  NodeRelease node_release_;
  std::list<JobAttempt> attempts_;  // The last is the present one.
  std::set<int> fired_;
  bool has_started_ = false;
  bool is_stopping_ = false;
  bool time_is_up_ = false;
  Nanoseconds first_request_ = 0;
  ListeningTime listening_for_progress_;
  ListeningTime listening_for_stops_;
  Nanoseconds hung_at_ = 0;  // A time of day.
};

}  // namespace

JobResult supervise(const Options& options, OnFailure on_failure,
                    const std::vector<Injection>& injections, std::optional<TimeLimit> time_limit) {
  return Supervisor(options, on_failure, time_limit).run(injections);
}

}  // namespace bulkhead

#include "tools/launcher/job_state.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/bootstrap/speak.hpp"
#include "core/report/abort.hpp"
#include "core/report/journal.hpp"

namespace bulkhead {
namespace {

// Its proxy or its wrapper script has yet to pass the status on.
constexpr Nanoseconds victim_wait = 300 * millisecond;
constexpr char asked_to_abort[] = "ending the job, as BULKHEAD_ON_FAILURE=abort asks";

std::string death_of(const RankRecord& process) {
  return process.full_name() + " " + process.cause_of_end();
}

Outcome ended_by(const RankRecord& process) {
  return {process.failure_status(), process.is_casualty() ? death_of(process) : ""};
}

}  // namespace

JobState::JobState(Output& output, bool tags_output, OnFailure on_failure)
    : output_(output), tags_output_(tags_output), on_failure_(on_failure) {}

int JobState::add_job(int ranks) {
  const int first = static_cast<int>(processes_.size());
  for (int rank = 0; rank < ranks; ++rank) {
    RankRecord& process = processes_.emplace_back();
    process.job = static_cast<int>(jobs_.size());
    process.rank = rank;
    process.joined = jobs_.empty();
  }
  jobs_.push_back({.first = first, .size = ranks});
  return first;
}

void JobState::on_output(int index, int stream, std::string_view bytes) {
  const RankRecord& process = processes_[index];
  const std::string job = process.job > 0 ? std::to_string(process.job) + "," : "";
  const std::string tag = tags_output_ ? "[" + job + std::to_string(process.rank) + "] " : "";
  if (!output_.files().take(process, stream, tag, bytes)) output_.add({index, stream}, tag, bytes);
}

void JobState::on_reports(std::string& bytes) {
  std::string_view rest = bytes;
  for (Report report; rest.size() >= sizeof report;) {
    std::memcpy(&report, rest.data(), sizeof report);
    if (rest.size() < sizeof report + report.text_bytes) break;
    if (report.sender < processes_.size()) {
      on_report(report, rest.substr(sizeof report, report.text_bytes));
    }
    rest.remove_prefix(sizeof report + report.text_bytes);
  }
  bytes.erase(0, bytes.size() - rest.size());
}

void JobState::on_report(const Report& report, std::string_view text) {
  RankRecord& sender = processes_[report.sender];
  JobRecord& job = jobs_[sender.job];
  if (sender.ended) return;
  switch (report.kind) {
    case ReportKind::starting:
      job.id = report.job;
      sender.is_wrapped |= sender.pid != 0 && sender.pid != report.value;
      if (report.value != 0) sender.pid = report.value;
      sender.in_runtime = sender.is_starting = true;
      note_progress(sender);
      job.starts_begun = std::max(job.starts_begun, ++sender.starts);
      if (sender.job == 0) check_start(job);
      return;
    case ReportKind::ready:
      sender.in_runtime = true;
      sender.is_starting = false;
      job.starts_done = std::max(job.starts_done, sender.starts);
      return note_progress(sender);
    case ReportKind::finalized:
      sender.in_runtime = false;
      return note_progress(sender);
    case ReportKind::progressing:
    case ReportKind::waiting:
    case ReportKind::polling:
    case ReportKind::computing:
      return on_activity(sender, report, text);
    case ReportKind::crashed:
      sender.crash_signal = report.value;
      sender.crash_place = text;
      return;
    case ReportKind::kit_role:
      sender.is_spare = report.value != 0;
      sender.given_role_at = monotonic_now();
      return;
    case ReportKind::recovery_failed:
      sender.recovery_has_failed = report.value != 0;
      return;
    case ReportKind::saves_on_signal:
      saving_runs_.emplace(text);
      return;
    case ReportKind::saved:
      saved_runs_.emplace(text);
      return;
    case ReportKind::shown:
    case ReportKind::dealt_with:
    case ReportKind::silent:
    case ReportKind::noticed:
      if (sender.is_starting) return;  // Ranks that cannot start take each other for dead.
      if (RankRecord* subject = find(report.job, report.rank)) on_report_about(*subject, report);
      return;
    case ReportKind::fatal_death:
      if (!sender.joined) return fail_birth(sender.job);
      if (const RankRecord* victim = find(report.job, report.rank))
        blame(*victim, std::string(text));
      return end_job(1, std::string(text));
    case ReportKind::exiting:
      sender.leaves_by_choice = true;
      return;
    case ReportKind::stopped:
      sender.stopped = true;
      return;
    case ReportKind::abort_job:
      return on_abort(sender, report.value, text);
    case ReportKind::abort_self:
      sender.abort_code = report.value;
      if (report.value != 0 && !job_is_ending()) note_own_failure(sender);
      return;
    case ReportKind::waits:
      sender.waits = text;
      return;
    case ReportKind::injected:
      fired_.insert(report.value);
      return;
    case ReportKind::proxy_started:
      sender.pid = report.value;
      sender.host = text;
      return;
    case ReportKind::called_parents:
      if (job.birth == Birth::pending) job.birth = Birth::done;
      return;
    case ReportKind::joined_parents:
      sender.joined = true;
      return;
    case ReportKind::witness:
      leftovers_.witnesses.emplace(text);
      return;
    case ReportKind::pointer_file_made:
      leftovers_.pointer_files.emplace(text);
      return;
    case ReportKind::pointer_file_removed:
      leftovers_.pointer_files.erase(std::string(text));
      return;
    case ReportKind::start_timed_out:
      start_has_timed_out_ |= sender.joined;
      return;
    case ReportKind::out_of_memory:
      sender.ran_out_of_memory = true;
      return;
    case ReportKind::spawning:
      has_spawned_ = true;
      return;
    case ReportKind::wait_status:
      return on_wait_status(static_cast<int>(report.sender), report.value);
  }
}

void JobState::on_abort(RankRecord& sender, int code, std::string_view message) {
  sender.leaves_by_choice = true;
  if (!sender.joined) {  // Its parents get an error, and may go on.
    if (birth_of(sender.job) != Birth::failed && !message.empty())
      output_.say(std::string(message));
    return fail_birth(sender.job);
  }
  if (job_is_ending()) return;
  ended_by_abort_ = true;
  start_has_failed_ = sender.is_starting;
  victim_deadline_ = monotonic_now() + victim_wait;
  note_giving_up(sender);
  end_job(abort_exit_status(code), std::string(message));
}

void JobState::note_progress(RankRecord& sender) {
  sender.activity = {};
  progress_time_ = sender.activity.since;
}

void JobState::on_activity(RankRecord& sender, const Report& report, std::string_view text) {
  Activity& activity = sender.activity;
  const Nanoseconds now = monotonic_now();
  if (report.kind == ReportKind::progressing) {
    if (activity.kind != Activity::Kind::progressing) activity = {};
    progress_time_ = activity.reported_at = now;
    return;
  }
  const std::size_t tab = std::min(text.rfind('\t'), text.size());
  activity = {.kind = report.kind == ReportKind::waiting   ? Activity::Kind::waiting
                      : report.kind == ReportKind::polling ? Activity::Kind::polling
                                                           : Activity::Kind::computing,
              .since = now - report.value * millisecond,
              .reported_at = now,
              .call = std::string(text.substr(0, tab)),
              .tag = std::string(text.substr(std::min(tab + 1, text.size()))),
              .blocker = index_of(report.job, report.rank)};
  if (report.kind != ReportKind::polling) progress_time_ = std::max(progress_time_, activity.since);
}

void JobState::on_report_about(RankRecord& subject, const Report& report) {
  if (job_is_ending()) return;  // These are the deaths that we are causing.
  subject.dealt_with |= report.kind == ReportKind::dealt_with;
  subject.shown |= report.kind == ReportKind::shown || subject.dealt_with;
  // Another job can miss a goodbye, and take the closing of a finalized rank's links for a loss.
  if (subject.starts > 0 && !subject.in_runtime) return;
  if (report.kind == ReportKind::silent || report.value != 0) subject.silent = true;
  if (report.kind == ReportKind::silent) return;
  if (subject.noticed_at == 0) subject.noticed_at = monotonic_now();
  if (on_failure_ == OnFailure::abort) blame(subject, asked_to_abort);
}

int JobState::index_of(std::uint32_t job_id, std::uint32_t rank) const {
  for (const JobRecord& job : jobs_) {
    if (job_id != 0 && job.id == job_id && rank < static_cast<std::uint32_t>(job.size)) {
      return job.first + static_cast<int>(rank);
    }
  }
  return -1;
}

RankRecord* JobState::find(std::uint32_t job_id, std::uint32_t rank) {
  const int index = index_of(job_id, rank);
  return index < 0 ? nullptr : &processes_[index];
}

void JobState::on_wait_status(int index, int wait_status) {
  if (WIFEXITED(wait_status) || WIFSIGNALED(wait_status)) return on_end(index, wait_status);
  processes_[index].suspended_at = WIFSTOPPED(wait_status) ? monotonic_now() : 0;
}

void JobState::give_up_on_suspended(Nanoseconds time) {
  for (RankRecord& process : processes_) {
    const bool has_detector = process.in_runtime && !process.is_starting;
    if (process.ended || has_detector || process.noticed_at != 0) continue;
    if (process.suspended_at == 0 || process.suspended_at > time) continue;
    process.silent = true;
    process.noticed_at = monotonic_now();
  }
}

void JobState::on_end(int index, std::optional<int> wait_status) {
  RankRecord& process = processes_[index];
  if (std::exchange(process.ended, true)) return;
  process.wait_status = wait_status;
  // A wrapper that outlasts its dead rank is killed with the job, and then has no status to give.
  process.status_is_unknown =
      process.is_wrapped && has_begun_killing_ && !process.silent && process.signal() == SIGKILL;
  order_of_ending_.push_back(&process);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) output_.end({index, stream});
  output_.files().end(process);

  JobRecord& job = jobs_[process.job];
  const bool is_sought = start_has_failed_ && !has_begun_killing_ && process.is_casualty();
  const bool is_being_killed = (job_is_ending() && !is_sought) || job.birth == Birth::failed;
  const bool our_doing = (is_being_killed && process.noticed_at == 0) ||
                         (expected_signal_ != 0 && process.signal() == expected_signal_);
  if (our_doing) return;
  if (process.exited_with_failure()) note_own_failure(process);
  if (process.died() || process.is_casualty()) {
    process.died_unaided = true;
    journal("died", {job.id, process.rank, process.pid}, {process.host, process.cause_of_end()});
    output_.say(process.full_name() + " " + process.cause_of_end() + " at " + Timestamp().text);
    check_crash_loop(process);
    if (on_failure_ == OnFailure::abort) blame(process, asked_to_abort);
  }
  if (!job.first_to_end) job.first_to_end = &process;
  if (process.job == 0) return check_start(job);
  if (job.birth != Birth::pending) return;
  job.birth = Birth::failed;
  output_.say("a spawn has failed, because " + process.full_name() + " " + process.cause_of_end() +
              " before it had met its parents");
}

// Wire-up needs every rank, so the others would wait for ever.
void JobState::check_start(const JobRecord& job) {
  if (job.starts_begun == job.starts_done) return;
  if (!failed_nodes_.empty()) {
    fail_job(1, failed_nodes_ + " failed before all ranks had started");
  }
  if (!job.first_to_end) return;
  const RankRecord& missing = *job.first_to_end;
  blame(missing, "ending the job, because " + missing.full_name() + " " + missing.cause_of_end() +
                     " before all ranks had started");
}

// In a program that uses the recovery kit. Ranks that crash together count once.
void JobState::check_crash_loop(const RankRecord& process) {
  const std::optional<CrashSite> site = process.crash();
  if (!site) return;
  for (const RankRecord* earlier : order_of_ending_) {
    const std::optional<CrashSite> before = earlier->crash();
    const bool was_repaired =
        earlier->noticed_at != 0 && earlier->noticed_at < process.given_role_at;
    if (before && was_repaired && site->repeats(*before)) {
      return end_job(128 + site->signal, site->loop_message());
    }
  }
}

void JobState::on_node_failure(std::string_view nodes) {
  failed_nodes_ = nodes;
  check_start(jobs_.front());
}

void JobState::blame(const RankRecord& process, const std::string& message) {
  if (job_is_ending()) return;
  blamed_ = &process;
  victim_deadline_ = monotonic_now() + victim_wait;
  journal("ending", {}, {message});
  last_words_ = message;
}

// A spawned process that never joined was accounted for by its spawn's error.
void JobState::note_own_failure(const RankRecord& process) {
  if (failed_by_itself_ || !process.joined || process.stopped) return;
  failed_by_itself_ = &process;
  note_giving_up(process);
}

void JobState::note_giving_up(const RankRecord& quitter) {
  if (deaths_at_giving_up_) return;
  // An idle spare may be the first to leave, and is not told of lost data.
  gave_up_on_recovery_ = std::ranges::any_of(processes_, [&](const RankRecord& process) {
    return process.recovery_has_failed &&
           (&process == &quitter || !process.ended || !process.died());
  });
  std::vector<const RankRecord*>& deaths = deaths_at_giving_up_.emplace();
  for (const RankRecord& process : processes_) {
    const bool is_open = process.shown && !process.dealt_with;
    if (gave_up_on_recovery_ ? process.noticed_at != 0 || process.died_unaided : is_open) {
      deaths.push_back(&process);
    }
  }
}

bool JobState::is_excused(const RankRecord& dead) const {
  return on_failure_ == OnFailure::go_on ? dead.shown : dead.dealt_with;
}

void JobState::end_job(int status, const std::string& message) {
  if (job_is_ending()) return;
  verdict_ = {.status = status};
  journal("ending", {}, {message});
  if (!message.empty()) output_.say(message);
}

void JobState::fail_job(int status, const std::string& failure) {
  if (job_is_ending()) return;
  last_words_ = "ending the job, because " + failure;
  verdict_ = {status, failure};
  journal("ending", {}, {last_words_});
}

Nanoseconds JobState::kill_time() const {
  // One that fell silent has no status to give.
  const bool awaits_victim =
      blamed_ ? !blamed_->ended && !blamed_->silent : start_has_failed_ && !first_casualty();
  return awaits_victim ? victim_deadline_ : 0;
}

bool JobState::all_described() const {
  return std::all_of(processes_.begin(), processes_.end(), [](const RankRecord& process) {
    return process.ended || process.waits || !process.in_runtime;
  });
}

void JobState::print_waits() {
  for (const RankRecord& process : processes_) {
    if (process.ended) continue;
    std::string state = "does not answer: it may be stopped or cut off";
    if (process.waits) {
      state = process.waits->empty() ? "is not waiting in MPI" : "waits in " + *process.waits;
    } else if (!process.in_runtime) {
      state = process.starts == 0 ? "has not initialized MPI" : "has finalized";
    } else if (process.starts > jobs_[process.job].starts_done) {
      state = "waits for the other ranks to start";
    }
    output_.say(process.full_name() + " " + state);
  }
}

const RankRecord* JobState::first_casualty() const {
  const auto found = std::ranges::find_if(order_of_ending_, [](const RankRecord* process) {
    return process->died_unaided && process->is_casualty();
  });
  return found == order_of_ending_.end() ? nullptr : *found;
}

const RankRecord* JobState::cause_of_giving_up() const {
  for (const RankRecord* dead : deaths_at_giving_up_.value_or(std::vector<const RankRecord*>())) {
    // Only a test can make the kit run out of spares with exit(0), and it means a death.
    if (dead->is_casualty() || (gave_up_on_recovery_ && dead->wait_status == 0)) return dead;
  }
  return nullptr;
}

Outcome JobState::conclude() const {
  Outcome outcome;
  if (start_has_failed_ && !failed_by_itself_ && first_casualty()) {
    outcome = ended_by(*first_casualty());
  } else if (verdict_ && !(ended_by_abort_ && failed_by_itself_)) {
    outcome = *verdict_;
    // An abort with code 0 does not make up for a death.
    const auto spoiler = std::ranges::find_if(order_of_ending_, [&](const RankRecord* process) {
      return process->died_unaided && process->joined && !is_excused(*process);
    });
    if (outcome.status == 0 && spoiler != order_of_ending_.end()) outcome = ended_by(**spoiler);
  } else if (const RankRecord* process = failed_by_itself_) {
    outcome.status = process->failure_status();
    // A wrapper may have put a status of its own in the place of a signal.
    if (process->is_casualty() && !is_excused(*process)) outcome.failure = death_of(*process);
    if (process->starts > 0 && process != blamed_ && processes_.size() > 1) {
      outcome.explanations = {"the exit status is " + std::to_string(outcome.status) + " because " +
                              process->short_name() +
                              (process->abort_code ? " aborted" : " exited with it")};
    }
  } else {
    outcome = blamed_ ? ended_by(*blamed_) : conclude_from_ends();
  }
  if (const RankRecord* dead = cause_of_giving_up(); dead && outcome.status != 0) {
    outcome.failure = "the program could not go on after " + death_of(*dead);
  }
  if (start_has_timed_out_ && outcome.failure.empty() && outcome.status != 0) {
    outcome.failure = "not all ranks had started in time";
  }
  if (!last_words_.empty()) outcome.explanations.insert(outcome.explanations.begin(), last_words_);
  return outcome;
}

// Nothing has ended the job early.
Outcome JobState::conclude_from_ends() const {
  // Those that never joined were accounted for by their spawn's error.
  std::vector<const RankRecord*> counted = order_of_ending_;
  std::erase_if(counted, [](const RankRecord* process) { return !process->joined; });
  const bool any_survived =
      std::ranges::any_of(counted, [](const RankRecord* process) { return !process->died(); });
  for (const RankRecord* process : counted) {
    if (process->died() ? is_excused(*process) : process->wait_status == 0) continue;
    Outcome outcome = ended_by(*process);
    const bool expected = expected_signal_ != 0 && process->signal() == expected_signal_;
    if (process->starts > 0 && any_survived && !expected) {
      outcome.explanations = {"the exit status is " + std::to_string(outcome.status) + " because " +
                              process->short_name() +
                              (on_failure_ == OnFailure::go_on
                                   ? " died and no error or recovery call told the program"
                                   : " died and no recovery call dealt with that") +
                              "; the survivors finished"};
    }
    return outcome;
  }
  if (any_survived) return {};
  Outcome outcome = ended_by(*counted.front());
  outcome.explanations = {
      has_unseen_children()
          ? "no rank of the first job survived, and how any spawned ones ended is unknown"
          : "no rank survived"};
  return outcome;
}

}  // namespace bulkhead

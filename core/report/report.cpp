#include "core/report/report.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/base/descriptor_passing.hpp"
#include "core/base/process_id.hpp"
#include "core/bootstrap/job.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/silence.hpp"
#include "core/config/words.hpp"
#include "core/report/journal.hpp"
#include "core/report/report_format.hpp"

namespace bulkhead {
namespace {

struct ReportChannel {
  int descriptor = -1;
  std::uint32_t sender = 0;
  ino_t inode = 0;
  std::uint32_t pid_namespace = 0;   // The reader's, if known.
  Nanoseconds deadline = INT64_MAX;  // On the monotonic clock. Only `report_tick` uses it.

  // The program may have closed the descriptor, and opened a file of its own in its place.
  bool is_open() const {
    struct stat facts {};
    return fstat(descriptor, &facts) == 0 && S_ISFIFO(facts.st_mode) && facts.st_ino == inode;
  }
};

Nanoseconds timeout_deadline() {
  const char* text = std::getenv(deadline_variable);
  const auto wall_time = parse_integer(text ? text : "");
  if (!wall_time) return INT64_MAX;
  return monotonic_now() + (*wall_time - wall_now());
}

ReportChannel open_report_channel() {
  char* text = std::getenv(report_variable);
  if (!text) return {};
  const auto next = [&] { return std::strtoull(text + (*text == ',' ? 1 : 0), &text, 10); };
  if (next() != report_version) return {};
  ReportChannel channel;
  channel.descriptor = static_cast<int>(next());
  next();  // The owner's pid.
  channel.inode = next();
  channel.sender = next();
  channel.pid_namespace = next();
  channel.deadline = timeout_deadline();
  if (channel.is_open()) {
    fcntl(channel.descriptor, F_SETFD, FD_CLOEXEC);
    return channel;
  }
  // The wait ends if mpiexec does.
  channel.descriptor = fetch_descriptor({{next(), next()}, next(), next()}, INT64_MAX);
  return channel.descriptor < 0 ? ReportChannel{} : channel;
}

ReportChannel& report_channel() {
  static ReportChannel channel = open_report_channel();
  return channel;
}

}  // namespace

bool has_mpiexec() { return report_channel().descriptor >= 0; }

bool send_report(Report report, std::string_view text) {
  const ReportChannel& channel = report_channel();
  if (!has_mpiexec() || !channel.is_open()) return false;
  char record[sizeof report + longest_report_text];
  report.sender = channel.sender;
  report.text_bytes = text.copy(record + sizeof report, longest_report_text);
  std::memcpy(record, &report, sizeof report);
  while (write(channel.descriptor, record, sizeof report + report.text_bytes) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void report_starting() {
  const std::uint32_t readers = report_channel().pid_namespace;
  const bool pid_is_valid = readers == 0 || readers == own_namespace("pid");
  send_report(
      {.kind = ReportKind::starting, .job = job().id, .value = pid_is_valid ? getpid() : 0});
}

void report_ready() { send_report({.kind = ReportKind::ready}); }

void report_finalized() { send_report({.kind = ReportKind::finalized}); }

void report_called_parents() { send_report({.kind = ReportKind::called_parents}); }

void report_joined_parents() { send_report({.kind = ReportKind::joined_parents}); }

void report_death_shown(std::uint32_t job, std::uint32_t rank) {
  send_report({.kind = ReportKind::shown, .job = job, .rank = rank});
}

void report_death_dealt_with(std::uint32_t job, std::uint32_t rank) {
  send_report({.kind = ReportKind::dealt_with, .job = job, .rank = rank});
}

bool report_fatal_death(std::uint32_t job, std::uint32_t rank, std::string_view message) {
  return send_report({.kind = ReportKind::fatal_death, .job = job, .rank = rank}, message);
}

void report_silent(std::uint32_t job, std::uint32_t rank) {
  journal("silent", {job, rank, silence_limit()});
  send_report({.kind = ReportKind::silent, .job = job, .rank = rank});
}

void report_death_noticed(std::uint32_t job_id, std::uint32_t rank, int pid, bool silence,
                          bool is_lowest) {
  journal("noticed", {job_id, rank, silence});
  if (send_report({.kind = ReportKind::noticed, .job = job_id, .rank = rank, .value = silence})) {
    return;
  }
  if (!is_lowest) return;
  const Job& own = job();
  const bool ours = job_id == own.id && rank < own.node_of_rank.size();
  char process[32] = "";
  if (pid != 0) std::snprintf(process, sizeof process, " (pid %d)", pid);
  speak("rank %u %s %s%s %s at %s", rank, ours ? "on" : "of",
        ours ? own.hosts[own.node_of_rank[rank]].c_str() : "another job", process,
        silence ? "fell silent and was declared dead" : "ended without finalizing",
        Timestamp().text);
}

Nanoseconds report_tick(Nanoseconds now, void (*describe_waits)(char* text, std::size_t size)) {
  if (now < report_channel().deadline) return report_channel().deadline;
  report_channel().deadline = INT64_MAX;
  char text[1024] = "";
  describe_waits(text, sizeof text);
  send_report({.kind = ReportKind::waits}, text);
  return INT64_MAX;
}

}  // namespace bulkhead

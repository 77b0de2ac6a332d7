#include "core/inject/inject.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>

#include "core/base/memory.hpp"
#include "core/base/process_id.hpp"
#include "core/bootstrap/job.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/attempt.hpp"
#include "core/config/settings.hpp"
#include "core/inject/call_names.hpp"
#include "core/inject/call_sampling.hpp"
#include "core/inject/call_sites.hpp"
#include "core/inject/inject_plan.hpp"
#include "core/report/journal.hpp"
#include "core/report/report_format.hpp"
#include "core/report/signal_ticket.hpp"

namespace bulkhead {
namespace {

// An event that is aimed at this rank. Any thread may meet it, so what changes is atomic.
struct Fault {
  Fault(const Injection& event, int clause, bool speaks)
      : event(event), replay(replay_text(event)), clause(clause), speaks_for_clause(speaks) {}

  bool is_at(Point point) const {
    return event.trigger == Injection::Trigger::point && event.point == point;
  }

  const Injection event;
  const std::string replay;
  const int clause;
  const bool speaks_for_clause;  // Without an mpiexec, says so if it never fires.
  std::atomic<std::int64_t> visits{0};
  std::atomic<void*> site{nullptr};
  std::atomic<bool> triggered{false};
  std::atomic<std::int64_t> allocations_seen{0};
  std::atomic<bool> fired{false};
};

struct ArmedFaults {
  std::deque<Fault> faults;
  Nanoseconds start = monotonic_now();
  pid_t process = getpid();
};

std::atomic<ArmedFaults*> armed{nullptr};  // Kept until the process ends.

void announce(Fault& fault) {
  if (fault.fired.exchange(true)) return;
  speak("%s: injected a fault; to repeat it: --inject '%s'", Signature().text,
        fault.replay.c_str());
  send_report({.kind = ReportKind::injected, .value = fault.clause});
}

bool refuses_allocation() {
  bool refused = false;
  for (Fault& fault : armed.load()->faults) {
    if (fault.event.action != Injection::Action::nomem || !fault.triggered) continue;
    const std::int64_t past_first = ++fault.allocations_seen - fault.event.first_allocation;
    if (past_first < 0 || past_first >= fault.event.allocations) continue;
    announce(fault);
    refused = true;
  }
  return refused;
}

void stop_own_process() {
  if (getpid() != 1) return static_cast<void>(raise(SIGSTOP));
  const SignalTicket ticket = SignalTicket::own();
  const bool is_asked = ticket && ticket.send(open_sending_socket(), SignalTicket::Request::stop);
  if (!is_asked && (!ticket || errno != EAGAIN)) {
    speak(
        "%s is the first process of its pid namespace, and only mpiexec can stop that. It ends "
        "instead",
        Signature().text);
    die_of_signal(SIGKILL);
  }
  const timespec nap{0, 100 * millisecond};
  nanosleep(&nap, nullptr);
}

void trigger(Fault& fault) {
  if (fault.triggered.exchange(true) || fault.event.action == Injection::Action::nomem) return;
  announce(fault);
  if (fault.event.action != Injection::Action::delay) journal("injected", {}, {fault.replay});
  if (fault.event.action == Injection::Action::exit) {
    send_report({.kind = ReportKind::stopped});
    _exit(fault.event.exit_code);
  }
  if (fault.event.action == Injection::Action::delay) {
    timespec left{fault.event.delay / second, fault.event.delay % second};
    while (nanosleep(&left, &left) != 0) {
    }
    return;
  }
  if (fault.event.action == Injection::Action::kill) die_of_signal(SIGKILL);
  // A hung rank stays so, even when its job is suspended and resumed.
  for (;;) stop_own_process();
}

void count_visit(Fault& fault) {
  if (++fault.visits == fault.event.nth) trigger(fault);
}

bool is_at_site(Fault& fault, void* return_address) {
  if (void* known = fault.site) return known == return_address;
  const CallSite site = locate_call(return_address);
  if (site.offset != fault.event.site_offset || fault.event.site_file != basename(site.file)) {
    return false;
  }
  fault.site = return_address;
  return true;
}

[[gnu::destructor]] void report_unfired_faults() {
  if (!armed.load() || has_mpiexec() || armed.load()->process != getpid()) return;
  for (const Fault& fault : armed.load()->faults) {
    if (fault.speaks_for_clause && !fault.fired) {
      speak("this injection never fired: %s", fault.event.text.c_str());
    }
  }
}

// The lowest rank that an event is aimed at.
int first_victim(const Injection& event) {
  const std::vector<int>& nodes = job().machine_of_rank;
  if (event.target == Injection::all) return 0;
  if (!event.by_node) return event.target;
  return static_cast<int>(std::find(nodes.begin(), nodes.end(), event.target) - nodes.begin());
}

void aim(Injection clause, int index, std::deque<Fault>& faults) {
  const auto restart = static_cast<int>(Attempt::of_mpiexec().number);
  if (clause.restart == Injection::all) clause.restart = restart;
  if (clause.restart != restart) return;
  const int own = clause.by_node ? job().machine_of_rank[job().rank] : job().rank;
  const int targets = clause.by_node ? job().machines : job().size;
  bool first = true;
  for (const Injection& event :
       draw_events(clause, targets, std::uint64_t{job().id} << 16 | index)) {
    if (event.target == Injection::all || event.target == own) {
      faults.emplace_back(event, index, first && first_victim(event) == job().rank);
    }
    first = false;
  }
}

}  // namespace

constinit std::atomic<std::uint8_t> call_watchers{0};

namespace injection {

bool watches_points = false;

void visit_call(const char* name, void* return_address) noexcept {
  const unsigned watchers = call_watchers;
  if (watchers & CallWatcher::sampler) sample_call(name);
  if (!(watchers & CallWatcher::injector)) return;
  void* site = nullptr;
  const auto find_site = [&] { return site ? site : site = program_call_site(return_address); };
  if (is_recording_sites()) record_site(name, find_site());
  for (Fault& fault : armed.load()->faults) {
    if (fault.event.trigger != Injection::Trigger::call || fault.triggered) continue;
    if (!fault.event.call.empty() && !same_call(fault.event.call, name)) continue;
    if (fault.event.site_offset == 0 || is_at_site(fault, find_site())) count_visit(fault);
  }
}

void visit_point(Point point) noexcept {
  for (Fault& fault : armed.load()->faults) {
    if (fault.is_at(point)) count_visit(fault);
  }
}

bool has_event_at(Point point) noexcept {
  return std::ranges::any_of(armed.load()->faults,
                             [point](const Fault& fault) { return fault.is_at(point); });
}

}  // namespace injection

Result<std::vector<Injection>> own_injection_plan() {
  // Ranks and nodes are those of the first job: a replacement is spared the faults of the rank
  // before it.
  if (settings().inject.empty() || job().spawned) return std::vector<Injection>();
  Dl_info library{};
  dladdr(&call_watchers, &library);
  InjectionLimits limits{job().size, job().machines, library.dli_fname ? library.dli_fname : ""};
  // mpiexec has checked them against the first attempt, and a later one may be smaller.
  if (Attempt::of_mpiexec().number > 0) limits.ranks = limits.nodes = INT_MAX;
  return parse_injections(settings().inject, limits);
}

Status arm_injection() {
  const char* sites = job().spawned ? nullptr : std::getenv(sites_variable);
  if (armed || (settings().inject.empty() && !sites)) return {};
  auto clauses = own_injection_plan();
  BULKHEAD_TRY(clauses.status());
  auto made = std::make_unique<ArmedFaults>();
  for (int index = 0; index < std::ssize(*clauses); ++index) {
    aim((*clauses)[index], index, made->faults);
  }
  const bool recording = sites && start_recording_sites(sites);
  armed = made.release();
  if (recording) call_watchers |= CallWatcher::injector;
  for (Fault& fault : armed.load()->faults) {
    const Injection& event = fault.event;
    if (event.trigger == Injection::Trigger::call) call_watchers |= CallWatcher::injector;
    if (event.trigger == Injection::Trigger::point) injection::watches_points = true;
    if (event.action == Injection::Action::nomem) allocation_veto = refuses_allocation;
    // Here and not on the service thread, so that it is certain to precede the program's next step.
    if (event.trigger == Injection::Trigger::time && event.after == 0) trigger(fault);
  }
  return {};
}

Nanoseconds injection_tick(Nanoseconds now) {
  ArmedFaults* all = armed;
  Nanoseconds next = no_deadline;
  if (!all) return next;
  for (Fault& fault : all->faults) {
    if (fault.event.trigger != Injection::Trigger::time || fault.event.after == 0) continue;
    const Nanoseconds due = all->start + fault.event.after;
    if (due <= now) {
      trigger(fault);
    } else {
      next = std::min(next, due);
    }
  }
  return next;
}

}  // namespace bulkhead

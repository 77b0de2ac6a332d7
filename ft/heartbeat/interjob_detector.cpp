#include "ft/heartbeat/interjob_detector.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/bytes.hpp"
#include "core/base/thread_state.hpp"
#include "core/bootstrap/job.hpp"
#include "core/config/silence.hpp"
#include "core/config/survival.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/wait.hpp"
#include "core/report/abort.hpp"
#include "core/report/report.hpp"
#include "core/report/report_format.hpp"
#include "ft/heartbeat/heartbeat.hpp"

namespace bulkhead {
namespace {

// Silence is counted in our own ticks, so the time for which this process was stopped is not.
constexpr int ticks_per_timeout = 5;
// A process that is silent for so many is pinged. It answers only if its progress has stood still
// for as long.
constexpr int ticks_to_ping = 2;
// After so many ticks of our own silence, the other end may soon take this process for dead.
constexpr int ticks_to_doubt = 3;

// The write lease, counted from our latest message that the other process has answered. That
// process waits at least a tick longer before it declares us dead.
constexpr int ticks_of_lease = 4;

// How long to wait, after a reset, for proof of a death. The other job may first have to vote on
// its rank's node.
constexpr int ticks_for_proof = 3 * ticks_per_timeout;

struct InterJobMessage {
  Nanoseconds stamp;
  Nanoseconds repeated_stamp;
  std::uint32_t kind;
  std::uint32_t spawned;
  ProcessName subject;
};

Nanoseconds tick_length() { return settings().failure_timeout / ticks_per_timeout; }

// Jobs that only talk through an intercommunicator, as client and server, each stand alone.
bool shares_computation(const Peer& peer, const ConnectedProcess& process) {
  if (!process.connected || !process.heard) return false;
  if (process.spawned || job().spawned) return true;
  for (const Communicator& comm : engine().communicators) {
    if (!comm.is_inter() && comm.has_member(peer)) return true;
  }
  return false;
}

// The lower outranks the higher.
using Precedence = std::pair<bool, std::uint32_t>;
Precedence own_precedence() { return {job().spawned, job().id}; }
Precedence precedence_of(const Peer& peer, const ConnectedProcess& process) {
  return {process.spawned, peer.name.job};
}

// Whether it is on another machine, and outranks us once the two jobs share a computation.
bool would_outrank_us_from_afar(const Peer& peer, const ConnectedProcess& process) {
  return process.connected && process.heard && peer.node != self().node && job_can_recover() &&
         precedence_of(peer, process) < own_precedence();
}

bool outranks_us_from_afar(const Peer& peer, const ConnectedProcess& process) {
  return would_outrank_us_from_afar(peer, process) && shares_computation(peer, process);
}

[[noreturn]] void stop_for_lost_job(const Peer& peer) {
  stop_as_failed(
      "stops because it has lost touch with rank %u of another job, on %s, which may have gone on "
      "without it.",
      peer.name.rank, host_name(peer.node));
}

// On our machine, a connected process that waits for a CPU or a disk, sits in a debugger or dumps
// core, is excused.
bool is_excused(const Peer& peer, ProcessId id, SpareDescriptor& spare) {
  if (known_node(peer.node).host != known_node(self().node).host || !id.is_visible()) return false;
  const ThreadFolder thread(id.pid, id.pid);
  bool excused = false;
  spare.lend_to([&] { excused = std::strchr("RDt", thread.state()) || thread.is_dumping_core(); });
  return excused;
}

}  // namespace

Status InterJobDetector::start(const Interfaces& interfaces) {
  if (is_observing()) return {};
  if (settings().failure_timeout != 0) BULKHEAD_TRY(pings_.start(interfaces));
  spare_.emplace();
  spoke_at_ = lease_now();
  observe();
  receive(Topic::connected_process);
  if (settings().failure_timeout != 0) start_timer(*this);
  return {};
}

InterJobDetector::~InterJobDetector() {
  stop_timer(*this);
  set_interjob_lease(INT64_MAX);
}

ConnectedProcess* InterJobDetector::record_of(Peer* peer) {
  const auto found = processes_.find(peer);
  return found == processes_.end() ? nullptr : &found->second;
}

Peer& InterJobDetector::admit(ProcessName name, const KnownNode& node,
                              std::span<const std::byte> endpoint_address, ProcessId id,
                              std::uint16_t ping_port) {
  const Peer* known = find_peer(name);
  if (known && known->reported && unmet_.contains(known)) {
    retire_name(*known);
    known = nullptr;
  }
  Peer& peer = add_peer(name, node, endpoint_address);
  if (!known) unmet_.insert(&peer);
  if (peer.name.job == self().name.job || !peer.alive()) return peer;
  ConnectedProcess& process = processes_[&peer];
  process.id = id;
  process.ping_port = ping_port;
  if (!process.connected) process.silent_ticks = 0;
  return peer;
}

void InterJobDetector::watch(const Group& group) {
  for (Peer* peer : group.members()) {
    ConnectedProcess* process = record_of(peer);
    if (process && !std::exchange(process->watched, true)) tell(*peer, Kind::alive);
  }
}

void InterJobDetector::connect(const Group& group) {
  watch(group);
  for (Peer* peer : group.members()) {
    if (ConnectedProcess* process = record_of(peer)) process->connected = true;
    unmet_.erase(peer);
  }
  // Until a connection stands, the process's goodbye could not reach us, and its end would look
  // like a death.
  for (Peer* peer : group.members()) {
    wait_until([&] { return !record_of(peer) || record_of(peer)->heard; }, {peer});
  }
  update_write_lease();
}

void InterJobDetector::disconnect(const Communicator& comm) {
  for (auto& [peer, process] : processes_) {
    if (!comm.has_member(*peer)) continue;
    process.connected = false;
    for (const Communicator& other : engine().communicators) {
      if (&other != &comm && other.has_member(*peer)) process.connected = true;
    }
  }
}

bool InterJobDetector::is_connected(const Peer& peer) const {
  const auto found = processes_.find(const_cast<Peer*>(&peer));
  return found != processes_.end() ? found->second.connected : peer.name.job == self().name.job;
}

void InterJobDetector::finalize() {
  for (const auto& [peer, process] : processes_) {
    if (process.watched) tell(*peer, Kind::leaving);
  }
  const auto is_done = [](const auto& entry) {
    return entry.second.leaving || !entry.second.connected;
  };
  wait_until(
      [&] { return engine().finalizing.complaint() || std::ranges::all_of(processes_, is_done); });
}

void InterJobDetector::tell(Peer& peer, Kind kind, ProcessName subject) {
  ConnectedProcess& process = processes_.at(&peer);
  const InterJobMessage message{lease_now(), process.stamp, static_cast<std::uint32_t>(kind),
                                job().spawned, subject};
  if (process.answered_at == 0) process.answered_at = message.stamp;
  send_control(peer, Topic::connected_process, bytes_of(message));
}

// Any one process of the other job can declare this one dead, so all must answer.
void InterJobDetector::update_write_lease() const {
  if (tick_length() == 0 || settings().quorum == Quorum::off) return;
  Nanoseconds until = INT64_MAX;
  for (const auto& [peer, process] : processes_) {
    if (!would_outrank_us_from_afar(*peer, process)) continue;
    until = std::min(until,
                     process.was_reset ? 0 : process.answered_at + ticks_of_lease * tick_length());
  }
  set_interjob_lease(until);
}

bool InterJobDetector::was_stalled() const {
  const Nanoseconds now = lease_now();
  return now - spoke_at_ > ticks_to_doubt * tick_length() ||
         now - stall_ended_at_ < ticks_to_doubt * tick_length();
}

// A peer that has taken this process for dead resets its connections, as a dying one may, and so
// may a firewall at both ends. A dying one closes an idle TCP connection in order. UCX never does.
void InterJobDetector::on_link_lost(Peer& peer, Loss loss) {
  const bool may_be_alive = loss != Loss::ended && !peer.reported && tick_length() != 0;
  if (may_be_alive && processes_.contains(&peer) && job_can_recover()) {
    ConnectedProcess& process = processes_.at(&peer);
    if (outranks_us_from_afar(peer, process)) {
      if (loss == Loss::unreachable) return;  // The same as silence.
      const bool was_silent = lease_now() - process.heard_at > ticks_to_doubt * tick_length();
      if (was_silent || was_stalled()) stop_for_lost_job(peer);
      if (!process.has_ended && !process.leaving && !use_rdma_transport(self(), peer)) {
        process.was_reset = true;
        return update_write_lease();
      }
    } else if (peer.node == self().node && was_stalled() && shares_computation(peer, process)) {
      // Among the jobs of one mpiexec, a process that is taken for dead is killed.
      if (!has_mpiexec() || !(process.spawned || job().spawned)) stop_for_lost_job(peer);
    }
  }
  report_death(peer, loss == Loss::unreachable ? DeathCause::silence : DeathCause::ended);
}

void InterJobDetector::on_control(Peer& from, Topic /*topic*/, std::span<const std::byte> bytes) {
  if (ProcessName name; bytes.size() == sizeof name && !from.reported) {
    std::memcpy(&name, bytes.data(), sizeof name);
    if (Peer* silent = find_peer(name)) report_death(*silent, DeathCause::hearsay);
    return;
  }
  const auto found = processes_.find(&from);
  if (found == processes_.end() || bytes.size() != sizeof(InterJobMessage)) return;
  ConnectedProcess& process = found->second;
  InterJobMessage message{};
  std::memcpy(&message, bytes.data(), sizeof message);
  process.heard = true;
  process.spawned = message.spawned != 0;
  process.silent_ticks = 0;
  process.heard_at = lease_now();
  process.stamp = message.stamp;
  process.answered_at =
      std::max(process.answered_at, std::min(message.repeated_stamp, process.heard_at));
  process.leaving |= message.kind == static_cast<std::uint32_t>(Kind::leaving);
  note_activity();
  if (message.kind == static_cast<std::uint32_t>(Kind::ended)) hear_of_end(message.subject);
}

// A connection that is still open may have last messages to deliver, and will close by itself.
void InterJobDetector::hear_of_end(ProcessName name) {
  const auto found = processes_.find(find_peer(name));
  if (found == processes_.end()) return;
  found->second.has_ended = true;
  if (found->second.was_reset) report_death(*found->first, DeathCause::ended);
}

// Tells the processes that `dead` outranks, and that so cannot take its reset for proof.
void InterJobDetector::tell_of_end(const Peer& dead, const ConnectedProcess* record) {
  Precedence outranking = own_precedence();
  if (record) outranking = std::max(outranking, precedence_of(dead, *record));
  for (const auto& [peer, process] : processes_) {
    const bool may_doubt = peer->node != dead.node && outranking < precedence_of(*peer, process);
    if (may_doubt && !peer->reported && shares_computation(*peer, process)) {
      tell(*peer, Kind::ended, dead.name);
    }
  }
}

// A verdict of silence is passed on to all who share a communicator with the dead process. Each
// times silence by itself, so some may have heard it again just in time, and would wait in
// collectives that we have left. Processes that our job outranks learn of our own ranks' deaths in
// this way too.
void InterJobDetector::on_death(Peer& peer) {
  const bool is_own = peer.name.job == self().name.job;
  pings_.forget(peer);
  const auto record = processes_.extract(&peer);
  if (!is_own && (!record || unmet_.contains(&peer))) return;
  update_write_lease();
  if (is_own || shares_computation(peer, record.mapped())) {
    tell_of_end(peer, is_own ? nullptr : &record.mapped());
  }
  if (peer.cause != DeathCause::silence) return;
  for (Peer* other : all_peers()) {
    if (other->reported || other == &self() || (is_own && !processes_.contains(other))) continue;
    for (const Communicator& comm : engine().communicators) {
      if (!comm.has_member(peer) || !comm.has_member(*other)) continue;
      send_control(*other, Topic::connected_process, std::as_bytes(std::span(&peer.name, 1)));
      break;
    }
  }
}

void InterJobDetector::on_departure(Peer& peer) {
  pings_.forget(peer);
  processes_.erase(&peer);
}

Nanoseconds InterJobDetector::on_tick(Nanoseconds now) {
  if (now >= next_tick_) {
    next_tick_ = now + tick_length();
    tick_is_due_ = true;
    request_checks();
    request_progress();
  }
  return next_tick_;
}

void InterJobDetector::judge_silence(Peer& peer, const ConnectedProcess& process) const {
  if (!process.connected) return report_departure(peer);
  if (process.silent_ticks <= silence_limit() / tick_length() ||
      is_excused(peer, process.id, *spare_))
    return;
  if (outranks_us_from_afar(peer, process)) {
    if (process.silent_ticks > timeouts_in_a_pause * ticks_per_timeout) stop_for_lost_job(peer);
    return;
  }
  // Where it runs under our own mpiexec, that kills it, so all others come to agree.
  if (process.heard) report_silent(peer.name.job, peer.name.rank);
  report_death(peer, DeathCause::silence);
}

void InterJobDetector::count_silent_tick(Peer& peer, ConnectedProcess& process) {
  if (++process.silent_ticks < ticks_to_ping || peer.reported) return;
  if (pings_.ping(peer, process.ping_port)) process.silent_ticks = ticks_to_ping;
  if (process.silent_ticks > ticks_per_timeout) judge_silence(peer, process);
}

void InterJobDetector::on_check(Nanoseconds /*time*/) {
  if (!tick_is_due_.exchange(false)) return;
  const Nanoseconds now = lease_now();
  if (now - std::exchange(spoke_at_, now) > ticks_to_doubt * tick_length()) stall_ended_at_ = now;
  pings_.answer_only_after(now + ticks_to_ping * tick_length());
  for (auto& [peer, process] : processes_) {
    if (!process.watched) continue;
    if (process.was_reset && !peer->reported) {
      if (!process.connected) {
        report_departure(*peer);
      } else if (++process.ticks_since_reset > ticks_for_proof) {
        stop_for_lost_job(*peer);
      }
      continue;  // Even a message could turn an orderly close into a reset.
    }
    tell(*peer, Kind::alive);
    if (process.heard && !process.connected) continue;  // No longer our concern.
    // While this job misses nodes of its own, it may be the one that is cut off.
    if (peer->node != self().node && !heartbeats_pass()) continue;
    count_silent_tick(*peer, process);
  }
  update_write_lease();
  note_activity();
}

}  // namespace bulkhead

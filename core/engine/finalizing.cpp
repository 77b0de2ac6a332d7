#include "core/engine/finalizing.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/memory.hpp"
#include "core/base/thread_state.hpp"
#include "core/engine/communicator.hpp"
#include "core/engine/engine.hpp"

namespace bulkhead {
namespace {

constexpr Nanoseconds need_check_interval = 250 * millisecond;

// The first byte of a control message, or the first word of a frame.
enum class FinalizeWord : std::uint8_t { question, answer, answer_giving_up, complaint };

Frame finalize_frame(FinalizeWord word) {
  return {FrameKind::finalizing, {static_cast<std::uint64_t>(word)}};
}

void complain_to(Peer& peer) {
  char text[64] = {static_cast<char>(FinalizeWord::complaint)};
  const std::size_t length = std::string_view(this_thread.call).copy(text + 1, sizeof text - 1);
  send_control(peer, Topic::finalizing, std::as_bytes(std::span(text, length + 1)));
}

// The library names its own threads. True where /proc cannot tell.
bool program_has_several_threads() {
  DIR* tasks = opendir("/proc/self/task");
  if (!tasks) return true;
  int count = 0;
  while (const dirent* task = readdir(tasks)) {
    const int tid = static_cast<int>(std::strtol(task->d_name, nullptr, 10));
    count += tid != 0 && !ThreadFolder(getpid(), tid).name_begins("bulkhead") ? 1 : 0;
  }
  closedir(tasks);
  return count != 1;
}

}  // namespace

void FinalizeWatch::start() {
  receive(FrameKind::finalizing);
  receive(Topic::finalizing);
}

void FinalizeWatch::stop() {
  stop_receiving();
  decltype(records_)().swap(records_);
  of_polls = {};
  has_concurrent_waits = has_begun_ = gives_up_ = false;
  *complaint_ = '\0';
}

void FinalizeWatch::begin() {
  has_begun_ = true;
  engine().node.own_slot().is_finalizing.store(true, std::memory_order_release);
  gives_up_ = std::ranges::any_of(
      known_deaths(), [](const Peer* dead) { return dead->shown && !dead->dealt_with; });
  for (Peer* peer : all_peers()) {
    // A wildcard receive asks only one of its possible senders at a time.
    const auto asker = records_.find(peer);
    const bool asked = asker != records_.end() && asker->second.wants_answer;
    if (peer != &self() && (asked || gives_up_)) answer(*peer);
  }
}

FinalizeWatch::Record& FinalizeWatch::record_of(const Peer& peer) {
  const ReserveScope reserve;
  return records_[&peer];
}

void FinalizeWatch::ask(Peer& peer) {
  Record& record = record_of(peer);
  if (record.was_asked) return;
  const ReserveScope reserve;
  Link* link = link_to(peer);
  record.was_asked =
      link && link->send(Lane::data, finalize_frame(FinalizeWord::question), {}) == Sent::yes;
}

void FinalizeWatch::answer(Peer& peer) const {
  if (!peer.link) return;
  const ReserveScope reserve;
  const auto word = gives_up_ ? FinalizeWord::answer_giving_up : FinalizeWord::answer;
  send_control(peer, Topic::finalizing, std::as_bytes(std::span(&word, 1)));
  send_in_order(*peer.link, *new QueuedFrame(finalize_frame(FinalizeWord::answer)));
}

bool FinalizeWatch::on_frame(Link& from, const Frame& frame,
                             std::span<const std::byte> /*payload*/) {
  if (frame.words[0] != static_cast<std::uint64_t>(FinalizeWord::question)) {
    record_of(from.peer).answered_in_order = true;
  } else if (has_begun_) {
    answer(from.peer);
  } else {
    record_of(from.peer).wants_answer = true;
  }
  return true;
}

void FinalizeWatch::on_control(Peer& from, Topic /*topic*/, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const auto word = static_cast<FinalizeWord>(bytes[0]);
  if (word != FinalizeWord::complaint) {
    record_of(from).answered_by_control = true;
    record_of(from).gave_up = word == FinalizeWord::answer_giving_up;
  } else if (!complaint()) {
    std::snprintf(complaint_, sizeof complaint_, "rank %u waits for it in %.*s", from.name.rank,
                  static_cast<int>(bytes.size() - 1),
                  reinterpret_cast<const char*>(bytes.data() + 1));
    note_activity();
  }
}

bool FinalizeWatch::has_answered(const Peer& peer) const {
  const auto found = records_.find(&peer);
  return found != records_.end() && found->second.answered_in_order &&
         found->second.answered_by_control;
}

bool FinalizeWatch::has_given_up(const Peer& peer) const {
  return has_answered(peer) && records_.at(&peer).gave_up;
}

bool NeedCheck::is_due() {
  const Nanoseconds now = monotonic_now();
  if (now < due_at_) return false;
  return std::exchange(due_at_, now + need_check_interval) != 0;
}

void NeedCheck::check(Peer* peer) {
  Peer* const found_before = std::exchange(found_finalizing_, nullptr);
  if (!peer || peer == &self() || !peer->alive()) return;
  if (!is_finalizing(*peer)) return engine().finalizing.ask(*peer);
  // Twice in a row, since it may yet serve a request that it has freed.
  found_finalizing_ = peer;
  if (found_before == peer) complain_to(*peer);
}

bool polled_check_is_due() { return engine().finalizing.of_polls.is_due(); }

void check_polled_peer(Peer* peer) {
  if (!peer || peer == &self() || !peer->alive()) return;
  if (!is_finalizing(*peer)) return engine().finalizing.ask(*peer);
  // Not at first sight: its library may still answer, as in an agreement.
  if (engine().finalizing.has_given_up(*peer)) engine().finalizing.of_polls.check(peer);
}

bool is_finalizing(const Peer& peer) { return engine().finalizing.has_answered(peer); }

Peer* unless_threads_intervene(Peer* peer) {
  const FinalizeWatch& watch = engine().finalizing;
  if (!peer || !watch.has_concurrent_waits || !is_finalizing(*peer)) return peer;
  return watch.has_given_up(*peer) || !program_has_several_threads() ? peer : nullptr;
}

Peer* needed_sender(const Communicator& comm, int rank) {
  if (rank >= 0) return &comm.partners().peer(rank);
  Peer* needed = nullptr;
  for (Peer* peer : comm.partners().members()) {
    if (peer == &self() || !peer->alive()) continue;
    if (engine().finalizing.has_given_up(*peer)) return peer;
    if (!needed || is_finalizing(*needed)) needed = peer;
  }
  return unless_threads_intervene(needed);
}

}  // namespace bulkhead

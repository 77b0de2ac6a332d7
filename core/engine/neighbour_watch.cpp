#include "core/engine/neighbour_watch.hpp"

#include <algorithm>
#include <csignal>

#include "core/base/thread_state.hpp"
#include "core/engine/board.hpp"
#include "core/launch/report.hpp"

namespace bulkhead {
namespace {

bool has_ended(const BoardSeat& seat) {
  return seat.vanished.load() || seat.presence.load() == Presence::left || seat.has_died();
}

int successor(int steps) { return (board.own_index() + steps) % board.size(); }

}  // namespace

NeighbourWatch::NeighbourWatch(Nanoseconds failure_timeout)
    : failure_timeout_(failure_timeout), pulses_(board.size()) {}

FutexWatch NeighbourWatch::announce_ends() const {
  for (int steps = 1; steps < board.size(); ++steps) {
    const BoardSeat& seat = board.seat(successor(steps));
    if (seat.presence.load() == Presence::absent) break;
    const std::uint32_t seen = seat.liveness_word().load();
    if (!has_ended(seat)) return {&seat.liveness_word(), seen};
    board.announce_end(successor(steps));
  }
  return {};
}

void NeighbourWatch::beat(Nanoseconds elapsed, Nanoseconds period) {
  auto& own = board.own_seat().heartbeat;
  own.store(own.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);

  // A silent process watches nobody, so its successor is ours too.
  for (int steps = 1; steps < board.size(); ++steps) {
    const BoardSeat& seat = board.seat(successor(steps));
    if (seat.presence.load() == Presence::absent) return;
    if (has_ended(seat)) {
      board.announce_end(successor(steps));
      continue;
    }
    Pulse& pulse = pulses_[successor(steps)];
    const std::uint32_t beats = seat.heartbeat.load(std::memory_order_relaxed);
    if (std::exchange(pulse.last, beats) != beats) {
      pulse.silent_for = 0;
      return;
    }
    pulse.silent_for += std::min(elapsed, 2 * period);
    if (pulse.silent_for > 3 * period) examine(successor(steps), pulse);
  }
}

void NeighbourWatch::examine(int index, Pulse& pulse) const {
  BoardSeat& seat = board.seat(index);
  const char state = thread_state(seat.pid, seat.service_tid);
  // Where the kernel keeps no robust list, as under some emulators, this is the only sign.
  if (state == state_gone) {
    seat.vanished.store(true);
    return board.announce_end(index);
  }
  // It waits for a core, or sits in a debugger.
  if (state == 'R' || state == 't') pulse.silent_for = 0;
  if (failure_timeout_ == 0 || pulse.silent_for < failure_timeout_) return;
  if (!seat.silenced.exchange(true)) {
    const ProcessName name = board.member(index).name;
    report_silent(name.job, name.rank);
  }
  kill(seat.pid, SIGKILL);
}

}  // namespace bulkhead

#include "tests/simulation/engine/rest.hpp"

#include <algorithm>

#include "core/engine/progress.hpp"
#include "core/p2p/point_to_point.hpp"
#include "ft/ulfm.hpp"
#include "tests/simulation/engine/network.hpp"
#include "tests/simulation/engine/runtime.hpp"

namespace bulkhead::sim {
namespace {

// Each ordered pair's credit is with the sender, or owed by the receiver.
void check_credit(const Process& sender, const Process& receiver, Count window) {
  const PeerTraffic* out = sender.engine->peers.all[receiver.rank]->traffic;
  const PeerTraffic* in = receiver.engine->peers.all[sender.rank]->traffic;
  if (!out || !in || out->credit + in->credit_owed == window) return;
  violation("leak: of credit from rank %d to rank %d", sender.rank, receiver.rank);
}

void check_engine(const Process& owner) {
  const auto expect_none = [&](bool is_none, const char* what) {
    if (!is_none) violation("leak: rank %d keeps %s", owner.rank, what);
  };
  PointToPoint& messages = *owner.engine->part<PointToPoint>();
  expect_none(owner.everyone->transfers.empty() && messages.exposed_sends == 0, "a transfer");
  expect_none(messages.matcher.unexpected_count() == 0, "an unexpected message");
  expect_none(owner.engine->part<ft::Ulfm>()->is_idle(), "a freed communicator's protocols");
  for (const Communicator& comm : owner.engine->communicators) {
    expect_none(&comm == owner.everyone.get(), "a freed communicator");
  }
  for (const Process& receiver : job().processes) {
    if (!has(job().dead, receiver.rank)) check_credit(owner, receiver, PeerTraffic().credit);
  }
}

bool all_are_idle() {
  return job().network->is_at_rest() &&
         std::ranges::all_of(job().processes, [](const Process& each) {
           return has(job().dead, each.rank) ||
                  (each.is_idle && !each.engine->transports.has_backlog() &&
                   each.engine->control.is_idle());
         });
}

}  // namespace

void check_at_rest() {
  this_thread.call = "the check at rest";
  for (;; process().sleep(long_sleep)) {
    process().is_idle = false;
    progress_as_service();
    process().is_idle = true;
    if (job().was_at_rest) return;
    // A rank with no memory may never take what comes for it.
    if (job().network->has_stall()) break;
    if (!all_are_idle()) continue;
    count(Event::checked_at_rest);
    for (const Process& each : job().processes) {
      if (!has(job().dead, each.rank)) check_engine(each);
    }
    break;
  }
  job().was_at_rest = true;
  for (Process& each : job().processes) each.wake(job().now);
}

}  // namespace bulkhead::sim

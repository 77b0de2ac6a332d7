// The wait and test families.
#include "collectives/plan.hpp"
#include "core/engine/engine.hpp"
#include "core/engine/wait.hpp"
#include "core/inject/call_sampling.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/entry/recovery_hooks.hpp"
#include "mpi/p2p/failures.hpp"

namespace bulkhead {
namespace {

// MPI_Request_get_status and its kin only peek.
enum class Use : bool { peek, consume };

bool is_active(const Request* request) {
  return request && request->phase() != Request::Phase::inactive;
}

// It has completed, or a wait for it must return MPIX_ERR_PROC_FAILED_PENDING.
bool is_ready(Request& request) {
  return !request.in_flight() || (!known_deaths().empty() && !request.interruption().ok());
}

bool has_failed(Request* request) {
  if (!is_active(request)) return false;
  return request->in_flight() ? is_ready(*request) : request->completion.error != MPI_SUCCESS;
}

Awaited awaited_by(const Request& request) {
  const bool on_comm = request.scope && request.scope->kind() == ObjectKind::communicator;
  return {request.awaited(), on_comm ? static_cast<Communicator*>(request.scope.get()) : nullptr,
          request.awaited_tag()};
}

// Another thread may cancel any request but a collective one.
Peer* needed_by(const Request& request) {
  const bool is_collective = dynamic_cast<const Plan*>(&request) != nullptr;
  return is_collective ? request.needed() : unless_threads_intervene(request.needed());
}

// A wait for any request can never end only if each needs a process that is finalizing. This gives
// the first needed process that is not known to be, or else the last.
Peer* needed_by_any(Handles<Request> requests) {
  Peer* needed = nullptr;
  for (Count index = 0; index < requests.size(); ++index) {
    if (!requests[index] || !requests[index]->in_flight()) continue;
    needed = needed_by(*requests[index]);
    if (!needed || !is_finalizing(*needed)) break;
  }
  return needed;
}

// Collects ready requests, and remembers the first error with the object that it belongs to.
class Collector {
 public:
  explicit Collector(Use use) : use_(use) {}

  [[gnu::always_inline]] int take(Held<Request> request, StatusOut status) {
    Status outcome = request->in_flight() ? request->interruption() : request->query();
    const bool ends = use_ == Use::consume && !request->in_flight();
    if (ends) {
      count_as_work();
      const Status concluded = request->conclude();
      if (outcome.ok()) outcome = concluded;
    }
    status.set(request->completion);
    if (!outcome.ok() && first_failure_.ok()) [[unlikely]] {
      first_failure_ = outcome;
      scope_ = request->scope;
    }
    if (ends && request->persistent) {
      request->make_inactive();
    } else if (ends) {
      request.free();
    }
    return outcome.code;
  }

  // For the calls with an array of statuses, whose error fields are set only if some request
  // failed. `statuses[0..position)` are those taken so far.
  void take_into(Held<Request> request, StatusOut statuses, Count position) {
    const bool failed_before = failed();
    const int code = take(request, statuses[position]);
    if (!failed()) return;
    for (Count earlier = 0; earlier < position && !failed_before; ++earlier) {
      statuses[earlier].set_error(MPI_SUCCESS);
    }
    statuses[position].set_error(code);
  }

  bool failed() const { return !first_failure_.ok(); }
  Status raise() const { return raise_on(scope_.get(), first_failure_); }
  Status raise_for_array(StatusOut statuses) const {
    if (!failed()) return {};
    // Without statuses, a program that uses the recovery kit could not tell that a repair will
    // help.
    const int code = first_failure_.code;
    if (statuses.ignored() && (code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED) &&
        recovery_hooks && recovery_hooks->repairs(scope_.get())) {
      return raise();
    }
    return raise_in_status(scope_.get(), first_failure_);
  }

 private:
  Use use_;
  Status first_failure_;
  Ref<ErrorScope> scope_;
};

void set_empty(StatusOut status) {
  status.set({});
  status.set_error(MPI_SUCCESS);
}

// Spares a wait from walking a long array when nothing can have changed.
class ChangeDetector {
 public:
  explicit ChangeDetector(const std::uint64_t& counter) : counter_(counter) {}
  bool happened() {
    const std::uint64_t now = counter_ + known_deaths().size();
    return std::exchange(seen_, now) != now;
  }

 private:
  const std::uint64_t& counter_;
  std::uint64_t seen_ = UINT64_MAX;
};

template <class Predicate>
Count find_request(Handles<Request> requests, Predicate predicate) {
  for (Count index = 0; index < requests.size(); ++index) {
    if (predicate(requests[index])) return index;
  }
  return -1;
}

// Prefers a completed request: one with MPIX_ERR_PROC_FAILED_PENDING would be found every time.
Count find_ready(Handles<Request> requests) {
  const Count completed = find_request(
      requests, [](Request* request) { return is_active(request) && !request->in_flight(); });
  return completed >= 0 || known_deaths().empty() ? completed : find_request(requests, has_failed);
}

void await_any(Handles<Request> requests) {
  const Count first = find_request(requests, is_active);
  if (first < 0) return;
  Awaited awaited = awaited_by(*requests[first]);
  if (requests.size() > 1) awaited.peer = nullptr;
  ChangeDetector completion(engine().counters.requests_completed);
  wait_until([&] { return completion.happened() && find_ready(requests) >= 0; }, awaited,
             [&] { return needed_by_any(requests); });
}

bool ended_plainly(const Request* request) {
  return request && request->ends_plainly && !request->in_flight() &&
         request->completion.error == MPI_SUCCESS;
}

// Gives how many requests at the front it has already collected, while it waited for the rest.
Count await_all_or_trouble(Handles<Request> requests, StatusOut statuses, Count collected) {
  ChangeDetector failure(engine().counters.requests_failed);
  bool trouble = false;
  for (Count index = collected; index < requests.size() && !trouble; ++index) {
    const Held<Request> request = requests.held(index);
    if (request && request->in_flight()) {
      wait_until(
          [&] {
            if (!request->in_flight()) return true;
            return trouble = failure.happened() && find_request(requests, has_failed) >= 0;
          },
          awaited_by(*request), [&] { return needed_by(*request); });
    }
    if (collected < index || !ended_plainly(request.get())) continue;
    statuses[collected++].set(request->completion);
    request.free();
  }
  return collected;
}

Status take_one(Use use, Held<Request> request, bool& flag, StatusOut status) {
  flag = !request || !request->in_flight();
  if (!is_active(request.get())) {
    set_empty(status);
    return {};
  }
  if (!is_ready(*request)) return {};
  Collector collector(use);
  collector.take(request, status);
  return collector.raise();
}

Status take_any(Use use, Handles<Request> requests, int& index, bool& flag, StatusOut status) {
  const Count ready = find_ready(requests);
  index = ready < 0 ? MPI_UNDEFINED : static_cast<int>(ready);
  if (ready >= 0) return take_one(use, requests.held(ready), flag, status);
  flag = find_request(requests, is_active) < 0;
  if (flag) set_empty(status);
  return {};
}

Status take_all(Use use, Handles<Request> requests, bool& flag, StatusOut statuses,
                Count collected = 0) {
  flag =
      find_request(requests, [](Request* request) { return request && request->in_flight(); }) < 0;
  if (!flag && find_request(requests, has_failed) < 0) return {};
  Collector collector(use);
  for (Count index = 0; index < collected && !flag; ++index) statuses[index].set_error(MPI_SUCCESS);
  for (Count index = collected; index < requests.size(); ++index) {
    const Held<Request> request = requests.held(index);
    if (!is_active(request.get())) {
      set_empty(statuses[index]);
    } else if (flag) {
      collector.take_into(request, statuses, index);
    } else {
      statuses[index].set_error(is_ready(*request) ? collector.take(request, statuses[index])
                                                   : MPI_ERR_PENDING);
    }
  }
  return collector.raise_for_array(statuses);
}

Status take_some(Use use, Handles<Request> requests, int& count, std::span<int> indices,
                 StatusOut statuses) {
  Collector collector(use);
  count = find_request(requests, is_active) < 0 ? MPI_UNDEFINED : 0;
  for (Count index = 0; index < requests.size(); ++index) {
    const Held<Request> request = requests.held(index);
    if (!is_active(request.get()) || !is_ready(*request)) continue;
    collector.take_into(request, statuses, count);
    indices[count++] = static_cast<int>(index);
  }
  return collector.raise_for_array(statuses);
}

// A send that a link holds back has not left until someone completes it.
void advance(const Request* request) {
  if (!request || !request->in_flight()) return flush_held_frames();
  check_polled([&] { return request->needed(); });
  progress_once();
}

void advance(Handles<Request> requests) {
  check_polled([&] { return needed_by_any(requests); });
  progress_once();
}

}  // namespace

namespace api {

Status wait(Held<Request> request, StatusOut status) {
  flush_held_frames();
  poll_if_any_has_died();
  if (request && request->in_flight()) {
    wait_until([&] { return is_ready(*request); }, awaited_by(*request),
               [&] { return needed_by(*request); });
  }
  if (ended_plainly(request.get())) {
    status.set(request->completion);
    request.free();
    return {};
  }
  bool flag = false;
  return take_one(Use::consume, request, flag, status);
}

Status test(Held<Request> request, bool& flag, StatusOut status) {
  advance(request.get());
  return take_one(Use::consume, request, flag, status);
}

Status request_get_status(Request* request, bool& flag, StatusOut status) {
  advance(request);
  return take_one(Use::peek, {nullptr, request}, flag, status);
}

Status waitall(int /*count*/, Handles<Request> requests, StatusOut statuses) {
  flush_held_frames();
  poll_if_any_has_died();
  Count collected = 0;
  // Another thread's cancellation can put a completed send back in flight.
  for (bool done = false; !done;) {
    collected = await_all_or_trouble(requests, statuses, collected);
    if (collected == requests.size()) break;
    BULKHEAD_TRY(take_all(Use::consume, requests, done, statuses, collected));
  }
  return {};
}

Status testall(int /*count*/, Handles<Request> requests, bool& flag, StatusOut statuses) {
  advance(requests);
  return take_all(Use::consume, requests, flag, statuses);
}

Status request_get_status_all(int /*count*/, Handles<Request> requests, bool& flag,
                              StatusOut statuses) {
  advance(requests);
  return take_all(Use::peek, requests, flag, statuses);
}

Status waitany(int /*count*/, Handles<Request> requests, int& index, StatusOut status) {
  flush_held_frames();
  poll_if_any_has_died();
  await_any(requests);
  bool flag = false;
  return take_any(Use::consume, requests, index, flag, status);
}

Status testany(int /*count*/, Handles<Request> requests, int& index, bool& flag, StatusOut status) {
  advance(requests);
  return take_any(Use::consume, requests, index, flag, status);
}

Status request_get_status_any(int /*count*/, Handles<Request> requests, int& index, bool& flag,
                              StatusOut status) {
  advance(requests);
  return take_any(Use::peek, requests, index, flag, status);
}

Status waitsome(int /*incount*/, Handles<Request> requests, int& outcount, std::span<int> indices,
                StatusOut statuses) {
  progress();
  await_any(requests);
  return take_some(Use::consume, requests, outcount, indices, statuses);
}

Status testsome(int /*incount*/, Handles<Request> requests, int& outcount, std::span<int> indices,
                StatusOut statuses) {
  advance(requests);
  return take_some(Use::consume, requests, outcount, indices, statuses);
}

Status request_get_status_some(int /*incount*/, Handles<Request> requests, int& outcount,
                               std::span<int> indices, StatusOut statuses) {
  advance(requests);
  return take_some(Use::peek, requests, outcount, indices, statuses);
}

}  // namespace api
}  // namespace bulkhead

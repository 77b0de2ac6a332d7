#include "recovery/derived.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "core/engine/wait.hpp"
#include "ft/votes.hpp"
#include "mpi/io/file.hpp"
#include "mpi/p2p/matched_message.hpp"
#include "mpi/window/window.hpp"
#include "recovery/globals.hpp"

namespace bulkhead::api {
Status comm_free(Held<Communicator> comm);
Status win_free(Held<Window> win);
Status file_close(Held<File> fh);
}  // namespace bulkhead::api

namespace bulkhead::kit {
namespace {

constexpr Lineage from_before_repair = Lineage{1} << 31;

// Oldest first.
std::vector<Ref<Communicator>> communicators_of(Lineage lineage) {
  const ReserveScope reserve;
  std::vector<Ref<Communicator>> found;
  for (Communicator& comm : engine().communicators) {
    if (comm.lineage == lineage) found.push_back(retain(comm));
  }
  return found;
}

// A revoke does not end an agreement, which has no buffer but its flag.
bool has_transfers_in_flight(Lineage lineage) {
  bool found = false;
  handles.for_each<Request>([&](Request& request) {
    found = found || (request.in_flight() && lineage_of(request.scope.get()) == lineage &&
                      !dynamic_cast<ft::Vote*>(&request));
  });
  return found;
}

void withdraw_handle(Object& object) {
  const Ref<Object> keep = retain(object);
  if (object.handle() != 0) globals.freed_handles.add(object.handle());
  while (object.handle() != 0) handles.withdraw(object);
}

// On a revoked communicator none of these calls waits for another rank. The handle goes even if
// the call fails, as it does with the revoke or in a callback.
template <class T>
void free_by(Status (*call)(Held<T>), T& object) {
  if (object.handle() == 0) return;  // A callback has freed it.
  const Ref<T> keep = retain(object);
  globals.freed_handles.add(object.handle());
  const void* handle = nullptr;
  try {
    const ReserveScope reserve;
    static_cast<void>(call({&handle, &object}));
  } catch (const std::bad_alloc&) {
    // Its destructor does the rest.
  }
  static_cast<void>(entry::redirect(nullptr, {}, MPI_SUCCESS));
  withdraw_handle(object);
}

void free_old_requests(Lineage lineage) {
  handles.for_each<Request>([&](Request& request) {
    if (lineage_of(request.scope.get()) != (lineage | from_before_repair)) return;
    static_cast<void>(request.abandon());
    withdraw_handle(request);
  });
}

}  // namespace

Lineage lineage_of(const ErrorScope* scope) {
  const Communicator* comm = dynamic_cast<const Communicator*>(scope);
  if (const auto* window = dynamic_cast<const Window*>(scope)) comm = &window->comm();
  if (const auto* file = dynamic_cast<const File*>(scope)) comm = file->comm.get();
  return comm ? comm->lineage : Communicator::no_lineage;
}

void revoke_derived(Lineage lineage) {
  for (const Ref<Communicator>& comm : communicators_of(lineage)) comm->revoke();
}

void stop_derived(Lineage lineage) {
  revoke_derived(lineage);
  // A user's reduction runs inside progress, where nothing can be awaited.
  if (engine().waits.in_progress) return;
  handles.for_each<Window>([&](Window& window) {
    if (lineage_of(&window) != lineage) return;
    const ReserveScope reserve;
    const Ref<Window> keep = retain(window);
    window.region.exports.withdraw_all();
    window.region.keys.withdraw();
  });
  wait_until([&] { return !has_transfers_in_flight(lineage); });
}

void free_derived(Communicator& root, OldRequests requests) {
  const Lineage lineage = root.lineage;
  free_old_requests(lineage);
  handles.for_each<File>([&](File& file) {
    if (lineage_of(&file) == lineage) free_by(api::file_close, file);
  });
  handles.for_each<Window>([&](Window& window) {
    if (lineage_of(&window) == lineage) free_by(api::win_free, window);
  });
  handles.for_each<MatchedMessage>([&](MatchedMessage& message) {
    if (lineage_of(message.comm.get()) == lineage) withdraw_handle(message);
  });
  // Parents first: a library may keep its duplicate in an attribute, and use it in the callback.
  for (const Ref<Communicator>& comm : communicators_of(lineage)) {
    if (comm.get() != &root) free_by(api::comm_free, *comm);
  }
  for (const Ref<Communicator>& comm : communicators_of(lineage)) {
    comm->lineage |= from_before_repair;
  }
  if (requests == OldRequests::go_now) free_old_requests(lineage);
}

bool FreedHandles::contains(std::intptr_t handle) const {
  return handle != 0 && std::ranges::find(handles_, handle) != handles_.end();
}

}  // namespace bulkhead::kit

#include "shmem/setup.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "collectives/collectives.hpp"
#include "collectives/derive.hpp"
#include "core/base/pages.hpp"
#include "core/base/resource_limits.hpp"
#include "core/config/settings.hpp"
#include "core/engine/engine.hpp"
#include "core/engine/wait.hpp"
#include "core/staging/driver_search.hpp"
#include "runtime/abort.hpp"
#include "runtime/runtime.hpp"
#include "shmem/environment.hpp"
#include "shmem/errors.hpp"
#include "shmem/flush.hpp"

namespace bulkhead::shmem {

namespace {

struct Description {
  remote::Region::Description region;
  Count heap_offset;
  Count heap_bytes;
};

// Collective: ends the job if any PE has failed. Only the first such PE prints its cause.
Status stop_together(Call call, Communicator& comm, Status own) {
  Count reporter = own.ok() ? comm.size() : comm.rank();
  char cause[300];
  std::snprintf(cause, sizeof cause, "%s", take_cause(own.code));
  BULKHEAD_TRY(allreduce(comm, &reporter, 1, MPI_MIN));
  if (reporter == comm.size()) return {};
  if (reporter == comm.rank()) reject(call, "%s", cause);
  const Peer& peer = comm.group().peer(static_cast<int>(reporter));
  wait_until([&] { return !peer.alive(); });
  obey_abort(1, true);
}

Status check_heap_fits(const Instance& instance, const Environment& environment) {
  if (!environment.heap_setting) return {};
  const Count available = available_memory();
  if (environment.heap_bytes <= available / instance.pes_on_machine) return {};
  return fail(MPI_ERR_NO_MEM,
              "%s=%.60s asks for %ld MiB for each of %d PEs on %s, but %ld MiB is free in all. "
              "Ask for less, or raise the job's memory limit",
              environment.heap_setting, std::getenv(environment.heap_setting),
              environment.heap_bytes >> 20, instance.pes_on_machine, host_name(self().node),
              available >> 20);
}

Status open_own_memory(Instance& instance, const Environment& environment) {
  remote::Region& region = instance.region;
  const auto page = static_cast<Count>(page_bytes());
  const Count heap_offset = instance.statics.find(page);
  const Count heap_bytes = std::max((environment.heap_bytes + page - 1) / page * page, page);
  BULKHEAD_TRY(region.prepare(heap_offset + heap_bytes));
  BULKHEAD_TRY(region.segments.back(0, page));
  region.exposed.expect_contention();
  instance.header = new (region.segments.own_memory()) SymmetricHeader{};
  region.origin.keep_order();
  BULKHEAD_TRY(instance.heap.open(region, heap_offset, heap_bytes));
  if (environment.heap_setting) {
    BULKHEAD_TRY(instance.heap.prepare(heap_bytes));
    instance.heap_checked = heap_bytes;
  }
  region.exposed.add(heap_offset, heap_bytes, instance.heap.base());
  for (const StaticData::Range& range : instance.statics.writable()) {
    region.exposed.add(range.offset, range.bytes, range.address);
    region.keys.allow(range.offset, {range.address, static_cast<std::size_t>(range.bytes)});
  }
  // The engine lock keeps the service thread from running meanwhile.
  return instance.pes_on_machine > 1 && settings().allows_shm
             ? instance.statics.share(region.segments)
             : Status{};
}

Status exchange_descriptions(Call call, Instance& instance, Communicator& world) {
  remote::Region& region = instance.region;
  std::vector<Description> all(instance.size);
  const Description own{region.description(), instance.heap.offset(), instance.heap.bytes()};
  BULKHEAD_TRY(allgather(world, &own, all.data(), sizeof own));
  Status alike;
  for (int pe = 0; pe < instance.size; ++pe) {
    if (all[pe].heap_offset != own.heap_offset || all[pe].heap_bytes != own.heap_bytes) {
      alike = fail(MPI_ERR_ARG, "PE %d has another executable or another heap size", pe);
      break;
    }
    region.join(pe, all[pe].region);
    instance.mapped[pe] =
        pe == instance.me ? region.segments.own_memory() : region.members[pe].memory;
  }
  return stop_together(call, world, alike);
}

Status add_predefined_teams(Instance& instance, Ref<Communicator> world) {
  std::vector<Peer*> neighbours;
  for (Peer* peer : world->group().members()) {
    const bool shares = peer->local_rank >= 0 && settings().allows_shm;
    if (shares || peer == &self()) neighbours.push_back(peer);
  }
  auto shared = derive_communicator(*world, Group::of(std::move(neighbours)).get());
  if (!shared) return shared.status();
  // In the order of their handles.
  instance.teams.contexts[default_context] = &instance.teams.add(make<Team>(), std::move(world));
  instance.teams.add(make<Team>(), std::move(*shared));
  return {};
}

void describe_memory(const Instance& instance) {
  int mapped = 0;
  for (int pe = 0; pe < instance.size; ++pe) mapped += instance.mapped[pe].load() != nullptr;
  Count static_bytes = 0;
  for (const StaticData::Range& range : instance.statics.writable()) static_bytes += range.bytes;
  std::fprintf(stderr,
               "bulkhead: PE %d of %d on %s (pid %d): heap of %ld bytes at %p, %ld bytes of static "
               "data, %d PEs within reach of loads and stores\n",
               instance.me, instance.size, host_name(self().node), getpid(), instance.heap.bytes(),
               static_cast<void*>(instance.heap.base()), static_bytes, mapped);
}

Status start_up(Call call, int thread_level) {
  BULKHEAD_TRY(acquire_runtime(thread_level == SHMEM_THREAD_MULTIPLE));
  if (job_spares() > 0) return fail(MPI_ERR_OTHER, "OpenSHMEM cannot run in a job with spares");
  if (thread_level == SHMEM_THREAD_MULTIPLE) fix_gpu_marker();
  Ref<Communicator> world = Communicator::create(retain(job_group()), nullptr,
                                                 well_known_range(WellKnownContext::shmem_world));
  auto everyone = duplicate_communicator(*world);
  if (!everyone) return everyone.status();
  auto instance = std::make_unique<Instance>(std::move(*everyone), thread_level);

  auto environment = read_environment();
  BULKHEAD_TRY(stop_together(
      call, *world, environment ? check_heap_fits(*instance, *environment) : environment.status()));
  BULKHEAD_TRY(open_own_memory(*instance, *environment));
  BULKHEAD_TRY(exchange_descriptions(call, *instance, *world));
  BULKHEAD_TRY(add_predefined_teams(*instance, std::move(world)));
  BULKHEAD_TRY(instance->everyone().check_intact());
  instance->observe();
  // No PE returns before all are this far, so one PE's later death cannot fail another's start-up.
  BULKHEAD_TRY(agree_on_success(instance->everyone(), {}));
  instance->failures.start_grace_period();
  if (instance->me == 0) print_requested_information(*environment);
  if (environment->debug) describe_memory(*instance);
  process.running = instance.release();
  return {};
}

// No handler can make up for what fails here.
void shut_down(Call call) {
  const EngineLock lock;
  this_thread.call = call.name;
  process.running->failures.on_finalizing();
  if (const Status completed = process.running->accesses.complete_despite_deaths();
      !completed.ok()) {
    reject(call, "an earlier put or atomic could not be completed: %s", take_cause(completed.code));
  }
  int flag = 1;
  if (!process.running->coordinator.agree_among_living(flag).ok()) {
    reject(call,
           "PE %d is finalizing, and another waits for it to agree or shrink after a failure. Call "
           "shmemx_team_agree before finalizing",
           process.running->me);
  }
  delete std::exchange(process.running, nullptr);
  release_runtime();
}

void note_exit(int status, void* /*unused*/) {
  if (!process.running || getpid() != process.initializer) return;
  process.exits_well = status == 0;
  if (process.exits_well) return;
  // The others may be waiting for this PE, so it must not wait for them.
  const EngineLock lock;
  if (process.running->teams.any_has_handler()) return;
  flush_all_streams();
  abort_job(status, "PE %d exited with status %d before shmem_finalize", process.running->me,
            status);
}

// Runs after the program's own exit handlers and destructors, which may still use OpenSHMEM.
[[gnu::destructor]] void finalize_at_exit() {
  if (process.running && process.exits_well && getpid() == process.initializer &&
      this_thread.depth == 0) {
    shut_down({"exit", nullptr});
  }
}

}  // namespace

void initialize(Call call, int thread_level) {
  note_call(call);
  if (thread_level < SHMEM_THREAD_SINGLE || thread_level > SHMEM_THREAD_MULTIPLE) {
    reject(call, "%d is not a thread level", thread_level);
  }
  const Status status = attempt(call, [&] {
    if (process.running) return Status{};
    if (process.initializer != 0) reject(call, "OpenSHMEM cannot start again after shmem_finalize");
    process.initializer = getpid();
    BULKHEAD_TRY(start_up(call, thread_level));
    return on_exit(note_exit, nullptr) == 0 ? Status{}
                                            : fail(MPI_ERR_NO_MEM, "memory is exhausted");
  });
  if (!status.ok()) reject(call, "%s", take_cause(status.code));
}

void finalize(Call call) {
  note_call(call);
  if (process.running && getpid() == process.initializer) shut_down(call);
}

void global_exit(Call call, int status) {
  note_call(call);
  flush_all_streams();
  if (!process.running) abort_job(status, "shmem_global_exit was called with status %d", status);
  if (getpid() == process.initializer) {
    const EngineLock lock;
    process.running->coordinator.have_others_flush();
  }
  abort_job(status, "PE %d called shmem_global_exit with status %d", process.running->me, status);
}

}  // namespace bulkhead::shmem

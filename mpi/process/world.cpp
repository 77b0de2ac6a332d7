// The world model: MPI_Init to MPI_Finalize.
#include "mpi/process/world.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>

#include "core/base/memory.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/entry/recovery_hooks.hpp"
#include "mpi/environment/attributes.hpp"
#include "mpi/environment/clients.hpp"
#include "mpi/environment/machine.hpp"
#include "mpi/process/globals.hpp"
#include "mpi/process/spawn.hpp"
#include "runtime/abort.hpp"
#include "runtime/runtime.hpp"

namespace bulkhead {
namespace {

// The handle owns the communicator until `retire_predefined`.
void install_predefined(Ref<Communicator> comm, MPI_Comm handle) {
  static_cast<void>(comm->set_handler(ErrorHandler::initial()));
  handles.predefine(*comm.release(), static_cast<int>(handle_value(handle)));
}

void retire_predefined(MPI_Comm handle) {
  const auto comm = Ref<Communicator>::adopt(find_object<Communicator>(handle));
  handles.undefine(*comm);
}

void make_world(int thread_level) {
  const ReserveScope reserve;  // The other ranks count on this one now.
  Info& environment = *find_object<Info>(MPI_INFO_ENV);
  describe_start(environment);
  environment.set("maxprocs", std::to_string(job_group().size() - job_spares()));
  environment.set("thread_level", thread_level_name(thread_level));
  auto world = Communicator::create(retain(job_group()), nullptr,
                                    well_known_range(WellKnownContext::mpi_world));
  auto alone = Communicator::create(retain(self_group()), nullptr,
                                    well_known_range(WellKnownContext::mpi_self));
  world->lineage = Communicator::world_lineage;
  install_predefined(std::move(world), MPI_COMM_WORLD);
  install_predefined(std::move(alone), MPI_COMM_SELF);
}

Status check_world_is_open() {
  const WorldPhase phase = process_globals.world_phase;
  if (phase == WorldPhase::initialized || phase == WorldPhase::finalizing) return {};
  return entry::not_initialized();
}

}  // namespace

namespace api {
Status finalize();
}

Communicator* find_world() { return find_object<Communicator>(MPI_COMM_WORLD); }

void replace_world(Ref<Communicator> successor) {
  static_cast<void>(successor->set_handler(find_world()->handler()));
  retire_predefined(MPI_COMM_WORLD);
  handles.predefine(*successor.release(), static_cast<int>(handle_value(MPI_COMM_WORLD)));
}

Status exit_unneeded() {
  BULKHEAD_TRY(api::finalize());
  _exit(0);
}

namespace api {

Status init_thread(int* /*argc*/, char*** /*argv*/, int required, int& provided) {
  if (process_globals.world_phase == WorldPhase::finalized) {
    return fail(MPI_ERR_OTHER, "MPI_Finalize has been called; only sessions can start again");
  }
  if (process_globals.world_phase != WorldPhase::fresh)
    return fail(MPI_ERR_OTHER, "MPI is already initialized");
  if (!thread_level_name(required)) {
    return fail(MPI_ERR_ARG, "required is %d, which is no MPI_THREAD_ level", required);
  }
  BULKHEAD_TRY(open_client(required));
  make_world(required);
  provided = process_globals.thread_level = required;
  process_globals.main_thread = pthread_self();
  process_globals.world_phase = WorldPhase::initialized;
  if (job_spares() > 0) {
    Result<bool> is_needed = recovery_hooks->hold_spares_back(job_spares());
    return !is_needed || *is_needed ? is_needed.status() : exit_unneeded();
  }
  // A fatal error here would end the parents too, who have had an error of their own and may go on.
  return connect_to_parents(*find_world()) ? Status{} : exit_unneeded();
}

Status init(int* argc, char*** argv) {
  int provided = 0;
  return init_thread(argc, argv, MPI_THREAD_SINGLE, provided);
}

Status finalize() {
  BULKHEAD_TRY(check_world_is_open());
  if (process_globals.world_phase == WorldPhase::finalizing) {
    return fail(MPI_ERR_OTHER, "MPI_Finalize is already in progress");
  }
  if (recovery_hooks) BULKHEAD_TRY(recovery_hooks->before_finalize());
  process_globals.world_phase = WorldPhase::finalizing;
  for (MPI_Comm handle : {MPI_COMM_SELF, MPI_COMM_WORLD}) {
    const Status deleted = delete_attributes(*find_object<Communicator>(handle));
    if (deleted.ok()) continue;
    process_globals.world_phase = WorldPhase::initialized;
    return deleted;
  }
  retire_predefined(MPI_COMM_SELF);
  retire_predefined(MPI_COMM_WORLD);
  close_client();
  entry::globals.world_finalized = true;
  process_globals.world_phase = WorldPhase::finalized;
  return {};
}

Status initialized(bool& flag) {
  flag = process_globals.world_phase != WorldPhase::fresh;
  return {};
}

Status finalized(bool& flag) {
  flag = process_globals.world_phase == WorldPhase::finalized;
  return {};
}

Status query_thread(int& provided) {
  BULKHEAD_TRY(check_world_is_open());
  provided = process_globals.thread_level;
  return {};
}

Status is_thread_main(bool& flag) {
  BULKHEAD_TRY(check_world_is_open());
  flag = pthread_equal(pthread_self(), process_globals.main_thread) != 0;
  return {};
}

// With no valid communicator, as before MPI_Init, it ends the whole job.
Status abort(Communicator* comm, int errorcode) {
  char message[64];
  std::snprintf(message, sizeof message, "MPI_Abort was called with code %d", errorcode);
  if (!comm) abort_job(errorcode, "%s", message);
  entry::abort_reach(comm->reach(), errorcode, message);
}

}  // namespace api
}  // namespace bulkhead

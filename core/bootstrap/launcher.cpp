#include "core/bootstrap/launcher.hpp"

#include <cstdlib>

#include "core/bootstrap/pmi2_client.hpp"
#include "core/bootstrap/pmix_client.hpp"
#include "core/config/rank_variables.hpp"

namespace bulkhead {
namespace {

// Where both are named, mpiexec or prterun has been started by srun.
bool offers_only_pmi2() { return !pmix::server_named() && pmi2::server_named(); }

}  // namespace

LaunchProtocol launch_protocol() {
  if (pmix::server_named()) return LaunchProtocol::pmix;
  // A bare srun's only task does better as a job of one, which needs no libpmi2 and can spawn.
  const char* size = std::getenv("PMI_SIZE");
  const bool is_alone = size && std::string_view(size) == "1" && !std::getenv(size_variable);
  return pmi2::server_named() && !is_alone ? LaunchProtocol::pmi2 : LaunchProtocol::none;
}

bool launcher_is_slurm() { return pmix::server_is_slurm() || offers_only_pmi2(); }

const char* job_name_variable() { return offers_only_pmi2() ? "PMI_JOBID" : "PMIX_NAMESPACE"; }

const char* rank_variable() { return offers_only_pmi2() ? "PMI_RANK" : "PMIX_RANK"; }

bool start_has_timed_out() { return pmix::fence_has_timed_out() || pmi2::fence_has_timed_out(); }

void ask_launcher_to_abort(int status, const char* message, void (*leave)()) {
  if (launch_protocol() == LaunchProtocol::pmi2) {
    pmi2::abort(leave);
  } else {
    pmix::abort(status, message);
  }
}

}  // namespace bulkhead

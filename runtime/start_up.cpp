#include "runtime/start_up.hpp"

#include <unistd.h>

#include <cstdlib>

#include "core/bootstrap/job.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/config/rank_variables.hpp"
#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/config/words.hpp"
#include "core/inject/inject_plan.hpp"
#include "core/node/topology.hpp"
#include "core/report/journal.hpp"
#include "core/report/report.hpp"
#include "core/report/report_format.hpp"
#include "core/report/trace.hpp"
#include "runtime/abort.hpp"

namespace bulkhead {
namespace {

std::int64_t number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return parse_integer(text ? text : "").value_or(0);
}

// One message for the job: the other ranks leave rank 0 the time to give it.
[[noreturn]] void refuse_to_start(std::int64_t rank, const char* complaint) {
  if (rank != 0 && !has_mpiexec()) sleep(3);
  abort_job(1, "%s", complaint);
}

// Each task would otherwise run as a job of one, and seem to work.
void refuse_launcher_without_server() {
  const auto refuse = [](const char* variable_with_rank, const char* complaint) {
    if (number_in_environment(variable_with_rank) != 0) _exit(1);
    abort_job(1, "%s", complaint);
  };
  if (number_in_environment("SLURM_STEP_NUM_TASKS") > 1) {
    refuse("SLURM_PROCID",
           "srun started several tasks without PMIx or PMI-2, so they cannot find each other. "
           "Use srun --mpi=pmix --no-kill (or --mpi=pmi2), or mpiexec.");
  }
  // Our own mpiexec sets PMI_SIZE too, for wrapper scripts, but offers no PMI server.
  const bool is_from_mpiexec = std::getenv(size_variable) && !std::getenv("PMI_FD");
  if (number_in_environment("PMI_SIZE") > 1 && !is_from_mpiexec) {
    refuse("PMI_RANK",
           "another MPI's launcher started several processes without PMIx, so they cannot find "
           "each other. Use Bulkhead's mpiexec.");
  }
}

void adopt_settings() {
  if (job().rank == 0 && !has_mpiexec() && !job().spawned) warn_of_unknown_settings();
  if (!load_settings().ok()) refuse_to_start(job().rank, take_cause(MPI_ERR_ARG));
  tune_for_machine(tuning, TopologySummary::from_launcher().level3_bytes);
  tracing = {settings().traced_topics, job().rank};
  apply_core_limit(settings().core_limit);
}

}  // namespace

Status begin_wire_up() {
  if (job().id == 0 && launch_protocol() == LaunchProtocol::none) refuse_launcher_without_server();
  BULKHEAD_TRY(connect_to_launcher());
  adopt_settings();
  report_starting();
  BULKHEAD_TRY(locate_ranks());  // Only now does mpiexec know that this rank waits for the others.
  if (!open_rank_journal().ok()) refuse_to_start(job().rank, take_cause(MPI_ERR_ARG));
  if (!own_injection_plan()) refuse_to_start(job().rank, take_cause(MPI_ERR_ARG));
  BULKHEAD_TRACE(startup, "job %08x has size %d on %zu nodes; here: %s", job().id, job().size,
                 job().hosts.size(), TopologySummary::from_launcher().text().c_str());
  return {};
}

void report_failed_wire_up() {
  if (start_has_timed_out()) send_report({.kind = ReportKind::start_timed_out});
}

void end_wire_up() {
  BULKHEAD_TRACE(startup, "all ranks have started");
  report_ready();
  disconnect_from_launcher();
}

}  // namespace bulkhead

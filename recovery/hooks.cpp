// The kit's side of mpi/entry/recovery_hooks.hpp.
#include "mpi/entry/recovery_hooks.hpp"
#include "mpi/process/world.hpp"
#include "recovery/globals.hpp"
#include "recovery/run.hpp"
#include "runtime/abort.hpp"

namespace bulkhead::kit {
namespace {

class Hooks final : public RecoveryHooks {
  Result<bool> hold_spares_back(int spares) override { return Kit::hold_spares_back(spares); }

  Status before_finalize() override {
    if (globals.run) BULKHEAD_TRY(globals.run->before_finalize());
    find_world()->drop_attachment(Kit::slot);
    return {};
  }

  Communicator* communicator_of_run() const override {
    return globals.run ? find_world() : nullptr;
  }

  bool repairs(const ErrorScope* scope) const override {
    const Lineage lineage = lineage_of(scope);
    if (lineage != Communicator::world_lineage) return lineage > stand_in_lineage;
    const Kit* kit = find_world() ? find_world()->attachment<Kit>() : nullptr;
    return kit && kit->has_begun();
  }

  bool has_freed(std::intptr_t handle) const override {
    return globals.freed_handles.contains(handle);
  }

  std::optional<entry::HandlerCall> intercept(const char* call, const ErrorScope* scope,
                                              int code) override {
    if (is_failure(code) && lineage_of(scope) == stand_in_lineage) {
      abort_job(MPI_ERR_OTHER,
                "this spare has replaced a dead rank, and has called %s before MPIX_Recovery_run "
                "or _begin. The other ranks are past that point, so move all communication behind "
                "it",
                call);
    }
    return globals.run ? globals.run->intercept(call, scope, code) : std::nullopt;
  }
};

[[gnu::constructor]] void register_hooks() {
  static Hooks hooks;
  recovery_hooks = &hooks;
}

}  // namespace
}  // namespace bulkhead::kit

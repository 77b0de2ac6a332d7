#include "recovery/run.hpp"

#include <algorithm>
#include <string_view>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "mpi/p2p/globals.hpp"
#include "recovery/globals.hpp"
#include "runtime/abort.hpp"

namespace bulkhead::kit {
namespace {

// More than a destructor makes, so a `catch (...)` that is still there is taken for a real one.
constexpr int calls_of_a_destructor = 16;
// A function that goes on failing beyond both may be waiting for a result that will never come.
constexpr int most_failed_calls = 1000;
constexpr Nanoseconds longest_failing = 30 * second;
// With no death and no commit in between.
constexpr int most_fruitless_repairs = 10;

// Destructors make these, and they give the program no data.
bool only_frees(std::string_view call) {
  return call.ends_with("_free") || call == "MPI_File_close" || call == "MPI_Comm_disconnect";
}

}  // namespace

Run::Run(Kit& kit) : kit_(&kit) { globals.run = this; }

// After an error or an exception of the program's own, the others must not wait for this rank.
Run::~Run() {
  globals.run = nullptr;
  if (!kit_) return;
  kit_->interrupt();
  kit_->comm().drop_attachment(Kit::slot);
}

Status Run::until_done(MPIX_Recovery_function* function, void* state) {
  for (;;) {
    const std::optional<int> result = attempt(function, state);
    if (result.value_or(0) != 0 && (!kit_ || !has_failed())) {
      return fail(MPI_ERR_OTHER, "the program's function returned %d", result.value_or(0));
    }
    if (!kit_) return {};
    if (!has_failed()) {
      BULKHEAD_TRY(kit_->store().check_restored());
      const Status ended = kit_->end();
      if (ended.ok()) kit_ = nullptr;
      if (!is_failure(ended.code)) return ended;
    }
    BULKHEAD_TRY(repair());
  }
}

std::optional<int> Run::attempt(MPIX_Recovery_function* function, void* state) {
  const char* const call = this_thread.call;
  const bool had_send_buffer = static_cast<bool>(p2p_globals.process_buffer);
  is_in_function_ = true;
  std::optional<int> result;
  {
    const Unlocked unlocked;
    result = escape_.call(function, state);
  }
  is_in_function_ = false;
  this_thread.call = call;
  // The function will attach its buffer again.
  if (kit_ && has_failed() && !had_send_buffer) p2p_globals.process_buffer = nullptr;
  return result;
}

bool Run::has_failed() const {
  return is_interrupted_ || kit_->comm().revoked() || kit_->comm().failed_count() > 0;
}

Status Run::repair() {
  is_interrupted_ = true;
  kit_->store().state().clear();
  Ref<Communicator> successor;
  const Status repaired = kit_->repair(OldRequests::go_now, successor);
  if (!successor) return repaired;
  is_interrupted_ = false;
  failed_calls_ = 0;

  const std::pair now{known_deaths().size(), kit_->store().version()};
  fruitless_repairs_ = std::exchange(deaths_and_version_, now) == now ? fruitless_repairs_ + 1 : 0;
  if (fruitless_repairs_ < most_fruitless_repairs) return {};
  return fail(MPI_ERR_OTHER,
              "a communicator was revoked %d times in a row with no death, so no repair will help",
              fruitless_repairs_);
}

// After a failure any error counts, since it may follow from a result that never came.
std::optional<entry::HandlerCall> Run::intercept(const char* call, const ErrorScope* scope,
                                                 int code) {
  if (!kit_) return {};
  const bool concerns_world =
      is_failure(code) &&
      (kit_->comm().revoked() || lineage_of(scope) == Communicator::world_lineage);
  if (!concerns_world && !is_interrupted_ && kit_->comm().failed_count() == 0) return {};
  entry::HandlerCall outcome{{ErrorHandler::Action::returns}, 0, code, code};
  if (!is_in_function_) return outcome;
  const ReserveScope reserve;
  if (!std::exchange(is_interrupted_, true)) interrupted_at_ = monotonic_now();
  kit_->interrupt();
  count_failed_call(call);
  const auto doubtful = failed_calls_ > calls_of_a_destructor ? Escape::ClangCatchAll::passes
                                                              : Escape::ClangCatchAll::blocks;
  if (!only_frees(call) && !engine().waits.in_progress && escape_.is_possible(doubtful)) {
    outcome.handler = {ErrorHandler::Action::callback, nullptr, [](void (*)(), int, int given) {
                         globals.run->escape_.leave();
                         return given;
                       }};
  }
  return outcome;
}

void Run::count_failed_call(const char* call) {
  failed_calls_ = std::min(failed_calls_ + 1, most_failed_calls);
  if (failed_calls_ < most_failed_calls || monotonic_now() - interrupted_at_ < longest_failing) {
    return;
  }
  abort_job(MPIX_ERR_REVOKED,
            "MPIX_Recovery_run has been unable to leave its function for 30 s, and %s keeps "
            "failing. A loop in an OpenMP region, another thread or a noexcept function must end "
            "once MPIX_Comm_is_revoked says so, and catch (...) must throw again",
            call);
}

Status Run::before_finalize() {
  if (!kit_) return {};
  if (has_failed()) return kit_->comm().explain(MPIX_ERR_REVOKED);
  kit_ = nullptr;
  return {};
}

}  // namespace bulkhead::kit

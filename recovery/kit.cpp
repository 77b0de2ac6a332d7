#include "recovery/kit.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/report/journal.hpp"
#include "mpi/environment/attributes.hpp"
#include "mpi/process/spawn.hpp"
#include "mpi/process/world.hpp"
#include "recovery/globals.hpp"
#include "recovery/signals.hpp"

namespace bulkhead::kit {
namespace {

// A replacement runs the program from its start, while the others are far ahead. Until it reaches
// the kit, it may learn its rank but must not communicate.
Ref<Communicator> stand_in_for(Communicator& world) {
  Ref<Communicator> comm =
      Communicator::create(retain(world.group()), nullptr, ContextRange::mint());
  comm->aborted_with = world.aborted_with;
  comm->lineage = stand_in_lineage;
  comm->revoke_silently();
  return comm;
}

Status check_spares(const Communicator& all, int spares, bool job_has_spares) {
  if (all.is_inter()) return fail(MPI_ERR_COMM, "the communicator is an intercommunicator");
  if (spares > 0 && job_has_spares) {
    return fail(MPI_ERR_ARG,
                "spares must be 0, since mpiexec --spares or BULKHEAD_SPARES has set "
                "them aside");
  }
  if (spares < all.size() || is_spawned_replacement()) return {};
  return fail(MPI_ERR_ARG, "%d spares would leave none of the %d ranks to work", spares,
              all.size());
}

}  // namespace

Result<bool> Kit::hold_spares_back(int spares) {
  const Ref<Communicator> all = retain(find_world());
  if (spares >= all->size()) {
    return fail(MPI_ERR_ARG, "BULKHEAD_SPARES is %d, which leaves none of the %d ranks to work",
                spares, all->size());
  }
  if (all->rank() >= all->size() - spares) outlive_checkpoint_signals();
  std::unique_ptr<Kit> kit;
  {
    const ReserveScope reserve;
    kit = std::make_unique<Kit>();
  }
  BULKHEAD_TRY(kit->membership_.hold_back(*all, spares));
  if (!kit->membership_.is_active()) return false;
  const ReserveScope reserve;
  Ref<Communicator> world = kit->make_communicator();
  if (kit->membership_.is_replacement()) {
    kit->real_world_ = world;
    world = stand_in_for(*world);
  }
  Kit& made = *kit;
  made.settle(std::move(kit), *world);
  return true;
}

Result<Kit*> Kit::begin(Communicator& all, int spares, Scope scope, const Info& info) {
  Kit* const present = all.predefined() ? all.attachment<Kit>() : nullptr;
  if (globals.run || (present && present->has_begun())) {
    return fail(MPI_ERR_OTHER, "the recovery kit is in use on MPI_COMM_WORLD already");
  }
  BULKHEAD_TRY(check_spares(all, spares, present != nullptr));
  std::unique_ptr<Kit> kit;
  Options options;
  {
    // Leaving here for lack of memory would keep the others waiting.
    const ReserveScope reserve;
    Result<Options> parsed = Options::parse(info, scope == Scope::world);
    if (!parsed) return parsed.status();
    options = std::move(*parsed);
    if (!present) kit = std::make_unique<Kit>();
  }
  if (present) {
    BULKHEAD_TRY(present->begin_with_spares_of_job(std::move(options)));
    return present;
  }
  kit->options_ = std::move(options);
  BULKHEAD_TRY(kit->open(all, spares, scope));
  if (!kit->membership_.is_active()) return nullptr;

  Kit& made = *kit;
  const bool is_world = made.membership_.is_world;
  if (is_world &&
      std::ranges::equal(all.group().members(), made.membership_.inner().group().members())) {
    made.settle(std::move(kit), all);
    return &made;
  }
  if (is_world) {
    static_cast<void>(made.clear_away(*find_world(), OldRequests::go_next_time));
  } else {
    made.lineage_ = ++globals.last_lineage;
  }
  const Ref<Communicator> comm = made.make_communicator();
  BULKHEAD_INVARIANT(comm->set_handler(all.handler()).ok());
  if (!is_world) handles.publish(*comm);
  made.settle(std::move(kit), *comm);
  return &made;
}

Status Kit::open(Communicator& all, int spares, Scope scope) {
  store_.emplace(membership_, options_);
  if (const Ref<Communicator> parents_comm = take_recovery_parents()) {
    return membership_.join(*parents_comm, options_);
  }
  membership_.is_world = scope == Scope::world;
  BULKHEAD_TRY(store_->open(all));
  return membership_.assemble(all, spares, options_);
}

// A replacement learns at its first restore what the others have agreed on here.
Status Kit::begin_with_spares_of_job(Options options) {
  options_ = std::move(options);
  store_.emplace(membership_, options_);
  const Status opened = real_world_ ? Status{} : store_->open(*comm_);
  if (!opened.ok()) store_.reset();
  BULKHEAD_TRY(opened);
  membership_.follow(options_);
  if (!real_world_) return {};
  static_cast<void>(delete_attributes(*comm_));
  const Ref<Communicator> world = std::exchange(real_world_, nullptr);
  settle(comm_->detach<Kit>(), *world);
  return {};
}

Result<Kit*> Kit::of(Communicator& comm) {
  Kit* found = comm.attachment<Kit>();
  if (found && found->has_begun()) return found;
  if (&comm == find_world()) {
    return fail(MPI_ERR_COMM,
                "the recovery kit takes MPI_COMM_WORLD only inside "
                "MPIX_Recovery_run, or after MPIX_Recovery_begin_world");
  }
  return fail(MPI_ERR_COMM, "the communicator is not from MPIX_Recovery_begin or _repair");
}

Ref<Communicator> Kit::make_communicator() {
  Ref<Communicator> comm = membership_.make_communicator();
  comm->lineage = lineage_;
  return comm;
}

void Kit::settle(std::unique_ptr<Kit> self, Communicator& comm) {
  comm.attach(std::move(self));
  comm_ = &comm;
  if (!is_observing()) observe();
  if (membership_.is_world && &comm != find_world()) replace_world(retain(comm));
}

// Either revoke alone may be harmless: the program's own, or that of a rank that has finished.
bool Kit::is_being_repaired() const { return comm_->revoked() && membership_.inner().revoked(); }

// The rank that repairs may have freed its end of a duplicate on which this one waits.
void Kit::on_revoke(Communicator& comm) {
  if ((&comm == comm_ || &comm == &membership_.inner()) && is_being_repaired()) schedule(*this);
}

void Kit::run() {
  if (is_being_repaired()) revoke_derived(lineage_);
}

void Kit::interrupt() {
  comm_->revoke();
  membership_.inner().revoke();
  stop_derived(lineage_);
}

Status Kit::clear_away(Communicator& old, OldRequests requests) {
  stop_derived(lineage_);
  const Status deleted = delete_attributes(old);
  // After a repair that failed, it has another lineage, and nothing is left to free.
  if (old.lineage == lineage_) free_derived(old, requests);
  return deleted;
}

// Freeing comes first, so that no rank still closes or removes a file when another opens it again.
Status Kit::repair(OldRequests requests, Ref<Communicator>& successor) {
  PhaseTimer timer;
  interrupt();
  const Status deleted = clear_away(*comm_, requests);
  const Status repaired = membership_.repair();
  timer.record("repair");
  if (repaired.code == MPIX_ERR_NO_SPARES) {
    store_->save_before_giving_up();
    return membership_.lack_of_spares();  // Again, since the save may have noted other causes.
  }
  BULKHEAD_TRY(repaired);
  successor = make_communicator();
  BULKHEAD_INVARIANT(successor->set_handler(comm_->handler()).ok());
  settle(comm_->detach<Kit>(), *successor);
  return deleted;
}

Status Kit::end() {
  BULKHEAD_TRY(membership_.end([&] { return store_->confirm_end(); }));
  if (membership_.is_finished()) store_->finish();
  if (!membership_.is_world) BULKHEAD_TRY(delete_attributes(*comm_));
  comm_->drop_attachment(slot);  // Not later, inside progress: it may wait.
  return {};
}

}  // namespace bulkhead::kit

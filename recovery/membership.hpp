// Which process has which rank, and the spares that wait to take over.
#pragma once

#include <new>
#include <optional>
#include <vector>

#include "core/engine/communicator.hpp"
#include "core/engine/component.hpp"
#include "ft/votes.hpp"
#include "recovery/options.hpp"

namespace bulkhead::kit {

// A rank as it was first numbered. A replacement takes it over; a shrink leaves it empty.
using FirstRank = int;

// Call it before the program gets the error, so that mpiexec blames a death for the failing status.
// MPI_SUCCESS takes that back, for a program that has gone on after all.
void report_recovery(int code);

// The pool is the active ranks and the spares. Spares take part in every agreement and shrink of
// the pool, so all work out the same assignment of ranks.
//
// Each call that the active ranks make together ends in one agreement of theirs. A rank that starts
// a repair joins that agreement with a refusal, wherever the others are.
class Membership final : public Component {
 public:
  // Collective over `all`. Returns on a spare once it is active or will never be.
  Status assemble(Communicator& all, int spares, const Options& options);
  // The same for the spares of the whole job, before any options are known.
  Status hold_back(Communicator& all, int spares);
  // The active ranks then tell it the options, and it tells the spares in the next agreement.
  void follow(const Options& options);
  // The same as `assemble`, for a spawned process.
  Status join(Communicator& parents_comm, const Options& options);
  ~Membership() override { on_finalize(); }

  bool is_active() const { return inner_ && !ended_; }
  bool shrinks() const { return shrinks_; }
  bool is_finished() const { return finished_; }
  bool is_replacement() const { return is_replacement_; }
  FirstRank first_size() const { return static_cast<FirstRank>(processes_.size()); }
  FirstRank own_first_rank() const { return first_rank_of(inner_->rank()); }
  FirstRank first_rank_of(int rank) const { return first_ranks_[rank]; }
  // MPI_UNDEFINED for a first rank that no process has.
  int rank_of(FirstRank first_rank) const { return current_ranks_[first_rank]; }
  // For the kit's own traffic. Each repair makes a new one.
  Communicator& inner() const { return *inner_; }
  // For the program: once after each assignment of ranks.
  Ref<Communicator> make_communicator();

  // Runs `work`, and succeeds at all survivors or none. `flags` is combined by AND, but for bit 0.
  template <class Work>
  Status together(Work work, int& flags) {
    if (broken_) return inner_->explain(MPIX_ERR_REVOKED);
    Status own;
    try {
      own = work();
    } catch (const std::bad_alloc&) {
      own = fail(MPI_ERR_NO_MEM, "there is not enough memory for the checkpoint");
    }
    return conclude(own, flags);
  }
  template <class Work>
  Status together(Work work) {
    int flags = ~0;
    return together(work, flags);
  }

  // For an error that all members get, and whose class alone says little: one prints its cause.
  Status announce(Status status) const;

  Status repair();
  Status lack_of_spares() const;
  // After a repair that lacked spares: runs `work`, which is made of calls of `together`, at the
  // active survivors, and again without any that die meanwhile.
  template <class Work>
  void among_survivors(Work work) {
    while (leave_out_the_dead() && !work().ok()) continue;
    broken_ = true;
  }
  // `confirm` is the work of the last call that the active ranks make together.
  template <class Confirm>
  Status end(Confirm confirm) {
    if (ended_) return {};
    BULKHEAD_TRY(together(confirm));
    agree_on_end();
    return {};
  }

  bool is_world = false;  // The program's communicator is MPI_COMM_WORLD.

 private:
  // The program has freed the communicator, or is finalizing, without `end`.
  void on_finalize() override;

  Status conclude(Status own, int& flags);
  Status enrol(Communicator& all, int spares);
  int agree_on_intent(int own);
  Status regroup();
  Status wait_as_spare(Status filled);
  void agree_on_end();
  void excuse_deaths() const;
  bool leave_out_the_dead();
  void note_vacancies();
  void journal_replacement(FirstRank first_rank) const;
  int shortfall() const;
  void spawn_spares();
  std::vector<Count> write_rank_table() const;
  void read_rank_table(const std::vector<Count>& rank_table, const Group& parents);
  Status fill_vacancies();

  Ref<Communicator> pool_;
  Ref<Communicator> inner_;
  std::vector<Peer*> processes_;  // By first rank. Null where there is none.
  std::vector<Peer*> spares_;     // In the pool's order.
  std::vector<bool> vacant_;      // By first rank: empty, but not given up.
  // By first rank, for the report: who died with it last. A spawned process does not know at first.
  std::vector<std::optional<ProcessName>> predecessors_;
  int spawns_left_ = 0;
  std::vector<FirstRank> first_ranks_;
  std::vector<int> current_ranks_;
  bool knows_options_ = false;
  bool shrinks_ = false;
  bool ignores_late_deaths_ = false;
  bool is_replacement_ = false;
  bool broken_ = false;  // All active ranks know that a repair must come next.
  bool ended_ = true;
  bool finished_ = false;  // It ended through `end`, and not by a failure.
};

}  // namespace bulkhead::kit

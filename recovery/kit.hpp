// One use of the kit, from `begin` to `end`. It hangs on the program's communicator, and moves to
// the new one at each repair.
#pragma once

#include <optional>

#include "core/engine/tasks.hpp"
#include "recovery/derived.hpp"
#include "recovery/store.hpp"

namespace bulkhead::kit {

class Kit final : public Attachment, public Component, public Task {
 public:
  static constexpr CommunicatorSlot slot = CommunicatorSlot::recovery;

  // In MPI_Init: puts a kit that has not begun on MPI_COMM_WORLD. False on a spare that is never
  // needed.
  static Result<bool> hold_spares_back(int spares);

  enum class Scope : std::uint8_t { new_communicator, world };
  // Collective. The result is null on a spare that is never needed. A new communicator has been
  // published once, for the caller to withdraw.
  static Result<Kit*> begin(Communicator& all, int spares, Scope scope, const Info& info);
  static Result<Kit*> of(Communicator& comm);

  ~Kit() override { stop_observing(); }

  Communicator& comm() const { return *comm_; }
  const Membership& membership() const { return membership_; }
  Store& store() { return *store_; }
  bool has_begun() const { return store_.has_value(); }

  // Local: makes every member's communication fail, so that all come to `repair`.
  void interrupt();
  // If there is a `successor`, the kit has moved to it. An error is then that of a callback.
  Status repair(OldRequests requests, Ref<Communicator>& successor);
  // Destroys the kit if it succeeds.
  Status end();

 private:
  void on_revoke(Communicator& /*comm*/) override;
  void run() override;
  bool is_being_repaired() const;

  Status open(Communicator& all, int spares, Scope scope);
  Status begin_with_spares_of_job(Options options);
  Ref<Communicator> make_communicator();
  void settle(std::unique_ptr<Kit> self, Communicator& comm);
  Status clear_away(Communicator& old, OldRequests requests);

  Options options_;
  Membership membership_;
  std::optional<Store> store_;
  Communicator* comm_ = nullptr;
  Lineage lineage_ = Communicator::world_lineage;
  Ref<Communicator> real_world_;  // On a replacement, while MPI_COMM_WORLD is a stand-in.
};

}  // namespace bulkhead::kit

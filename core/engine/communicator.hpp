#pragma once

#include <array>
#include <memory>

#include "core/base/list.hpp"
#include "core/engine/component.hpp"
#include "core/engine/context.hpp"
#include "core/engine/error_scope.hpp"
#include "core/engine/failures.hpp"
#include "core/engine/group.hpp"

namespace bulkhead {

class Transfer;
struct InFlightRole;
struct UnexpectedQueue;

// An attachment type names its place with `static constexpr CommunicatorSlot slot`.
enum class CommunicatorSlot : std::uint8_t {
  recovery,
  collectives,
  attributes,
  name,
  hints,
  topology,
  send_buffer,
  count,
};

struct CommunicatorName : Attachment {
  static constexpr CommunicatorSlot slot = CommunicatorSlot::name;
  char text[MPI_MAX_OBJECT_NAME];
};

// The values of the info keys mpi_error_range and mpi_error_uniform.
enum class ErrorRange : std::uint8_t { operation, group, global };
enum class ErrorUniformity : std::uint8_t { local, create, collective };

class Communicator : public ErrorScope, public Listed<Communicator> {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::communicator;

  // Local. `remote` is null for an intracommunicator. May throw.
  static Ref<Communicator> create(Ref<Group> local, Ref<Group> remote, ContextRange range);
  ~Communicator() override;
  // Gives one that is not in use yet, and was made on a private range, its real ids. May throw.
  void renumber(ContextRange range);

  Group& group() const { return *local_; }
  Group* remote_group() const { return remote_.get(); }
  // The group that point-to-point ranks refer to.
  Group& partners() const { return *partners_; }
  bool is_inter() const { return static_cast<bool>(remote_); }
  int rank() const { return rank_; }
  int size() const { return local_->size(); }
  const char* name() const;
  Context context() const { return context_; }

  bool revoked() const { return revoked_; }
  // Ends all pending and later communication here, and tells the components, which spread it.
  void revoke();
  // For one that no other process has, although its group says so.
  void revoke_silently() { revoked_ = true; }

  // In either group.
  bool has_member(const Peer& peer) const;
  // Members of both groups that are known to be dead, and that list in order of discovery (may
  // throw).
  int failed_count() const { return failed_count_; }
  std::vector<Peer*> failed() const;
  // The length of the prefix of `failed` that the user has acknowledged. It never falls.
  int acknowledged() const { return acknowledged_; }
  void acknowledge(int count);
  // A possible sender whose death is not acknowledged, or null.
  Peer* unacknowledged_partner() const {
    return failed_count_ == acknowledged_ ? nullptr : find_unacknowledged_partner();
  }

  // REVOKED, or FAILED if any member is dead: what a collective or a constructor starts with.
  Status check_intact() const {
    return !revoked_ && failed_count_ == 0 ? Status{} : explain(MPIX_ERR_PROC_FAILED);
  }
  // Turns a class that an operation here ended with into the status for the user, with its
  // cause. Call it when the error is handed to the program. `culprit` may be null.
  Status explain(int code, Peer* culprit = nullptr) const;

  // For a rank that lacks the resources to finish a collective: revokes, unless it is alone.
  void abandon_collective();

  template <class T>
  T* attachment() const {
    return static_cast<T*>(attachments_[static_cast<int>(T::slot)].get());
  }
  template <class T>
  T& attach(std::unique_ptr<T> attachment) {
    attachments_[static_cast<int>(T::slot)] = std::move(attachment);
    return *this->attachment<T>();
  }
  template <class T>
  std::unique_ptr<T> detach() {
    return std::unique_ptr<T>(static_cast<T*>(attachments_[static_cast<int>(T::slot)].release()));
  }

  void drop_attachment(CommunicatorSlot slot) { attachments_[static_cast<int>(slot)].reset(); }

  // If set, an abort ends these processes: the members, and the spares that stand behind them.
  Ref<Group> aborted_with;
  Reach reach() const override {
    return {aborted_with ? aborted_with.get() : local_.get(), remote_.get()};
  }

  // Constructors pass it on, so that the recovery kit finds what was made from its communicator.
  static constexpr std::uint32_t no_lineage = 0, world_lineage = 1;
  std::uint32_t lineage = no_lineage;

  // For the failure handler.
  void note_death(const Peer& peer) { failed_count_ += has_member(peer); }

  // core/p2p keeps these two.
  UnexpectedQueue* unexpected = nullptr;
  BorrowedList<Transfer, InFlightRole> transfers;
  Observers dependants;
  ContextRange spare_contexts;  // Constructors cut from this, and may refill it.
  ErrorRange error_range = ErrorRange::operation;
  ErrorUniformity error_uniformity = ErrorUniformity::local;

 private:
  Communicator(Ref<Group> local, Ref<Group> remote, ContextRange range);
  Peer* find_unacknowledged_partner() const;

  Ref<Group> local_;
  Ref<Group> remote_;
  Group* partners_;
  Context context_;
  int rank_;
  int failed_count_ = 0;
  int acknowledged_ = 0;
  bool revoked_ = false;
  std::array<std::unique_ptr<Attachment>, static_cast<int>(CommunicatorSlot::count)> attachments_;
};

// In order of creation. Null stands for the place before the first and after the last.
Communicator* communicator_after(Communicator* comm);

// `visit` may make or end any communicators.
template <class Visit>
void for_each_communicator(Visit visit) {
  for (auto comm = retain(communicator_after(nullptr)); comm;) {
    visit(*comm);
    comm = retain(communicator_after(comm.get()));
  }
}

}  // namespace bulkhead

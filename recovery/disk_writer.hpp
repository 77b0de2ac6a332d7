// A thread that writes checkpoints while the program computes.
//
// Each rank writes its pieces, and then votes in an agreement, which the service thread carries on.
// If all have succeeded, the leader publishes the checkpoint.
//
// A save may also be held ready for the launcher's signal, as before a requeue: the next commit may
// be too far off.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>

#include "core/engine/component.hpp"
#include "ft/votes.hpp"

namespace bulkhead::kit {

// Call all of it with the engine lock.
class DiskWriter final : public Component {
 public:
  // Its functions run on the thread. What they use must stay until `wait` or `withdraw` returns.
  struct Save {
    Count version = 0;
    bool is_shared = true;  // It is what the launcher's signal asks for.
    std::function<bool()> write;
    // The leader's: is told whether all have written, and gives whether the checkpoint counts.
    std::function<bool(bool)> conclude;
  };

  DiskWriter() { observe(); }
  ~DiskWriter() override { stop(); }

  // Tells the launcher, if it has named a signal, that this run will answer it.
  void take_requests(std::uint64_t run);
  bool takes_requests() const { return takes_requests_; }

  // Every member of `comm` must make these calls at the same points, after an agreement.
  // After `wait`.
  void start(Communicator& comm, Save save);
  // After `withdraw`.
  void keep_ready(Communicator& comm, Save save);

  // The version that the launcher's signal asks for, and whether it is known to be saved.
  void set_newest(Count version, bool is_leader, bool is_saved);
  // Drops the save that is held ready.
  void withdraw();
  // The same, and returns once the other save has ended. That needs no call of the other members.
  void wait();
  bool is_saving(Count version) const {
    return started_.stage != Stage::empty && started_.save.version == version;
  }
  void stop();

 private:
  // The thread owns a slot in `writing` and `decided`, and the holder of the engine lock in the
  // rest. Either may take one that is `ready`.
  enum class Stage : std::uint8_t { empty, ready, writing, written, voted, decided, ended };

  struct Vote final : AgreeRequest {
    bool is_unanimous() const { return flag() != 0 && decision_.failed.empty(); }
  };

  struct Slot final : RequestListener {
    void on_complete(Request& /*request*/) override;

    std::atomic<Stage> stage{Stage::empty};
    Save save;
    Ref<Vote> vote;
    bool succeeded = false;  // First here, and then everywhere.
  };

  void on_check(Nanoseconds /*now*/) override;

  void fill(Slot& slot, Communicator& comm, Save save, Stage stage);
  bool start_thread();
  void work();
  void advance(Slot& slot);
  void answer_launcher();

  Slot started_;
  Slot held_ready_;
  bool has_thread_ = false;
  pthread_t thread_{};
  std::atomic<bool> stopping_{false};

  bool takes_requests_ = false;
  std::uint64_t run_ = 0;
  std::atomic<Count> newest_{-1};
  std::atomic<Count> saved_{-1};
  std::atomic<bool> is_leader_{false};
  std::uint32_t answered_ = 0;  // The thread's.
};

}  // namespace bulkhead::kit

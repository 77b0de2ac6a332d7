// How the service thread notices that a rank on this machine has died or fallen silent. Each rank
// watches the next living one, so the cost does not grow with their number.
#pragma once

#include <vector>

#include "core/base/spare_descriptor.hpp"
#include "core/node/segment.hpp"

namespace bulkhead {

class LivenessWatch {
 public:
  // May throw.
  explicit LivenessWatch(const NodeSegment& node)
      : node_(node), records_(node.size()), folders_(node.size()) {}

  // A silent rank may only be delayed, which its folder in /proc tells. Where the ranks differ in
  // pid namespace, each passes that folder to all that cannot find it themselves, and waits until
  // they have it: once it has stopped, it cannot. For a program's thread, once all have joined.
  void exchange_thread_folders();

  // Announces any ends among our successors. Gives the word that changes when the next one dies,
  // or a null word when there is nobody to watch.
  FutexWatch announce_ends() const;
  // Sends our heartbeat and checks our successors'. At most two periods are counted as silence, so
  // a job that was suspended as a whole accuses nobody.
  void on_tick(Nanoseconds elapsed, Nanoseconds period);

 private:
  struct Record {
    std::uint32_t last_heartbeat = 0;
    Nanoseconds silent_for = 0;
  };
  int successor(int steps) const { return (node_.own_rank() + steps) % node_.size(); }
  ThreadFolder service_thread_of(int rank) const;
  void examine(int rank, Record& record);

  const NodeSegment& node_;
  std::vector<Record> records_;
  std::vector<Descriptor> folders_;  // Of our successors, from the nearest on.
  std::atomic<int> folder_count_{0};
  SpareDescriptor spare_;
};

}  // namespace bulkhead

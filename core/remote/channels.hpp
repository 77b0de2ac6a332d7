// A region's ways to the targets whose memory it cannot map: for each, active messages, and RDMA
// once that target has sent a key.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/remote/members.hpp"
#include "core/remote/message_channel.hpp"
#include "core/remote/rdma_channel.hpp"

namespace bulkhead::remote {

class Channels {
 public:
  // May throw.
  explicit Channels(Members& members) : members_(members), channels_(members.size()) {}

  // Makes the channel on first use. May throw.
  MessageChannel& open(int rank);
  // Each is null if there is none. There is no RDMA channel without a message channel.
  MessageChannel* messages(int rank) const { return channels_[rank].messages.get(); }
  RdmaChannel* rdma(int rank) const { return channels_[rank].rdma.get(); }

  // To any target. It may be asked without the engine lock.
  bool uses_rdma() const { return uses_rdma_.load(std::memory_order_relaxed); }

  // Carries out an access by message, and waits until its buffers are free. May throw.
  Status perform_by_message(int rank, const Access& access);
  void on_key(int rank, std::span<const std::byte> key);
  // Fails that target's active messages with this error class, now and later.
  void close(int rank, int code);

 private:
  struct Pair {
    std::unique_ptr<MessageChannel> messages;
    std::unique_ptr<RdmaChannel> rdma;
  };

  Members& members_;
  std::vector<Pair> channels_;  // By rank.
  std::atomic<bool> uses_rdma_{false};
};

}  // namespace bulkhead::remote

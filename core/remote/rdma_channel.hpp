// The puts and gets from this process to one target that go by RDMA. They keep no order. They
// cannot be cancelled, so even after a revoke each ends only when the network has done it, or the
// target is gone.
#pragma once

#include "core/engine/memory_port.hpp"
#include "core/engine/request.hpp"
#include "core/remote/access.hpp"

namespace bulkhead::remote {

class RdmaChannel {
 public:
  RdmaChannel(Peer& target, RegionId own_region) : target_(target), own_region_(own_region) {}
  RdmaChannel(const RdmaChannel&) = delete;
  RdmaChannel& operator=(const RdmaChannel&) = delete;
  ~RdmaChannel();

  // Takes what `KeyGrants` has sent. May throw.
  void add_key(std::span<const std::byte> message);
  // Whether it is a contiguous put or get, and some key opens its range.
  bool can_carry(const Access& access) const { return key_for(access) != nullptr; }
  // As `MessageChannel::start`, but false if the access must go by message.
  bool try_start(const Access& access, Request* done);
  // Posts a flush, which finishes once all earlier puts have taken effect.
  void ask_for_confirmation();

  // Accesses and flushes are numbered from 1.
  std::uint64_t started() const { return started_; }
  bool has_finished(std::uint64_t number) {
    return posted_.empty() || posted_.front().number > number;
  }
  bool is_quiet() const { return posted_.empty() && !unconfirmed_; }

 private:
  // Deletes itself when the port gives it back.
  struct Posted final : Listed<Posted>, Loan {
    explicit Posted(const Peer& target) : target(target) {}
    void give_back() override;

    const Peer& target;
    Request* done = nullptr;
    std::uint64_t number = 0;
    std::byte small_source[largest_element] = {};
  };

  struct HeldKey {
    MemoryPort::KeyId id;
    Count offset;
    Count bytes;
  };

  const HeldKey* key_for(const Access& access) const;
  Posted& add_posted();

  Peer& target_;
  const RegionId own_region_;
  std::vector<HeldKey> keys_;
  BorrowedList<Posted> posted_;
  std::uint64_t started_ = 0;
  bool unconfirmed_ = false;
};

}  // namespace bulkhead::remote

// The puts and gets from this process to one target that the network carries out by itself. They
// keep no order. They cannot be called off, so even after a revoke each ends only when the network
// has done it, or the target is gone.
#pragma once

#include "core/engine/memory_port.hpp"
#include "core/engine/request.hpp"
#include "core/remote/access.hpp"

namespace bulkhead::remote {

class KeyedOrigin {
 public:
  // May throw.
  KeyedOrigin(Peer& target, std::uint32_t own_region, std::span<const std::byte> key);
  KeyedOrigin(const KeyedOrigin&) = delete;
  KeyedOrigin& operator=(const KeyedOrigin&) = delete;
  ~KeyedOrigin();

  // As `Origin::start`, but false if the access must go by message.
  bool try_start(const Access& access, Request* done);
  // Starts the wait for the effect of all that was started.
  void ask_for_confirmation();

  // Steps are numbered from 1.
  std::uint64_t started() const { return started_; }
  bool has_finished(std::uint64_t number) {
    return steps_.empty() || steps_.front().number > number;
  }
  bool is_quiet() const { return steps_.empty() && !unconfirmed_; }

 private:
  // Deletes itself when the port gives it back.
  struct Step final : Listed<Step>, Loan {
    explicit Step(const Peer& target) : target(target) {}
    void give_back() override;

    const Peer& target;
    Request* done = nullptr;
    std::uint64_t number = 0;
    std::byte small_source[largest_element] = {};
  };

  Step& add_step();

  Peer& target_;
  const std::uint32_t own_region_;
  const Count reach_;
  BorrowedList<Step> steps_;
  std::uint64_t started_ = 0;
  bool unconfirmed_ = false;
};

}  // namespace bulkhead::remote

#pragma once

#include "collectives/plan.hpp"

namespace bulkhead {

// A plan's receive, which can reduce straight from the transport's buffer.
class Plan::Intake final : public Receive {
 public:
  void expect_copy() { consumes_ = false; }
  void expect_operand(const Reducer& reducer, Side side, const std::byte* own) {
    consumes_ = true;
    reducer_ = &reducer;
    side_ = side;
    own_ = own;
  }
  bool is_short() const { return completion.bytes < data_.bytes; }

 private:
  void store(Count offset, std::span<const std::byte> piece) override {
    if (!consumes_) return Receive::store(offset, piece);
    const std::byte* own = own_ + offset;
    const auto bytes = static_cast<Count>(piece.size());
    if (side_ == Side::left) {
      reducer_->combine(piece.data(), own, data_.base + offset, bytes);
    } else {
      reducer_->combine(own, piece.data(), data_.base + offset, bytes);
    }
  }

  const Reducer* reducer_ = nullptr;
  const std::byte* own_ = nullptr;
  Side side_ = Side::left;
};

}  // namespace bulkhead

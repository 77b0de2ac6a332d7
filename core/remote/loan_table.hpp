// The ranges of its own shareable memory that a region's member lets its neighbours map. It lies in
// the member's segment, and each word has one writer.
//
// A neighbour signs before it first reads a loan, and uses a loan only while it holds its engine
// lock. So once a loan is withdrawn and every signer has answered a notice, nobody touches it.
#pragma once

#include <atomic>

#include "core/base/shared_segment.hpp"

namespace bulkhead::remote {

struct LoanTable {
  static constexpr int capacity = 32;

  struct Loan {
    std::atomic<Count> bytes;  // Stored last. 0: the entry is free.
    Count address;
  };

  static std::size_t bytes_for(int members) { return sizeof(LoanTable) + members; }
  std::atomic<bool>& signature(int rank) {
    return reinterpret_cast<std::atomic<bool>*>(this + 1)[rank];
  }

  SharedSegment::Ticket file;
  std::atomic<int> entries;  // How many have ever been used.
  Loan loans[capacity];
};

}  // namespace bulkhead::remote

// Maps the memory that neighbours have exported.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/remote/members.hpp"
#include "core/remote/shareable.hpp"

namespace bulkhead::remote {

class Imports {
 public:
  // May throw.
  explicit Imports(Members& members) : members_(members), pages_(members.size()) {}

  // Makes a range that a member has exported that member's `memory`, if it can be mapped.
  void map_for_good(int rank, Count address, Count bytes);

  // For a dynamic window, whose offsets are the targets' addresses: each access then has to `find`
  // an exported range that holds it.
  void map_on_demand() { is_on_demand_ = true; }
  // For each member, at set-up: an access must not depend on its target's help.
  void keep_file_of(int rank);
  bool is_on_demand() const { return is_on_demand_; }
  // Where the member's address 0 would be here. It holds until the engine lock is released.
  std::optional<std::byte*> find(int rank, const Access& access);

  void let_go_of(int rank) { pages_[rank].reset(); }

 private:
  SharedSegment open_file_of(int rank) const;
  std::optional<std::byte*> map(int rank, const SharedSegment& file, Count low, Count high);

  Members& members_;
  // By rank, and then by entry of that member's table. Made on first use.
  std::vector<std::unique_ptr<ImportedPages[]>> pages_;
  bool is_on_demand_ = false;
};

// Tells an exporter, as soon as that is so, that this process no longer touches what it has
// withdrawn. It needs no region, which may have been freed here.
void acknowledge_withdrawal(Peer& exporter, Withdrawal withdrawal);

}  // namespace bulkhead::remote

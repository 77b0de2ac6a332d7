// The engine's part for remote memory: it knows this process's regions, and takes each message that
// arrives to its region.
#pragma once

#include <vector>

#include "core/engine/engine.hpp"
#include "core/remote/wire.hpp"

namespace bulkhead::remote {

class Region;

class RemoteMemory final : public Component {
 public:
  static constexpr EnginePart id = EnginePart::remote_memory;
  static constexpr Count staging_bytes = Count{32} << 10;

  RemoteMemory();

  // Ids are not used again, so a late message finds no region.
  RegionId next_id() { return ++last_id_; }
  void add(RegionId region_id, Region& region);  // May throw.
  void remove(RegionId region_id, const Region& region);

  // A neighbour's file of shareable memory. It is open from the first dynamic window with that
  // neighbour until its end.
  SharedSegment& file_of(const Peer& peer) { return files_[peer.local_rank]; }

  // Where a channel puts a scattered request together, for as long as it takes to send it.
  alignas(Run) std::byte staging[staging_bytes];

 private:
  struct Entry {
    RegionId id;
    Region* region;
  };

  bool on_frame(Link& from, const Frame& frame, std::span<const std::byte> payload) override;
  void on_control(Peer& from, Topic topic, std::span<const std::byte> bytes) override;
  void on_death(Peer& peer) override;
  void on_departure(Peer& peer) override { on_death(peer); }
  bool dispatch(Link& from, const Header& header, std::span<const std::byte> payload);
  std::vector<Entry>::iterator position_of(RegionId region_id);
  Region* find(RegionId region_id);

  std::vector<Entry> regions_;  // In order of id.
  RegionId last_id_ = 0;
  std::vector<SharedSegment> files_;  // By local rank.
};

inline RemoteMemory& remote_memory() { return *engine().part<RemoteMemory>(); }

}  // namespace bulkhead::remote

// Memory that the members of a communicator open to one another: what lies behind an MPI window,
// and behind OpenSHMEM's symmetric memory. Where a member's memory can be mapped, an access is a
// load, a store or a CPU atomic. Otherwise it is an active message, or RDMA where the network has
// that. Active messages to one target take effect in order.
//
// A region only puts its parts together. To set one up, each member calls `prepare`, all exchange
// their `description`, each calls `join` for every member, and all agree on the outcome.
#pragma once

#include "core/engine/component.hpp"
#include "core/engine/tasks.hpp"
#include "core/remote/exports.hpp"
#include "core/remote/locks.hpp"
#include "core/remote/origin.hpp"
#include "core/remote/segments.hpp"

namespace bulkhead::remote {

class Region final : private Component, private Task {
 public:
  struct Description {
    RegionId id = 0;
    std::uint32_t holds_memory = 0;  // In its segment, after the tables.
    SharedSegment::Ticket segment;
  };

  // The communicator must be the region's own: revoking it ends all access. May throw.
  explicit Region(Ref<Communicator> comm);
  ~Region() override;

  // Makes room for `bytes` of memory that neighbours can map, at `segments.own_memory()`. The
  // caller still has to back and expose it.
  Status prepare(Count bytes);
  Description description() const;
  // A neighbour whose segment cannot be mapped is reached by message.
  void join(int rank, const Description& description);

  // For when a request cannot be answered for lack of memory: serves no more, and soon revokes.
  void stop_serving();
  bool is_serving() const { return is_serving_ && !members.comm().revoked(); }

  // A dead member's pages count against the job's memory limit until no process maps them. So they
  // are unmapped at its death, unless they are lent. An owner that accesses them without the engine
  // lock sets this, and calls `segments.let_go_of` itself.
  bool is_accessed_without_lock = false;

  Members members;
  Segments segments{members};
  // As a target.
  ExposedMemory exposed;
  KeyGrants keys{members};
  Exports exports{members, exposed, keys};
  // As an origin.
  Imports imports{members};
  Channels channels{members};
  Flushes flushes{members, channels};
  Origin origin{members, exposed, imports, channels, flushes};
  Locks locks{members, channels, flushes};

 private:
  void on_death(Peer& peer) override;
  void on_departure(Peer& peer) override { on_death(peer); }
  void on_revoke(Communicator& comm) override;
  void run() override { members.comm().revoke(); }

  bool holds_memory_ = false;
  bool is_serving_ = true;
};

}  // namespace bulkhead::remote

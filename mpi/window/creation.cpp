// Making and freeing windows.
#include <algorithm>

#include "collectives/collectives.hpp"
#include "collectives/derive.hpp"
#include "core/base/memory.hpp"
#include "core/base/pages.hpp"
#include "core/base/resource_limits.hpp"
#include "core/config/tuning.hpp"
#include "core/engine/wait.hpp"
#include "core/remote/shareable.hpp"
#include "ft/constructors.hpp"
#include "ft/votes.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/window/active_target.hpp"
#include "mpi/window/passive_target.hpp"
#include "mpi/window/properties.hpp"

namespace bulkhead {
namespace {

constexpr Count largest_window = Count{1} << 46;

// Waits for all living members, or for a revoke. The agreement then goes on unobserved.
Status agree_unless_revoked(Communicator& comm) {
  Ref<OutcomeRequest> request;
  {
    const ReserveScope reserve;
    request = make<OutcomeRequest>();
  }
  request->open(comm, AgreementSeries::library);
  request->contribute(MPI_SUCCESS);
  wait_until([&] { return !request->in_flight() || comm.revoked(); }, {.comm = &comm},
             [&] { return request->needed(); });
  return request->in_flight() ? comm.explain(MPIX_ERR_REVOKED) : request->query();
}

Status check_cpu_reaches(const void* base, Count bytes) {
  if (bytes == 0 || !gpu::is_device_memory(base)) return {};
  return fail(
      MPI_ERR_BASE,
      "base is in a GPU's device memory, where no window can be; use managed or host memory");
}

class WindowMaker {
 public:
  WindowMaker(Communicator& parent, int flavor, void* base, Count bytes, Count unit,
              const Info& hints)
      : parent_(parent), flavor_(flavor), base_(base), bytes_(bytes), unit_(unit), hints_(hints) {}

  Status make_window(Ref<Window>& made) {
    if (parent_.is_inter()) return fail(MPI_ERR_COMM, "a window needs an intracommunicator");
    BULKHEAD_TRY(construct());
    made = std::move(window_);
    return {};
  }

 private:
  struct Description {
    remote::Region::Description region;
    Count bytes;
    Count unit;
    Count address;
  };

  bool allocates() const {
    return flavor_ == MPI_WIN_FLAVOR_ALLOCATE || flavor_ == MPI_WIN_FLAVOR_SHARED;
  }

  Status construct() {
    auto comm = duplicate_communicator(parent_);
    if (!comm) return comm.status();
    Status own;
    try {
      own = prepare(*comm);
    } catch (const std::bad_alloc&) {
      own = {MPI_ERR_NO_MEM};
    }
    BULKHEAD_TRY(agree_on_constructor(parent_, own));
    BULKHEAD_TRY(exchange_descriptions());
    const Status agreed = agree_on_constructor(parent_, connect());
    window_->region.segments.close_descriptor();
    if (agreed.ok()) return agreed;
    // The cause may be that a segment has vanished with its dead owner. One more agreement makes
    // such a death known, so that it is reported in place of the lesser error.
    (void)agree_on_constructor(parent_, {});
    BULKHEAD_TRY(parent_.check_intact());
    return agreed;
  }

  Status prepare(Ref<Communicator> comm) {
    BULKHEAD_TRY(check_not_negative(bytes_, "size", MPI_ERR_SIZE));
    if (unit_ <= 0) return fail(MPI_ERR_DISP, "disp_unit is %ld, and must be positive", unit_);
    if (flavor_ == MPI_WIN_FLAVOR_CREATE && !base_ && bytes_ > 0) {
      return fail(MPI_ERR_BASE, "base is a null pointer, but size is %ld", bytes_);
    }
    if (flavor_ == MPI_WIN_FLAVOR_CREATE) BULKHEAD_TRY(check_cpu_reaches(base_, bytes_));
    if (allocates() && bytes_ > largest_window) {
      return fail(MPI_ERR_NO_MEM, "no machine has the %ld bytes asked for", bytes_);
    }
    if (flavor_ == MPI_WIN_FLAVOR_SHARED) {
      for (const Peer* peer : parent_.group().members()) {
        if (peer->node == self().node) continue;
        return fail(MPI_ERR_RMA_SHARED, "a shared window cannot span %s and %s",
                    host_name(self().node), host_name(peer->node));
      }
    }
    // Measured before any member has begun to take its share.
    if (allocates() && bytes_ > Tuning::window_unchecked_bytes) available_ = available_memory();
    descriptions_.resize(parent_.size());
    window_ = make<Window>(std::move(comm), flavor_);
    apply_hints(*window_, hints_);
    remote::Region& region = window_->region;
    const bool own_segment = flavor_ == MPI_WIN_FLAVOR_ALLOCATE;
    BULKHEAD_TRY(region.prepare(own_segment ? std::max<Count>(bytes_, 1) : 0));
    if (own_segment) base_ = region.segments.own_memory();
    if (flavor_ == MPI_WIN_FLAVOR_CREATE) region.exports.add(base_, bytes_);
    if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC ||
        (flavor_ == MPI_WIN_FLAVOR_CREATE && remote::is_shareable(base_, bytes_))) {
      region.exports.offer_file();
    }
    if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) region.imports.map_on_demand();
    return {};
  }

  Status exchange_descriptions() {
    const Description own{window_->region.description(), bytes_, unit_,
                          reinterpret_cast<Count>(base_)};
    BULKHEAD_TRY(allgather(parent_, &own, descriptions_.data(), sizeof own));
    if (flavor_ != MPI_WIN_FLAVOR_SHARED) return {};
    // The first member's hint counts, since all must lay the memory out alike.
    if (parent_.rank() == 0) {
      shared_.alignment =
          hints_.flag("alloc_shared_noncontig") ? static_cast<Count>(page_bytes()) : 1;
      auto segment = SharedSegment::create(shared_offset(parent_.size()));
      if (segment && (parent_.size() == 1 || segment->offer().ok())) {
        window_->shared_memory = std::move(*segment);
        shared_.ticket = window_->shared_memory.ticket();
      }
    }
    return bcast(parent_, Data::raw(&shared_, sizeof shared_), 0);
  }

  Count padded(Count bytes) const {
    return (bytes + shared_.alignment - 1) / shared_.alignment * shared_.alignment;
  }
  Count shared_offset(int rank) const {
    Count offset = 0;
    for (int earlier = 0; earlier < rank; ++earlier) offset += padded(descriptions_[earlier].bytes);
    return offset;
  }

  Status check_budget() const {
    Count wanted = 0;
    for (int rank = 0; rank < parent_.size(); ++rank) {
      if (parent_.group().peer(rank).node == self().node) wanted += descriptions_[rank].bytes;
    }
    if (wanted <= available_) return {};
    return fail(MPI_ERR_NO_MEM,
                "the window needs %ld MiB on %s, but %ld MiB is free. Ask for less, or raise the "
                "job's memory limit",
                wanted >> 20, host_name(self().node), available_ >> 20);
  }

  Status map_shared_memory() {
    SharedSegment& memory = window_->shared_memory;
    if (shared_.ticket.bytes == 0) return fail(MPI_ERR_NO_MEM, "no shared memory was made");
    if (parent_.rank() != 0) {
      auto opened = remote::open_segment_of(parent_, 0, shared_.ticket);
      BULKHEAD_TRY(opened.status());
      memory = std::move(*opened);
    }
    std::byte* next = memory.base();
    for (int rank = 0; rank < parent_.size(); ++rank) {
      window_->region.members.set_memory(rank, next);
      window_->region.members[rank].is_lent = true;
      next += padded(descriptions_[rank].bytes);
    }
    base_ = window_->region.members[parent_.rank()].memory;
    window_->contiguous = shared_.alignment == 1;
    window_->region.exposed.expect_contention();
    const Unlocked unlocked;
    return memory.back(shared_offset(parent_.rank()), bytes_);
  }

  Status connect() {
    remote::Region& region = window_->region;
    if (allocates()) BULKHEAD_TRY(check_budget());
    if (flavor_ == MPI_WIN_FLAVOR_SHARED) BULKHEAD_TRY(map_shared_memory());
    if (flavor_ == MPI_WIN_FLAVOR_ALLOCATE) {
      const Unlocked unlocked;
      BULKHEAD_TRY(region.segments.back(0, bytes_));
    }
    for (int rank = 0; rank < parent_.size(); ++rank) {
      region.join(rank, descriptions_[rank].region);
      if (flavor_ == MPI_WIN_FLAVOR_CREATE) {
        region.imports.map_for_good(rank, descriptions_[rank].address, descriptions_[rank].bytes);
      }
      if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) region.imports.keep_file_of(rank);
      window_->targets[rank].bytes = descriptions_[rank].bytes;
      window_->targets[rank].unit = descriptions_[rank].unit;
    }
    window_->base = base_;
    window_->bytes = bytes_;
    store_or_undefined(&window_->unit, unit_);
    if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) return {};
    region.members.set_memory(parent_.rank(), static_cast<std::byte*>(base_));
    try {
      region.exposed.add(0, bytes_, static_cast<std::byte*>(base_));
      region.keys.allow(0, {static_cast<std::byte*>(base_), static_cast<std::size_t>(bytes_)});
    } catch (const std::bad_alloc&) {
      return {MPI_ERR_NO_MEM};
    }
    return {};
  }

  Communicator& parent_;
  int flavor_;
  void* base_;
  Count bytes_;
  Count unit_;
  const Info& hints_;
  Count available_ = INT64_MAX;
  std::vector<Description> descriptions_;
  struct {
    SharedSegment::Ticket ticket;
    Count alignment = 1;
  } shared_;
  Ref<Window> window_;
};

Status check_dynamic(const Window& win) {
  if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC) return {};
  return fail(MPI_ERR_RMA_FLAVOR, "the window was not made by MPI_Win_create_dynamic");
}

}  // namespace

namespace api {

Status win_create(void* base, Count size, Count disp_unit, const Info& info, Communicator& comm,
                  Ref<Window>& win) {
  return WindowMaker(comm, MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info).make_window(win);
}

Status win_create_dynamic(const Info& info, Communicator& comm, Ref<Window>& win) {
  return WindowMaker(comm, MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info).make_window(win);
}

Status win_allocate(Count size, Count disp_unit, const Info& info, Communicator& comm,
                    void*& baseptr, Ref<Window>& win) {
  BULKHEAD_TRY(
      WindowMaker(comm, MPI_WIN_FLAVOR_ALLOCATE, nullptr, size, disp_unit, info).make_window(win));
  baseptr = win->base;
  return {};
}

Status win_allocate_shared(Count size, Count disp_unit, const Info& info, Communicator& comm,
                           void*& baseptr, Ref<Window>& win) {
  BULKHEAD_TRY(
      WindowMaker(comm, MPI_WIN_FLAVOR_SHARED, nullptr, size, disp_unit, info).make_window(win));
  win->shared_memory.close_descriptor();
  baseptr = win->base;
  return {};
}

Status win_attach(Window& win, void* base, Count size) {
  BULKHEAD_TRY(check_dynamic(win));
  BULKHEAD_TRY(check_not_negative(size, "size", MPI_ERR_SIZE));
  if (!base && size > 0) return fail(MPI_ERR_BASE, "base is a null pointer, but size is %ld", size);
  BULKHEAD_TRY(check_cpu_reaches(base, size));
  if (win.region.exposed.add(reinterpret_cast<Count>(base), size, static_cast<std::byte*>(base))) {
    win.region.exports.add(base, size);
    return {};
  }
  return fail(MPI_ERR_RMA_ATTACH, "the %ld bytes at %p overlap memory that is attached", size,
              base);
}

Status win_detach(Window& win, const void* base) {
  BULKHEAD_TRY(check_dynamic(win));
  remote::ExposedMemory& exposed = win.region.exposed;
  if (!exposed.remove(reinterpret_cast<Count>(base))) {
    return fail(MPI_ERR_RMA_ATTACH, "no memory was attached at %p", base);
  }
  // What has gone may have been an empty extent at the start of another.
  if (!exposed.locate(reinterpret_cast<Count>(base), 1)) win.region.exports.withdraw(base);
  return {};
}

Status win_shared_query(Window& win, int rank, Count& size, Count& disp_unit, void*& baseptr) {
  if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    return fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no shared memory");
  }
  const auto reachable = [&](int member) {
    return win.region.members[member].memory ? win.targets[member].bytes : 0;
  };
  if (rank == MPI_PROC_NULL) {
    rank = 0;
    while (win.has_member(rank) && reachable(rank) == 0) ++rank;
    if (!win.has_member(rank)) rank = win.comm().rank();
  }
  if (!win.has_member(rank)) return win.bad_rank(rank);
  remote::Member& member = win.region.members[rank];
  if (member.tables && !member.memory && member.peer->dead()) {
    return win.region.members.explain(MPIX_ERR_PROC_FAILED, rank);
  }
  member.is_lent = true;
  size = reachable(rank);
  disp_unit = win.targets[rank].unit;
  // In a contiguous window even an empty part has its place.
  baseptr = size > 0 || win.contiguous ? win.region.members[rank].memory : nullptr;
  return {};
}

Status win_free(Held<Window> win) {
  Communicator& comm = win->comm();
  const bool in_epoch = win->is_accessing() || win->is_exposed;
  if (in_epoch && !comm.revoked() && comm.failed_count() == 0) {
    return win->out_of_epoch("an epoch is still open");
  }
  BULKHEAD_TRY(delete_attributes(*win, win->attributes));
  // A program that met a failure may have left an epoch open. Nobody must wait for its end.
  try {
    const ReserveScope reserve;
    win->abandon_receives();
    for (const int rank : win->started) win->targets[rank].missed = true;
    if (win->epoch == Window::Epoch::started) (void)end_started_epoch(*win);
    if (win->is_passive()) (void)release_all_locks(*win);
    (void)win->region.flushes.flush_all();
  } catch (const std::bad_alloc&) {
    comm.revoke();
  }
  Status status = agree_unless_revoked(comm);
  if (status.ok()) status = comm.check_intact();
  // Requests may keep the window object alive, but the memory is the program's again.
  win->region.exposed.clear();
  // After a revoke the others may not have called MPI_Win_free, and may still access the memory.
  if (comm.revoked()) win->region.exports.withdraw_all();
  win->region.keys.withdraw();
  win.free();
  return status;
}

}  // namespace api
}  // namespace bulkhead

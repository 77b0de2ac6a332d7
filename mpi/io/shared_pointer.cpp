#include "mpi/io/shared_pointer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "collectives/collectives.hpp"
#include "collectives/plan.hpp"
#include "core/base/memory.hpp"
#include "core/config/settings.hpp"
#include "core/engine/lock.hpp"
#include "core/remote/segments.hpp"
#include "core/report/report_format.hpp"
#include "ft/detector/lease.hpp"
#include "ft/votes.hpp"

namespace bulkhead {
namespace {

// What the hidden file holds. A distance from before the last reset counts as 0, so a reset need
// not touch the file, which may not exist.
struct StoredPointer {
  Count resets = 0;
  Count distance = 0;
};

std::atomic<Count>& word_in(const SharedSegment& segment) {
  return *reinterpret_cast<std::atomic<Count>*>(segment.base());
}

void await_lease_unlocked() {
  const Unlocked unlocked;
  await_write_lease();
}

// So that mpiexec removes the file if the job is killed. Another job's members may outlive ours.
void report_pointer_file(const std::string& path, const Communicator& comm) {
  const auto is_ours = [](const Peer* peer) { return peer->name.job == self().name.job; };
  if (std::ranges::all_of(comm.group().members(), is_ours)) {
    send_report({.kind = ReportKind::pointer_file_made}, path);
  }
}

void remove_pointer_file(const std::string& path) {
  if (::unlink(path.c_str()) == 0) send_report({.kind = ReportKind::pointer_file_removed}, path);
}

// Removes a file once every living member has voted for that, or the process finalizes.
class Removal final : public OutcomeRequest, private RequestListener {
 public:
  explicit Removal(std::string path) : path_(std::move(path)) { listener = this; }

 private:
  void on_complete(Request& /*request*/) override {
    if (failure_of(comm()) != MPI_SUCCESS || comm().rank() == 0) remove_pointer_file(path_);
  }

  std::string path_;
};

}  // namespace

Status SharedPointer::open(Communicator& comm, const std::string& data_path, Count position) {
  origin_ = position;
  BULKHEAD_TRY(share_word(comm));
  if (segment_.base()) return {};
  // The time keeps a file that a killed job left behind from passing for this one.
  Count mark = comm.rank() == 0 ? monotonic_now() : 0;
  BULKHEAD_TRY(bcast(comm, Data::raw(&mark, sizeof mark), 0));
  char name[96];
  std::snprintf(name, sizeof name, "%s%lx-%lx-%lx", pointer_file_prefix, comm.context().origin,
                comm.context().serial, static_cast<std::uint64_t>(mark));
  hidden_path_ = data_path.substr(0, data_path.rfind('/') + 1) + name;
  return {};
}

Status SharedPointer::share_word(Communicator& comm) {
  constexpr std::size_t bytes = 4096;
  const auto members = comm.group().members();
  const auto is_near = [](const Peer* peer) { return peer->node == self().node; };
  if (!std::all_of(members.begin(), members.end(), is_near)) return {};

  SharedSegment::Ticket ticket;
  if (comm.rank() == 0 && settings().allows_shm) {
    Result<SharedSegment> made = SharedSegment::create(bytes);
    if (made && made->back(0, bytes).ok() && (comm.size() == 1 || made->offer().ok())) {
      segment_ = std::move(*made);
    }
    ticket = segment_.ticket();
  }
  BULKHEAD_TRY(bcast(comm, Data::raw(&ticket, sizeof ticket), 0));
  if (comm.rank() != 0 && ticket.file) {
    if (auto opened = remote::open_segment_of(comm, 0, ticket)) segment_ = std::move(*opened);
  }
  Count all_have_it = segment_.base() != nullptr;
  BULKHEAD_TRY(allreduce(comm, &all_have_it, 1, MPI_MIN));
  if (all_have_it) {
    segment_.close_descriptor();
  } else {
    segment_ = {};
  }
  return {};
}

Result<Count> SharedPointer::add(Count distance, const Communicator& comm) {
  if (segment_.base()) return origin_ + word_in(segment_).fetch_add(distance);
  await_lease_unlocked();  // Before the range lock, which the others would have to wait for.
  if (!hidden_file_.is_open()) {
    report_pointer_file(hidden_path_, comm);
    BULKHEAD_TRY(hidden_file_.open(hidden_path_, O_RDWR | O_CREAT, 0600, Writers::anywhere));
  }
  constexpr FileRun record{0, sizeof(StoredPointer)};
  RangeLock lock;
  BULKHEAD_TRY(lock.take(hidden_file_, record, /*exclusive=*/true, comm));
  StoredPointer old;
  Count moved = 0;
  BULKHEAD_TRY(hidden_file_.read(record, reinterpret_cast<std::byte*>(&old), moved));
  if (moved < record.length || old.resets < resets_) old = {resets_, 0};
  StoredPointer next = old;
  if (__builtin_add_overflow(old.distance, distance, &next.distance)) {
    return fail(MPI_ERR_ARG, "the shared file pointer is beyond the largest possible file");
  }
  {
    const Unlocked unlocked;  // The lease may have run out while this waited for the range lock.
    BULKHEAD_TRY(hidden_file_.write(record, reinterpret_cast<const std::byte*>(&next), moved));
  }
  return origin_ + old.distance;
}

void SharedPointer::reset(Count position, const Communicator& comm) {
  origin_ = position;
  ++resets_;
  if (comm.rank() == 0 && segment_.base()) word_in(segment_) = 0;
}

// A member that went on without the hidden file would start again from the first position. After
// a failure each member removes it, since any other may die first.
void SharedPointer::close(Communicator& comm, bool together) {
  if (hidden_path_.empty()) return;
  (void)hidden_file_.close();
  if (together && comm.rank() == 0) remove_pointer_file(hidden_path_);
  const ReserveScope reserve;
  const Ref<Removal> removal = make<Removal>(std::move(hidden_path_));
  removal->open(comm, AgreementSeries::program);
  removal->contribute(MPI_SUCCESS);
}

}  // namespace bulkhead

#include "mpi/io/access.hpp"

#include "collectives/collectives.hpp"
#include "collectives/plan.hpp"
#include "core/engine/progress.hpp"
#include "core/staging/host_copy.hpp"
#include "mpi/io/aggregation.hpp"
#include "mpi/io/independent.hpp"

namespace bulkhead {
namespace {

class FileOperation {
 public:
  FileOperation(File& file, const FileAccess& access)
      : file_(retain(file)), type_(retain(access.type)), access_(access) {}

  // The errors that do not depend on the file's contents or on other members.
  Status check() {
    const FileView& view = file_->view;
    BULKHEAD_TRY(file_->check_allows(access_.direction));
    if (access_.where == Where::offset || access_.where == Where::own_pointer) {
      BULKHEAD_TRY(file_->check_not_sequential());
    }
    // Ordered accesses need no lock, since one member moves the pointer while the others wait.
    if (access_.where == Where::shared_pointer && file_->shared_pointer.needs_locks()) {
      BULKHEAD_TRY(file_->check_locks_work("the shared file pointer"));
    }
    element_bytes_ = type_->size;
    if (view.representation->converts(access_.direction)) {
      Result<Ref<Datatype>> stored = view.representation->stored_form(*type_);
      if (!stored) return stored.status();
      element_bytes_ = (*stored)->size;
    }
    if (__builtin_mul_overflow(access_.count, element_bytes_, &bytes_)) {
      return fail(MPI_ERR_COUNT, "count is too large: %ld", access_.count);
    }
    if (bytes_ % view.etype_bytes != 0) {
      return fail(MPI_ERR_TYPE,
                  "the buffer (%ld bytes) is not made of the view's etypes (%ld bytes)", bytes_,
                  view.etype_bytes);
    }
    return view.stream_at(access_.offset, bytes_).status();
  }

  Status check_and_perform(Coordination coordination) {
    const Status checked = check();
    if (checked.ok()) return perform(coordination);
    if (coordination == Coordination::independent || !file_->check_allows(access_.direction).ok())
      return checked;
    // The others may have found nothing wrong, and must not wait for this member.
    char cause[256];
    copy_string(cause, sizeof cause, take_cause(checked.code));
    if (access_.where == Where::ordered) (void)take_position_in_order(0);
    if (access_.direction == Direction::write)
      (void)write_collectively(*file_, checked, {}, {}, done_);
    return fail(checked.code, "%s", cause);
  }

  Status perform(Coordination coordination) {
    File& file = *file_;
    const bool together = coordination == Coordination::collective;
    // A program that only reads and writes must still hear of deaths and revokes.
    progress();
    BULKHEAD_TRY(file.check_not_revoked());
    if (together) BULKHEAD_TRY(file.comm->check_intact());
    Result<Count> position = take_position();
    Result<FileRun> stream = position ? file.view.stream_at(*position, bytes_) : position.status();

    const DataRepresentation& representation = *file.view.representation;
    const bool writes = access_.direction == Direction::write;
    const bool converts = representation.converts(access_.direction);
    const HostCopy host = converts ? HostCopy(access_.buffer, access_.count, *type_)
                                   : HostCopy(Data::of(access_.buffer, access_.count, *type_));
    void* const memory = host.base();
    const std::unique_ptr<std::byte[]> stored(converts ? new std::byte[bytes_] : nullptr);
    const Data data = converts ? Data::raw(stored.get(), bytes_) : host.data();
    Status ready = stream.status();
    if (ready.ok() && writes) ready = host.fetch();
    if (ready.ok() && converts && writes && bytes_ > 0) {
      ready = representation.convert(Direction::write, memory, access_.count, *type_, stored.get());
    }
    if (together && writes) return write_collectively(file, ready, data, *stream, done_);
    BULKHEAD_TRY(ready);
    BULKHEAD_TRY(transfer_independently(file, access_.direction, data, *stream, done_));
    if (writes || done_ == 0) return {};
    if (!converts) return host.store(done_);
    const Count elements = done_ / element_bytes_;
    BULKHEAD_TRY(representation.convert(Direction::read, memory, elements, *type_, stored.get()));
    return host.store(elements * type_->size);
  }

  // The bytes moved, counted as a status does: in memory, and not in the file.
  Count bytes_moved() const {
    return element_bytes_ == type_->size || done_ == 0 ? done_
                                                       : done_ / element_bytes_ * type_->size;
  }

 private:
  // Moves the pointer past all that was asked for.
  Result<Count> take_position() {
    File& file = *file_;
    const Count etypes = bytes_ / file.view.etype_bytes;
    if (access_.where == Where::offset) return access_.offset;
    if (access_.where == Where::shared_pointer) return file.shared_pointer.add(etypes, *file.comm);
    if (access_.where == Where::ordered) return take_position_in_order(etypes);
    BULKHEAD_TRY(file.view.stream_at(file.position, bytes_).status());
    return std::exchange(file.position, file.position + etypes);
  }

  Result<Count> take_position_in_order(Count etypes) {
    Communicator& comm = *file_->comm;
    std::vector<Count> all(comm.size());
    BULKHEAD_TRY(allgather(comm, &etypes, all.data(), sizeof etypes));
    Count before = 0;
    Count total = 0;
    for (int rank = 0; rank < comm.size(); total += all[rank++]) {
      if (rank == comm.rank()) before = total;
    }
    Result<Count> start = comm.rank() == 0 ? file_->shared_pointer.add(total, comm) : 0;
    Count outcome[] = {start.status().code, *start};
    BULKHEAD_TRY(bcast(comm, Data::raw(outcome, sizeof outcome), 0));
    if (!start) return start;
    if (outcome[0] == MPI_SUCCESS) return outcome[1] + before;
    return fail(static_cast<int>(outcome[0]), "rank 0 could not move the shared file pointer");
  }

  Ref<File> file_;
  Ref<Datatype> type_;
  const FileAccess& access_;
  Count element_bytes_ = 0;  // In the file, like the next two.
  Count bytes_ = 0;
  Count done_ = 0;
};

// Keeps the cause of an error until the program collects it.
class FinishedAccess final : public Request {
 public:
  Status query() override {
    const int code = completion.error;
    if (code == MPI_SUCCESS) return {};
    if (cause[0] != '\0') return fail(code, "%s", cause);
    return static_cast<File&>(*scope).comm->explain(code);
  }

  char cause[256] = "";
};

Status check_no_split(const File& file) {
  return file.split ? fail(MPI_ERR_IO, "a split collective on the file has not ended") : Status{};
}

}  // namespace

Status access_now(File& file, const FileAccess& access, Coordination coordination,
                  StatusOut status) {
  if (coordination == Coordination::collective) BULKHEAD_TRY(check_no_split(file));
  FileOperation operation(file, access);
  const Status outcome = operation.check_and_perform(coordination);
  status.set({.bytes = operation.bytes_moved()});
  return outcome;
}

Status access_with_request(File& file, const FileAccess& access, Coordination coordination,
                           Ref<Request>& request) {
  FileOperation operation(file, access);
  BULKHEAD_TRY(operation.check());
  const Ref<FinishedAccess> finished = make<FinishedAccess>();
  finished->scope = retain(file);
  int code = coordination == Coordination::collective ? failure_of(*file.comm) : MPI_SUCCESS;
  if (code == MPI_SUCCESS) {
    code = operation.perform(Coordination::independent).code;
    if (code != MPI_SUCCESS) copy_string(finished->cause, sizeof finished->cause, take_cause(code));
  }
  finished->begin();
  finished->completion.bytes = operation.bytes_moved();
  finished->complete(code);
  request = finished;
  return {};
}

Status begin_split(File& file, const FileAccess& access) {
  BULKHEAD_TRY(check_no_split(file));
  FileOperation operation(file, access);
  BULKHEAD_TRY(operation.check_and_perform(Coordination::collective));
  file.split = File::Split{access.direction, access.where, operation.bytes_moved()};
  return {};
}

Status end_split(File& file, Direction direction, Where where, StatusOut status) {
  if (!file.split || file.split->direction != direction || file.split->where != where) {
    return fail(MPI_ERR_IO, "no such split collective has begun on the file");
  }
  status.set({.bytes = file.split->bytes});
  file.split.reset();
  return {};
}

}  // namespace bulkhead

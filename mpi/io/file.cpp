// What an open file can be asked and told, but for its data and positions.
#include "mpi/io/file.hpp"

#include <cerrno>
#include <cstdlib>

#include "collectives/collectives.hpp"
#include "core/base/memory.hpp"
#include "core/engine/wait.hpp"
#include "mpi/environment/clients.hpp"
#include "mpi/environment/error_handlers.hpp"
#include "mpi/ulfm/failures.hpp"

namespace bulkhead {
namespace {

void take_number(const Info& info, const char* key, int base, Count least, Count most,
                 Count& value) {
  const std::string* text = info.find(key);
  if (!text) return;
  char* end = nullptr;
  const Count number = std::strtoll(text->c_str(), &end, base);
  if (end != text->c_str() && *end == '\0' && number >= least && number <= most) value = number;
}

Status change_size(File& file, Count size, Status (PosixFile::*change)(Count) const) {
  BULKHEAD_TRY(file.check_allows(Direction::write));
  BULKHEAD_TRY(file.check_not_sequential());
  BULKHEAD_TRY(
      agree_on_error(*file.comm, check_not_negative(size, "size", MPI_ERR_ARG), size, "size"));
  Status own;
  if (file.comm->rank() == 0) {
    file.unsynced = true;
    try {
      const Unlocked unlocked;
      own = (file.descriptor.*change)(size);
    } catch (const std::bad_alloc&) {
      own = file_error(ENOMEM, "reserve storage for", file.name);
    }
  }
  return agree_on_error(*file.comm, own);
}

}  // namespace

void FileHints::take(const Info& info) {
  collective_buffering = info.flag("collective_buffering", collective_buffering);
  take_number(info, "cb_buffer_size", 10, 16, Count{1} << 30, buffer_bytes);
  take_number(info, "cb_nodes", 10, 1, INT_MAX, aggregators);
  take_number(info, "file_perm", 8, 0, 0777, permissions);
}

void FileHints::take_striping(const Info& info) {
  take_number(info, "striping_unit", 10, 1, UINT32_MAX, striping.unit);
  take_number(info, "striping_factor", 10, -1, most_stripes, striping.factor);
}

Status File::check_not_revoked() const {
  return comm->revoked() ? fail(comm->explain(MPIX_ERR_REVOKED).code, "the file has been revoked")
                         : Status{};
}

Status File::check_allows(Direction direction) const {
  if (direction == Direction::write && (mode & MPI_MODE_RDONLY)) {
    return fail(MPI_ERR_READ_ONLY, "\"%.150s\" was opened with MPI_MODE_RDONLY", name.c_str());
  }
  if (direction == Direction::read && (mode & MPI_MODE_WRONLY)) {
    return fail(MPI_ERR_ACCESS, "\"%.150s\" was opened with MPI_MODE_WRONLY", name.c_str());
  }
  return {};
}

Status File::check_not_sequential() const {
  if (!(mode & MPI_MODE_SEQUENTIAL)) return {};
  return fail(MPI_ERR_UNSUPPORTED_OPERATION, "\"%.150s\" was opened with MPI_MODE_SEQUENTIAL",
              name.c_str());
}

Status File::check_locks_work(const char* purpose) const {
  if (locks_work) return {};
  return fail(MPI_ERR_UNSUPPORTED_OPERATION,
              "%s needs locks that all clients see, but \"%.100s\" is mounted with nolock, "
              "local_lock or localflock",
              purpose, name.c_str());
}

Status File::sync() {
  if (std::exchange(unsynced, false)) {
    const Status status = [&] {
      const Unlocked unlocked;
      return descriptor.sync();
    }();
    if (!status.ok()) sync_error = status.code;
    BULKHEAD_TRY(status);
  }
  if (sync_error == MPI_SUCCESS) return {};
  return fail(sync_error, "earlier writes to \"%.150s\" did not reach storage", name.c_str());
}

Status agree_on_error(Communicator& comm, Status own, Count value, const char* name) {
  // The largest complement gives the smallest value.
  Count largest[] = {own.code, value, ~value};
  char cause[256];
  copy_string(cause, sizeof cause, own.ok() ? "" : take_cause(own.code));
  const Status status = allreduce(comm, largest, std::size(largest), MPI_MAX);
  if (!own.ok() && (status.ok() || own.code != MPIX_ERR_PROC_FAILED)) {
    return cause[0] == '\0' ? own : fail(own.code, "%s", cause);
  }
  BULKHEAD_TRY(status);
  if (largest[0] != MPI_SUCCESS) {
    return fail(static_cast<int>(largest[0]), "the call failed on another member of the group");
  }
  if (largest[1] == ~largest[2]) return {};
  return fail(MPI_ERR_NOT_SAME, "%s is %ld on one member and %ld on another", name, ~largest[2],
              largest[1]);
}

namespace api {

Status file_set_size(File& fh, Count size) { return change_size(fh, size, &PosixFile::resize); }

Status file_preallocate(File& fh, Count size) { return change_size(fh, size, &PosixFile::reserve); }

Status file_get_size(File& fh, Count& size) {
  Result<Count> found = fh.descriptor.size();
  if (found) size = *found;
  return found.status();
}

// What a survivor wrote reaches storage even when the call fails for a death.
Status file_sync(File& fh) {
  Status own = fh.sync();
  // A reader must now see what others have written since it opened the file.
  if (own.ok() && (fh.mode & MPI_MODE_RDONLY)) own = fh.descriptor.expect_writers_anywhere();
  return agree_on_error(*fh.comm, own);
}

Status file_get_group(File& fh, Ref<Group>& group) {
  group = retain(fh.comm->group());
  return {};
}

Status file_get_amode(File& fh, int& amode) {
  amode = fh.mode;
  return {};
}

Status file_set_info(File& fh, const Info& info) {
  fh.hints.take(info);
  return fh.comm->check_intact();
}

Status file_get_info(File& fh, Ref<Info>& info_used) {
  info_used = make<Info>();
  info_used->set("filename", std::string_view(fh.name).substr(0, MPI_MAX_INFO_VAL - 1));
  info_used->set("collective_buffering", fh.hints.collective_buffering ? "true" : "false");
  info_used->set("cb_buffer_size", std::to_string(fh.hints.buffer_bytes));
  info_used->set("cb_nodes",
                 std::to_string(std::min<Count>(fh.hints.aggregators, fh.comm->size())));
  const Striping& striping = fh.hints.striping;
  if (striping.unit > 0) info_used->set("striping_unit", std::to_string(striping.unit));
  if (striping.factor > 0) info_used->set("striping_factor", std::to_string(striping.factor));
  info_used->set("mpi_memory_alloc_kinds", memory_kinds());
  return {};
}

Status file_set_atomicity(File& fh, bool flag) {
  const bool must_lock = flag && !(fh.mode & MPI_MODE_RDONLY);
  const Status own = must_lock ? fh.check_locks_work("atomic mode") : Status{};
  BULKHEAD_TRY(agree_on_error(*fh.comm, own, flag, "flag"));
  fh.atomic = flag;
  return {};
}

Status file_get_atomicity(File& fh, bool& flag) {
  flag = fh.atomic;
  return {};
}

Status file_set_errhandler(ErrorScope& file, ErrorHandler& errhandler) {
  return file.set_handler(errhandler);
}

Status file_get_errhandler(ErrorScope& file, Ref<ErrorHandler>& errhandler) {
  errhandler = retain(file.handler());
  return {};
}

Status file_call_errhandler(ErrorScope& /*fh*/, int errorcode) {
  return call_error_handler(errorcode);
}

Status file_revoke(File& fh) {
  fh.comm->revoke();
  return {};
}

Status file_is_revoked(File& fh, bool& flag) {
  progress_once();
  flag = fh.comm->revoked();
  return {};
}

Status file_get_failed(File& fh, Ref<Group>& failed) { return comm_get_failed(*fh.comm, failed); }

}  // namespace api
}  // namespace bulkhead

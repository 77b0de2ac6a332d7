#include "mpi/io/posix_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/engine/progress.hpp"

namespace bulkhead {
namespace {

int class_of_errno(int number) {
  switch (number) {
    case ENOENT:
      return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
      return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
      return MPI_ERR_ACCESS;
    case EROFS:
      return MPI_ERR_READ_ONLY;
    case ENOSPC:
      return MPI_ERR_NO_SPACE;
    case EDQUOT:
    case EFBIG:
      return MPI_ERR_QUOTA;
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
      return MPI_ERR_BAD_FILE;
    case EBUSY:
    case ETXTBSY:
      return MPI_ERR_FILE_IN_USE;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      return MPI_ERR_NO_MEM;
    default:
      return MPI_ERR_IO;
  }
}

template <class Call>
auto despite_signals(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int set_range_lock(int number, FileRun run, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = run.offset;
  lock.l_len = run.length;
  return despite_signals([&] { return fcntl(number, F_OFD_SETLK, &lock); }) == 0 ? 0 : errno;
}

}  // namespace

Status file_error(int number, const char* action, const std::string& path) {
  return fail(class_of_errno(number), "cannot %s \"%.150s\": %s", action, path.c_str(),
              std::strerror(number));
}

PosixFile::~PosixFile() {
  if (is_open()) ::close(number_);
}

Status PosixFile::open(const std::string& path, int flags, mode_t permissions) {
  path_ = path;
  // Without O_NONBLOCK, a FIFO would make this wait for ever. It means nothing to a file.
  number_ = despite_signals(
      [&] { return ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, permissions); });
  if (number_ < 0) return file_error(errno, "open", path_);
  struct stat facts {};
  if (fstat(number_, &facts) != 0) return file_error(errno, "examine", path_);
  if (S_ISDIR(facts.st_mode)) return file_error(EISDIR, "open", path_);
  return S_ISFIFO(facts.st_mode) ? file_error(ESPIPE, "open", path_) : Status{};
}

Status PosixFile::close() {
  if (::close(std::exchange(number_, -1)) == 0 || errno == EINTR) return {};
  return file_error(errno, "close", path_);
}

Status PosixFile::read(FileRun run, std::byte* to, Count& done) const {
  for (Count at = 0; at < run.length;) {
    const ssize_t got =
        despite_signals([&] { return pread(number_, to + at, run.length - at, run.offset + at); });
    if (got < 0) return file_error(errno, "read", path_);
    if (got == 0) break;
    at += got;
    done += got;
  }
  return {};
}

Status PosixFile::write(FileRun run, const std::byte* from, Count& done) const {
  for (Count at = 0; at < run.length;) {
    const ssize_t put = despite_signals(
        [&] { return pwrite(number_, from + at, run.length - at, run.offset + at); });
    if (put <= 0) return file_error(put < 0 ? errno : EIO, "write", path_);
    at += put;
    done += put;
  }
  return {};
}

Result<Count> PosixFile::size() const {
  const Count end = lseek(number_, 0, SEEK_END);
  if (end < 0) return file_error(errno, "measure", path_);
  return end;
}

Status PosixFile::resize(Count size) const {
  if (despite_signals([&] { return ftruncate(number_, size); }) == 0) return {};
  return file_error(errno, "resize", path_);
}

Status PosixFile::reserve(Count size) const {
  int error = size == 0 ? 0 : EINTR;
  while (error == EINTR) error = posix_fallocate(number_, 0, size);
  return error == 0 ? Status{} : file_error(error, "reserve storage for", path_);
}

Status PosixFile::sync() const {
  // A device may have nothing to write out.
  if (despite_signals([&] { return fdatasync(number_); }) == 0 || errno == EINVAL) return {};
  return file_error(errno, "write out", path_);
}

RangeLock::~RangeLock() {
  if (number_ >= 0) set_range_lock(number_, run_, F_UNLCK);
}

Status RangeLock::take(const PosixFile& file, FileRun run, bool exclusive,
                       const Communicator& comm) {
  int error = 0;
  const auto is_held_by_another = [&] { return error == EAGAIN || error == EACCES; };
  wait_until(
      [&] {
        error = set_range_lock(file.number_, run, exclusive ? F_WRLCK : F_RDLCK);
        return !is_held_by_another() || comm.revoked();
      },
      {.comm = &comm});
  if (is_held_by_another()) return comm.explain(MPIX_ERR_REVOKED);
  if (error != 0) return file_error(error, "lock", file.path_);
  number_ = file.number_;
  run_ = run;
  return {};
}

}  // namespace bulkhead

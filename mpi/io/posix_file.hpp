// A POSIX file, whose errors are MPI's classes.
#pragma once

#include <sys/types.h>

#include <string>

#include "core/engine/communicator.hpp"

namespace bulkhead {

// For `errno`. The cause reads "cannot ACTION PATH: ...".
[[gnu::cold]] Status file_error(int number, const char* action, const std::string& path);

// A range of a file.
struct FileRun {
  Count end() const { return offset + length; }

  Count offset = 0;
  Count length = 0;
};

// Nothing here lets go of the engine lock, or needs it, unless it says so.
class PosixFile {
 public:
  PosixFile() = default;
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile();

  Status open(const std::string& path, int flags, mode_t permissions);
  Status close();
  bool is_open() const { return number_ >= 0; }

  // Both add what they moved to `done`, after an error too. A read is short only at the end.
  Status read(FileRun run, std::byte* to, Count& done) const;
  Status write(FileRun run, const std::byte* from, Count& done) const;

  Result<Count> size() const;
  Status resize(Count size) const;
  Status reserve(Count size) const;
  Status sync() const;

 private:
  friend class RangeLock;

  int number_ = -1;
  std::string path_;
};

// A lock that the kernel drops when its holder dies. It does not keep this process's own threads
// apart, so hold the engine lock for as long.
class RangeLock {
 public:
  RangeLock() = default;
  RangeLock(const RangeLock&) = delete;
  RangeLock& operator=(const RangeLock&) = delete;
  ~RangeLock();

  // Waits, unless `comm` is revoked.
  Status take(const PosixFile& file, FileRun run, bool exclusive, const Communicator& comm);

 private:
  int number_ = -1;
  FileRun run_;
};

}  // namespace bulkhead

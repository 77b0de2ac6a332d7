#include "recovery/output_files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "collectives/collectives.hpp"
#include "ft/detector/lease.hpp"
#include "recovery/checkpoint_file.hpp"
#include "recovery/directories.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {
namespace {

Status refuse_file(const char* verb, const std::string& path) {
  return fail(MPI_ERR_IO, "cannot %s %s: %s", verb, path.c_str(), describe_errno(errno));
}

// It opens the file, which unlike a look-up makes a network file system refresh its cache.
Result<Count> length_of(const std::string& path, Count durable = -1) {
  const Unlocked unlocked;
  const Descriptor file = open_checkpoint_file(path, O_RDONLY);
  struct stat facts {};
  if (!file && errno == ENOENT) return 0;
  if (!file || fstat(file.get(), &facts) != 0) return refuse_file("read", path);
  if (!S_ISREG(facts.st_mode))
    return fail(MPI_ERR_BAD_FILE, "%s is no ordinary file", path.c_str());
  const bool is_unsynced = durable >= 0 && facts.st_size != durable;
  if (is_unsynced && fdatasync(file.get()) != 0) return refuse_file("flush", path);
  return facts.st_size;
}

}  // namespace

Status OutputFiles::protect(const char* name) {
  const std::string_view given = name;
  if (given.empty()) return fail(MPI_ERR_BAD_FILE, "filename is empty");
  const std::string path = absolute_path_of(name);
  BULKHEAD_TRY(length_of(path).status());
  files_[checksum_of(std::as_bytes(std::span(given)))] = {path};
  return {};
}

bool OutputFiles::flush_streams() {
  const Unlocked unlocked;
  // Fortran's FLUSH of all units.
  const auto flush = reinterpret_cast<void (*)(int*)>(dlsym(RTLD_DEFAULT, "_gfortran_flush_i4"));
  if (flush) flush(nullptr);
  return std::fflush(nullptr) == 0 || (errno != ENOSPC && errno != EDQUOT && errno != EFBIG);
}

Status OutputFiles::measure() {
  for (auto& [key, file] : files_) {
    Result<Count> length = length_of(file.path, file.length);
    BULKHEAD_TRY(length.status());
    file.length = *length;
  }
  return {};
}

FileLengths OutputFiles::lengths() const {
  FileLengths found;
  for (const auto& [key, file] : files_) found[key] = file.length;
  return found;
}

Status OutputFiles::lengths_at_start(const Membership& membership, FileLengths& lengths) {
  Communicator& comm = membership.inner();
  const FirstRank own = membership.own_first_rank();
  const auto share = [&](std::vector<Count> words) {
    BULKHEAD_TRY(gather_words(comm, words));
    for (std::size_t at = 0; at < words.size(); at += 3) {
      at_start_[{words[at], static_cast<FirstRank>(words[at + 1])}] = words[at + 2];
    }
    return Status{};
  };
  // First the member that knows most tells all that it knows.
  Count best = std::ssize(at_start_) * comm.size() + comm.rank();
  BULKHEAD_TRY(allreduce(comm, &best, 1, MPI_MAX));
  std::vector<Count> words;
  for (const auto& [file, length] : at_start_) {
    if (best % comm.size() != comm.rank()) break;
    words.insert(words.end(), {static_cast<Count>(file.first), file.second, length});
  }
  BULKHEAD_TRY(share(std::exchange(words, {})));
  for (const auto& [key, file] : files_) {
    auto known = at_start_.find({key, own});
    // After a shrink, it may have been another rank's.
    if (known == at_start_.end()) known = at_start_.lower_bound({key, 0});
    const bool is_known = known != at_start_.end() && known->first.first == key;
    Result<Count> length = is_known ? known->second : length_of(file.path);
    BULKHEAD_TRY(length.status());
    lengths[key] = *length;
    words.insert(words.end(), {static_cast<Count>(key), own, *length});
  }
  return share(std::move(words));
}

Status OutputFiles::check_reach(const FileLengths& lengths) const {
  for (const auto& [key, file] : files_) {
    if (!lengths.contains(key)) continue;
    Result<Count> length = length_of(file.path);
    BULKHEAD_TRY(length.status());
    if (*length >= lengths.at(key)) continue;
    return fail(MPI_ERR_IO,
                "%s has %" PRId64 " bytes, but had %" PRId64
                " at the checkpoint. A program that resumes must append to it",
                file.path.c_str(), *length, lengths.at(key));
  }
  return {};
}

Status OutputFiles::cut_back(const FileLengths& lengths) {
  for (auto& [key, file] : files_) {
    if (!lengths.contains(key)) continue;
    Result<Count> length = length_of(file.path);
    BULKHEAD_TRY(length.status());
    file.length = 0;
    if (*length <= lengths.at(key)) continue;
    const Unlocked unlocked;
    await_write_lease();
    if (truncate(file.path.c_str(), lengths.at(key)) != 0) return refuse_file("cut", file.path);
  }
  return {};
}

}  // namespace bulkhead::kit

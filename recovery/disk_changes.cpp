#include "recovery/disk_changes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "core/bootstrap/speak.hpp"
#include "ft/detector/lease.hpp"

namespace bulkhead::kit {
namespace {

// Makes the entries of a folder durable. Some file systems neither need nor support it.
const char* flush_folder(const std::string& path) {
  const Descriptor folder = open_checkpoint_file(path, O_RDONLY | O_DIRECTORY);
  return folder && (fsync(folder.get()) == 0 || errno == EINVAL) ? nullptr : describe_errno(errno);
}

void remove_file(const std::string& path) {
  await_write_lease();
  unlink(path.c_str());
}

}  // namespace

RecordWriter::RecordWriter(Record record) : record_(std::move(record)) {
  await_write_lease();
  file_ = open_checkpoint_file(record_.path, O_WRONLY | O_CREAT);
  if (!file_) problem_ = describe_errno(errno);
}

void RecordWriter::write_at(Count offset, std::span<const std::byte> bytes) {
  while (!bytes.empty() && !problem_) {
    await_write_lease();
    const ssize_t moved = pwrite(file_.get(), bytes.data(), bytes.size(), record_.offset + offset);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) problem_ = describe_errno(moved == 0 ? EIO : errno);
    if (problem_) return;
    bytes = bytes.subspan(moved);
    offset += moved;
  }
}

void RecordWriter::append(std::span<const std::byte> bytes) {
  while (!bytes.empty() && !problem_) {
    const auto chunk = bytes.first(std::min<std::size_t>(bytes.size(), file_chunk_bytes));
    checksum_ = checksum_of(chunk, checksum_);
    write_at(Count{sizeof(RecordHeader)} + length_, chunk);
    length_ += std::ssize(chunk);
    bytes = bytes.subspan(chunk.size());
  }
}

bool RecordWriter::finish(const std::string& name) {
  const RecordHeader header{
      RecordHeader::own_magic, newest_format, record_.first_rank, record_.version,
      record_.writer,          length_,       checksum_};
  write_at(0, std::as_bytes(std::span(&header, 1)));
  if (!problem_ && (fsync(file_.get()) != 0 || file_.close() != 0)) {
    problem_ = describe_errno(errno);
  }
  return succeeded(problem_, "write", name);
}

bool make_folder(const std::string& path, mode_t permissions) {
  await_write_lease();
  const bool exists = mkdir(path.c_str(), permissions) == 0 || errno == EEXIST;
  return succeeded(exists ? nullptr : describe_errno(errno), "make", path);
}

// Under another name first, so that a manifest that can be seen is whole.
bool publish_manifest(const std::string& directory, const Folder& folder,
                      const Manifest& manifest) {
  const std::string path = folder.path(directory);
  Record draft = folder.manifest_record(directory);
  const std::string target = std::exchange(draft.path, draft.path + ".new");
  const std::string contents = manifest.encode();
  // Never a shared one again, whose data a later writer may have removed with it.
  if (manifest.level == Level::local && !make_folder(path)) return false;
  RecordWriter writer(draft);
  writer.append(std::as_bytes(std::span(contents)));
  if (!writer.finish(target)) return false;
  const char* problem = flush_folder(path);
  await_write_lease();
  if (!problem && rename(draft.path.c_str(), target.c_str()) != 0) problem = describe_errno(errno);
  if (!problem) problem = flush_folder(path);
  if (!problem) problem = flush_folder(directory);
  return succeeded(problem, "write", target);
}

void mark_finished(const std::string& directory, const Folder& folder) {
  const std::string mark = folder.path(directory) + finished_file;
  await_write_lease();
  const Descriptor made = open_checkpoint_file(mark, O_WRONLY | O_CREAT);
  const Attempt attempt = Attempt::of_mpiexec();
  const bool is_written = made && (attempt.series == 0 ||
                                   write(made.get(), &attempt, sizeof attempt) == sizeof attempt);
  succeeded(is_written ? flush_folder(folder.path(directory)) : describe_errno(errno), "write",
            mark);
}

// The manifest goes first, so that half a checkpoint never looks whole. Files that are not ours
// stay.
void remove_folder(const std::string& directory, const Folder& folder) {
  const std::string path = folder.path(directory) + "/";
  remove_file(folder.manifest_record(directory).path);
  std::vector<std::string> names;
  list_names(path, names);
  for (const std::string& entry : names) {
    if (entry.starts_with("data-") || entry.starts_with("rank-") || entry == "manifest.new" ||
        "/" + entry == finished_file) {
      remove_file(path + entry);
    }
  }
  await_write_lease();
  rmdir(path.c_str());
}

bool succeeded(const char* problem, const char* verb, const std::string& path) {
  if (problem) speak("%s: cannot %s %s: %s", Signature().text, verb, path.c_str(), problem);
  return !problem;
}

}  // namespace bulkhead::kit

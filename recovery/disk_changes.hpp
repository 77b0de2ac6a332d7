// All that changes a directory of checkpoints. It waits for the write lease, so call it without the
// engine lock. It prints what goes wrong.
#pragma once

#include <sys/types.h>

#include "recovery/folder.hpp"

namespace bulkhead::kit {

// Other processes may write other records of the file at the same time, or the same one.
class RecordWriter {
 public:
  explicit RecordWriter(Record record);

  void append(std::span<const std::byte> bytes);
  // Adds the header, and flushes. `name` stands for the file in a complaint.
  bool finish(const std::string& name);

 private:
  void write_at(Count offset, std::span<const std::byte> bytes);

  const Record record_;
  Descriptor file_;
  const char* problem_ = nullptr;
  Count length_ = 0;
  std::uint64_t checksum_ = 0;
};

bool make_folder(const std::string& path, mode_t permissions = 0777);
// From then on the checkpoint counts.
bool publish_manifest(const std::string& directory, const Folder& folder, const Manifest& manifest);
void mark_finished(const std::string& directory, const Folder& folder);
void remove_folder(const std::string& directory, const Folder& folder);

// Prints the problem, if there is one.
bool succeeded(const char* problem, const char* verb, const std::string& path);

}  // namespace bulkhead::kit

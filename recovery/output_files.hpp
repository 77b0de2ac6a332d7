// Files that the program appends to. A checkpoint holds their lengths, and a restore cuts them
// back.
#pragma once

#include <string>

#include "recovery/membership.hpp"
#include "recovery/piece_index.hpp"

namespace bulkhead::kit {

class OutputFiles {
 public:
  Status protect(const char* name);
  void clear() { files_.clear(); }
  bool empty() const { return files_.empty(); }

  // Empties the buffers of C's streams and of Fortran's units.
  static bool flush_streams();  // False, with `errno`, if a disk has refused data.
  // Notes each file's length, and makes that much of it durable.
  Status measure();
  FileLengths lengths() const;

  // Collective, for a restore that finds no checkpoint: the lengths that the caller's files had at
  // the first such restore, which a replacement learns from the others.
  Status lengths_at_start(const Membership& membership, FileLengths& lengths);
  // Each of these looks only at the caller's files.
  Status check_reach(const FileLengths& lengths) const;
  Status cut_back(const FileLengths& lengths);

 private:
  struct OutputFile {
    std::string path;
    Count length = 0;  // So much is known to be durable.
  };

  std::map<std::uint64_t, OutputFile> files_;
  std::map<std::pair<std::uint64_t, FirstRank>, Count> at_start_;  // Of all ranks.
};

}  // namespace bulkhead::kit

// The bytes of a file that a process sees, as one stream.
#pragma once

#include <vector>

#include "mpi/io/posix_file.hpp"
#include "mpi/io/representation.hpp"

namespace bulkhead {

struct FileView {
  // The whole file, as bytes. May throw.
  static FileView of_bytes();
  static Result<FileView> make(Count displacement, Datatype& etype, Datatype& filetype,
                               const char* representation);

  // The part of the stream that has `bytes` from a position in etypes on, if a file can hold it.
  Result<FileRun> stream_at(Count position, Count bytes) const;
  // Where a byte of the stream is in the file.
  Count file_offset(Count stream_offset) const;
  // From the first to the last byte in the file of a part of the stream that is not empty.
  FileRun span_of(FileRun stream) const;
  // The first position, in etypes, that is not within a file of this size.
  Count position_of_end(Count file_size) const;
  bool is_contiguous() const { return tile->gapless && tile->extent == tile->size; }

  Count displacement = 0;
  Ref<Datatype> etype;
  Ref<Datatype> filetype;
  const DataRepresentation* representation = nullptr;
  Count etype_bytes = 1;  // In the file, like the tile.
  Ref<Datatype> tile;
  bool overlaps = false;  // Within one tile.
  bool ascends = true;    // No run begins before the one before it has ended.
};

// The runs of the file that make up a part of a view's stream, worked out a batch at a time.
class RunCursor {
 public:
  RunCursor(const FileView& view, FileRun stream) : view_(view), rest_(stream) { refill(); }

  bool at_end() const { return next_ == runs_.size(); }
  const FileRun& front() const { return runs_[next_]; }
  // Takes that much off the first run. May throw.
  void advance(Count bytes);
  // Of the runs that come next.
  Count typical_length() const { return typical_length_; }

 private:
  void refill();

  const FileView& view_;
  FileRun rest_;
  std::vector<FileRun> runs_;
  std::size_t next_ = 0;
  Count typical_length_ = 0;
};

}  // namespace bulkhead

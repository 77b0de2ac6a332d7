#include "mpi/io/view.hpp"

#include <algorithm>

namespace bulkhead {
namespace {

Status inspect_tile(FileView& view) {
  const Datatype& tile = *view.tile;
  if (tile.size == 0) return {};
  if (tile.true_lower_bound < 0 || tile.extent <= 0) {
    return fail(MPI_ERR_IO, "filetype has a negative displacement, or no positive extent");
  }
  FileRun last;
  bool goes_back = false;
  tile.for_each_run(0, tile.size, [&](Count offset, Count length) {
    goes_back |= offset < last.offset;
    view.overlaps |= offset < last.end();
    last = {offset, length};
  });
  view.ascends = !view.overlaps && tile.true_extent <= tile.extent;
  return goes_back ? fail(MPI_ERR_IO, "the displacements of filetype must not decrease") : Status{};
}

}  // namespace

FileView FileView::of_bytes() {
  const Ref<Datatype> byte = retain(Datatype::named(MPI_BYTE));
  return {0, byte, byte, DataRepresentation::find("native"), 1, byte};
}

Result<FileView> FileView::make(Count displacement, Datatype& etype, Datatype& filetype,
                                const char* representation) {
  if (displacement < 0) return fail(MPI_ERR_ARG, "disp is negative: %ld", displacement);
  FileView view{
      displacement, retain(etype), retain(filetype), DataRepresentation::find(representation), 1,
      nullptr};
  if (!view.representation) {
    return fail(MPI_ERR_UNSUPPORTED_DATAREP,
                "\"%.100s\" is not native, internal, external32 or a registered representation",
                representation);
  }
  if (etype.size == 0 || filetype.size % etype.size != 0) {
    return fail(MPI_ERR_TYPE, "filetype (%ld bytes) is not made of etypes (%ld bytes)",
                filetype.size, etype.size);
  }
  Result<Ref<Datatype>> unit = view.representation->stored_form(etype);
  if (!unit) return unit.status();
  if ((*unit)->size == 0) return fail(MPI_ERR_CONVERSION, "etype takes no room in the file");
  Result<Ref<Datatype>> tile = view.representation->stored_form(filetype);
  if (!tile) return tile.status();
  view.etype_bytes = (*unit)->size;
  view.tile = *tile;
  BULKHEAD_TRY(inspect_tile(view));
  return view;
}

Result<FileRun> FileView::stream_at(Count position, Count bytes) const {
  if (position < 0) return fail(MPI_ERR_ARG, "the offset is negative: %ld", position);
  if (bytes > 0 && tile->size == 0) return fail(MPI_ERR_TYPE, "the view's filetype is empty");
  Count start = 0;
  Count end = 0;
  Count farthest = 0;
  if (__builtin_mul_overflow(position, etype_bytes, &start) ||
      __builtin_add_overflow(start, bytes, &end) ||
      __builtin_mul_overflow(end / std::max<Count>(tile->size, 1), tile->extent, &farthest) ||
      __builtin_add_overflow(farthest, tile->true_lower_bound + tile->true_extent, &farthest) ||
      __builtin_add_overflow(farthest, displacement, &farthest)) {
    return fail(MPI_ERR_ARG, "the offset %ld is beyond the largest possible file", position);
  }
  return FileRun{start, bytes};
}

Count FileView::file_offset(Count stream_offset) const {
  Count found = 0;
  if (tile->size > 0) tile->for_each_run(stream_offset, 1, [&](Count at, Count) { found = at; });
  return displacement + found;
}

FileRun FileView::span_of(FileRun stream) const {
  if (ascends) {
    const Count first = file_offset(stream.offset);
    return {first, file_offset(stream.end() - 1) + 1 - first};
  }
  const Count first_tile = stream.offset / tile->size;
  const Count last_tile = (stream.end() - 1) / tile->size;
  return {displacement + first_tile * tile->extent + tile->true_lower_bound,
          (last_tile - first_tile) * tile->extent + tile->true_extent};
}

Count FileView::position_of_end(Count file_size) const {
  if (tile->size == 0 || file_size <= displacement) return 0;
  Count low = 0;
  Count high = ((file_size - displacement) / tile->extent + 1) * (tile->size / etype_bytes);
  while (low < high) {
    const Count middle = low + (high - low) / 2;
    if (file_offset(middle * etype_bytes) < file_size) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void RunCursor::advance(Count bytes) {
  FileRun& run = runs_[next_];
  run = {run.offset + bytes, run.length - bytes};
  if (run.length == 0 && ++next_ == runs_.size()) refill();
}

void RunCursor::refill() {
  // A batch grows while its runs are few, so that long runs are not cut short.
  constexpr Count smallest_batch = 256 << 10;
  constexpr std::size_t enough_runs = 4096;
  runs_.clear();
  next_ = 0;
  const Count start = rest_.offset;
  while (rest_.length > 0 && runs_.size() < enough_runs) {
    const Count bytes =
        view_.is_contiguous() ? rest_.length : std::min(rest_.length, smallest_batch);
    view_.tile->for_each_run(rest_.offset, bytes, [&](Count at, Count length) {
      if (!runs_.empty() && runs_.back().end() == view_.displacement + at) {
        runs_.back().length += length;
      } else if (length > 0) {
        runs_.push_back({view_.displacement + at, length});
      }
    });
    rest_ = {rest_.offset + bytes, rest_.length - bytes};
  }
  if (!runs_.empty()) typical_length_ = (rest_.offset - start) / std::ssize(runs_);
}

}  // namespace bulkhead

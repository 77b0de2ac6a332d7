// One rank's part of a checkpoint, and a process's share of a whole one.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/datatype/datatype.hpp"
#include "recovery/checkpoint_file.hpp"
#include "recovery/membership.hpp"
#include "recovery/piece_index.hpp"

namespace bulkhead::kit {

// It is called without the engine lock.
using ByteSink = std::function<void(std::span<const std::byte>)>;

// What a piece is to hold: its head, and the program's buffers, in any kind of memory.
struct Contents {
  // May throw, for a size that overflows.
  Count size() const;
  Status pour(const ByteSink& sink) const;

  std::vector<Count> head;
  std::vector<Data> buffers;
};

// Its bytes are in memory, or else in a record on disk.
class Piece {
 public:
  Piece() = default;
  explicit Piece(Record verified) : size_(verified.length), record_(std::move(verified)) {}

  Count size() const { return size_; }

  // These are for one in memory.
  // The contents are then undefined. It keeps its memory if that fits.
  void resize(Count size);
  std::span<std::byte> bytes() const { return {bytes_.get(), static_cast<std::size_t>(size_)}; }
  Status pack(const Contents& contents);

  // These are for either kind. Only a disk, a GPU or an impossible layout makes them fail.
  Result<std::vector<Count>> head() const;
  Result<PieceIndex> index() const;
  // A buffer's bytes, which may be in `scratch`.
  Result<std::span<const std::byte>> view(const SavedBuffer& buffer, Piece& scratch) const;
  Status copy_out(const SavedBuffer& buffer, const Data& to) const;
  // From any thread.
  Status pour(const ByteSink& sink) const;

 private:
  Status read(Count offset, std::span<std::byte> into) const;

  std::unique_ptr<std::byte[]> bytes_;
  Count size_ = 0;
  Count capacity_ = 0;
  std::optional<Record> record_;
};

// There is a piece for each first rank of the job that committed it, which may be another job.
struct Checkpoint {
  FirstRank piece_count() const { return static_cast<FirstRank>(sizes.size()); }
  const Piece* find(FirstRank first_rank) const {
    const auto piece = pieces.find(first_rank);
    return piece == pieces.end() ? nullptr : &piece->second;
  }

  Count version = 0;
  std::vector<Count> sizes;  // Of the pieces; 0 if no process had that first rank.
  std::vector<int> groups;   // With parity: each piece's group, or -1.
  bool is_portable = false;  // All of its buffers are parts or replicated.
  Count folder_number = 0;   // Of the latest attempt to put it in the shared directory.
  // Those that are kept here.
  std::map<FirstRank, Piece> pieces;
  std::map<FirstRank, Piece> parities;
};

}  // namespace bulkhead::kit

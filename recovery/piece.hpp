// One rank's part of a checkpoint, and a process's share of a whole one.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/datatype/datatype.hpp"
#include "recovery/membership.hpp"

namespace bulkhead::kit {

struct ProtectedBuffer {
  Data data;
  Ref<Datatype> type;
};
using ProtectedBuffers = std::map<int, ProtectedBuffer>;

// In 64-bit words: the number of buffers, and each one's id and length. Then their packed bytes.
class Piece {
 public:
  // The contents are then undefined. It keeps its memory if that fits.
  void resize(Count size);
  std::span<std::byte> bytes() const { return {bytes_.get(), static_cast<std::size_t>(size_)}; }
  Data data() const { return Data::raw(bytes_.get(), size_); }
  Count size() const { return size_; }

  Status pack(const ProtectedBuffers& buffers);
  // Checks the layout, since a piece may come from a file.
  std::span<const std::byte> find(int id) const;

 private:
  std::unique_ptr<std::byte[]> bytes_;
  Count size_ = 0;
  Count capacity_ = 0;
};

struct Checkpoint {
  Count version = 0;
  std::vector<Count> sizes;           // Of the pieces, by first rank; 0 if no process had it.
  std::map<FirstRank, Piece> pieces;  // Those that are kept here.
  bool is_on_disk = false;

  // Empty if the piece is not kept here, or has no such buffer.
  std::span<const std::byte> find(FirstRank first_rank, int id) const {
    const auto piece = pieces.find(first_rank);
    return piece == pieces.end() ? std::span<const std::byte>() : piece->second.find(id);
  }
};

}  // namespace bulkhead::kit

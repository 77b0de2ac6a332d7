// One restore's way from a checkpoint into the program's buffers and files.
//
// A buffer comes from the rank's own piece if it is there as the program now wants it. Otherwise a
// part is put together from the saved parts that overlap it, and a replicated buffer comes from any
// rank. Nothing of the program's is touched before `fill`.
#pragma once

#include "recovery/homes.hpp"
#include "recovery/protected_state.hpp"

namespace bulkhead::kit {

class Restoration {
 public:
  // Gives each piece that is at home here.
  using Finder = std::function<const Piece*(FirstRank)>;

  Restoration(const Membership& membership, const Homes& homes, ProtectedState& state)
      : membership_(membership), homes_(homes), state_(state) {}

  // A step of a `Membership::together`.
  Status prepare(const Checkpoint& checkpoint, const Finder& find);
  // Why the caller's buffers or files do not suit the checkpoint, if they do not.
  Status misfit() const;
  bool any_has_files() const { return any_has_files_; }

  // Once all have agreed to go on. Both are local.
  Status fill(const Piece* own_piece);
  Status cut_files() { return state_.files.cut_back(file_lengths_); }

 private:
  // A box of another piece, or all of a replicated buffer, on its way here.
  struct Transfer {
    int to;
    FirstRank piece;
    int id;
    Box box;
  };

  void refuse(Status reason);
  void check_size(int id, const ProtectedBuffer& buffer, Count saved_bytes);
  void plan_from_own_piece(const Checkpoint& checkpoint);
  Status gather_indexes(const Checkpoint& checkpoint, const Finder& find);
  void plan_replicated(int id, const ProtectedBuffer& buffer);
  void plan_part(int id, const ProtectedBuffer& buffer);
  Status redistribute(const Finder& find);
  Status share_transfers();
  Count bytes_of(const Transfer& transfer) const;
  Status pack(const Transfer& transfer, const Piece& source, Piece& packed) const;
  void unpack(const Transfer& transfer, Piece& packed);

  const Membership& membership_;
  const Homes& homes_;
  ProtectedState& state_;

  Status misfit_;
  std::string misfit_cause_;
  bool any_has_files_ = false;
  PieceIndex own_index_;
  std::vector<int> from_own_piece_;
  std::vector<int> from_elsewhere_;
  std::map<FirstRank, PieceIndex> indexes_;  // Of all pieces, if some rank needs them.
  std::vector<Transfer> transfers_;
  std::map<int, Piece> assembled_;  // By id.
  FileLengths file_lengths_;
};

}  // namespace bulkhead::kit

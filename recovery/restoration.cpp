#include "recovery/restoration.hpp"

#include <algorithm>
#include <cinttypes>

#include "collectives/collectives.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {
namespace {

using Kind = Shape::Kind;

Count element_bytes(const SavedBuffer& part) { return part.length / part.shape.box.volume(); }

// Takes what `saved` covers out of `missing`, and gives it.
std::vector<Box> take_covered(std::vector<Box>& missing, const Box& saved) {
  std::vector<Box> covered;
  std::vector<Box> rest;
  for (Box& box : missing) {
    const std::optional<Box> common = box.overlap(saved);
    if (common) {
      covered.push_back(*common);
      std::ranges::move(box.without(*common), std::back_inserter(rest));
    } else {
      rest.push_back(std::move(box));
    }
  }
  missing = std::move(rest);
  return covered;
}

}  // namespace

// Keeps the cause, which later steps may overwrite.
void Restoration::refuse(Status reason) {
  if (reason.ok() || !misfit_.ok()) return;
  misfit_ = reason;
  misfit_cause_ = take_cause(reason.code);
}

Status Restoration::misfit() const {
  return misfit_.ok() ? misfit_ : fail(misfit_.code, "%s", misfit_cause_.c_str());
}

void Restoration::check_size(int id, const ProtectedBuffer& buffer, Count saved_bytes) {
  const Count room = buffer.data.bytes;
  if (buffer.locator) {
    if (saved_bytes % buffer.type->size == 0) return;
    return refuse(fail(MPI_ERR_TRUNCATE,
                       "buffer %d has %" PRId64
                       " bytes in the checkpoint, which is no multiple of its datatype's size",
                       id, saved_bytes));
  }
  const bool may_leave_a_rest = saved_bytes < room && buffer.shape.kind != Kind::part;
  if (saved_bytes == room || (may_leave_a_rest && state_.measured.contains(id))) return;
  refuse(fail(
      MPI_ERR_TRUNCATE,
      "buffer %d has %" PRId64 " bytes in the checkpoint, but %" PRId64 " here.%s", id, saved_bytes,
      room,
      may_leave_a_rest ? " If that is meant, call MPIX_Recovery_get_count and restore again" : ""));
}

void Restoration::plan_from_own_piece(const Checkpoint& checkpoint) {
  const bool has_same_places = checkpoint.piece_count() == membership_.first_size();
  const bool has_same_ranks = has_same_places &&
                              checkpoint.piece_count() == membership_.inner().size() &&
                              std::ranges::count(checkpoint.sizes, 0) == 0;
  for (const auto& [id, buffer] : state_.buffers) {
    const SavedBuffer* saved = own_index_.find(id);
    const Kind kind = buffer.shape.kind;
    if (kind == Kind::own && !has_same_places) {
      refuse(fail(MPI_ERR_TRUNCATE,
                  "the checkpoint is from %d ranks, and buffer %d is neither a part nor replicated",
                  checkpoint.piece_count(), id));
    } else if (saved && (kind != Kind::part || saved->shape == buffer.shape ||
                         (saved->shape.kind == Kind::own && has_same_ranks))) {
      check_size(id, buffer, saved->length);
      from_own_piece_.push_back(id);
    } else if (kind != Kind::own) {
      from_elsewhere_.push_back(id);
    }
  }
}

Status Restoration::prepare(const Checkpoint& checkpoint, const Finder& find) {
  if (const Piece* own = find(membership_.own_first_rank())) {
    Result<PieceIndex> index = own->index();
    BULKHEAD_TRY(index.status());
    own_index_ = std::move(*index);
  }
  if (checkpoint.version > 0) plan_from_own_piece(checkpoint);
  file_lengths_ = own_index_.files;
  const bool lacks_a_file = std::ranges::any_of(state_.files.lengths(), [&](const auto& file) {
    return !file_lengths_.contains(file.first);
  });
  // What a function that was left has not yet written must not land behind the cut.
  if (!state_.files.empty()) OutputFiles::flush_streams();
  Count any[] = {!from_elsewhere_.empty() || lacks_a_file, !state_.files.empty()};
  BULKHEAD_TRY(allreduce(membership_.inner(), any, std::size(any), MPI_MAX));
  any_has_files_ = any[1] != 0;
  if (any_has_files_ && state_.files.empty()) OutputFiles::flush_streams();
  if (checkpoint.version == 0) {
    return any_has_files_ ? state_.files.lengths_at_start(membership_, file_lengths_) : Status{};
  }
  if (any[0]) {
    BULKHEAD_TRY(gather_indexes(checkpoint, find));
    BULKHEAD_TRY(redistribute(find));
  }
  refuse(state_.files.check_reach(file_lengths_));
  return {};
}

Status Restoration::gather_indexes(const Checkpoint& checkpoint, const Finder& find) {
  std::vector<Count> words;
  for (const FirstRank first_rank : homes_.at_home(checkpoint)) {
    Result<std::vector<Count>> head = find(first_rank)->head();
    BULKHEAD_TRY(head.status());
    words.insert(words.end(), {first_rank, std::ssize(*head)});
    append_words(words, *head);
  }
  BULKHEAD_TRY(gather_words(membership_.inner(), words));
  for (WordReader reader(words); reader.has_more();) {
    const auto first_rank = static_cast<FirstRank>(reader.take());
    PieceIndex& index = indexes_[first_rank];
    if (!index.decode(reader.take(reader.take()), checkpoint.sizes[first_rank])) {
      return fail(MPI_ERR_IO, "the layout of rank %d's checkpoint is impossible", first_rank);
    }
    file_lengths_.insert(index.files.begin(), index.files.end());
  }
  return {};
}

void Restoration::plan_replicated(int id, const ProtectedBuffer& buffer) {
  for (const auto& [first_rank, index] : indexes_) {
    const SavedBuffer* saved = index.find(id);
    if (!saved) continue;
    check_size(id, buffer, saved->length);
    assembled_[id] = {};
    return transfers_.push_back({membership_.inner().rank(), first_rank, id, {}});
  }
}

void Restoration::plan_part(int id, const ProtectedBuffer& buffer) {
  const Shape& wanted = buffer.shape;
  std::vector<Box> missing(wanted.box.volume() > 0 ? 1 : 0, wanted.box);
  std::optional<Count> element;
  bool is_saved = false;
  for (const auto& [first_rank, index] : indexes_) {
    const SavedBuffer* saved = index.find(id);
    if (!saved) continue;
    is_saved = true;
    if (saved->shape.kind != Kind::part || saved->shape.sizes != wanted.sizes ||
        (saved->length > 0 && element.value_or(element_bytes(*saved)) != element_bytes(*saved))) {
      return refuse(fail(MPI_ERR_TRUNCATE,
                         "rank %d did not save buffer %d as a part of the same global array",
                         first_rank, id));
    }
    if (saved->length == 0) continue;
    element = element_bytes(*saved);
    for (Box& box : take_covered(missing, saved->shape.box)) {
      transfers_.push_back({membership_.inner().rank(), first_rank, id, std::move(box)});
    }
  }
  if (!is_saved) return;
  if (!missing.empty()) {
    return refuse(fail(MPI_ERR_TRUNCATE, "no rank has saved all of this part of buffer %d", id));
  }
  const Count bytes = wanted.box.volume() * element.value_or(0);
  check_size(id, buffer, bytes);
  if (misfit_.ok()) assembled_[id].resize(bytes);
}

// Afterwards the list has the transfers that begin or end here, in an order that all share.
Status Restoration::share_transfers() {
  std::vector<Count> words;
  for (const Transfer& each : std::exchange(transfers_, {})) {
    if (!misfit_.ok()) break;
    words.insert(words.end(), {each.to, each.piece, each.id, std::ssize(each.box.starts)});
    append_words(words, each.box.starts);
    append_words(words, each.box.lengths);
  }
  BULKHEAD_TRY(gather_words(membership_.inner(), words));
  const int rank = membership_.inner().rank();
  for (WordReader reader(words); reader.has_more();) {
    const auto take_int = [&] { return static_cast<int>(reader.take()); };
    Transfer each{take_int(), take_int(), take_int(), {}};
    const Count dimensions = reader.take();
    each.box = {reader.take(dimensions), reader.take(dimensions)};
    if (each.to == rank || homes_.home_of(each.piece) == rank) transfers_.push_back(each);
  }
  return {};
}

Count Restoration::bytes_of(const Transfer& transfer) const {
  const SavedBuffer& saved = *indexes_.at(transfer.piece).find(transfer.id);
  return transfer.box.starts.empty() ? saved.length : transfer.box.volume() * element_bytes(saved);
}

Status Restoration::pack(const Transfer& transfer, const Piece& source, Piece& packed) const {
  const SavedBuffer& saved = *indexes_.at(transfer.piece).find(transfer.id);
  packed.resize(bytes_of(transfer));
  if (transfer.box.starts.empty()) return source.copy_out(saved, data_of(packed.bytes()));
  Piece scratch;
  Result<std::span<const std::byte>> whole = source.view(saved, scratch);
  BULKHEAD_TRY(whole.status());
  const Count unit = element_bytes(saved);
  saved.shape.box.for_each_row(transfer.box, [&](Count from, Count to, Count length) {
    std::ranges::copy(whole->subspan(from * unit, length * unit), &packed.bytes()[to * unit]);
  });
  return {};
}

void Restoration::unpack(const Transfer& transfer, Piece& packed) {
  Piece& whole = assembled_.at(transfer.id);
  if (transfer.box.starts.empty()) return std::swap(whole, packed);
  const Count unit = packed.size() / transfer.box.volume();
  const Box& wanted = state_.buffers.at(transfer.id).shape.box;
  wanted.for_each_row(transfer.box, [&](Count to, Count from, Count length) {
    std::ranges::copy(packed.bytes().subspan(from * unit, length * unit),
                      &whole.bytes()[to * unit]);
  });
}

Status Restoration::redistribute(const Finder& find) {
  for (const int id : from_elsewhere_) {
    const ProtectedBuffer& buffer = state_.buffers.at(id);
    buffer.shape.kind == Kind::part ? plan_part(id, buffer) : plan_replicated(id, buffer);
  }
  BULKHEAD_TRY(share_transfers());
  Communicator& comm = membership_.inner();
  Exchange exchange(comm);
  std::vector<Piece> packed(transfers_.size());
  for (std::size_t index = 0; index < transfers_.size(); ++index) {
    const Transfer& each = transfers_[index];
    const int from = homes_.home_of(each.piece);
    if (from == comm.rank()) {
      BULKHEAD_TRY(pack(each, *find(each.piece), packed[index]));
      if (each.to != from) exchange.send(data_of(packed[index].bytes()), each.to, 0);
    } else {
      packed[index].resize(bytes_of(each));
      exchange.receive(data_of(packed[index].bytes()), from, 0);
    }
  }
  BULKHEAD_TRY(exchange.run());
  for (std::size_t index = 0; index < transfers_.size(); ++index) {
    if (transfers_[index].to == comm.rank()) unpack(transfers_[index], packed[index]);
  }
  return {};
}

Status Restoration::fill(const Piece* own_piece) {
  const auto fill_one = [&](int id, const Piece& source, const SavedBuffer& saved) {
    ProtectedBuffer& buffer = state_.buffers.at(id);
    BULKHEAD_TRY(buffer.resize(saved.length));
    return source.copy_out(saved, buffer.data);
  };
  for (const int id : from_own_piece_) BULKHEAD_TRY(fill_one(id, *own_piece, *own_index_.find(id)));
  for (const auto& [id, piece] : assembled_) BULKHEAD_TRY(fill_one(id, piece, {piece.size()}));
  return {};
}

}  // namespace bulkhead::kit

#include "recovery/piece.hpp"

#include <algorithm>
#include <cstring>

#include "core/staging/host_copy.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {
namespace {

// Calls `step(offset, chunk)` until `length` bytes are covered, with memory for one chunk.
template <class Step>
Status in_chunks(Count length, Step step) {
  Piece scratch;
  scratch.resize(std::min(length, file_chunk_bytes));
  for (Count done = 0; done < length; done += file_chunk_bytes) {
    BULKHEAD_TRY(step(done, scratch.bytes().first(std::min(length - done, file_chunk_bytes))));
  }
  return {};
}

Status impossible_layout() { return fail(MPI_ERR_IO, "the checkpoint's layout is impossible"); }

}  // namespace

Count Contents::size() const {
  auto total = static_cast<Count>(std::span(head).size_bytes());
  for (const Data& buffer : buffers) {
    if (__builtin_add_overflow(total, buffer.bytes, &total)) throw std::bad_alloc();
  }
  return total;
}

// Through a copy, so that the checksum holds even if a pending receive changes a buffer meanwhile.
Status Contents::pour(const ByteSink& sink) const {
  const auto pour_one = [&](const Data& buffer) {
    const HostCopy host(buffer);
    BULKHEAD_TRY(host.fetch());
    return in_chunks(buffer.bytes, [&](Count offset, std::span<std::byte> chunk) {
      host.data().read(offset, std::ssize(chunk), chunk.data());
      const Unlocked unlocked;
      sink(chunk);
      return Status{};
    });
  };
  BULKHEAD_TRY(pour_one(data_of(std::as_bytes(std::span(head)))));
  for (const Data& buffer : buffers) BULKHEAD_TRY(pour_one(buffer));
  return {};
}

void Piece::resize(Count size) {
  if (size > capacity_ || size < capacity_ / 2) {
    *this = {};
    bytes_.reset(new std::byte[size]);
    capacity_ = size;
  }
  size_ = size;
}

Status Piece::pack(const Contents& contents) {
  resize(contents.size());
  const auto head = std::as_bytes(std::span(contents.head));
  std::byte* next = std::ranges::copy(head, bytes_.get()).out;
  for (const Data& buffer : contents.buffers) {
    BULKHEAD_TRY(copy_any_memory(buffer, Data::raw(next, buffer.bytes), buffer.bytes));
    next += buffer.bytes;
  }
  return {};
}

Status Piece::read(Count offset, std::span<std::byte> into) const {
  if (!record_) {
    std::ranges::copy(bytes().subspan(offset, into.size()), into.begin());
    return {};
  }
  const Unlocked unlocked;
  const char* problem = read_from_record(*record_, offset, into);
  return problem ? fail(MPI_ERR_IO, "cannot read %s: %s", record_->path.c_str(), problem)
                 : Status{};
}

Result<std::vector<Count>> Piece::head() const {
  std::vector<Count> words;
  for (Count wanted = 0; (wanted = PieceIndex::head_words(words)) > std::ssize(words);) {
    if (wanted > size_ / Count{sizeof(Count)}) return impossible_layout();
    words.resize(wanted);
    BULKHEAD_TRY(read(0, std::as_writable_bytes(std::span(words))));
  }
  return words;
}

Result<PieceIndex> Piece::index() const {
  Result<std::vector<Count>> words = head();
  BULKHEAD_TRY(words.status());
  PieceIndex found;
  if (!found.decode(*words, size_)) return impossible_layout();
  return found;
}

Result<std::span<const std::byte>> Piece::view(const SavedBuffer& buffer, Piece& scratch) const {
  if (!record_) return std::span<const std::byte>(bytes().subspan(buffer.offset, buffer.length));
  scratch.resize(buffer.length);
  BULKHEAD_TRY(read(buffer.offset, scratch.bytes()));
  return std::span<const std::byte>(scratch.bytes());
}

Status Piece::copy_out(const SavedBuffer& buffer, const Data& to) const {
  if (buffer.length == 0) return {};
  if (!record_) {
    return copy_any_memory(Data::raw(&bytes_[buffer.offset], buffer.length), to, buffer.length);
  }
  const HostCopy host(to);
  BULKHEAD_TRY(in_chunks(buffer.length, [&](Count offset, std::span<std::byte> chunk) {
    BULKHEAD_TRY(read(buffer.offset + offset, chunk));
    host.data().write(offset, std::ssize(chunk), chunk.data());
    return Status{};
  }));
  return host.store(buffer.length);
}

Status Piece::pour(const ByteSink& sink) const {
  const Unlocked unlocked;
  if (!record_) {
    sink(bytes());
    return {};
  }
  return in_chunks(size_, [&](Count offset, std::span<std::byte> chunk) {
    BULKHEAD_TRY(read(offset, chunk));
    sink(chunk);
    return Status{};
  });
}

}  // namespace bulkhead::kit

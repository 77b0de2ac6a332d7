#include "recovery/piece.hpp"

#include "core/staging/host_copy.hpp"

namespace bulkhead::kit {
namespace {

struct PieceEntry {
  Count id;
  Count length;
};

constexpr Count table_size(Count entries) {
  return static_cast<Count>(sizeof entries + entries * sizeof(PieceEntry));
}

}  // namespace

void Piece::resize(Count size) {
  if (size > capacity_ || size < capacity_ / 2) {
    *this = {};
    bytes_.reset(new std::byte[size]);
    capacity_ = size;
  }
  size_ = size;
}

Status Piece::pack(const ProtectedBuffers& buffers) {
  const auto count = static_cast<Count>(buffers.size());
  Count total = table_size(count);
  for (const auto& [id, buffer] : buffers) {
    if (__builtin_add_overflow(total, buffer.data.bytes, &total)) throw std::bad_alloc();
  }
  resize(total);
  std::memcpy(bytes_.get(), &count, sizeof count);
  Count index = 0;
  Count offset = table_size(count);
  for (const auto& [id, buffer] : buffers) {
    const PieceEntry entry{id, buffer.data.bytes};
    std::memcpy(bytes_.get() + table_size(index++), &entry, sizeof entry);
    BULKHEAD_TRY(
        copy_any_memory(buffer.data, Data::raw(bytes_.get() + offset, entry.length), entry.length));
    offset += entry.length;
  }
  return {};
}

std::span<const std::byte> Piece::find(int id) const {
  Count count = 0;
  if (size_ < table_size(0)) return {};
  std::memcpy(&count, bytes_.get(), sizeof count);
  if (count < 0 || count > size_ || table_size(count) > size_) return {};
  Count offset = table_size(count);
  for (Count index = 0; index < count; ++index) {
    PieceEntry entry{};
    std::memcpy(&entry, bytes_.get() + table_size(index), sizeof entry);
    if (entry.length < 0 || entry.length > size_ - offset) return {};
    if (entry.id == id) return bytes().subspan(offset, entry.length);
    offset += entry.length;
  }
  return {};
}

}  // namespace bulkhead::kit

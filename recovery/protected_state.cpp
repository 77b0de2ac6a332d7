#include "recovery/protected_state.hpp"

#include <algorithm>
#include <cinttypes>

#include "mpi/entry/entry.hpp"

namespace bulkhead::kit {
namespace {

Status ask_locator(ProtectedBuffer& buffer, bool resizes, Count count) {
  const Count wanted = count;
  void* base = nullptr;
  BULKHEAD_TRY(buffer.locator(resizes, count, base));
  if (resizes) count = wanted;
  BULKHEAD_TRY(check_buffer(base, count, buffer.type.get(), "the protected memory"));
  notice_gpu_driver();
  buffer.data = Data::of(base, count, *buffer.type);
  return {};
}

}  // namespace

Status ProtectedBuffer::locate() { return locator ? ask_locator(*this, false, 0) : Status{}; }

Status ProtectedBuffer::resize(Count bytes) {
  return locator ? ask_locator(*this, true, type->count_in(bytes)) : Status{};
}

void ProtectedState::protect(int id, Data data, Datatype& type) {
  if (data.bytes == 0) {
    buffers.erase(id);
    return;
  }
  ProtectedBuffer& buffer = buffers[id];
  buffer.data = data;
  buffer.type = retain(type);
  buffer.locator = nullptr;
}

Status ProtectedState::protect(int id, ProtectedBuffer::Locator locator, Datatype& type) {
  if (type.size == 0) return fail(MPI_ERR_TYPE, "the datatype has no data");
  ProtectedBuffer& buffer = buffers[id];
  buffer.data = {};
  buffer.type = retain(type);
  buffer.locator = std::move(locator);
  return {};
}

Status ProtectedState::set_shape(int id, const Shape& shape) {
  const auto found = buffers.find(id);
  if (found != buffers.end()) {
    found->second.shape = shape;
  } else if (shape.kind != Shape::Kind::part || shape.box.volume() > 0) {
    return fail(MPI_ERR_ARG, "no buffer is protected with the id %d", id);
  }
  return {};
}

void ProtectedState::clear() {
  buffers.clear();
  measured.clear();
  files.clear();
}

Status ProtectedState::locate() {
  for (auto& [id, buffer] : buffers) {
    BULKHEAD_TRY(buffer.locate());
    if (buffer.shape.kind != Shape::Kind::part) continue;
    const Count bytes = buffer.data.bytes;
    const Count volume = buffer.shape.box.volume();
    if (volume == 0 ? bytes == 0 : bytes > 0 && bytes % volume == 0) continue;
    return fail(MPI_ERR_COUNT,
                "buffer %d has %" PRId64 " bytes, which do not make the %" PRId64
                " elements of its part",
                id, bytes, volume);
  }
  return {};
}

bool ProtectedState::is_portable() const {
  return std::ranges::none_of(
      buffers, [](const auto& each) { return each.second.shape.kind == Shape::Kind::own; });
}

Contents ProtectedState::contents() const {
  Contents found;
  PieceIndex index;
  index.files = files.lengths();
  for (const auto& [id, buffer] : buffers) {
    index.buffers[id] = {buffer.data.bytes, buffer.shape};
    found.buffers.push_back(buffer.data);
  }
  found.head = index.encode();
  return found;
}

}  // namespace bulkhead::kit

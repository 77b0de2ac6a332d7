#include "transports/rdma/port.hpp"

#include <cstring>

namespace bulkhead::rdma {

void Port::close() {
  while (!keys_.empty()) drop_key(keys_.begin()->first);
  grants_.clear();
}

// Each peer has a registration of its own, so that a fenced one loses it and the others do not. The
// key is the memory's size, and then the device's key.
std::vector<std::byte> Port::grant(KeyId id, std::span<std::byte> memory) {
  Registration registration = links_.pin(memory, Use::remote_read_and_write);
  std::array<std::byte, Device::longest_key> packed;
  const std::size_t size =
      registration ? links_.device->pack_key(registration, memory.data(), packed) : 0;
  if (size == 0) return {};
  const Count bytes = std::ssize(memory);
  std::vector<std::byte> key(sizeof bytes + size);
  std::memcpy(key.data(), &bytes, sizeof bytes);
  std::memcpy(key.data() + sizeof bytes, packed.data(), size);
  grants_[id] = std::move(registration);
  return key;
}

Count Port::accept_key(KeyId id, std::span<const std::byte> key) {
  Count bytes = 0;
  if (connection_.fault() || key.size() <= sizeof bytes) return 0;
  std::memcpy(&bytes, key.data(), sizeof bytes);
  RemoteKey& held = keys_[id];
  const auto unpacked = connection_.endpoint().unpack_key(key.subspan(sizeof bytes));
  if (!unpacked) {
    keys_.erase(id);
    return 0;
  }
  held = *unpacked;
  return bytes;
}

void Port::drop_key(KeyId id) {
  if (const auto entry = keys_.extract(id)) connection_.endpoint().release_key(entry.mapped());
}

bool Port::has_room() const {
  return !connection_.fault() && connection_.in_flight(Lane::data) < Tuning::rdma_in_flight;
}

// A short access is copied through a buffer of our own, which costs less than pinning the user's.
bool Port::access(Operation::Kind kind, KeyId id, Count offset, Data own, Loan& loan) {
  const auto size = static_cast<std::size_t>(own.bytes);
  const bool reads = kind == Operation::Kind::read;
  const bool is_copied = size <= Tuning::rdma_batch_bytes;
  Registration registration;
  if (!is_copied) {
    if (own.bytes > links_.traits().access_limit) return false;
    registration = links_.pin({own.base, size}, reads ? Use::source_and_target : Use::source);
    if (!registration) return false;
  }
  Operation* operation = links_.buffers.take(kind, Lane::data, is_copied ? size : 0);
  if (!operation) return false;
  operation->bytes = {is_copied ? operation->own_buffer() : own.base, size};
  if (!is_copied) {
    operation->descriptor = registration.descriptor();
    operation->user_buffer = std::move(registration);
  } else if (reads) {
    operation->copy_to = own.base;
  } else {
    std::memcpy(operation->own_buffer(), own.base, size);
  }
  const RemoteKey& key = keys_.find(id)->second;
  operation->remote = {key.address + offset, key.value};
  return post(*operation, loan);
}

void Port::confirm(Loan& loan) {
  Operation* flush = links_.buffers.take(Operation::Kind::flush, Lane::recovery, 0);
  if (!flush) stop_for_shortage("to complete an access to a window");
  post(*flush, loan);
}

bool Port::post(Operation& operation, Loan& loan) {
  operation.loan = &loan;
  ++loan.outstanding;
  if (connection_.post(operation)) return true;
  --loan.outstanding;
  links_.buffers.give_back(operation);
  return false;
}

}  // namespace bulkhead::rdma

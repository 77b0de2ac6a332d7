#include "transports/network/endpoint_address.hpp"

#include <bit>
#include <cstring>

namespace bulkhead {
namespace {

// It covers every format on the wire: processes of different versions do not reach each other.
constexpr std::uint16_t address_version = 5;

struct FieldHeader {
  std::uint16_t version;
  std::uint16_t field;
  std::uint32_t size;
};

template <class T>
T field_value(std::span<const std::byte> address, AddressField field) {
  T value{};
  const auto bytes = address_field(address, field);
  if (bytes.size() == sizeof value) std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

struct SipState {
  std::uint64_t a, b, c, d;

  void mix(int rounds) {
    for (; rounds > 0; --rounds) {
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
    }
  }
  void absorb(std::uint64_t word) {
    d ^= word;
    mix(2);
    a ^= word;
  }
};

}  // namespace

void add_address_field(std::vector<std::byte>& address, AddressField field,
                       std::span<const std::byte> bytes) {
  const FieldHeader header{address_version, static_cast<std::uint16_t>(field),
                           static_cast<std::uint32_t>(bytes.size())};
  for (const auto part : {bytes_of(header), bytes}) {
    address.insert(address.end(), part.begin(), part.end());
  }
}

std::span<const std::byte> address_field(std::span<const std::byte> address, AddressField field) {
  FieldHeader header{};
  while (address.size() >= sizeof header) {
    std::memcpy(&header, address.data(), sizeof header);
    address = address.subspan(sizeof header);
    if (header.version != address_version || header.size > address.size()) break;
    if (header.field == static_cast<std::uint16_t>(field)) return address.first(header.size);
    address = address.subspan(header.size);
  }
  return {};
}

void add_address_port(std::vector<std::byte>& address, AddressField field, std::uint16_t port) {
  add_address_field(address, field, bytes_of(port));
}

std::uint16_t address_port(std::span<const std::byte> address, AddressField field) {
  return field_value<std::uint16_t>(address, field);
}

Key address_key(std::span<const std::byte> address) {
  return field_value<Key>(address, AddressField::key);
}

std::uint64_t proof_of(const Key& key, std::span<const std::byte> message) {
  SipState state{key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                 key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
  const std::uint64_t length = message.size();
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < length; ++i) {
    word |= std::to_integer<std::uint64_t>(message[i]) << (i % 8 * 8);
    if (i % 8 != 7) continue;
    state.absorb(word);
    word = 0;
  }
  state.absorb(word | length << 56);
  state.c ^= 0xff;
  state.mix(4);
  return state.a ^ state.b ^ state.c ^ state.d;
}

}  // namespace bulkhead

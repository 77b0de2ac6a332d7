#include "recovery/manifest.hpp"

#include <algorithm>
#include <cstring>

namespace bulkhead::kit {
namespace {

// No two ranks write to one page, which the clients of a network file system would not merge.
constexpr Count record_alignment = Count{64} << 10;
constexpr Count largest_place = Count{1} << 60;
constexpr Count portable_flag = 1, local_flag = 2;

// -1 if the bytes have run out.
Count take_word(std::string_view& bytes) {
  Count word = -1;
  if (bytes.size() >= sizeof word) std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(std::min(bytes.size(), sizeof word));
  return word;
}

}  // namespace

void Manifest::lay_out(std::span<const Count> sizes, Count files) {
  const Count pieces = std::ssize(sizes);
  places.clear();
  for (Count piece = 0, end = 0; piece < pieces; ++piece) {
    const Count file = piece * std::min(files, pieces) / pieces;
    if (piece > 0 && file != places.back().file) end = 0;
    const Count offset = (end + record_alignment - 1) / record_alignment * record_alignment;
    places.push_back({sizes[piece], file, offset});
    if (sizes[piece] > 0) end = offset + Count{sizeof(RecordHeader)} + sizes[piece];
  }
}

std::vector<Count> Manifest::sizes() const {
  std::vector<Count> found(places.size());
  std::ranges::transform(places, found.begin(), &Place::length);
  return found;
}

std::string Manifest::encode() const {
  const Count words[] = {std::ssize(places), (is_portable ? portable_flag : 0) |
                                                 (level == Level::local ? local_flag : 0)};
  std::string bytes(reinterpret_cast<const char*>(words), sizeof words);
  bytes.append(reinterpret_cast<const char*>(places.data()), std::span(places).size_bytes());
  return bytes + name;
}

const char* Manifest::decode(std::uint32_t its_format, std::string_view bytes) {
  format = its_format;
  const Count pieces = take_word(bytes);
  const Count flags = format == 1 ? 0 : take_word(bytes);
  const std::size_t bytes_each = format == 1 ? sizeof(Count) : sizeof(Place);
  if (pieces < 1 || pieces > INT32_MAX || pieces > static_cast<Count>(bytes.size() / bytes_each)) {
    return "its number of ranks is impossible";
  }
  if (flags & ~(portable_flag | local_flag)) return "it has flags that this version does not know";
  is_portable = (flags & portable_flag) != 0;
  level = flags & local_flag ? Level::local : Level::shared;
  places.clear();
  for (Count piece = 0; piece < pieces; ++piece) {
    const Place place = format == 1 ? Place{take_word(bytes), piece, 0}
                                    : Place{take_word(bytes), take_word(bytes), take_word(bytes)};
    const auto [least, most] = std::minmax({place.length, place.file, place.offset});
    if (least < 0 || most > largest_place) return "it gives a length or a place that is impossible";
    places.push_back(place);
  }
  name = bytes;
  return nullptr;
}

}  // namespace bulkhead::kit

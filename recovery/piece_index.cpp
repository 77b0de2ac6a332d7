#include "recovery/piece_index.hpp"

#include <algorithm>

namespace bulkhead::kit {
namespace {

// The id of the entry that describes the files and shapes. No program's id is as large.
constexpr Count description_id = Count{1} << 32;
constexpr Count word_bytes = sizeof(Count);
constexpr Count most_words = Count{1} << 32;

std::vector<Count> describe(const PieceIndex& index) {
  std::vector<Count> words{std::ssize(index.files)};
  for (const auto& [key, length] : index.files) {
    words.insert(words.end(), {static_cast<Count>(key), length});
  }
  for (const auto& [id, buffer] : index.buffers) {
    const Shape& shape = buffer.shape;
    if (shape.kind == Shape::Kind::own) continue;
    words.insert(words.end(), {id, std::ssize(shape.sizes)});
    for (const auto* part : {&shape.sizes, &shape.box.starts, &shape.box.lengths}) {
      append_words(words, *part);
    }
  }
  return words;
}

bool fits_shape(const SavedBuffer& buffer) {
  if (buffer.shape.kind != Shape::Kind::part) return true;
  if (buffer.shape.problem()) return false;
  const Count volume = buffer.shape.box.volume();
  return volume == 0 ? buffer.length == 0 : buffer.length % volume == 0;
}

bool read_description(WordReader& reader, PieceIndex& index) {
  for (Count files = reader.take(); files > 0 && reader.is_sound(); --files) {
    const auto key = static_cast<std::uint64_t>(reader.take());
    if ((index.files[key] = reader.take()) < 0) return false;
  }
  while (reader.has_more()) {
    const auto buffer = index.buffers.find(static_cast<int>(reader.take()));
    const Count dimensions = reader.take();
    if (buffer == index.buffers.end()) return false;
    buffer->second.shape = {dimensions == 0 ? Shape::Kind::replicated : Shape::Kind::part,
                            reader.take(dimensions),
                            {reader.take(dimensions), reader.take(dimensions)}};
    if (!reader.is_sound() || !fits_shape(buffer->second)) return false;
  }
  return reader.is_sound();
}

}  // namespace

std::vector<Count> WordReader::take(Count count) {
  is_sound_ = is_sound_ && count >= 0 && count <= std::ssize(words_);
  if (!is_sound_) return {};
  const auto taken = std::exchange(words_, words_.subspan(count)).first(count);
  return {taken.begin(), taken.end()};
}

std::vector<Count> PieceIndex::encode() const {
  const std::vector<Count> description = describe(*this);
  std::vector<Count> words{std::ssize(buffers) + 1, description_id,
                           std::ssize(description) * word_bytes};
  for (const auto& [id, buffer] : buffers) words.insert(words.end(), {id, buffer.length});
  append_words(words, description);
  return words;
}

Count PieceIndex::head_words(std::span<const Count> words) {
  if (words.empty()) return 1;
  const Count table = 1 + 2 * std::clamp<Count>(words[0], 0, most_words);
  const bool is_described = table > 1 && words.size() > 2 && words[1] == description_id;
  return table + (is_described ? std::clamp<Count>(words[2] / word_bytes, 0, most_words) : 0);
}

bool PieceIndex::decode(std::span<const Count> words, Count piece_size) {
  WordReader reader(words);
  const Count entries = reader.take();
  if (entries < 0 || std::ssize(words) != head_words(words)) return false;
  Count offset = (1 + 2 * entries) * word_bytes;
  for (Count entry = 0; entry < entries; ++entry) {
    const Count id = reader.take();
    const Count length = reader.take();
    if (length < 0 || length > piece_size - offset) return false;
    if (id != description_id) buffers[static_cast<int>(id)] = {.length = length, .offset = offset};
    offset += length;
  }
  return !reader.has_more() || read_description(reader, *this);
}

}  // namespace bulkhead::kit

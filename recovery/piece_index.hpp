// The words at the head of a piece, which say what it holds. docs/checkpoint-format.md gives them.
#pragma once

#include <map>
#include <span>

#include "recovery/shape.hpp"

namespace bulkhead::kit {

struct SavedBuffer {
  Count length = 0;
  Shape shape = {};
  Count offset = 0;  // In the piece.
};

// By the checksum of the name that the program gave.
using FileLengths = std::map<std::uint64_t, Count>;

struct PieceIndex {
  // The buffers are to follow in the order of their ids.
  std::vector<Count> encode() const;
  // How many words the head has, as far as the first `words` tell.
  static Count head_words(std::span<const Count> words);
  // False if it is impossible, since a piece may come from a file.
  bool decode(std::span<const Count> words, Count piece_size);

  const SavedBuffer* find(int id) const {
    const auto found = buffers.find(id);
    return found == buffers.end() ? nullptr : &found->second;
  }

  std::map<int, SavedBuffer> buffers;
  FileLengths files;
};

// Takes words off the front. Past the end it gives zeros, and is then no longer `sound`.
class WordReader {
 public:
  explicit WordReader(std::span<const Count> words) : words_(words) {}

  bool is_sound() const { return is_sound_; }
  bool has_more() const { return is_sound_ && !words_.empty(); }
  std::vector<Count> take(Count count);
  Count take() {
    const std::vector<Count> word = take(1);
    return word.empty() ? 0 : word[0];
  }

 private:
  std::span<const Count> words_;
  bool is_sound_ = true;
};

inline void append_words(std::vector<Count>& to, std::span<const Count> words) {
  to.insert(to.end(), words.begin(), words.end());
}

}  // namespace bulkhead::kit

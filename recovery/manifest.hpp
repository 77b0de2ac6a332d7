// What a checkpoint on disk consists of. docs/checkpoint-format.md gives the format.
#pragma once

#include <string>
#include <vector>

#include "recovery/checkpoint_file.hpp"

namespace bulkhead::kit {

// Where a checkpoint's data are. Its manifest is in the shared directory either way.
enum class Level : std::uint8_t { shared, local };

struct Manifest {
  struct Place {
    Count length;  // 0 if no process had that first rank.
    Count file;
    Count offset;
  };

  // Puts runs of neighbouring pieces in each of `files` files.
  void lay_out(std::span<const Count> sizes, Count files);
  std::vector<Count> sizes() const;

  // Always in the newest format.
  std::string encode() const;
  // Gives what is wrong, or null.
  const char* decode(std::uint32_t its_format, std::string_view bytes);

  std::uint32_t format = newest_format;
  Level level = Level::shared;
  bool is_portable = false;   // Any number of ranks can resume it.
  std::vector<Place> places;  // By first rank.
  std::string name;           // Of the computation.
};

}  // namespace bulkhead::kit

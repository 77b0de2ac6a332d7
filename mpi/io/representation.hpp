// How values are stored in a file.
#pragma once

#include <string>
#include <string_view>

#include "core/datatype/datatype.hpp"

namespace bulkhead {

enum class Direction : std::uint8_t { read, write };

struct DataRepresentation {
  enum class Kind : std::uint8_t { native, external32, user };

  // The program's function for one direction. With neither, bytes are copied as they are.
  struct Converter {
    MPI_Datarep_conversion_function* small = nullptr;
    MPI_Datarep_conversion_function_c* large = nullptr;
  };

  // Null for an unknown name. A representation lives as long as the process.
  static const DataRepresentation* find(std::string_view name);

  // A committed type with the layout that `type` has in a file. May throw.
  Result<Ref<Datatype>> stored_form(Datatype& type) const;
  // Between `count` elements in memory and their stored bytes in a row.
  Status convert(Direction direction, void* memory, Count count, Datatype& type,
                 std::byte* stored) const;
  bool converts(Direction direction) const;

  std::string name;
  Kind kind = Kind::native;
  Converter reader = {};
  Converter writer = {};
  MPI_Datarep_extent_function* extent = nullptr;
  void* state = nullptr;
};

}  // namespace bulkhead

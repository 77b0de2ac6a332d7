// What the program has asked the kit to save.
#pragma once

#include <set>

#include "recovery/output_files.hpp"
#include "recovery/piece.hpp"

namespace bulkhead::kit {

struct ProtectedBuffer {
  // Gives the memory's place and its count. With `resizes`, it first makes room for that count.
  using Locator = std::function<Status(bool resizes, Count& count, void*& base)>;

  Status locate();
  Status resize(Count bytes);

  Data data;  // With a locator, as of the last of those two calls.
  Ref<Datatype> type;
  Locator locator;
  Shape shape;
};

class ProtectedState {
 public:
  // Each keeps the shape of the buffer that it replaces.
  void protect(int id, Data data, Datatype& type);
  Status protect(int id, ProtectedBuffer::Locator locator, Datatype& type);
  Status set_shape(int id, const Shape& shape);
  void clear();

  // For a commit: finds where the buffers are now, and checks them.
  Status locate();
  bool is_portable() const;
  Contents contents() const;

  std::map<int, ProtectedBuffer> buffers;
  std::set<int> measured;  // The ids whose saved size the program has asked for.
  OutputFiles files;
};

}  // namespace bulkhead::kit

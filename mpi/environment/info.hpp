#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/object.hpp"

namespace bulkhead {

// Keys with values, in the order in which the keys were first set.
class Info : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::info;

  struct Entry {
    std::string key;
    std::string value;
  };

  Info() : Object(object_kind) {}

  // What MPI_INFO_NULL stands for among hints.
  static const Info& none();

  const std::vector<Entry>& entries() const { return entries_; }
  // Null if the key is not set.
  const std::string* find(std::string_view key) const;
  // `otherwise` unless the value is "true" or "false".
  bool flag(std::string_view key, bool otherwise = false) const;

  // These two may throw, and then change nothing.
  void set(std::string_view key, std::string_view value);
  Ref<Info> copy() const;
  bool erase(std::string_view key);

 private:
  std::vector<Entry> entries_;
};

}  // namespace bulkhead

#pragma once

#include <memory>

#include "core/engine/error_scope.hpp"

namespace bulkhead {

class Session : public ErrorScope {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::session;

  explicit Session(int thread_level) : ErrorScope(object_kind), thread_level(thread_level) {}

  const int thread_level;
  std::unique_ptr<Attachment> send_buffer;
};

}  // namespace bulkhead

// While a back end's library starts: our settings in the environment, where the user has none, and
// no signals for the threads that it makes.
#pragma once

#include <csignal>
#include <vector>

#include "core/base/standard_streams.hpp"

namespace bulkhead::rdma {

class StartingConditions {
 public:
  StartingConditions();
  StartingConditions(const StartingConditions&) = delete;
  StartingConditions& operator=(const StartingConditions&) = delete;
  ~StartingConditions();

  // False if the user has set it. May throw.
  bool prefer(const char* name, const char* value);

 private:
  const StandardStreamsGuard guard_;
  sigset_t signals_{};
  std::vector<const char*> ours_;
};

}  // namespace bulkhead::rdma

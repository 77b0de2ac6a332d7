#include "transports/rdma/starting_conditions.hpp"

#include <cstdlib>

namespace bulkhead::rdma {

StartingConditions::StartingConditions() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &signals_);
}

StartingConditions::~StartingConditions() {
  for (const char* name : ours_) unsetenv(name);
  pthread_sigmask(SIG_SETMASK, &signals_, nullptr);
}

bool StartingConditions::prefer(const char* name, const char* value) {
  if (getenv(name)) return false;
  ours_.push_back(name);
  return setenv(name, value, 0) == 0;
}

}  // namespace bulkhead::rdma

// The running ranks, as the supervisor sees them: our own children, or another launcher's.
#pragma once

#include <memory>

#include "tools/launcher/ledger.hpp"
#include "tools/launcher/options.hpp"

namespace bulkhead {

class Ranks {
 public:
  virtual ~Ranks() = default;

  // If it throws, some ranks may be running.
  virtual void start(int input) = 0;
  virtual void prepare(Poller& poller) = 0;
  virtual void on_child_end(pid_t child, int wait_status) = 0;
  virtual void signal(int number) = 0;
  virtual void kill_all() = 0;
  // Every rank has ended in the ledger, and its output has been taken.
  virtual bool are_gone() = 0;
};

std::unique_ptr<Ranks> local_ranks(const Options& options, Ledger& ledger, Output& output);
std::unique_ptr<Ranks> remote_ranks(const Options& options, Ledger& ledger, Output& output);

}  // namespace bulkhead

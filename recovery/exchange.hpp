// The kit's own messages. Errors are those of communication. All of it may throw before it sends.
#pragma once

#include <string>
#include <vector>

#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"

namespace bulkhead::kit {

// Messages that are planned first and then run together, so that none is in flight at a throw.
class Exchange {
 public:
  explicit Exchange(Communicator& comm) : comm_(comm) {}

  void send(Data data, int to, int tag) { sends_.push_back({make<Send>(), data, to, tag}); }
  const Receive& receive(Data data, int from, int tag) {
    return *receives_.emplace_back(Planned<Receive>{make<Receive>(), data, from, tag}).transfer;
  }

  // A receive that is cut short is the caller's to report.
  Status run();

 private:
  template <class Kind>
  struct Planned {
    Ref<Kind> transfer;
    Data data;
    int rank;
    int tag;
  };

  void finish(Transfer& transfer);

  Communicator& comm_;
  std::vector<Planned<Send>> sends_;
  std::vector<Planned<Receive>> receives_;
  Status status_;
};

// These are collective.
// All get the root's text.
Status share_text(Communicator& comm, std::string& text, int root);
// Replaces `words` with those of all members, in rank order.
Status gather_words(Communicator& comm, std::vector<Count>& words);
Status holds_everywhere(Communicator& comm, bool& holds);

inline Data data_of(std::span<const std::byte> bytes) {
  return Data::raw(bytes.data(), std::ssize(bytes));
}

}  // namespace bulkhead::kit

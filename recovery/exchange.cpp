#include "recovery/exchange.hpp"

#include <numeric>

#include "collectives/collectives.hpp"
#include "core/engine/wait.hpp"

namespace bulkhead::kit {

Status Exchange::run() {
  for (auto& each : receives_) each.transfer->post(each.data, {comm_, each.rank, each.tag});
  for (auto& each : sends_) each.transfer->post(each.data, {comm_, each.rank, each.tag});
  for (auto& each : receives_) finish(*each.transfer);
  for (auto& each : sends_) finish(*each.transfer);
  return status_;
}

void Exchange::finish(Transfer& transfer) {
  wait_until([&] { return !transfer.in_flight(); }, {transfer.awaited(), &comm_});
  const int code = transfer.completion.error;
  if (code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE || !status_.ok()) return;
  status_ = transfer.query();
  comm_.revoke();
}

Status share_text(Communicator& comm, std::string& text, int root) {
  Count length = std::ssize(text);
  BULKHEAD_TRY(bcast(comm, Data::raw(&length, sizeof length), root));
  text.resize(length);
  return bcast(comm, Data::raw(text.data(), length), root);
}

Status gather_words(Communicator& comm, std::vector<Count>& words) {
  const Data own = data_of(std::as_bytes(std::span(words)));
  std::vector<Count> sizes(comm.size());
  BULKHEAD_TRY(allgather(comm, &own.bytes, sizes.data(), sizeof own.bytes));
  std::vector<Count> offsets(comm.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), Count{0});
  std::vector<Count> all((offsets.back() + sizes.back()) / sizeof(Count));
  BULKHEAD_TRY(
      allgather(comm, own, Blocks::varied_bytes(all.data(), sizes.data(), offsets.data())));
  words = std::move(all);
  return {};
}

Status holds_everywhere(Communicator& comm, bool& holds) {
  Count value = holds ? 1 : 0;
  BULKHEAD_TRY(allreduce(comm, &value, 1, MPI_MIN));
  holds = value != 0;
  return {};
}

}  // namespace bulkhead::kit

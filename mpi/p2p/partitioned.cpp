// Partitioned communication. The two sides pair up in the order in which they were made: the
// sender then names a tag of its own, on which the whole buffer goes once every part is ready.
#include <algorithm>
#include <vector>

#include "core/engine/tasks.hpp"
#include "core/engine/wait.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/info.hpp"
#include "mpi/p2p/failures.hpp"
#include "mpi/p2p/globals.hpp"

namespace bulkhead {
namespace {

// On the heap, because it may outlive a request that the user frees.
template <class Base>
struct Pairing final : Base {
  int data_tag = 0;
  Data tag_bytes() { return Data::raw(&data_tag, sizeof data_tag); }
};

class Partitioned : public Request, protected RequestListener {
 public:
  Partitioned(Data data, int partitions, Communicator& comm, int peer)
      : data_(data), layout_(retain(data.layout)), partitions_(partitions), peer_(peer) {
    scope = retain(comm);
    persistent = true;
  }

  Status check_partition(int partition) const {
    if (partition >= 0 && partition < partitions_) return {};
    return fail(MPI_ERR_ARG, "partition is %d, but the request has %d", partition, partitions_);
  }

  Status abandon() override {
    if (!in_flight()) return {};
    return fail(MPI_ERR_REQUEST, "an active partitioned request cannot be freed");
  }
  Status query() override { return reporter_ ? reporter_->query() : Status{}; }

 protected:
  Address address(int tag, Channel channel) const {
    return {static_cast<Communicator&>(*scope), peer_, tag, channel};
  }
  void complete_like(Transfer& transfer) {
    reporter_ = &transfer;
    completion = transfer.completion;
    complete(completion.error);
  }

  const Data data_;
  const Ref<Datatype> layout_;
  const int partitions_;
  const int peer_;

 private:
  Transfer* reporter_ = nullptr;
};

class PartitionedSend final : public Partitioned, Component {
 public:
  PartitionedSend(Data data, int partitions, Communicator& comm, int dest, int tag)
      : Partitioned(data, partitions, comm, dest), ready_(partitions) {
    body_->listener = this;
    pairing_->data_tag = static_cast<int>(p2p_globals.partitioned_sends++ & INT_MAX);
    pairing_->post(pairing_->tag_bytes(), address(tag, Channel::partition_pairing));
  }

  Status start() override {
    begin();
    ready_.assign(partitions_, false);
    unready_ = partitions_;
    observe(static_cast<Communicator&>(*scope));
    send_when_due();
    return {};
  }

  Peer* needed() const override { return body_->in_flight() ? body_->needed() : nullptr; }

  Status mark_ready(int partition) {
    BULKHEAD_TRY(check_partition(partition));
    if (phase() == Phase::inactive)
      return fail(MPI_ERR_REQUEST, "the request has not been started");
    if (ready_[partition])
      return fail(MPI_ERR_ARG, "partition %d is already marked ready", partition);
    ready_[partition] = true;
    --unready_;
    send_when_due();
    return {};
  }

 private:
  // A send that is bound to fail does so without waiting for its parts.
  void send_when_due() {
    const Address to = address(pairing_->data_tag, Channel::partition_data);
    const bool will_fail = is_bound_to_fail(to);
    if (!is_observing() || (unready_ > 0 && !will_fail)) return;
    stop_observing();
    if (pairing_->completion.error != MPI_SUCCESS && !will_fail) return complete_like(*pairing_);
    body_->post(data_, to);
  }

  void on_death(Peer& /*peer*/) override { send_when_due(); }
  void on_revoke(Communicator& /*comm*/) override { send_when_due(); }
  void on_complete(Request& /*body*/) override { complete_like(*body_); }

  std::vector<bool> ready_;
  int unready_ = 0;
  const Ref<Pairing<Send>> pairing_ = make<Pairing<Send>>();
  const Ref<Send> body_ = make<Send>();
};

class PartitionedReceive final : public Partitioned, Task {
 public:
  PartitionedReceive(Data data, int partitions, Communicator& comm, int source, int tag)
      : Partitioned(data, partitions, comm, source), tag_(tag) {
    body_->listener = pairing_->listener = this;
    pairing_->post(pairing_->tag_bytes(), address(tag, Channel::partition_pairing));
  }
  ~PartitionedReceive() override { pairing_->listener = nullptr; }

  Status start() override {
    begin();
    if (!pairing_->in_flight()) run();
    return {};
  }

  Peer* needed() const override {
    return pairing_->in_flight() ? pairing_->needed() : body_->needed();
  }

 private:
  void run() override {
    if (pairing_->completion.error != MPI_SUCCESS) return complete_like(*pairing_);
    body_->post(data_, address(pairing_->data_tag, Channel::partition_data));
  }

  void on_complete(Request& request) override {
    if (&request == body_.get()) {
      if (peer_ != MPI_PROC_NULL) body_->completion.tag = tag_;
      complete_like(*body_);
    } else if (in_flight()) {
      schedule(*this);
    }
  }

  const int tag_;
  const Ref<Pairing<Receive>> pairing_ = make<Pairing<Receive>>();
  const Ref<Receive> body_ = make<Receive>();
};

Result<Data> partitioned_data(const void* buffer, int partitions, Count count, Datatype& type) {
  if (partitions == 0) return fail(MPI_ERR_ARG, "partitions is 0, but there must be at least one");
  Count total = 0;
  if (__builtin_mul_overflow(count, partitions, &total)) {
    return fail(MPI_ERR_COUNT, "%d partitions of %ld elements are too many", partitions, count);
  }
  BULKHEAD_TRY(check_buffer(buffer, total, &type, "buf"));
  return Data::of(buffer, total, type);
}

Status mark_partition_ready(Request& request, int partition) {
  auto* send = dynamic_cast<PartitionedSend*>(&request);
  return raise_on(request.scope.get(),
                  send ? send->mark_ready(partition)
                       : fail(MPI_ERR_REQUEST, "the request is not from MPI_Psend_init"));
}

}  // namespace

namespace api {

Status psend_init(const void* buf, int partitions, Count count, Datatype& datatype, int dest,
                  int tag, Communicator& comm, const Info& /*info*/, Ref<Request>& request) {
  auto data = partitioned_data(buf, partitions, count, datatype);
  if (data) request = make<PartitionedSend>(*data, partitions, comm, dest, tag);
  return data.status();
}

Status precv_init(void* buf, int partitions, Count count, Datatype& datatype, int source, int tag,
                  Communicator& comm, const Info& /*info*/, Ref<Request>& request) {
  auto data = partitioned_data(buf, partitions, count, datatype);
  if (data) request = make<PartitionedReceive>(*data, partitions, comm, source, tag);
  return data.status();
}

Status pready(int partition, Request& request) { return mark_partition_ready(request, partition); }

Status pready_range(int partition_low, int partition_high, Request& request) {
  for (int partition = partition_low; partition <= partition_high; ++partition) {
    BULKHEAD_TRY(mark_partition_ready(request, partition));
  }
  return {};
}

Status pready_list(int /*length*/, std::span<const int> partitions, Request& request) {
  for (const int partition : partitions) BULKHEAD_TRY(mark_partition_ready(request, partition));
  return {};
}

Status parrived(Request* request, int partition, bool& flag) {
  flag = !request;
  if (!request) return {};
  auto* receive = dynamic_cast<PartitionedReceive*>(request);
  Status status = receive ? receive->check_partition(partition)
                          : fail(MPI_ERR_REQUEST, "the request is not from MPI_Precv_init");
  if (status.ok()) {
    if (request->in_flight()) progress_once();
    if (request->phase() == Request::Phase::completed) status = request->query();
    flag = status.ok() && !request->in_flight();
  }
  return raise_on(request->scope.get(), status);
}

}  // namespace api
}  // namespace bulkhead

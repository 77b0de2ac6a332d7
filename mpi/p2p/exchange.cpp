// The sendrecv calls. Each half runs to its own end: the other may concern a living peer.
#include "core/engine/wait.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/p2p/buffered.hpp"

namespace bulkhead {
namespace {

Status outcome_of_exchange(Send& send, Receive& receive) {
  const Status sent = send.query();
  const Status received = receive.query();
  return received.ok() ? sent : received;
}

Status await_exchange(Send& send, Receive& receive, StatusOut status) {
  receive.await();
  wait_until([&] { return !send.in_flight(); },
             {send.awaited(), &receive.comm(), send.awaited_tag()}, [&] { return send.needed(); });
  status.set(receive.completion);
  return outcome_of_exchange(send, receive);
}

class Exchange final : public Request, RequestListener {
 public:
  Exchange(Communicator& comm, Ref<Send> send) : send_(std::move(send)) {
    scope = retain(comm);
    send_->make_inactive();
    send_->listener = receive_->listener = this;
  }

  void post_receive(Data data, const Address& from) {
    begin();
    receive_->post(data, from);
  }

  // The receive decides: once it has a message, the send goes on too.
  Status cancel() override {
    if (!receive_->in_flight()) return {};
    is_cancelling_ = true;
    Status status = receive_->cancel();
    if (status.ok() && receive_->completion.cancelled) status = send_->cancel();
    is_cancelling_ = false;
    on_complete(*receive_);
    return status;
  }
  Status interruption() override {
    return receive_->in_flight() ? receive_->interruption() : Status{};
  }
  Status query() override { return outcome_of_exchange(*send_, *receive_); }
  Peer* needed() const override {
    return receive_->in_flight() ? receive_->needed() : send_->needed();
  }
  Peer* awaited() const override {
    return receive_->in_flight() ? receive_->awaited() : send_->awaited();
  }

 private:
  void on_complete(Request& /*half*/) override {
    if (is_cancelling_ || send_->phase() != Phase::completed || receive_->in_flight()) return;
    completion = receive_->completion;
    complete(completion.error != MPI_SUCCESS ? completion.error : send_->completion.error);
  }

  Ref<Send> send_;
  Ref<Receive> receive_ = make<Receive>();
  bool is_cancelling_ = false;
};

}  // namespace

namespace api {

Status sendrecv(const void* sendbuf, Count sendcount, Datatype& sendtype, int dest, int sendtag,
                void* recvbuf, Count recvcount, Datatype& recvtype, int source, int recvtag,
                Communicator& comm, StatusOut status) {
  const Data outgoing = Data::of(sendbuf, sendcount, sendtype);
  Send send;
  if (!try_send(outgoing, {comm, dest, sendtag})) send.post(outgoing, {comm, dest, sendtag});
  Receive receive;
  receive.post(Data::of(recvbuf, recvcount, recvtype), {comm, source, recvtag});
  return await_exchange(send, receive, status);
}

Status sendrecv_replace(void* buf, Count count, Datatype& datatype, int dest, int sendtag,
                        int source, int recvtag, Communicator& comm, StatusOut status) {
  const Data data = Data::of(buf, count, datatype);
  CopiedSend send(data.bytes);
  const Ref<Datatype> held_layout = retain(data.layout);
  static_cast<void>(send.copy(data));
  send.post_copy({comm, dest, sendtag});
  Receive receive;
  receive.post(data, {comm, source, recvtag});
  return await_exchange(send, receive, status);
}

Status isendrecv(const void* sendbuf, Count sendcount, Datatype& sendtype, int dest, int sendtag,
                 void* recvbuf, Count recvcount, Datatype& recvtype, int source, int recvtag,
                 Communicator& comm, Ref<Request>& request) {
  const auto send = recycled<Send>();
  const auto exchange = make<Exchange>(comm, send);
  exchange->post_receive(Data::of(recvbuf, recvcount, recvtype), {comm, source, recvtag});
  send->post(Data::of(sendbuf, sendcount, sendtype), {comm, dest, sendtag});
  request = exchange;
  return {};
}

Status isendrecv_replace(void* buf, Count count, Datatype& datatype, int dest, int sendtag,
                         int source, int recvtag, Communicator& comm, Ref<Request>& request) {
  const Data data = Data::of(buf, count, datatype);
  const auto send = make<CopiedSend>(data.bytes);
  const Ref<Datatype> held_layout = retain(data.layout);
  static_cast<void>(send->copy(data));
  const auto exchange = make<Exchange>(comm, send);
  exchange->post_receive(data, {comm, source, recvtag});
  send->post_copy({comm, dest, sendtag});
  request = exchange;
  return {};
}

}  // namespace api
}  // namespace bulkhead

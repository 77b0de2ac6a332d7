// What a send and a receive have in common. In all of core/p2p the arguments have been checked, and
// nothing throws but `new`.
#pragma once

#include "core/engine/request.hpp"
#include "core/engine/traffic.hpp"
#include "core/p2p/envelope.hpp"

namespace bulkhead {

class GpuTransfer;
struct InFlightRole;
struct NumberedRole;

// One can be posted again once it has completed.
class Transfer : public Request,
                 public Outgoing,
                 public Loan,
                 public Listed<InFlightRole>,
                 public Listed<NumberedRole> {
 public:
  // Ends it with this class as soon as nobody uses the buffer; usually at once.
  void abort(int code);
  Status query() override;
  Peer* awaited() const override { return peer_; }
  int awaited_tag() const override { return envelope_.tag; }

  Communicator& comm() const { return static_cast<Communicator&>(*scope); }
  Channel channel() const { return envelope_.channel(); }
  const Envelope& envelope() const { return envelope_; }
  std::uint64_t number() const { return number_; }
  bool is_send() const { return is_send_; }
  bool is_ending() const { return ending_; }  // It waits only for its buffer.

 protected:
  // False if it has already completed.
  bool open(const Data& data, const Address& address, int source);
  // Lets the peer's frames refer to it.
  void take_number();
  static Transfer* numbered(std::uint64_t number, const Peer& peer, bool is_send);
  void set_exposed(bool exposed);
  // Completes with `outcome_`, once the link and the GPU have given the buffer back.
  void finish();
  void give_back() override;
  void on_link_closed() override {}
  virtual void leave_matching() {}

  // gpu_transfer.cpp has these.
  friend class GpuTransfer;
  enum class GpuFailure : std::uint8_t { none, here, at_sender };
  bool prepare_for_gpu();  // False if memory is short.
  void note_gpu_failure(Status status, GpuFailure where);
  bool leave_gpu();  // False while the device may touch the buffer.
  Status explain_gpu_failure() const;

  Data data_;
  Ref<Datatype> layout_;
  Envelope envelope_;
  Peer* peer_ = nullptr;
  Count moved_ = 0;
  Count wanted_ = 0;
  std::uint64_t number_ = 0;
  std::uint64_t remote_number_ = 0;
  int outcome_ = MPI_SUCCESS;
  bool ending_ = false;
  bool has_succeeded_ = false;  // And is in flight again only to learn if it can be cancelled.
  bool exposed_ = false;        // The peer may be reading the buffer.
  bool is_send_;
  GpuFailure gpu_failure_ = GpuFailure::none;
  GpuTransfer* gpu_ = nullptr;  // Owned, and gone before the transfer completes.
};

// Like `make<Kind>()` for a `Send` or a `Receive`, but takes a finished one without constructing it
// anew, since `malloc` would cost a tenth of a small message. May throw.
template <class Kind>
Ref<Kind> recycled();

}  // namespace bulkhead

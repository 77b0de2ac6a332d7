#include "core/p2p/receive.hpp"

#include <algorithm>
#include <cinttypes>

#include "core/datatype/derived.hpp"
#include "core/engine/progress.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

// Takes an eager message straight from its link, without a request, when nothing else could match
// it or needs doing. It looks only for an instant, and leaves waiting to `wait_until`.
bool try_receive(const Data& data, const Address& from, Completion& completion) {
  PointToPoint& own = p2p();
  const Communicator& comm = from.comm;
  if (from.rank < 0 || from.tag < 0 || !data.is_plain() || own.matcher.posted_count() > 0 ||
      comm.revoked() || comm.failed_count() > 0 || !comm.unexpected->messages.empty()) {
    return false;
  }
  Link* link = from.peer().link;
  if (!link || has_queued_work()) return false;
  PeerTraffic& traffic = *from.peer().traffic;
  const Frame wanted = Envelope::of(from, from.rank).frame(FrameKind::eager);
  Data into = Data::raw(data.base, data.bytes);
  for (;; spin_pause()) {
    // A peer that always answers at once must not keep the others from being heard.
    if (++own.direct_polls % Tuning::receive_polls_per_round == 0) {
      own.round_is_due = true;
      return false;
    }
    const NextFrame next = link->take_if_next(wanted, into);
    if (next == NextFrame::taken) break;
    if (next == NextFrame::other || engine().node.is_oversubscribed()) return false;
  }
  completion = {.source = from.rank, .tag = from.tag, .bytes = into.bytes};
  ++traffic.eager_arrived;
  engine().counters.count_received(into.bytes);
  return_credit(traffic, credit_cost(into.bytes));
  return true;
}

[[gnu::noinline]] Status receive_by_request(const Data& data, const Address& from,
                                            Completion& completion) {
  Receive transfer;
  transfer.post(data, from);
  if (std::exchange(p2p().round_is_due, false)) progress();
  transfer.await();
  const Status status = transfer.query();
  completion = transfer.completion;
  return status;
}

}  // namespace

[[gnu::flatten]] Status receive(const Data& data, const Address& from, Completion& completion) {
  return try_receive(data, from, completion) ? Status{}
                                             : receive_by_request(data, from, completion);
}

void Receive::await() {
  wait_until([&] { return !in_flight() || is_interrupted(); }, {peer_, &comm(), envelope_.tag},
             [this] { return needed(); });
  if (!in_flight()) [[likely]]
    return;
  progress();  // A living sender's message may have arrived.
  if (in_flight() && !is_interrupted()) return await();
  if (in_flight()) abort(MPIX_ERR_PROC_FAILED);
}

[[gnu::flatten]] void Receive::post(const Data& data, const Address& from) {
  if (!open(data, from, from.rank)) return;
  Matcher& matcher = p2p().matcher;
  if (UnexpectedMessage* message = matcher.find(*from.comm.unexpected, envelope_)) {
    matcher.remove(*message);
    return take(message);
  }
  if (peer_ && !peer_->alive()) [[unlikely]]
    return abort(class_for_unlinked(*peer_));
  matcher.add_posted(*this);
}

void Receive::post(const Data& data, Communicator& comm, UnexpectedMessage* message) {
  const int source = message ? MPI_ANY_SOURCE : MPI_PROC_NULL;
  if (!open(data, {comm, source, MPI_ANY_TAG}, source)) return discard_message(message);
  take(message);
}

[[gnu::noinline]] void Receive::take(UnexpectedMessage* message) {
  trace_message(*message->sender, message->envelope, message->request, "has its receive");
  if (message->is_eager()) {
    take_eager(*message->sender, message->envelope, message->bytes());
  } else {
    take_request(*message->sender, message->envelope, message->request, message->bytes(), false);
  }
  discard_message(message);
}

void Receive::match(Peer& sender, const Envelope& envelope, Count size) {
  BULKHEAD_CHECK(!peer_ || peer_ == &sender);
  BULKHEAD_CHECK(envelope_.context() == envelope.context() &&
                 (envelope_.tag == MPI_ANY_TAG || envelope_.tag == envelope.tag));
  peer_ = &sender;
  message_size_ = size;
  wanted_ = std::min(size, data_.bytes);
  if (size > wanted_) outcome_ = MPI_ERR_TRUNCATE;
  if (data_.layout && size < data_.bytes && channel() == Channel::user &&
      primitives_in(*data_.layout, size) < 0) [[unlikely]] {
    outcome_ = MPI_ERR_TYPE;
  }
  completion.source = envelope.source;
  completion.tag = envelope.tag;
  completion.bytes = wanted_;
  engine().counters.count_received(wanted_);
}

void Receive::leave_matching() {
  if (Listed<PostedRole>::linked()) p2p().matcher.remove_posted(*this);
}

Peer* Receive::needed() const {
  if (!Listed<PostedRole>::linked()) return nullptr;
  return peer_ ? peer_ : needed_sender(comm(), MPI_ANY_SOURCE);
}

bool Receive::is_interrupted() const { return !peer_ && comm().unacknowledged_partner(); }

Status Receive::interruption() {
  return is_interrupted() ? comm().explain(MPIX_ERR_PROC_FAILED_PENDING) : Status{};
}

Status Receive::query() {
  if (completion.error == MPI_ERR_TYPE) [[unlikely]] {
    return fail(MPI_ERR_TYPE, "the message from rank %d with tag %d ends inside a value",
                completion.source, completion.tag);
  }
  if (completion.error != MPI_ERR_TRUNCATE) [[likely]]
    return Transfer::query();
  return fail(MPI_ERR_TRUNCATE,
              "the message from rank %d with tag %d has %" PRId64
              " bytes, but the buffer holds %" PRId64,
              completion.source, completion.tag, message_size_, data_.bytes);
}

}  // namespace bulkhead

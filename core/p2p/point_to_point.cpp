#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t longest_free_list = 0;
#else
constexpr std::size_t longest_free_list = 4096;
#endif

template <class Kind>
class Recyclable final : public Kind {
 public:
  Recyclable() { this->ends_plainly = true; }

  static PointToPoint::FreeList& list_of(PointToPoint& owner) {
    return owner.free_lists[std::is_same_v<Kind, Send>];
  }
  static Recyclable* take(PointToPoint& owner) {
    PointToPoint::FreeList& list = list_of(owner);
    auto* first = static_cast<Recyclable*>(list.first);
    if (!first) [[unlikely]]
      return nullptr;
    --list.size;
    list.first = first->next_;
    return first;
  }

 private:
  void dispose() override {
    PointToPoint* owner = engine().part<PointToPoint>();
    if (!owner || list_of(*owner).size == longest_free_list) {
      delete this;
      return;
    }
    this->add_reference();
    next_ = std::exchange(list_of(*owner).first, this);
    ++list_of(*owner).size;
    this->layout_ = nullptr;
    this->listener = nullptr;
    this->scope = nullptr;
  }

  Transfer* next_ = nullptr;
};

}  // namespace

template <class Kind>
Ref<Kind> recycled() {
  Kind* used = Recyclable<Kind>::take(p2p());
  return Ref<Kind>::adopt(used ? used : new Recyclable<Kind>);
}
template Ref<Send> recycled();
template Ref<Receive> recycled();

PointToPoint::~PointToPoint() {
  while (Send* send = Recyclable<Send>::take(*this)) delete send;
  while (Receive* receive = Recyclable<Receive>::take(*this)) delete receive;
}

void PointToPoint::end_transfers() {
  for_each_communicator([](Communicator& comm) {
    for (Transfer& transfer : comm.transfers) transfer.abort(MPI_ERR_OTHER);
  });
}

void PointToPoint::on_death(Peer& peer) {
  matcher.discard_unfinished(peer);
  fail_what_needs(peer);
}

void PointToPoint::fail_what_needs(const Peer& peer) {
  const int code = class_for_unlinked(peer);
  for_each_communicator([&](Communicator& comm) {
    for (Transfer& transfer : comm.transfers) {
      if (transfer.awaited() == &peer) {
        transfer.abort(code);
      } else if (is_collective(transfer.channel()) && comm.failed_count() > 0) {
        transfer.abort(MPIX_ERR_PROC_FAILED);
      }
    }
  });
}

void PointToPoint::on_revoke(Communicator& comm) {
  for (Transfer& transfer : comm.transfers) transfer.abort(MPIX_ERR_REVOKED);
  if (comm.unexpected) matcher.discard_from(*comm.unexpected, nullptr);
}

Communicator* find_communicator(Context context) {
  const UnexpectedQueue* queue = p2p().matcher.find_queue(context);
  return queue ? queue->comm : nullptr;
}

}  // namespace bulkhead

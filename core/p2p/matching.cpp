#include "core/p2p/matching.hpp"

#include <cstring>
#include <numeric>

#include "core/base/memory.hpp"
#include "core/engine/tasks.hpp"

namespace bulkhead {
namespace {

constexpr int any_source_bit = 1;
constexpr int any_tag_bit = 2;
constexpr std::size_t retired_contexts_kept = 1024;

int wildcards_in(const Envelope& pattern) {
  return (pattern.source == MPI_ANY_SOURCE ? any_source_bit : 0) |
         (pattern.tag == MPI_ANY_TAG ? any_tag_bit : 0);
}

Envelope with_wildcards(Envelope envelope, int wildcards) {
  if (wildcards & any_source_bit) envelope.source = MPI_ANY_SOURCE;
  if (wildcards & any_tag_bit) envelope.tag = MPI_ANY_TAG;
  return envelope;
}

bool is_retired(const UnexpectedQueue& queue) { return queue.Listed<RetiredRole>::linked(); }

bool can_never_match(const UnexpectedQueue& queue, Channel channel) {
  const Communicator* comm = queue.comm;
  if (!comm) return queue.drops_messages;
  return comm->revoked() || (is_collective(channel) && comm->failed_count() > 0);
}

}  // namespace

Matcher::~Matcher() {
  queues_.for_each([this](UnexpectedQueue& queue) {
    if (queue.comm) queue.comm->unexpected = nullptr;
    destroy_queue(queue);
  });
  BULKHEAD_CHECK(unexpected_.size() == 0 && retired_count_ == 0);
}

void Matcher::add_posted(Receive& receive) {
  BULKHEAD_CHECK(!find(*receive.comm().unexpected, receive.envelope()));
  receive.posting_order = ++postings_;
  ++posted_by_wildcards_[wildcards_in(receive.envelope())];
  posted_.insert(receive);
}

void Matcher::remove_posted(Receive& receive) {
  --posted_by_wildcards_[wildcards_in(receive.envelope())];
  posted_.remove(receive);
  BULKHEAD_CHECK(receive.in_flight() &&
                 std::reduce(posted_by_wildcards_, posted_by_wildcards_ + 4) == posted_.size());
}

Receive* Matcher::find_posted(const Envelope& pattern) {
  return posted_.find(pattern.hash(),
                      [&](const Receive& receive) { return receive.envelope() == pattern; });
}

Receive* Matcher::take_posted(const Envelope& envelope) {
  Receive* oldest = find_posted(envelope);
  if (posted_by_wildcards_[0] != posted_.size()) {
    for (int wildcards = 1; wildcards < 4; ++wildcards) {
      if (posted_by_wildcards_[wildcards] == 0) continue;
      Receive* other = find_posted(with_wildcards(envelope, wildcards));
      if (other && (!oldest || other->posting_order < oldest->posting_order)) oldest = other;
    }
  }
  if (oldest) remove_posted(*oldest);
  return oldest;
}

[[gnu::noinline]] bool Matcher::keep(Peer& sender, const Envelope& envelope, RequestToSend request,
                                     std::span<const std::byte> bytes) {
  BULKHEAD_CHECK(!take_posted(envelope));
  const bool is_eager = request.send_number == 0;
  UnexpectedQueue* queue = find_queue(envelope.context());
  if (!queue) {
    void* room = allocate_for_arrival(sizeof(UnexpectedQueue));
    if (!room) return false;
    queue = add_queue(new (room) UnexpectedQueue, envelope.context());
  }
  if (can_never_match(*queue, envelope.channel())) {
    trace_message(sender, envelope, request, "is dropped");
    if (is_eager) return_credit(*sender.traffic, credit_cost(request.size));
    return true;
  }
  void* memory = allocate_for_arrival(sizeof(UnexpectedMessage) + bytes.size());
  if (!memory) return false;
  auto* message = new (memory) UnexpectedMessage;
  message->envelope = envelope;
  message->sender = &sender;
  message->request = request;
  message->bytes_kept = bytes.size();
  if (is_eager) message->eager_ordinal = sender.traffic->eager_arrived + 1;
  if (!bytes.empty()) std::memcpy(message->bytes().data(), bytes.data(), bytes.size());
  queue->messages.push_back(*message);
  unexpected_.insert(*message);
  trace_message(sender, envelope, request, "is unexpected");
  note_activity();
  return true;
}

UnexpectedMessage* Matcher::find(UnexpectedQueue& queue, const Envelope& pattern) {
  if (queue.messages.empty()) return nullptr;
  if (wildcards_in(pattern) != 0) return find_with_wildcards(queue, pattern);
  return unexpected_.find(pattern.hash(), [&](const UnexpectedMessage& message) {
    return message.envelope == pattern;
  });
}

[[gnu::noinline]] UnexpectedMessage* Matcher::find_with_wildcards(UnexpectedQueue& queue,
                                                                  const Envelope& pattern) {
  const WildcardEntry* entry = wildcard_entries_.find(
      pattern.hash(), [&](const WildcardEntry& each) { return each.pattern == pattern; });
  if (entry) return entry->message;
  const int wildcards = wildcards_in(pattern);
  UnexpectedMessage* passed = queue.last_with_entries;
  UnexpectedMessage* found = queue.messages.after(passed);
  int steps = 0;
  for (; found && with_wildcards(found->envelope, wildcards) != pattern; ++steps) {
    passed = std::exchange(found, queue.messages.after(found));
  }
  if (steps > tuning.wildcard_search_to) add_wildcard_entries(queue, *passed);
  return found;
}

// Those for which there is no memory are searched again the next time.
void Matcher::add_wildcard_entries(UnexpectedQueue& queue, const UnexpectedMessage& last) {
  while (queue.last_with_entries != &last) {
    UnexpectedMessage& message = *queue.messages.after(queue.last_with_entries);
    message.wildcard_entries.reset(new (std::nothrow) std::array<WildcardEntry, 3>);
    if (!message.wildcard_entries) return;
    int wildcards = 0;
    for (WildcardEntry& entry : *message.wildcard_entries) {
      entry.pattern = with_wildcards(message.envelope, ++wildcards);
      entry.message = &message;
      wildcard_entries_.insert(entry);
    }
    queue.last_with_entries = &message;
  }
}

[[gnu::noinline]] void Matcher::remove_wildcard_entries(UnexpectedMessage& message) {
  for (WildcardEntry& entry : *message.wildcard_entries) wildcard_entries_.remove(entry);
  message.wildcard_entries = nullptr;
  UnexpectedQueue& queue = *find_queue(message.envelope.context());
  if (queue.last_with_entries == &message)
    queue.last_with_entries = queue.messages.before(&message);
}

UnexpectedMessage* Matcher::find_cancelled(const Peer& sender, const Envelope& envelope,
                                           const CancelRequest& request) {
  return unexpected_.find(envelope.hash(), [&](const UnexpectedMessage& message) {
    return message.sender == &sender && message.eager_ordinal == request.eager_ordinal &&
           (message.is_eager() || message.request.send_number == request.send_number);
  });
}

void Matcher::remove(UnexpectedMessage& message) {
  if (message.wildcard_entries) remove_wildcard_entries(message);
  message.Listed<UnexpectedMessage>::unlink();
  unexpected_.remove(message);
}

void Matcher::reserve(UnexpectedMessage& message) {
  trace_message(*message.sender, message.envelope, message.request, "is held by a matched probe");
  remove(message);
  reserved_.push_back(message);
}

bool Matcher::is_reserved(const Peer& sender, std::uint64_t send_number) {
  for (const UnexpectedMessage& message : reserved_) {
    if (message.sender == &sender && message.request.send_number == send_number) return true;
  }
  return false;
}

void Matcher::discard(UnexpectedMessage& message) {
  trace_message(*message.sender, message.envelope, message.request, "is dropped");
  remove(message);
  discard_message(&message);
}

void Matcher::discard_from(UnexpectedQueue& queue, const Peer* sender) {
  for (UnexpectedMessage& message : queue.messages) {
    if (!sender || (message.sender == sender && message.envelope.channel() == Channel::user)) {
      discard(message);
    }
  }
}

void Matcher::discard_unfinished(const Peer& sender) {
  queues_.for_each([&](UnexpectedQueue& queue) {
    bool broken[1 << channel_bits] = {};
    for (UnexpectedMessage& message : queue.messages) {
      if (message.sender != &sender) continue;
      bool& stream_is_broken = broken[static_cast<int>(message.envelope.channel())];
      stream_is_broken = stream_is_broken || !message.is_eager();
      if (stream_is_broken) discard(message);
    }
  });
}

void Matcher::discard_unopened(bool (*is_void)(Context)) {
  queues_.for_each([&](UnexpectedQueue& queue) {
    if (!queue.comm && !is_retired(queue) && is_void(queue.context)) destroy_queue(queue);
  });
}

UnexpectedQueue* Matcher::find_queue(Context context) {
  return queues_.find(context.hash(),
                      [&](const UnexpectedQueue& queue) { return queue.context == context; });
}

UnexpectedQueue* Matcher::add_queue(UnexpectedQueue* queue, Context context) {
  queue->context = context;
  queues_.insert(*queue);
  return queue;
}

void Matcher::destroy_queue(UnexpectedQueue& queue) {
  discard_from(queue, nullptr);
  retired_count_ -= is_retired(queue);
  queues_.remove(queue);
  delete &queue;
}

void Matcher::open_queue(Communicator& comm) {
  UnexpectedQueue* queue = find_queue(comm.context());
  if (!queue) queue = add_queue(new UnexpectedQueue, comm.context());
  retired_count_ -= is_retired(*queue);
  queue->Listed<RetiredRole>::unlink();
  queue->comm = &comm;
  comm.unexpected = queue;
}

void Matcher::close_queue(Communicator& comm) {
  if (!comm.unexpected) return;
  UnexpectedQueue& queue = *std::exchange(comm.unexpected, nullptr);
  queue.drops_messages = comm.revoked() || comm.failed_count() > 0;
  queue.comm = nullptr;
  for (UnexpectedMessage& message : queue.messages) {
    if (queue.drops_messages || message.envelope.channel() != Channel::user) discard(message);
  }
  if (!queue.drops_messages && queue.messages.empty()) return destroy_queue(queue);
  retired_.push_back(queue);
  if (++retired_count_ > retired_contexts_kept) destroy_queue(retired_.front());
}

void discard_message(UnexpectedMessage* message) {
  if (!message) return;
  if (PeerTraffic* traffic = message->sender->traffic; traffic && message->is_eager()) {
    return_credit(*traffic, credit_cost(message->request.size));
  }
  message->~UnexpectedMessage();
  ::operator delete(message);
}

}  // namespace bulkhead

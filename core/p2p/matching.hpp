// Pairs messages with receives. Both sides are hashed on the envelope, so the cost does not grow
// with the number that wait.
#pragma once

#include "core/base/hash_chains.hpp"
#include "core/p2p/receive.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {

struct ByEnvelopeRole;
struct ByContextRole;
struct RetiredRole;
struct UnexpectedMessage;

// Files an unexpected message under one of the three patterns with wildcards that it matches.
struct WildcardEntry : Listed<WildcardEntry> {
  Envelope pattern;
  UnexpectedMessage* message = nullptr;
};

// A message that came before its receive. In memory it is followed by an eager message's bytes, or
// by what followed its request.
struct alignas(16) UnexpectedMessage : Listed<UnexpectedMessage>, Listed<ByEnvelopeRole> {
  Envelope envelope;
  Peer* sender = nullptr;
  RequestToSend request;  // An eager message has only the size.
  std::uint64_t eager_ordinal = 0;
  std::size_t bytes_kept = 0;
  std::unique_ptr<std::array<WildcardEntry, 3>> wildcard_entries;

  bool is_eager() const { return request.send_number == 0; }
  std::span<std::byte> bytes() { return {reinterpret_cast<std::byte*>(this + 1), bytes_kept}; }
};

inline void trace_message(const Peer& sender, const Envelope& envelope,
                          const RequestToSend& request, const char* fate) {
  BULKHEAD_TRACE(matching, "comm %06x: message from rank %u with tag %d and %" PRId64 " bytes %s",
                 envelope.context().label(), sender.name.rank, envelope.tag, request.size, fate);
}

// A context's unexpected messages, which it owns, oldest first. It may exist before its
// communicator does, and after.
struct UnexpectedQueue : Listed<ByContextRole>, Listed<RetiredRole> {
  Context context;
  Communicator* comm = nullptr;
  bool drops_messages = false;  // Once it has no communicator.
  BorrowedList<UnexpectedMessage> messages;
  // Messages get wildcard entries only when a long search passes them: this one and all before it.
  UnexpectedMessage* last_with_entries = nullptr;
};

class Matcher {
 public:
  ~Matcher();

  void add_posted(Receive& receive);
  void remove_posted(Receive& receive);
  // The oldest receive that matches, which is no longer posted.
  Receive* take_posted(const Envelope& envelope);
  std::size_t posted_count() const { return posted_.size(); }

  // False if memory is short.
  bool keep(Peer& sender, const Envelope& envelope, RequestToSend request,
            std::span<const std::byte> bytes);
  // The oldest that matches; `pattern` may have wildcards.
  UnexpectedMessage* find(UnexpectedQueue& queue, const Envelope& pattern);
  UnexpectedMessage* find_cancelled(const Peer& sender, const Envelope& envelope,
                                    const CancelRequest& request);
  void remove(UnexpectedMessage& message);
  std::size_t unexpected_count() const { return unexpected_.size(); }
  // Removes it for a matched probe, which keeps it for later.
  void reserve(UnexpectedMessage& message);
  bool is_reserved(const Peer& sender, std::uint64_t send_number);

  void discard(UnexpectedMessage& message);
  // Those of one sender on the user's channel, or all for null.
  void discard_from(UnexpectedQueue& queue, const Peer* sender);
  // A dead sender's rendezvous messages can never be received. They go, with what came after them,
  // which must not overtake.
  void discard_unfinished(const Peer& sender);
  // Those for a context that `is_void` picks from among the ones with no communicator here.
  void discard_unopened(bool (*is_void)(Context));

  void open_queue(Communicator& comm);  // May throw.
  // After a failure late messages are to be expected, and the context is remembered to drop them.
  // Otherwise the program's messages that nobody received stay, for their senders to cancel.
  void close_queue(Communicator& comm);
  UnexpectedQueue* find_queue(Context context);

 private:
  static std::uint64_t hash_posted(const Receive& receive) { return receive.envelope().hash(); }
  static std::uint64_t hash_message(const UnexpectedMessage& each) { return each.envelope.hash(); }
  static std::uint64_t hash_queue(const UnexpectedQueue& queue) { return queue.context.hash(); }
  static std::uint64_t hash_entry(const WildcardEntry& entry) { return entry.pattern.hash(); }
  Receive* find_posted(const Envelope& pattern);
  UnexpectedMessage* find_with_wildcards(UnexpectedQueue& queue, const Envelope& pattern);
  void add_wildcard_entries(UnexpectedQueue& queue, const UnexpectedMessage& last);
  void remove_wildcard_entries(UnexpectedMessage& message);
  UnexpectedQueue* add_queue(UnexpectedQueue* queue, Context context);
  void destroy_queue(UnexpectedQueue& queue);

  std::size_t posted_by_wildcards_[4] = {};
  std::uint64_t postings_ = 0;
  HashChains<Receive, PostedRole, hash_posted> posted_;
  HashChains<UnexpectedMessage, ByEnvelopeRole, hash_message> unexpected_;
  HashChains<UnexpectedQueue, ByContextRole, hash_queue> queues_;
  BorrowedList<UnexpectedQueue, RetiredRole> retired_;
  std::size_t retired_count_ = 0;
  BorrowedList<UnexpectedMessage> reserved_;
  HashChains<WildcardEntry, WildcardEntry, hash_entry> wildcard_entries_;
};

}  // namespace bulkhead

#include "core/engine/matching.hpp"

#include <new>

#include "core/base/hash_chains.hpp"
#include "core/base/memory.hpp"
#include "core/engine/progress.hpp"

namespace bulkhead {

constinit MessageCounters message_counters;

namespace {

std::uint64_t hash_posted(const Receive& receive) { return receive.envelope().hash(); }
std::uint64_t hash_arrival(const Arrival& arrival) { return arrival.envelope.hash(); }
std::uint64_t hash_mailbox(const Mailbox& mailbox) { return mailbox.context.hash(); }

constexpr int any_source_bit = 1;
constexpr int any_tag_bit = 2;
constexpr std::size_t retired_contexts_kept = 1024;

struct Matcher {
  HashChains<Receive, PostedRole, hash_posted> posted;
  HashChains<Arrival, ByEnvelopeRole, hash_arrival> arrivals;
  HashChains<Mailbox, ByContextRole, hash_mailbox> mailboxes;
  BorrowedList<Mailbox, RetiredRole> retired;
  BorrowedList<Arrival> reserved;
  std::size_t retired_count = 0;
  std::size_t posted_by_wildcards[4] = {};
  std::uint64_t postings = 0;
};
Matcher matcher;

int wildcards_in(const Envelope& pattern) {
  return (pattern.source == MPI_ANY_SOURCE ? any_source_bit : 0) |
         (pattern.tag == MPI_ANY_TAG ? any_tag_bit : 0);
}

Envelope with_wildcards(Envelope envelope, int wildcards) {
  if (wildcards & any_source_bit) envelope.source = MPI_ANY_SOURCE;
  if (wildcards & any_tag_bit) envelope.tag = MPI_ANY_TAG;
  return envelope;
}

Receive* find_posted(const Envelope& pattern) {
  return matcher.posted.find(pattern.hash(),
                             [&](const Receive& receive) { return receive.envelope() == pattern; });
}

Mailbox* find_mailbox(Context context) {
  return matcher.mailboxes.find(context.hash(),
                                [&](const Mailbox& mailbox) { return mailbox.context == context; });
}

Mailbox& add_mailbox(Mailbox* mailbox, Context context) {
  mailbox->context = context;
  matcher.mailboxes.insert(*mailbox);
  return *mailbox;
}

bool is_retired(const Mailbox& mailbox) { return mailbox.Listed<RetiredRole>::linked(); }

void destroy_mailbox(Mailbox& mailbox) {
  discard_arrivals(mailbox, nullptr);
  matcher.retired_count -= is_retired(mailbox);
  matcher.mailboxes.remove(mailbox);
  delete &mailbox;
}

bool can_never_match(const Mailbox& mailbox, Channel channel) {
  const Communicator* comm = mailbox.comm;
  if (!comm) return mailbox.drops_arrivals;
  return comm->revoked() || (is_collective(channel) && comm->failed_count() > 0);
}

}  // namespace

Mailbox& claim_mailbox(Communicator& comm) {
  Mailbox* mailbox = find_mailbox(comm.context());
  if (!mailbox) mailbox = &add_mailbox(new Mailbox, comm.context());
  matcher.retired_count -= is_retired(*mailbox);
  mailbox->Listed<RetiredRole>::unlink();
  mailbox->comm = &comm;
  return *mailbox;
}

void retire_mailbox(Mailbox& mailbox, bool expect_stragglers) {
  for (Arrival& arrival : mailbox.arrivals) {
    if (!expect_stragglers && arrival.envelope.channel() == Channel::user) continue;
    remove_from_matching(arrival);
    discard_message(&arrival);
  }
  if (!expect_stragglers && mailbox.arrivals.empty()) return destroy_mailbox(mailbox);
  mailbox.drops_arrivals = expect_stragglers;
  mailbox.comm = nullptr;
  matcher.retired.push_back(mailbox);
  if (++matcher.retired_count > retired_contexts_kept) destroy_mailbox(matcher.retired.front());
}

Communicator* find_communicator(Context context) {
  const Mailbox* mailbox = find_mailbox(context);
  return mailbox ? mailbox->comm : nullptr;
}

void discard_arrivals(Mailbox& mailbox, const Peer* sender) {
  for (Arrival& arrival : mailbox.arrivals) {
    if (sender && (arrival.sender != sender || arrival.envelope.channel() != Channel::user))
      continue;
    remove_from_matching(arrival);
    discard_message(&arrival);
  }
}

void discard_unfinished_arrivals(const Peer& sender) {
  matcher.mailboxes.for_each([&](Mailbox& mailbox) {
    bool broken[1 << channel_bits] = {};
    for (Arrival& arrival : mailbox.arrivals) {
      if (arrival.sender != &sender) continue;
      bool& stream_is_broken = broken[static_cast<int>(arrival.envelope.channel())];
      stream_is_broken = stream_is_broken || arrival.offer.number != 0;
      if (!stream_is_broken) continue;
      remove_from_matching(arrival);
      discard_message(&arrival);
    }
  });
}

void release_message_memory() {
  matcher.mailboxes.for_each([](Mailbox& mailbox) {
    discard_arrivals(mailbox, nullptr);
    if (!mailbox.comm) destroy_mailbox(mailbox);
  });
  release_pooled_transfers();
}

void add_posted(Receive& receive) {
  receive.posting_order = ++matcher.postings;
  ++matcher.posted_by_wildcards[wildcards_in(receive.envelope())];
  ++message_counters.posted_receives;
  matcher.posted.insert(receive);
}

void remove_posted(Receive& receive) {
  --matcher.posted_by_wildcards[wildcards_in(receive.envelope())];
  --message_counters.posted_receives;
  matcher.posted.remove(receive);
}

Receive* take_posted(const Envelope& envelope) {
  Receive* oldest = find_posted(envelope);
  if (matcher.posted_by_wildcards[0] != matcher.posted.size()) {
    for (int wildcards = 1; wildcards < 4; ++wildcards) {
      if (matcher.posted_by_wildcards[wildcards] == 0) continue;
      Receive* other = find_posted(with_wildcards(envelope, wildcards));
      if (other && (!oldest || other->posting_order < oldest->posting_order)) oldest = other;
    }
  }
  if (oldest) remove_posted(*oldest);
  return oldest;
}

[[gnu::noinline]] bool keep_arrival(Link& from, const Envelope& envelope, Offer offer,
                                    std::span<const std::byte> bytes) {
  Mailbox* mailbox = find_mailbox(envelope.context());
  if (!mailbox) {
    void* room = allocate_for_arrival(sizeof(Mailbox));
    if (!room) return false;
    mailbox = new (room) Mailbox;
    add_mailbox(mailbox, envelope.context());
  }
  if (can_never_match(*mailbox, envelope.channel())) {
    if (offer.number == 0) return_credit(from, credit_cost(offer.size));
    return true;
  }
  void* memory = allocate_for_arrival(sizeof(Arrival) + bytes.size());
  if (!memory) return false;
  auto* arrival = new (memory) Arrival;
  arrival->envelope = envelope;
  arrival->sender = &from.peer;
  arrival->offer = offer;
  if (offer.number == 0) arrival->ordinal = from.wholes_arrived + 1;
  if (!bytes.empty()) std::memcpy(arrival->bytes().data(), bytes.data(), bytes.size());
  mailbox->arrivals.push_back(*arrival);
  matcher.arrivals.insert(*arrival);
  ++message_counters.unexpected_messages;
  note_activity();
  return true;
}

Arrival* find_arrival(Mailbox& mailbox, const Envelope& pattern) {
  if (mailbox.arrivals.empty()) return nullptr;
  const int wildcards = wildcards_in(pattern);
  const auto matches = [&](const Arrival& arrival) {
    return with_wildcards(arrival.envelope, wildcards) == pattern;
  };
  if (wildcards == 0) return matcher.arrivals.find(pattern.hash(), matches);
  for (Arrival& arrival : mailbox.arrivals) {
    if (matches(arrival)) return &arrival;
  }
  return nullptr;
}

Arrival* find_retracted(const Peer& sender, const Envelope& envelope,
                        const Retraction& retraction) {
  return matcher.arrivals.find(envelope.hash(), [&](const Arrival& arrival) {
    return arrival.sender == &sender && arrival.ordinal == retraction.ordinal &&
           (arrival.ordinal != 0 || arrival.offer.number == retraction.number);
  });
}

void remove_from_matching(Arrival& arrival) {
  arrival.Listed<Arrival>::unlink();
  matcher.arrivals.remove(arrival);
  --message_counters.unexpected_messages;
}

void reserve_arrival(Arrival& arrival) {
  remove_from_matching(arrival);
  matcher.reserved.push_back(arrival);
}

bool is_reserved_offer(const Peer& sender, std::uint64_t number) {
  for (const Arrival& arrival : matcher.reserved) {
    if (arrival.sender == &sender && arrival.offer.number == number) return true;
  }
  return false;
}

void discard_message(Arrival* message) {
  if (!message) return;
  if (Link* link = message->sender->link; link && message->offer.number == 0) {
    return_credit(*link, credit_cost(message->offer.size));
  }
  message->~Arrival();
  ::operator delete(message);
}

}  // namespace bulkhead

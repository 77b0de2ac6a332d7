#include "transports/rdma/inbox.hpp"

#include <algorithm>
#include <new>

namespace bulkhead::rdma {

void Inbox::arrive(const MessageHeader& header, std::span<const std::byte> contents) {
  const std::uint32_t weight = weight_of(header.kind, contents.size());
  if (header.kind == MessageHeader::Kind::frames) [[likely]] {
    const bool is_due = header.sequence == next_sequence_ && !links_.spare_heap.is_lent();
    if (is_due && deliver_frames(contents)) [[likely]] {
      ++next_sequence_;
      delivered_weight_ += weight;
    } else if (Message* message = keep(header.sequence, contents)) {
      message->weight = weight;
    }
    return;
  }
  WireHeader frame;
  if (contents.size() > sizeof frame) frame = WireHeader::read(contents.data());
  if (lane_ != Lane::data || frame.frame().kind != FrameKind::body || frame.size == 0 ||
      frame.size > Tuning::rdma_piece_bytes) {
    return break_off("it sent a malformed message");
  }
  const bool was_withdrawn = has_passed(header.sequence) || find(header.sequence);
  Message* body = was_withdrawn ? nullptr : keep(header.sequence, contents.subspan(sizeof frame));
  if (!body) return;
  body->is_body = true;
  body->frame = frame;
}

void Inbox::withdraw(std::uint32_t sequence) {
  if (has_passed(sequence)) return;
  Message* body = find(sequence);
  if (!body && (body = keep(sequence, {}))) body->is_body = true;
  if (body && body->is_body) body->is_unwanted = true;
}

// A read cannot be stopped. It ends by the peer's progress, which needs no call from its program.
void Inbox::recall(const Loan& loan) {
  for (Message& message : waiting_) message.is_unwanted |= message.landing.loan == &loan;
}

Inbox::Message* Inbox::keep(std::uint32_t sequence, std::span<const std::byte> contents) {
  constexpr std::size_t head = sizeof(Message) + padding_after(sizeof(Message));
  auto* block = static_cast<std::byte*>(links_.spare_heap.take(head + contents.size()));
  if (!block) {
    break_off("there is no memory left for its messages");
    return nullptr;
  }
  std::copy(contents.begin(), contents.end(), block + head);
  auto* message = ::new (block) Message;
  message->sequence = sequence;
  message->contents = {block + head, contents.size()};
  waiting_.push_back(*message);
  return message;
}

Inbox::Message* Inbox::find(std::uint32_t sequence) {
  for (Message& message : waiting_) {
    if (message.sequence == sequence) return &message;
  }
  return nullptr;
}

bool Inbox::has_passed(std::uint32_t sequence) const {
  return static_cast<std::int32_t>(sequence - next_sequence_) < 0;
}

bool Inbox::has_received(std::uint32_t count) {
  if (has_passed(count)) return true;
  std::uint32_t missing = count - next_sequence_;
  for (const Message& message : waiting_) {
    missing -= message.sequence - next_sequence_ < count - next_sequence_;
  }
  return missing == 0;
}

void Inbox::release(Message& message) {
  release_buffers(message);
  message.~Message();
  SpareHeap::give_back(&message);
}

bool Inbox::deliver_frames(std::span<const std::byte>& frames) {
  while (!is_broken_ && !frames.empty()) {
    WireHeader wire;
    if (frames.size() >= sizeof wire) wire = WireHeader::read(frames.data());
    if (!wire.is_frame(Tuning::rdma_eager_to) || wire_size(wire.size) > frames.size()) {
      break_off("it sent a malformed message");
      break;
    }
    const std::byte* payload = frames.data() + sizeof wire;
    if (reinterpret_cast<std::uintptr_t>(payload) % wire_alignment != 0) {
      std::memcpy(links_.realigned, payload, wire.size);
      payload = links_.realigned;
    }
    if (!owner_.take(lane_, wire.frame(), {payload, wire.size})) return false;
    frames = frames.subspan(wire_size(wire.size));
  }
  return !is_broken_;
}

// A read that has failed counts too, so that its body never passes for read.
bool Inbox::Message::is_being_read() const {
  return std::any_of(reads.begin(), reads.begin() + read_count,
                     [](const Operation* read) { return read->state != Operation::State::done; });
}

bool Inbox::deliver_body(Message& body, bool& happened) {
  while (!body.is_unwanted && body.read_count > 0 &&
         body.reads[0]->state == Operation::State::done) {
    const std::span<const std::byte> piece = body.reads[0]->bytes;
    Frame frame = body.frame.frame();
    frame.words[1] += body.delivered;
    if (!owner_.take(lane_, frame, piece)) return false;
    body.delivered += std::ssize(piece);
    release_first_read(body);
    happened = true;
  }
  return body.is_answered && body.read_count == 0;
}

// Bodies advance out of turn, so a stalled lane keeps nobody from getting a buffer back.
bool Inbox::advance_body(Message& body) {
  bool happened = false;
  while (!body.is_unwanted && body.asked < body.frame.size && post_read(body)) happened = true;
  if (body.is_being_read()) return happened;
  if (body.is_unwanted) {
    happened |= body.read_count > 0;
    release_buffers(body);
  } else if (body.asked < body.frame.size) {
    return happened;
  }
  if (body.is_answered) return happened;
  body.is_answered = owner_.signal(Signal::body_done, body.sequence);
  return happened || body.is_answered;
}

bool Inbox::post_read(Message& body) {
  const bool holds_up_lane = body.sequence == next_sequence_ && body.read_count == 0;
  if (connection_.fault() || body.read_count == std::ssize(body.reads) ||
      (reads_ >= Tuning::rdma_reads && !holds_up_lane)) {
    return false;
  }
  if (!body.key) {
    const SpareHeap::Lent lent(links_.spare_heap);
    body.key = connection_.endpoint().unpack_key(body.contents);
    if (!body.key) return false;
  }
  Operation* read = body.asked == 0 && !body.is_unpinned ? direct_read(body) : nullptr;
  if (!read) read = staged_read(body);
  if (!read) return false;
  read->is_held = true;
  read->remote = {body.key->address + body.asked, body.key->value};
  if (!connection_.post(*read)) {
    links_.buffers.give_back(*read);
    if (body.landing.loan) std::exchange(body.landing, {}).loan->give_back();
    return !std::exchange(body.is_unpinned, true);
  }
  body.asked += std::ssize(read->bytes);
  body.reads[body.read_count++] = read;
  ++reads_;
  return true;
}

Operation* Inbox::direct_read(Message& body) {
  if (!links_.traits().fences_reads || body.frame.size > links_.traits().access_limit) {
    return nullptr;
  }
  const Landing landing = owner_.landing(body.frame.frame(), body.frame.size);
  if (!landing.address) return nullptr;
  const std::span buffer(landing.address, body.frame.size);
  Registration registration = links_.pin(buffer, Use::source_and_target);
  Operation* read =
      registration ? links_.buffers.take(Operation::Kind::read, Lane::data, 0) : nullptr;
  if (!read) return nullptr;
  read->bytes = buffer;
  read->descriptor = registration.descriptor();
  read->user_buffer = std::move(registration);
  body.landing = landing;
  ++landing.loan->outstanding;
  return read;
}

// The buffers that were pinned at start are left to the body that is next, which gives them back.
Operation* Inbox::staged_read(Message& body) {
  Count size = Tuning::rdma_staging_bytes;
  Operation* read =
      body.is_unpinned ? nullptr : links_.buffers.take(Operation::Kind::read, Lane::data, size);
  if (!read && body.sequence == next_sequence_) {
    // A back end copies the shorter of these through buffers of its own.
    size = body.is_unpinned ? Count{Tuning::rdma_batch_bytes} : Tuning::rdma_eager_to;
    read = links_.buffers.take(Operation::Kind::read, Lane::data, size);
  }
  if (!read) return nullptr;
  size = std::min({size, body.frame.size - body.asked, links_.traits().access_limit});
  read->bytes = {read->own_buffer(), static_cast<std::size_t>(size)};
  return read;
}

void Inbox::release_first_read(Message& body) {
  connection_.release(*body.reads[0]);
  std::shift_left(body.reads.begin(), body.reads.end(), 1);
  --body.read_count;
  --reads_;
}

void Inbox::release_buffers(Message& body) {
  while (body.read_count > 0) release_first_read(body);
  if (body.key) connection_.endpoint().release_key(*std::exchange(body.key, std::nullopt));
  if (const Landing landing = std::exchange(body.landing, {}); landing.loan) {
    landing.loan->give_back();
  }
}

bool Inbox::advance() {
  bool happened = false;
  for (Message& message : waiting_) happened |= message.is_body && advance_body(message);
  while (Message* next = is_broken_ ? nullptr : find(next_sequence_)) {
    if (!(next->is_body ? deliver_body(*next, happened) : deliver_frames(next->contents))) break;
    ++next_sequence_;
    delivered_weight_ += next->weight;
    release(*next);
    happened = true;
  }
  return happened;
}

void Inbox::discard() {
  is_broken_ = true;
  while (!waiting_.empty()) release(waiting_.pop_front());
}

}  // namespace bulkhead::rdma

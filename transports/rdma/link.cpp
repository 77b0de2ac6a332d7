#include "transports/rdma/link.hpp"

#include <algorithm>
#include <new>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "core/inject/inject.hpp"
#include "core/p2p/deliver.hpp"

namespace bulkhead::rdma {
namespace {

void extend(Operation& message, std::size_t bytes) {
  message.bytes = {message.bytes.data(), message.bytes.size() + bytes};
}

void append(Operation& message, const Frame& frame, const Payload& payload) {
  write_frame(std::to_address(message.bytes.end()), frame, payload);
  extend(message, wire_size(payload.size));
}

void append(Operation& message, std::span<const std::byte> bytes) {
  std::copy(bytes.begin(), bytes.end(), message.bytes.end());
  extend(message, bytes.size());
}

}  // namespace

RdmaLink::RdmaLink(LinkSet& links, LinkLists& lists, Peer& peer)
    : Link(peer),
      links_(links),
      lists_(lists),
      our_proof_(proof_for(self().name, peer)),
      their_proof_(proof_for(peer.name, self())) {
  eager_limit = payload_limit = links.traits().eager_limit;
  recovery_limit = 448;  // So that a message fits the smallest buffers.
  lists_.open.push_back(*this);
}

bool RdmaLink::poll() {
  links_.dormancy.end();
  return links_.progress();
}

Count RdmaLink::piece_size(Count total, bool contiguous) const {
  if (!lends_bodies_ || !contiguous || total < Tuning::rdma_read_from || !links_.may_pin()) {
    return payload_limit;
  }
  // A failure that is to be injected in the middle of a body needs one that has pieces.
  return awaits_point(Point::send_body)
             ? Tuning::rdma_staging_bytes
             : std::min(Tuning::rdma_piece_bytes, links_.traits().access_limit);
}

Sent RdmaLink::check_room(Lane lane) {
  if (!handshake_.is_open()) [[unlikely]] {
    const Sent sent = handshake_.ask_for(lane);
    if (!lost_ && handshake_.must_try_again()) links_.schedule(*this);
    return sent;
  }
  if (lane == Lane::data && weight_sent_ - receipt_got_ >= Tuning::rdma_window_kib) {
    return Sent::busy;
  }
  const bool has_room = connection_.in_flight(lane) < Tuning::rdma_in_flight;
  return is_usable() && has_room ? Sent::yes : Sent::busy;
}

Sent RdmaLink::lack_of_buffers(Lane lane) const {
  if (links_.buffers.busy_count > 0) return Sent::busy;
  if (lane == Lane::recovery) stop_for_shortage("for a message that recovery needs");
  return Sent::no_memory;
}

Operation* RdmaLink::make_message(Lane lane, std::size_t bytes) {
  Operation* message =
      links_.buffers.take(Operation::Kind::send, lane, sizeof(MessageHeader) + bytes);
  if (message) extend(*message, sizeof(MessageHeader));
  return message;
}

Sent RdmaLink::send(Lane lane, const Frame& frame, const Payload& payload) {
  const std::size_t size = wire_size(payload.size);
  const bool may_hold =
      lane == Lane::data && payload.may_hold && payload.size <= Tuning::rdma_batch_to;
  if (batch_ && lane == Lane::data) {
    const bool fits = batch_->bytes.size() + size <= Tuning::rdma_batch_bytes;
    if (fits) append(*batch_, frame, payload);
    if (!fits || !may_hold) post(*std::exchange(batch_, nullptr), MessageHeader::Kind::frames);
    if (fits) return Sent::yes;
  }
  if (const Sent admitted = check_room(lane); admitted != Sent::yes) return admitted;
  const bool hold = may_hold && Listed<BurstRole>::linked() && engine().hold_timer.limit_hold();
  Operation* message =
      make_message(lane, hold ? Tuning::rdma_batch_bytes - sizeof(MessageHeader) : size);
  if (!message) return lack_of_buffers(lane);
  append(*message, frame, payload);
  has_unconfirmed_ = true;
  if (hold) {
    batch_ = message;
    return Sent::yes;
  }
  post(*message, MessageHeader::Kind::frames);
  if (may_hold && !Listed<BurstRole>::linked()) {
    lists_.in_burst.push_back(*this);
    engine().transports.note_held_frames();
  }
  return Sent::yes;
}

Sent RdmaLink::lend(const Frame& frame, const Payload& payload, Loan& loan) {
  if (payload.size <= payload_limit) return send(Lane::data, frame, payload);
  end_burst();
  if (const Sent admitted = check_room(Lane::data); admitted != Sent::yes) return admitted;
  if (!lent_.has_room()) return Sent::busy;
  const std::span body(const_cast<std::byte*>(payload.contiguous()), payload.size);
  Registration registration = links_.pin(body, Use::remote_read);
  std::array<std::byte, Device::longest_key> key;
  const std::size_t key_size =
      registration ? links_.device->pack_key(registration, body.data(), key) : 0;
  if (key_size == 0) {
    // At the next try `piece_size` asks for pieces that are copied.
    links_.pause_pinning();
    note_activity();
    return Sent::busy;
  }
  Operation* message = make_message(Lane::data, sizeof(WireHeader) + key_size);
  if (!message) return lack_of_buffers(Lane::data);
  if (!lent_.add(next_sequence_[0], std::move(registration), loan)) {
    links_.buffers.give_back(*message);
    return Sent::no_memory;
  }
  append(*message, bytes_of(WireHeader::of(frame, payload.size)));
  append(*message, {key.data(), key_size});
  has_unconfirmed_ = true;
  post(*message, MessageHeader::Kind::body);
  return Sent::yes;
}

void RdmaLink::recall(Loan& loan) {
  data_inbox_.recall(loan);
  lent_.recall(loan);
  links_.schedule(*this);
}

void RdmaLink::end_burst() {
  Listed<BurstRole>::unlink();
  if (batch_) post(*std::exchange(batch_, nullptr), MessageHeader::Kind::frames);
}

void RdmaLink::post(Operation& message, MessageHeader::Kind kind) {
  const auto lane = static_cast<std::uint16_t>(message.lane);
  MessageHeader header{self().name.packed(), our_proof_, 0, kind, lane};
  if (kind >= MessageHeader::Kind::frames) header.sequence = next_sequence_[lane]++;
  if (message.lane == Lane::data) {
    weight_sent_ += weight_of(kind, message.bytes.size() - sizeof header);
  }
  std::memcpy(message.bytes.data(), &header, sizeof header);
  connection_.post(message);
}

bool RdmaLink::greet(MessageHeader::Kind kind) {
  Operation* greeting = make_message(Lane::recovery, 0);
  if (!greeting) return false;
  greeting->ends_handshake = kind == MessageHeader::Kind::ready;
  post(*greeting, kind);
  return true;
}

void RdmaLink::arrive(const MessageHeader& header, std::span<const std::byte> contents) {
  if (header.kind < MessageHeader::Kind::frames) {
    handshake_.hear(header.kind);
  } else {
    Inbox& inbox = header.lane == 0 ? data_inbox_ : recovery_inbox_;
    inbox.arrive(header, contents);
    if (inbox.empty() && !owes_receipt()) return;
  }
  links_.schedule(*this);
}

bool RdmaLink::take(Lane lane, const Frame& frame, std::span<const std::byte> payload) {
  if (lane == Lane::data || frame.kind != signal_frame) return deliver(*this, frame, payload);
  on_signal(static_cast<Signal>(frame.words[0]), static_cast<std::uint32_t>(frame.words[1]));
  return true;
}

Landing RdmaLink::landing(const Frame& frame, Count size) {
  return awaits_point(Point::receive_body) ? Landing{} : landing_for(*this, frame, size);
}

bool RdmaLink::drained() const {
  return lost_ || connection_.fault() ||
         (!batch_ && lent_.empty() && (!handshake_.is_open() || connection_.is_idle()));
}

bool RdmaLink::do_work() {
  if (!Listed<OpenRole>::linked()) return false;
  bool happened = connection_.retry();
  if (!handshake_.is_open() && !lost_) [[unlikely]] {
    side_.send_what_is_due();
    happened |= handshake_.advance();
    if (handshake_.is_open()) on_open();
    if (handshake_.state() == Handshake::State::given_up) {
      hand_over_to_tcp();
      return true;
    }
  }
  // Signals come first, since a withdrawal saves a read.
  happened |= recovery_inbox_.advance();
  happened |= data_inbox_.advance();
  const bool has_said_all = lost_ || (send_due_signals() && side_.send_what_is_due());
  const bool must_retry = !connection_.fault() && connection_.has_unposted();
  if (!has_said_all || must_retry || (!lost_ && handshake_.must_try_again()) ||
      !data_inbox_.empty() || !recovery_inbox_.empty()) {
    links_.schedule(*this);
  }
  const bool has_failed = connection_.fault() && !handshake_.may_give_up();
  if (lost_ || links_.is_leaving || !(has_failed || peer_has_left())) return happened;
  report_loss();
  return true;
}

void RdmaLink::on_open() {
  lends_bodies_ = connection_.endpoint().serves_reads();
  const Choice windows = links_.traits().serves_windows;
  if (windows == Choice::on || (windows == Choice::automatic && lends_bodies_))
    memory_port = &port_;
}

void RdmaLink::report_loss() {
  if (heard_goodbye_) signal(Signal::goodbye, next_sequence_[0]);
  lost_ = true;
  if (heard_goodbye_) return report_departure(peer);
  const Fault fault = connection_.fault();
  links_.context.on_loss(peer, fault.loss);
  if (peer.reported || handshake_.state() > Handshake::State::said_hello) return;
  if (fault.loss != Loss::unreachable) return;
  network_warning("Rank %u on %s cannot be reached over %s: %s. Check %s.%s", peer.name.rank,
                  host_name(peer.node), links_.traits().name, fault.text, links_.traits().settings,
                  links_.advice_on_pinning().data());
}

void RdmaLink::hand_over_to_tcp() {
  if (self().name < peer.name && !std::exchange(links_.has_warned_of_tcp, true)) {
    network_warning("%s does not reach rank %u on %s, so TCP is used, which is slower. Check %s.%s",
                    links_.traits().name, peer.name.rank, host_name(peer.node),
                    links_.traits().settings, links_.advice_on_pinning().data());
  }
  const ReserveScope reserve;
  if (std::ranges::count(links_.nodes_over_tcp, peer.node) == 0) {
    links_.nodes_over_tcp.push_back(peer.node);
  }
  lost_ = true;
  close_device_side();
  replace_link(peer, side_.release());
}

void RdmaLink::close() {
  lost_ = true;
  if (peer.reported) links_.device->on_peer_gone();
  // More than a device's queues need, yet a fenced peer that keeps sending cannot hold us.
  constexpr int rounds_at_closing = 4096;
  for (int round = 0; round < rounds_at_closing; ++round) {
    const bool arrived = links_.poll_device();
    if (!do_work() && !arrived) break;
  }
  close_device_side();
  side_.close();
}

void RdmaLink::close_device_side() {
  if (batch_) links_.buffers.give_back(*std::exchange(batch_, nullptr));
  Listed<OpenRole>::unlink();
  Listed<BurstRole>::unlink();
  if (lists_.last_sender == this) lists_.last_sender = nullptr;
  const bool has_departed = heard_goodbye_ && lent_.empty();
  connection_.close(!handshake_.is_open() ? Closing::unopened
                    : has_departed        ? Closing::departed
                                          : Closing::fenced);
  handshake_.release_descriptors();
  data_inbox_.discard();
  recovery_inbox_.discard();
  lent_.give_all_back();
  port_.close();
  Listed<Work>::unlink();
}

}  // namespace bulkhead::rdma

#include "transports/shm/pair_link.hpp"

#include "core/engine/engine.hpp"
#include "core/p2p/deliver.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::shm {
namespace {

constexpr std::size_t pair_bytes = 2 * sizeof(PairSide);
// The engine stands still meanwhile, so a maker that is stopped is not waited for.
constexpr Nanoseconds patience_for_maker = second / 4;

Result<SharedSegment> make_pair_segment() {
  auto segment = SharedSegment::create(pair_bytes);
  if (!segment) return segment;
  BULKHEAD_TRY(segment->back(0, pair_bytes));
  BULKHEAD_TRY(segment->offer());
  return segment;
}

}  // namespace

PairLink::PairLink(PairLinks& links, Peer& peer)
    : Link(peer), links_(links), side_(links.context.sockets->make_link(peer)) {
  eager_limit = payload_limit = Tuning::shm_buffer_bytes;
  recovery_limit = side_->recovery_limit;
}

Sent PairLink::send(Lane lane, const Frame& frame, const Payload& payload) {
  if (lane == Lane::recovery) return side_->send(lane, frame, payload);
  if (state_ == State::unused) [[unlikely]] {
    engine().service.async_progress.expect_transfer(&peer);
    move_to(State::wanted);
  }
  if (state_ != State::open || !rings_ || !rings_->write(frame, payload)) return Sent::busy;
  if (rings_->must_wake_reader()) wake_peer();
  return Sent::yes;
}

void PairLink::move_to(State state, Word word) {
  state_ = state;
  due_ = word;
  if (!linked()) links_.active.push_back(*this);
  note_activity();
}

void PairLink::on_side_frame(const Frame& frame, std::span<const std::byte> payload) {
  const auto word = static_cast<Word>(frame.words[0]);
  if (state_ > State::awaits_answer) return;
  if (word == Word::refuse) {
    move_to(State::refused);
  } else if (word == Word::request && state_ == State::unused) {
    move_to(State::wanted);
  } else if (word == Word::offer && !is_maker() && payload.size() == sizeof ticket_) {
    std::memcpy(&ticket_, payload.data(), sizeof ticket_);
    move_to(State::has_offer);
  } else if (word == Word::accept && rings_) {
    segment_.close_descriptor();
    move_to(State::open);
  }
}

bool PairLink::progress() {
  const State before = state_;
  if (state_ == State::wanted && !is_maker()) {
    move_to(State::awaits_answer, Word::request);
  } else if (state_ == State::wanted || state_ == State::has_offer) {
    if (!make_or_map_memory()) {
      move_to(State::refused, Word::refuse);
    } else if (is_maker()) {
      move_to(State::awaits_answer, Word::offer);
    } else {
      move_to(State::open, Word::accept);
    }
  }
  say_what_is_due();
  if (state_ != State::refused || due_ != Word::none) return poll() || state_ != before;
  release_memory();
  replace_link(peer, std::move(side_));
  return true;
}

bool PairLink::make_or_map_memory() {
  if (links_.segments == Tuning::shm_pairs || (!is_maker() && ticket_.bytes != pair_bytes)) {
    return false;
  }
  auto segment =
      is_maker() ? make_pair_segment() : SharedSegment::open(ticket_, patience_for_maker);
  if (!segment) {
    const char* cause = take_cause(segment.status().code);
    BULKHEAD_TRACE(connection, "shm: no memory is shared with rank %u of another job: %s",
                   peer.name.rank, cause);
    return false;
  }
  segment_ = std::move(*segment);
  ticket_ = segment_.ticket();
  if (!is_maker()) segment_.close_descriptor();
  auto* sides = reinterpret_cast<PairSide*>(segment_.base());
  rings_.emplace(sides[is_maker() ? 0 : 1], sides[is_maker() ? 1 : 0]);
  ++links_.segments;
  return true;
}

void PairLink::release_memory() {
  if (rings_) --links_.segments;
  rings_.reset();
  segment_ = {};
  unlink();
}

bool PairLink::receive() {
  if (!rings_->has_arrivals()) [[likely]]
    return false;
  const PairRings::Outcome outcome =
      rings_->read([&](const Frame& frame, std::span<const std::byte> payload) {
        return deliver(*this, frame, payload);
      });
  if (outcome == PairRings::Outcome::malformed) {
    release_memory();
    links_.context.on_loss(peer, Loss::unreachable);
  } else if (outcome == PairRings::Outcome::moved && rings_->must_wake_writer()) {
    wake_peer();
  }
  return outcome != PairRings::Outcome::idle;
}

// Any word wakes it.
void PairLink::wake_peer() {
  if (due_ == Word::none) due_ = Word::wake;
  say_what_is_due();
}

void PairLink::say_what_is_due() {
  if (due_ == Word::none) return;
  const Frame frame{side_channel_frame, {static_cast<std::uint64_t>(due_)}};
  const Payload payload = Payload::raw(&ticket_, due_ == Word::offer ? sizeof ticket_ : 0);
  if (side_->send(Lane::recovery, frame, payload) == Sent::yes) due_ = Word::none;
}

void PairLink::close() {
  side_->close();
  poll();
  release_memory();
}

}  // namespace bulkhead::shm

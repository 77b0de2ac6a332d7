#include "core/engine/control.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"

namespace bulkhead {
namespace {

using ControlBytes = std::span<const std::byte>;

auto* first_for(auto& partials, const Peer& peer) {
  const auto found = std::ranges::find(partials, &peer, [](const auto& each) { return each.peer; });
  return found == partials.end() ? nullptr : &*found;
}

template <class T>
void make_room_for(std::vector<T>& items, std::size_t more) {
  if (items.size() + more > items.capacity()) items.reserve(2 * (items.size() + more));
}

}  // namespace

// The words of a `control` frame. The piece goes on in the frame's payload.
struct ControlQueues::Header {
  Topic topic;
  std::uint8_t last;
  std::uint16_t size;
  std::byte bytes[20];
};

// Sends pieces off the front of `bytes`. True once the last has gone.
bool ControlQueues::send_pieces(Peer& to, Topic topic, ControlBytes& bytes) {
  static_assert(sizeof(Header) == sizeof Frame::words);
  Link* link = link_to(to);
  if (!link) return to.cut_off;
  for (;;) {
    Header header{topic, 0, 0, {}};
    header.size = static_cast<std::uint16_t>(std::min(bytes.size(), sizeof header.bytes));
    std::copy_n(bytes.begin(), header.size, header.bytes);
    const Count rest = std::min<Count>(std::ssize(bytes) - header.size, link->recovery_limit);
    header.last = header.size + rest == std::ssize(bytes);
    Frame frame{FrameKind::control};
    std::memcpy(frame.words.data(), &header, sizeof header);
    const Payload payload = Payload::raw(bytes.data() + header.size, rest);
    if (link->send(Lane::recovery, frame, payload) != Sent::yes) return false;
    if (header.last) return true;
    bytes = bytes.subspan(header.size + rest);
  }
}

void ControlQueues::send(Peer& to, Topic topic, ControlBytes bytes) {
  const ReserveScope reserve;
  Backlog* backlog = first_for(unsent_, to);
  if (!backlog && send_pieces(to, topic, bytes)) return;
  note_activity();
  try {
    if (!backlog) backlog = &unsent_.emplace_back(Backlog{&to, {}});
    backlog->messages.push_back({&to, topic, {bytes.begin(), bytes.end()}});
  } catch (const std::bad_alloc&) {
    // Losing the message could hang the job; losing this process cannot.
    broken_invariant("the recovery reserve to suffice", __FILE__, __LINE__);
  }
}

bool ControlQueues::send_backlog() {
  bool moved = false;
  for (Backlog& backlog : unsent_) {
    for (; !backlog.messages.empty(); backlog.messages.pop_front(), moved = true) {
      Partial& message = backlog.messages.front();
      ControlBytes rest = message.bytes;
      if (send_pieces(*message.peer, message.topic, rest)) continue;
      moved |= rest.size() != message.bytes.size();
      message.bytes.erase(message.bytes.begin(), message.bytes.end() - std::ssize(rest));
      break;
    }
  }
  std::erase_if(unsent_, [](const Backlog& backlog) { return backlog.messages.empty(); });
  return moved;
}

// Changes nothing if it throws.
void ControlQueues::keep_piece(Peer& sender, const Header& header, ControlBytes payload) {
  Partial* begun = first_for(unfinished_, sender);
  if (!header.last && !begun) begun = &unfinished_.emplace_back(Partial{&sender, header.topic, {}});
  // The inbox keeps its bytes' size from round to round, and each message is aligned.
  std::vector<std::byte>& bytes = header.last ? inbox_.bytes : begun->bytes;
  const std::size_t earlier = begun ? begun->bytes.size() : 0;
  const std::size_t size = earlier + header.size + payload.size();
  const Arrived* before =
      header.last && !inbox_.messages.empty() ? &inbox_.messages.back() : nullptr;
  const std::size_t offset = before ? (before->offset + before->size + 7) / 8 * 8 : 0;
  make_room_for(inbox_.messages, 1);
  if (bytes.size() < offset + size) bytes.resize(offset + size);
  std::byte* const piece = bytes.data() + offset + earlier;
  if (header.size > 0) std::memcpy(piece, header.bytes, header.size);
  if (!payload.empty()) std::memcpy(piece + header.size, payload.data(), payload.size());
  if (!header.last) return;
  if (earlier > 0) std::memcpy(bytes.data() + offset, begun->bytes.data(), earlier);
  inbox_.messages.push_back({&sender, header.topic, offset, size});
  if (begun) unfinished_.erase(unfinished_.begin() + (begun - unfinished_.data()));
}

bool ControlQueues::take_frame(Peer& from, const Frame& frame, ControlBytes payload) {
  Header header{};
  std::memcpy(&header, frame.words.data(), sizeof header);
  if (header.topic >= Topic::count || header.size > sizeof header.bytes) return true;
  const ReserveScope reserve;
  try {
    keep_piece(from, header, payload);
  } catch (const std::bad_alloc&) {
    return false;
  }
  return true;
}

bool ControlQueues::process() {
  const ReserveScope reserve;
  const bool any_arrived = !inbox_.messages.empty();
  std::swap(being_handled_, inbox_);
  for (const Arrived& message : being_handled_.messages) {
    if (Component* receiver = engine().components.by_topic[static_cast<int>(message.topic)]) {
      receiver->on_control(
          *message.sender, message.topic,
          ControlBytes(being_handled_.bytes).subspan(message.offset, message.size));
    }
  }
  being_handled_.messages.clear();
  return (!unsent_.empty() && send_backlog()) || any_arrived;
}

void send_control(Peer& to, Topic topic, ControlBytes bytes) {
  engine().control.send(to, topic, bytes);
}

}  // namespace bulkhead

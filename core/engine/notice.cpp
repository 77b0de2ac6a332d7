#include "core/engine/notice.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "core/base/memory.hpp"
#include "core/engine/internal.hpp"
#include "core/engine/progress.hpp"

namespace bulkhead {
namespace {

using NoticeBytes = std::span<const std::byte>;

// The words of a `notice` frame. The piece goes on in the frame's payload.
struct NoticeHead {
  Topic topic;
  std::uint8_t last;
  std::uint16_t size;
  std::byte bytes[20];
};
static_assert(sizeof(NoticeHead) == sizeof Frame::words);

// The unsent rest of a notice, or the received beginning of one.
struct PartialNotice {
  Peer* peer;
  Topic topic;
  std::vector<std::byte> bytes;
};

struct ArrivedNotice {
  Peer* sender;
  Topic topic;
  std::size_t offset;
  std::size_t size;
};

struct NoticeInbox {
  std::vector<ArrivedNotice> notices;
  std::vector<std::byte> bytes;
};

struct Notices {
  std::vector<PartialNotice> unsent;
  std::vector<PartialNotice> unfinished;
  NoticeInbox inbox;
  NoticeInbox in_hand;
};
Notices notice_state;
constinit NoticeHandler notice_handlers[static_cast<int>(Topic::count)] = {};

PartialNotice* partial_for(std::vector<PartialNotice>& notices, const Peer& peer) {
  const auto found = std::find_if(notices.begin(), notices.end(), [&](const PartialNotice& notice) {
    return notice.peer == &peer;
  });
  return found == notices.end() ? nullptr : &*found;
}

// Sends pieces off the front of `bytes`. True once the last has gone.
bool send_pieces(Peer& to, Topic topic, NoticeBytes& bytes) {
  Link* link = link_to(to);
  if (!link) return to.cut_off;
  for (;;) {
    NoticeHead head{topic, 0, 0, {}};
    head.size = static_cast<std::uint16_t>(std::min(bytes.size(), sizeof head.bytes));
    std::copy_n(bytes.begin(), head.size, head.bytes);
    const Count rest = std::min(static_cast<Count>(bytes.size() - head.size), link->recovery_limit);
    head.last = static_cast<std::size_t>(head.size + rest) == bytes.size();
    Frame frame{FrameKind::notice};
    std::memcpy(frame.words.data(), &head, sizeof head);
    if (link->send(Lane::recovery, frame, Payload::raw(bytes.data() + head.size, rest)) !=
        Sent::yes) {
      return false;
    }
    if (head.last) return true;
    bytes = bytes.subspan(head.size + rest);
  }
}

template <class T>
void make_room_for(std::vector<T>& items, std::size_t more) {
  if (items.size() + more > items.capacity()) items.reserve(2 * (items.size() + more));
}

// Changes nothing if it throws.
void file_piece(Peer& sender, const NoticeHead& head, NoticeBytes payload) {
  PartialNotice* begun = partial_for(notice_state.unfinished, sender);
  NoticeInbox& inbox = notice_state.inbox;
  if (!head.last && !begun) {
    begun = &notice_state.unfinished.emplace_back(PartialNotice{&sender, head.topic, {}});
  }
  std::vector<std::byte>& bytes = head.last ? inbox.bytes : begun->bytes;
  const NoticeBytes earlier = head.last && begun ? NoticeBytes(begun->bytes) : NoticeBytes();
  make_room_for(bytes, earlier.size() + head.size + payload.size() + alignof(std::uint64_t));
  make_room_for(inbox.notices, 1);

  if (head.last) bytes.resize((bytes.size() + 7) / 8 * 8);
  const std::size_t offset = bytes.size();
  for (const NoticeBytes part : {earlier, NoticeBytes(head.bytes, head.size), payload}) {
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  if (!head.last) return;
  inbox.notices.push_back({&sender, head.topic, offset, bytes.size() - offset});
  if (begun)
    notice_state.unfinished.erase(notice_state.unfinished.begin() +
                                  (begun - notice_state.unfinished.data()));
}

}  // namespace

void send_notice(Peer& to, Topic topic, std::span<const std::byte> bytes) {
  const ReserveScope reserve;
  if (!partial_for(notice_state.unsent, to) && send_pieces(to, topic, bytes)) return;
  note_activity();
  try {
    notice_state.unsent.push_back({&to, topic, {bytes.begin(), bytes.end()}});
  } catch (const std::bad_alloc&) {
    // Losing the notice could hang the job; losing this process cannot.
    broken_invariant("the recovery reserve to suffice", __FILE__, __LINE__);
  }
}

void set_notice_handler(Topic topic, NoticeHandler handler) {
  notice_handlers[static_cast<int>(topic)] = handler;
}

bool notices_sent() { return notice_state.unsent.empty(); }

bool deliver_notice(Link& from, const Frame& frame, std::span<const std::byte> payload) {
  NoticeHead head{};
  std::memcpy(&head, frame.words.data(), sizeof head);
  if (head.topic >= Topic::count || head.size > sizeof head.bytes) return true;
  const ReserveScope reserve;
  try {
    file_piece(from.peer, head, payload);
  } catch (const std::bad_alloc&) {
    return false;
  }
  return true;
}

bool has_pending_notices() {
  return !notice_state.inbox.notices.empty() || !notice_state.unsent.empty();
}

bool send_unsent_notices() {
  bool moved = false;
  auto& unsent = notice_state.unsent;
  for (std::size_t index = 0; index < unsent.size();) {
    PartialNotice& notice = unsent[index];
    NoticeBytes rest = notice.bytes;
    if (partial_for(unsent, *notice.peer) == &notice &&
        send_pieces(*notice.peer, notice.topic, rest)) {
      unsent.erase(unsent.begin() + static_cast<Count>(index));
      moved = true;
      continue;
    }
    moved |= rest.size() != notice.bytes.size();
    notice.bytes.erase(notice.bytes.begin(), notice.bytes.end() - static_cast<Count>(rest.size()));
    ++index;
  }
  return moved;
}

bool work_off_notices() {
  const ReserveScope reserve;
  const bool any_arrived = !notice_state.inbox.notices.empty();
  NoticeInbox& batch = notice_state.in_hand;
  std::swap(batch, notice_state.inbox);
  for (const ArrivedNotice& notice : batch.notices) {
    if (const NoticeHandler handler = notice_handlers[static_cast<int>(notice.topic)]) {
      handler(*notice.sender, NoticeBytes(batch.bytes).subspan(notice.offset, notice.size));
    }
  }
  batch.notices.clear();
  batch.bytes.clear();
  return send_unsent_notices() || any_arrived;
}

void drop_notices() { notice_state = {}; }

}  // namespace bulkhead

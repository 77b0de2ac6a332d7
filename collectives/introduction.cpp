#include "collectives/introduction.hpp"

#include <algorithm>
#include <cstring>

#include "collectives/derive.hpp"
#include "core/base/memory.hpp"
#include "core/engine/notice.hpp"
#include "core/engine/progress.hpp"

namespace bulkhead {
namespace {

struct Introduction : Listed<Introduction> {
  Peer* from = nullptr;
  std::vector<std::byte> bytes;
};

BorrowedList<Introduction>& unread_introductions() {
  static BorrowedList<Introduction> list;
  return list;
}

// Holds a count of each.
BorrowedList<Forfeit>& open_forfeits() {
  static BorrowedList<Forfeit> list;
  return list;
}

bool has_heading(std::span<const std::byte> bytes, std::span<const std::byte> heading) {
  return bytes.size() >= heading.size() &&
         std::equal(heading.begin(), heading.end(), bytes.begin());
}

struct ForfeitedFounding final : Forfeit {
  ForfeitedFounding(Group& local, Group* remote) : local(retain(local)), remote(retain(remote)) {}

  void revoke_what_was_made(std::span<const std::byte> body) override {
    ContextRange range;
    if (body.size() != sizeof range) return;
    std::memcpy(&range, body.data(), sizeof range);
    revoke_unmade(*local, remote.get(), range);
  }

  Ref<Group> local;
  Ref<Group> remote;
};

void keep_introduction(Peer& from, std::span<const std::byte> bytes) {
  for (Forfeit& forfeit : open_forfeits()) {
    if (forfeit.from != &from || !has_heading(bytes, forfeit.heading)) continue;
    forfeit.unlink();
    return Ref<Forfeit>::adopt(&forfeit)->revoke_what_was_made(
        bytes.subspan(forfeit.heading.size()));
  }
  auto introduction = std::make_unique<Introduction>();
  introduction->from = &from;
  introduction->bytes.assign(bytes.begin(), bytes.end());
  unread_introductions().push_back(*introduction.release());
  note_activity();
}

[[gnu::constructor]] void listen_for_introductions() {
  set_notice_handler(Topic::introduction, keep_introduction);
}

std::vector<std::byte> encode_introduction(const Subject& subject,
                                           std::span<const std::byte> body) {
  const Context parent = subject.parent ? subject.parent->context() : Context{};
  const std::uint64_t words[] = {static_cast<std::uint64_t>(subject.purpose), parent.origin,
                                 parent.serial, static_cast<std::uint64_t>(subject.tag),
                                 subject.label.size()};
  std::vector<std::byte> bytes(sizeof words + subject.label.size() + body.size());
  std::memcpy(bytes.data(), words, sizeof words);
  subject.label.copy(reinterpret_cast<char*>(bytes.data() + sizeof words), subject.label.size());
  std::copy(body.begin(), body.end(), bytes.data() + sizeof words + subject.label.size());
  return bytes;
}

Status explain_absence(Peer& peer) {
  if (peer.dead()) mark_shown(peer);
  return fail(MPIX_ERR_PROC_FAILED, "rank %u on %s, a member of the new communicator, is gone",
              peer.name.rank, host_name(peer.node));
}

Status check_all_alive(const Group* group) {
  if (!group || group->dead_count() == 0) return {};
  const auto members = group->members();
  return explain_absence(**std::find_if(members.begin(), members.end(),
                                        [](const Peer* peer) { return peer->dead(); }));
}

}  // namespace

void introduce(Peer& to, const Subject& subject, std::span<const std::byte> body) {
  const ReserveScope reserve;
  send_notice(to, Topic::introduction, encode_introduction(subject, body));
}

Result<std::vector<std::byte>> await_introduction(Peer& from, const Subject& subject,
                                                  Ref<Forfeit> forfeit) {
  std::vector<std::byte> heading = [&] {
    const ReserveScope reserve;
    return encode_introduction(subject, {});
  }();
  std::unique_ptr<Introduction> found;
  const auto is_revoked = [&] { return subject.parent && subject.parent->revoked(); };
  wait_until(
      [&] {
        for (Introduction& unread : unread_introductions()) {
          if (unread.from == &from && has_heading(unread.bytes, heading)) {
            found.reset(&unread);
            return true;
          }
        }
        return !from.alive() || is_revoked();
      },
      {&from, subject.parent, subject.tag});
  if (is_revoked()) {
    const ReserveScope reserve;
    if (forfeit && found) {
      forfeit->revoke_what_was_made(std::span(found->bytes).subspan(heading.size()));
    } else if (forfeit && from.alive()) {
      forfeit->from = &from;
      forfeit->heading = std::move(heading);
      open_forfeits().push_back(*forfeit.release());
    }
    return subject.parent->explain(MPIX_ERR_REVOKED);
  }
  if (!found) return explain_absence(from);
  std::vector<std::byte> body = std::move(found->bytes);
  body.erase(body.begin(), body.begin() + static_cast<Count>(heading.size()));
  return body;
}

Result<Ref<Communicator>> found_communicator(Group& local, Group* remote, Peer& founder,
                                             const Subject& subject) {
  ContextRange range;
  if (&founder == &self()) {
    if (subject.parent && subject.parent->revoked()) {
      return subject.parent->explain(MPIX_ERR_REVOKED);
    }
    range = ContextRange::mint();
    for (const Group* group : {&local, remote}) {
      for (int rank = 0; group && rank < group->size(); ++rank) {
        Peer& member = group->peer(rank);
        if (&member != &founder) introduce(member, subject, std::as_bytes(std::span(&range, 1)));
      }
    }
  } else {
    Ref<Forfeit> forfeit = [&] {
      const ReserveScope reserve;
      return make<ForfeitedFounding>(local, remote);
    }();
    Result<std::vector<std::byte>> body = await_introduction(founder, subject, std::move(forfeit));
    if (!body) return body.status();
    if (body->size() != sizeof range) return fail(MPI_ERR_INTERN, "an introduction is malformed");
    std::memcpy(&range, body->data(), sizeof range);
  }
  BULKHEAD_TRY(check_all_alive(&local));
  BULKHEAD_TRY(check_all_alive(remote));
  return make_or_revoke(local, remote, range);
}

void forget_introductions() {
  while (!open_forfeits().empty()) open_forfeits().pop_front().drop_reference();
  while (!unread_introductions().empty()) delete &unread_introductions().pop_front();
}

}  // namespace bulkhead

#include "collectives/setup_message.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "collectives/engine_part.hpp"
#include "core/base/memory.hpp"
#include "core/engine/wait.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

std::uint64_t hash_members(const SetupEnvelope& envelope) {
  std::uint64_t hash = 0;
  for (const Group* group : envelope.groups) {
    for (int rank = 0; group && rank < group->size(); ++rank) {
      hash = Context{hash + 1, group->peer(rank).name.packed()}.hash() ^ std::rotl(hash, 29);
    }
    ++hash;
  }
  return hash;
}

std::vector<std::byte> encode_setup(const SetupEnvelope& envelope,
                                    std::span<const std::byte> body) {
  const Context parent = envelope.parent ? envelope.parent->context() : Context{};
  const std::uint64_t words[] = {
      static_cast<std::uint64_t>(envelope.purpose), parent.origin,          parent.serial,
      static_cast<std::uint64_t>(envelope.tag),     hash_members(envelope), envelope.label.size()};
  std::vector<std::byte> bytes(sizeof words + envelope.label.size() + body.size());
  std::memcpy(bytes.data(), words, sizeof words);
  envelope.label.copy(reinterpret_cast<char*>(bytes.data() + sizeof words), envelope.label.size());
  std::copy(body.begin(), body.end(), bytes.data() + sizeof words + envelope.label.size());
  return bytes;
}

Status explain_absence(Peer& peer) {
  if (peer.dead()) mark_shown(peer);
  return fail(MPIX_ERR_PROC_FAILED, "rank %u on %s, a member of the new communicator, is gone",
              peer.name.rank, host_name(peer.node));
}

}  // namespace

SetupInbox::SetupInbox() {
  receive(Topic::setup_message);
  receive(Topic::withdrawn_setup_message);
}

void SetupInbox::on_control(Peer& from, Topic topic, std::span<const std::byte> bytes) {
  const bool is_withdrawn = topic == Topic::withdrawn_setup_message;
  BULKHEAD_TRACE(collective, "rank %u %s a set-up message", from.name.rank,
                 is_withdrawn ? "withdraws" : "sends");
  unread.remove_if([&](const Message& old) {
    return is_withdrawn ? old.from == &from && std::ranges::equal(old.bytes, bytes)
                        : !old.from->alive();
  });
  if (is_withdrawn) return;
  unread.push_back({&from, {bytes.begin(), bytes.end()}});
  note_activity();
}

void send_setup_message(Peer& to, const SetupEnvelope& envelope, std::span<const std::byte> body) {
  const ReserveScope reserve;
  send_control(to, Topic::setup_message, encode_setup(envelope, body));
}

void withdraw_setup_message(Peer& to, const SetupEnvelope& envelope,
                            std::span<const std::byte> body) {
  const ReserveScope reserve;
  send_control(to, Topic::withdrawn_setup_message, encode_setup(envelope, body));
}

Status SetupEnvelope::check() const {
  for (const Communicator* comm : {parent, adoptive_parent}) {
    if (comm && comm->revoked()) return comm->explain(MPIX_ERR_REVOKED);
  }
  for (const Group* group : groups) {
    if (!group || group->dead_count() == 0) continue;
    return explain_absence(**std::ranges::find_if(group->members(), &Peer::dead));
  }
  return {};
}

Result<std::vector<std::byte>> await_setup_message(Peer& from, const SetupEnvelope& envelope) {
  const std::vector<std::byte> heading = [&] {
    const ReserveScope reserve;
    return encode_setup(envelope, {});
  }();
  const auto matches = [&](const SetupInbox::Message& message) {
    return message.from == &from && message.bytes.size() >= heading.size() &&
           std::equal(heading.begin(), heading.end(), message.bytes.begin());
  };
  auto& unread = collectives_part().setup_inbox.unread;
  std::list<SetupInbox::Message> found;
  Status status;
  wait_until(
      [&] {
        status = envelope.check();
        const auto match = std::ranges::find_if(unread, matches);
        if (found.empty() && match != unread.end()) found.splice(found.end(), unread, match);
        return !found.empty() || !from.alive() || !status.ok();
      },
      {&from, envelope.parent, envelope.tag}, [&] { return &from; });
  BULKHEAD_TRY(status);
  if (found.empty()) return explain_absence(from);
  std::vector<std::byte> body = std::move(found.front().bytes);
  body.erase(body.begin(), body.begin() + static_cast<Count>(heading.size()));
  return body;
}

Result<std::vector<std::byte>> exchange_setup_messages(Peer& with, const SetupEnvelope& envelope,
                                                       std::span<const std::byte> body) {
  send_setup_message(with, envelope, body);
  Result<std::vector<std::byte>> answer = await_setup_message(with, envelope);
  if (!answer) withdraw_setup_message(with, envelope, body);
  return answer;
}

}  // namespace bulkhead

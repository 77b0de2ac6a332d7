#include "transports/rdma/side_channel.hpp"

#include <new>

#include "core/base/memory.hpp"
#include "transports/network/side_channel_user.hpp"

namespace bulkhead::rdma {

Link* SideChannel::link() {
  if (link_) return link_.get();
  const ReserveScope reserve;
  try {
    link_ = links_.context.sockets->make_link(peer_);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  return link_.get();
}

void SideChannel::on_frame(const Frame& frame) {
  if (frame.words[0] >= heard_.size()) return;
  heard_[frame.words[0]] = true;
  if (frame.words[0] == index(Word::question)) due_[index(Word::answer)] = true;
  links_.schedule(owner_);
}

void SideChannel::say(Word word) {
  due_[index(word)] = true;
  links_.schedule(owner_);
}

bool SideChannel::send_what_is_due() {
  for (std::size_t word = 0; word < due_.size(); ++word) {
    if (!due_[word]) continue;
    if (word == index(Word::answer) && links_.is_busy_connecting()) return false;
    if (!link() || link_->send(Lane::recovery, {side_channel_frame, {word}}, {}) != Sent::yes) {
      return false;
    }
    due_[word] = false;
    said_[word] = true;
  }
  return true;
}

bool SideChannel::ask_again() {
  const bool was_answered = std::exchange(heard_[index(Word::answer)], false);
  if (was_answered || !std::exchange(awaits_answer_, true)) say(Word::question);
  return was_answered;
}

void SideChannel::close() {
  due_ = {};
  if (link_) link_->close();
}

}  // namespace bulkhead::rdma

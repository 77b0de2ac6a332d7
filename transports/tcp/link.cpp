#include "transports/tcp/link.hpp"

#include <algorithm>

#include "transports/network/side_channel_user.hpp"

namespace bulkhead::tcp {
namespace {

// The engine sends only control messages on the recovery lane, so the link has other kinds to
// itself there.
constexpr FrameKind receipt_frame = FrameKind::credit;     // Pieces taken, withdrawals heard.
constexpr FrameKind withdrawal_frame = FrameKind::cancel;  // The piece's number.

}  // namespace

TcpLink::TcpLink(ConnectionSet& set, Peer& peer)
    : Link(peer), set_(set), data_(set, *this, Lane::data), recovery_(set, *this, Lane::recovery) {
  eager_limit = Tuning::tcp_eager_to;
  payload_limit = Tuning::tcp_piece_bytes;
  recovery_limit = 1024;
}

Sent TcpLink::lend(const Frame& frame, const Payload& payload, Loan& loan) {
  const bool worth_lending = payload.size == payload_limit && payload.contiguous();
  if (!worth_lending || !set_.pipe.is_usable() || recovery_.open() != Sent::yes) {
    return data_.send(frame, payload, &loan, nullptr);
  }
  if (pieces_lent_ - pieces_taken_ == pieces_.size()) return Sent::busy;
  const Sent sent = data_.send(frame, payload, &loan, &set_.pipe);
  if (sent != Sent::yes) return sent;
  piece(pieces_lent_++) = {&loan};
  ++loan.outstanding;
  return sent;
}

void TcpLink::recall(Loan& loan) {
  for (LentPiece& each : pieces_) each.recalled |= each.loan == &loan;
  data_.recall(&loan);
  send_what_is_due();
}

bool TcpLink::poll() {
  return data_.receive_awaited() || (pieces_taken_ != pieces_lent_ && recovery_.receive());
}

void TcpLink::close() {
  data_.close();
  recovery_.close();
  give_back_pieces(pieces_lent_, 0);
}

bool TcpLink::take_own_frame(const Frame& frame, std::span<const std::byte> payload) {
  if (frame.kind == receipt_frame) {
    give_back_pieces(frame.words[0], frame.words[1]);
  } else if (frame.kind == withdrawal_frame) {
    data_.reader().withdraw(frame.words[0]);
    ++withdrawals_heard_;
    send_what_is_due();
  } else if (frame.kind == side_channel_frame) {
    if (auto* user = dynamic_cast<SideChannelUser*>(peer.link)) user->on_side_frame(frame, payload);
  } else {
    return false;
  }
  return true;
}

void TcpLink::give_back_pieces(std::uint64_t taken, std::uint64_t withdrawals_heard) {
  // Giving one back may lend more.
  const std::uint64_t end = pieces_lent_;
  for (std::uint64_t number = pieces_taken_; number < end; ++number) {
    LentPiece& each = piece(number);
    const bool withdrawn = each.withdrawal != 0 && each.withdrawal <= withdrawals_heard;
    if (each.loan && (number < taken || withdrawn)) std::exchange(each.loan, nullptr)->give_back();
  }
  pieces_taken_ = std::clamp(taken, pieces_taken_, end);
}

void TcpLink::send_what_is_due() {
  Listed<ReplyDueRole>::unlink();
  if (!send_receipt() || !send_withdrawals()) set_.replies_due.push_back(*this);
}

bool TcpLink::send_receipt() {
  const Frame receipt{receipt_frame, {data_.reader().lent_pieces_taken(), withdrawals_heard_}};
  if (receipt.words != last_receipt_ && !send_own(receipt)) return false;
  last_receipt_ = receipt.words;
  return true;
}

bool TcpLink::send_withdrawals() {
  for (std::uint64_t number = pieces_taken_; number < pieces_lent_; ++number) {
    LentPiece& each = piece(number);
    if (!each.loan || !each.recalled || each.withdrawal != 0) continue;
    if (!send_own({withdrawal_frame, {number}})) return false;
    each.withdrawal = ++withdrawals_sent_;
  }
  return true;
}

}  // namespace bulkhead::tcp

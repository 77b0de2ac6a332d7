#include "core/p2p/deliver.hpp"

#include <cstring>

#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

template <class Words>
bool read_payload(std::span<const std::byte> payload, Words& words) {
  if (payload.size() != sizeof words) return false;
  std::memcpy(&words, payload.data(), sizeof words);
  return words.send_number != 0;
}

// A frame that makes no sense is dropped.
bool dispatch(Link& from, const Frame& frame, std::span<const std::byte> payload) {
  switch (frame.kind) {
    case FrameKind::request_to_send: {
      RequestToSend request;
      const auto extra = payload.subspan(std::min(payload.size(), sizeof request));
      if (!read_payload(payload.first(payload.size() - extra.size()), request)) return true;
      const Count expected = request.key.address ? sizeof(gpu::SharedAllocation) : request.size;
      const bool makes_sense = request.size >= 0 && std::ssize(extra) <= request_extra_bytes &&
                               (extra.empty() || std::ssize(extra) == expected);
      return !makes_sense || Receive::on_request(from, Envelope::of(frame), request, extra);
    }
    case FrameKind::cancel: {
      CancelRequest request;
      return !read_payload(payload, request) ||
             Receive::on_cancel(from, Envelope::of(frame), request);
    }
    case FrameKind::clear_to_send:
    case FrameKind::clear_to_continue:
    case FrameKind::read_done:
      Send::on_answer(from, frame);
      return true;
    case FrameKind::cancel_reply:
      Send::on_cancel_reply(from, frame);
      return true;
    case FrameKind::body:
      Receive::on_body(from, frame, payload);
      return true;
    case FrameKind::body_failed:
      Receive::on_body_failed(from, frame);
      return true;
    case FrameKind::early_data:
      Receive::on_early_data(from, frame, payload);
      return true;
    case FrameKind::credit:
      take_credit(*from.peer.traffic, frame);
      BULKHEAD_TRACE(flow, "credit from rank %u: now %" PRId64 " bytes", from.peer.name.rank,
                     from.peer.traffic->credit);
      return true;
    default:
      if (frame.kind >= FrameKind::count) return true;
      Component* receiver = engine().components.by_frame[static_cast<int>(frame.kind)];
      return !receiver || receiver->on_frame(from, frame, payload);
  }
}

[[gnu::noinline]] bool deliver_other(Link& from, const Frame& frame,
                                     std::span<const std::byte> payload) {
  if (frame.kind == FrameKind::control)
    return engine().control.take_frame(from.peer, frame, payload);
  if (!dispatch(from, frame, payload)) return p2p().stalls.refuse(*from.peer.traffic);
  from.peer.traffic->stall.active = false;
  return true;
}

}  // namespace

[[gnu::flatten]] bool deliver(Link& from, const Frame& frame, std::span<const std::byte> payload) {
  if (frame.kind != FrameKind::eager) [[unlikely]]
    return deliver_other(from, frame, payload);
  return Receive::on_eager(from, Envelope::of(frame), payload) ||
         p2p().stalls.refuse(*from.peer.traffic);
}

Landing landing_for(Link& from, const Frame& frame, Count size) {
  return frame.kind == FrameKind::body ? Receive::landing(from, frame, size) : Landing{};
}

}  // namespace bulkhead

#pragma once

#include "transports/tcp/connection.hpp"

namespace bulkhead::tcp {

// Each lane has a connection of its own, so a stalled data lane holds up no notice.
class TcpLink final : public Link {
 public:
  TcpLink(Hub& hub, Peer& peer)
      : Link(peer), data_(hub, *this, Lane::data), recovery_(hub, *this, Lane::recovery) {
    eager_limit = Count{64} * 1024;
    payload_limit = Count{256} * 1024;
    recovery_limit = 1024;
  }

  Connection& on(Lane lane) { return lane == Lane::data ? data_ : recovery_; }

  Sent send(Lane lane, const Frame& frame, const Payload& payload) override {
    return on(lane).send(frame, payload, nullptr);
  }
  Sent lend(const Frame& frame, const Payload& payload, Loan& loan) override {
    return data_.send(frame, payload, &loan);
  }
  void recall(Loan& loan) override { data_.recall(&loan); }
  // Packed pieces are small enough to be in the cache when the kernel copies them.
  Count piece_size(Count /*total*/, bool contiguous) const override {
    return contiguous ? payload_limit : eager_limit;
  }
  bool poll() override { return data_.receive(); }
  void close() override {
    data_.close();
    recovery_.close();
  }

 private:
  Connection data_;
  Connection recovery_;
};

}  // namespace bulkhead::tcp

#include "transports/self/self.hpp"

#include <new>

#include "core/engine/tasks.hpp"
#include "core/p2p/deliver.hpp"

namespace bulkhead {
namespace {

class SelfLink final : public Link {
 public:
  SelfLink() : Link(self()), buffer_(new Record[capacity]) {
    eager_limit = payload_limit = 32 << 10;
    recovery_limit = payload_limit;
    shares_gpus = true;
  }

  Sent send(Lane /*lane*/, const Frame& frame, const Payload& payload) override {
    const std::size_t records = records_for(payload.size);
    if (end_ + records > capacity) return Sent::busy;
    auto* header = new (&buffer_[end_]) Header{frame, payload.size};
    payload.copy_to(payload_after(header));
    end_ += records;
    note_activity();
    return Sent::yes;
  }

  bool poll() override {
    bool delivered = false;
    while (begin_ < end_) {
      auto* header = reinterpret_cast<Header*>(&buffer_[begin_]);
      const std::span payload(payload_after(header), static_cast<std::size_t>(header->size));
      if (!deliver(*this, header->frame, payload)) return delivered;
      begin_ += records_for(header->size);
      delivered = true;
    }
    begin_ = end_ = 0;
    return delivered;
  }

  void close() override {}

 private:
  struct Header {
    Frame frame;
    Count size;
  };
  struct alignas(16) Record {
    std::byte bytes[64];
  };
  static constexpr std::size_t capacity = 2048;

  static std::size_t records_for(Count bytes) {
    return 1 + (bytes + sizeof(Record) - 1) / sizeof(Record);
  }
  static std::byte* payload_after(Header* header) {
    return reinterpret_cast<std::byte*>(header) + sizeof(Record);
  }

  std::unique_ptr<Record[]> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

class SelfTransport final : public Transport {
 public:
  bool reaches(const Peer& peer) const override { return &peer == &self(); }
  std::unique_ptr<Link> make_link(Peer& /*peer*/) override { return std::make_unique<SelfLink>(); }
  bool poll() override { return self().link && self().link->poll(); }
};

}  // namespace

std::unique_ptr<Transport> make_self_transport() { return std::make_unique<SelfTransport>(); }

}  // namespace bulkhead

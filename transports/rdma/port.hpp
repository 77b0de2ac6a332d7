// A link's `MemoryPort`: memory keys, and the device's reads and writes. An access that fails after
// it has begun fails the link, as a send does.
#pragma once

#include <map>

#include "core/engine/memory_port.hpp"
#include "transports/rdma/connection.hpp"

namespace bulkhead::rdma {

class Port final : public MemoryPort {
 public:
  Port(LinkSet& links, Connection& connection) : links_(links), connection_(connection) {}

  // When the connection has closed.
  void close();

  std::vector<std::byte> grant(KeyId id, std::span<std::byte> memory) override;
  void withdraw_grant(KeyId id) override { grants_.erase(id); }
  Count accept_key(KeyId id, std::span<const std::byte> key) override;
  void drop_key(KeyId id) override;
  bool has_room() const override;
  bool put(KeyId id, Count offset, Data from, Loan& loan) override {
    return access(Operation::Kind::write, id, offset, from, loan);
  }
  bool get(KeyId id, Count offset, Data into, Loan& loan) override {
    return access(Operation::Kind::read, id, offset, into, loan);
  }
  void confirm(Loan& loan) override;

 private:
  bool access(Operation::Kind kind, KeyId id, Count offset, Data own, Loan& loan);
  bool post(Operation& operation, Loan& loan);

  LinkSet& links_;
  Connection& connection_;
  std::map<KeyId, Registration> grants_;
  std::map<KeyId, RemoteKey> keys_;
};

}  // namespace bulkhead::rdma

#include "transports/rdma/connection.hpp"

#include <cstring>

#include "core/report/abort.hpp"

namespace bulkhead::rdma {
namespace {

bool was_taken(Posted posted) { return posted == Posted::done || posted == Posted::started; }

}  // namespace

Connection::Connection(LinkSet& links, Work& owner, const Peer& peer)
    : links_(links), owner_(owner), peer_(peer), endpoint_(links.device->make_endpoint()) {
  endpoint_->connection = this;
}

void Connection::fail(Fault fault) {
  if (!endpoint_->fault) endpoint_->fault = fault;
  links_.schedule(owner_);
}

bool Connection::post(Operation& operation) {
  operation.connection = this;
  ++in_flight_[static_cast<int>(operation.lane)];
  ++links_.buffers.busy_count;
  links_.dormancy.end();
  const Posted posted = unposted_.empty() ? try_post(operation) : Posted::again;
  if (was_taken(posted)) [[likely]]
    return true;
  if (posted == Posted::unpinned && operation.kind != Operation::Kind::send) {
    links_.note_unpinned(operation.bytes.size());
    --in_flight_[static_cast<int>(operation.lane)];
    --links_.buffers.busy_count;
    return false;
  }
  unposted_.push_back(operation);
  links_.schedule(owner_);
  return true;
}

Posted Connection::try_post(Operation& operation) {
  if (fault()) return Posted::failed;
  if (operation.kind == Operation::Kind::flush && !endpoint_->flush_waits()) {
    for (const Operation& earlier : posted_) {
      if (earlier.kind != Operation::Kind::send) return Posted::again;
    }
  }
  Posted posted{};
  {
    const SpareHeap::Lent lent(links_.spare_heap);
    posted = endpoint_->post(operation);
  }
  if (posted == Posted::no_memory) links_.spare_heap.look();
  if (!was_taken(posted)) return posted;
  operation.unlink();
  operation.state = Operation::State::with_device;
  if (posted == Posted::done) {
    finish(operation, {});
  } else {
    posted_.push_back(operation);
  }
  return posted;
}

bool Connection::retry() {
  bool posted = false;
  while (!unposted_.empty() && was_taken(try_post(unposted_.front()))) posted = true;
  return posted;
}

void Connection::on_completion(LinkSet& links, Operation& operation, Fault fault) {
  if (operation.connection) return operation.connection->finish(operation, fault);
  operation.state = Operation::State::failed;
  if (!operation.is_held) links.buffers.give_back(operation);
}

void Connection::finish(Operation& operation, Fault fault) {
  if (fault) [[unlikely]] {
    operation.state = Operation::State::failed;
    return fail(fault);
  }
  operation.state = Operation::State::done;
  if (operation.copy_to) {
    std::memcpy(operation.copy_to, operation.bytes.data(), operation.bytes.size());
  }
  retire(operation);
  if (operation.is_held) return links_.schedule(owner_);
  links_.buffers.give_back(operation);
}

void Connection::retire(Operation& operation) {
  operation.unlink();
  operation.connection = nullptr;
  --in_flight_[static_cast<int>(operation.lane)];
  --links_.buffers.busy_count;
  if (!operation.loan && !operation.is_held) [[likely]]
    return;
  operation.user_buffer = {};
  if (operation.loan) std::exchange(operation.loan, nullptr)->give_back();
}

void Connection::release(Operation& operation) {
  if (operation.connection) retire(operation);
  operation.is_held = false;
  if (operation.state != Operation::State::with_device) links_.buffers.give_back(operation);
}

bool Connection::device_fills_user_buffer() {
  for (const Operation& operation : posted_) {
    const bool may_fill = operation.kind == Operation::Kind::read && operation.user_buffer;
    if (may_fill && operation.state == Operation::State::with_device) return true;
  }
  return false;
}

void Connection::close(Closing how) {
  for (const Operation& operation : posted_) {
    if (operation.user_buffer) how = Closing::fenced;
  }
  bool has_stopped = false;
  {
    const SpareHeap::Lent lent(links_.spare_heap);
    has_stopped = endpoint_->close(how);
  }
  if (!fault()) endpoint_->fault = {"it was closed"};
  if (!has_stopped) {
    links_.poll_while([&] { return device_fills_user_buffer(); }, network_patience());
  }
  if (!has_stopped && device_fills_user_buffer()) {
    stop_as_failed("stops because %s does not give up a read from rank %u, which has failed.",
                   links_.traits().name, peer_.name.rank);
  }
  posted_.take_all(unposted_);
  while (!posted_.empty()) {
    Operation& operation = posted_.front();
    operation.is_held ? retire(operation) : release(operation);
  }
}

}  // namespace bulkhead::rdma

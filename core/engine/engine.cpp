#include "core/engine/engine.hpp"

#include <algorithm>

#include "core/engine/communicator.hpp"

namespace bulkhead {

#ifndef BULKHEAD_SIMULATION
Engine the_engine;
#endif

void Engine::start(std::uint32_t job, int own_rank, std::span<const int> node_of_rank,
                   std::vector<std::string> hosts) {
  failures.make_room(node_of_rank.size());
  peers = PeerTable(job, own_rank, node_of_rank, std::move(hosts));
  finalizing.start();
}

void Engine::stop() {
  node_heap = NodeHeap(node);
  node.close();
  failures = {};
  peers = {};
}

void Engine::remove_part(EnginePart id) {
  std::unique_ptr<Component>& part = parts_[static_cast<int>(id)];
  delete part.get();
  static_cast<void>(part.release());
}

void Component::observe() {
  if (!is_observing()) engine().components.observers.push_back(*this);
}

void Component::observe(Communicator& comm) {
  if (!is_observing()) comm.dependants.observers.push_back(*this);
}

void Component::receive(Topic topic) {
  receives_ = true;
  engine().components.by_topic[static_cast<int>(topic)] = this;
}

void Component::receive(FrameKind kind) {
  receives_ = true;
  engine().components.by_frame[static_cast<int>(kind)] = this;
}

void Component::stop_receiving() {
  if (!std::exchange(receives_, false)) return;
  std::ranges::replace(engine().components.by_topic, this, nullptr);
  std::ranges::replace(engine().components.by_frame, this, nullptr);
}

}  // namespace bulkhead

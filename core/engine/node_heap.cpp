#include "core/engine/node_heap.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <vector>

#include "core/engine/board.hpp"

namespace bulkhead {
namespace {

// The free lists are private: a freed block keeps its bytes, and a dead peer may still write them.
struct NodeHeap {
  std::vector<NodeOffset> free_blocks[32];
  std::size_t used = 0;
};
NodeHeap node_heap;

int node_size_class(std::size_t bytes) {
  return std::bit_width(std::max<std::size_t>(bytes, 128) - 1);
}

}  // namespace

NodeOffset allocate_on_node(std::size_t bytes) {
  if (bytes > board.heap_bytes()) return 0;
  const int size_class = node_size_class(bytes);
  const std::size_t rounded = std::size_t{1} << size_class;
  if (auto& blocks = node_heap.free_blocks[size_class]; !blocks.empty()) {
    const NodeOffset block = blocks.back();
    blocks.pop_back();
    std::memset(node_address(block), 0, rounded);
    return block;
  }
  const NodeOffset block = board.heap_offset() + node_heap.used;
  if (node_heap.used + rounded > board.heap_bytes() || !board.segment().back(block, rounded).ok()) {
    return 0;
  }
  node_heap.used += rounded;
  return block;
}

void free_on_node(NodeOffset block, std::size_t bytes) {
  if (block == 0 || !board.is_open()) return;
  try {
    node_heap.free_blocks[node_size_class(bytes)].push_back(block);
  } catch (const std::bad_alloc&) {
    // The block stays unused until the board closes.
  }
}

std::byte* node_address(NodeOffset block) { return board.segment().base() + block; }

void reset_node_heap() { node_heap = {}; }

}  // namespace bulkhead

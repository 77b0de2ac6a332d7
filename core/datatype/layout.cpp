#include "core/datatype/layout.hpp"

#include <new>
#include <unordered_map>

#include "core/datatype/derived.hpp"

namespace bulkhead {
namespace {

bool same_body(const Step& a, const Step& b) {
  return a.count == 1 && b.count == 1 && a.size == b.size && a.children == b.children &&
         a.first_child == b.first_child;
}

void append_joining_runs(std::vector<Step>& list, const Step& step) {
  if (!list.empty() && list.back().is_single_run() && step.is_single_run() &&
      list.back().displacement + list.back().size == step.displacement) {
    list.back().size += step.size;
  } else {
    list.push_back(step);
  }
}

// Finds the vectors that an indexed type spells out.
void roll_into_loops(std::vector<Step>& list) {
  std::size_t kept = 0;
  for (std::size_t from = 0; from < list.size();) {
    Step step = list[from];
    std::size_t to = from + 1;
    const Count stride = to < list.size() ? list[to].displacement - step.displacement : 0;
    while (to < list.size() && same_body(step, list[to]) &&
           list[to].displacement - list[to - 1].displacement == stride) {
      ++to;
    }
    if (to - from >= Tuning::datatype_loop_from) {
      step.count = static_cast<Count>(to - from);
      step.stride = stride;
      from = to;
    } else {
      ++from;
    }
    list[kept++] = step;
  }
  list.resize(kept);
}

// A step's displacement is always that of its first byte. So every displacement and stride here
// is a distance between two bytes of the type, which its constructor has shown to fit.
class Flattener {
 public:
  explicit Flattener(std::vector<Step>& steps) : steps_(steps) {}

  Step describe(const Datatype& type) {
    if (type.gapless) return {.displacement = type.true_lower_bound, .size = type.size};
    if (const auto known = known_.find(&type); known != known_.end()) return known->second;
    const bool may_come_again = has_met_list_;
    const Step body = type.blocks.size() == 1 ? describe(type.blocks[0]) : describe(type.blocks);
    const Step whole = repeat(body, type.repeats, type.stride);
    if (may_come_again) known_[&type] = whole;
    return whole;
  }

 private:
  Step describe(const Block& block) {
    Step step = repeat(describe(*block.type), block.length, block.type->extent);
    step.displacement += block.displacement;
    return step;
  }

  Step describe(std::span<const Block> blocks) {
    has_met_list_ = true;
    std::vector<Step> list;
    for (const Block& block : blocks) {
      if (block.length > 0 && block.type->size > 0) append_joining_runs(list, describe(block));
    }
    roll_into_loops(list);
    return list.size() == 1 ? list[0] : enclose(list);
  }

  Step repeat(Step step, Count count, Count stride) {
    if (count == 1) return step;
    if (step.count > 1) {
      if (Count span = 0;
          !__builtin_mul_overflow(step.count, step.stride, &span) && span == stride) {
        step.count *= count;
        return step;
      }
      step = enclose({&step, 1});
    }
    if (step.is_run() && stride == step.size) {
      step.size *= count;
    } else {
      step.count = count;
      step.stride = stride;
    }
    return step;
  }

  Step enclose(std::span<const Step> list) {
    if (steps_.size() + list.size() >= UINT32_MAX) throw std::bad_alloc();
    Step parent{.displacement = list[0].displacement,
                .first_child = static_cast<std::uint32_t>(steps_.size()),
                .children = static_cast<std::uint32_t>(list.size())};
    for (Step child : list) {
      child.displacement -= parent.displacement;
      child.start = parent.size;
      parent.size += child.count * child.size;
      steps_.push_back(child);
    }
    return parent;
  }

  std::vector<Step>& steps_;
  bool has_met_list_ = false;
  std::unordered_map<const Datatype*, Step> known_;
};

}  // namespace

Step flatten(const Datatype& type, std::vector<Step>& inner) {
  return Flattener(inner).describe(type);
}

}  // namespace bulkhead

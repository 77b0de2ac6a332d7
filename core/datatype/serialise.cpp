// A layout as bytes: a header, then the steps. Both ends run the same library on the same
// architecture, which wire-up has checked.
#include "core/datatype/derived.hpp"
#include "core/datatype/footprint.hpp"

namespace bulkhead {
namespace {

struct LayoutHeader {
  Count extent;
  Count basic_handle;  // 0 for none.
};

struct StepFacts {
  Footprint touched;
  Count bytes = 0;
  int depth = 0;
};

Status malformed_layout() { return fail(MPI_ERR_TYPE, "a peer sent a malformed datatype"); }

// Derives the size and bounds from the steps alone.
Result<StepFacts> examine(const std::vector<Step>& steps) {
  std::vector<StepFacts> facts(steps.size());
  CheckedArithmetic math;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const std::size_t end = std::size_t{step.first_child} + step.children;
    if (step.count <= 0 || step.size <= 0 || end > index) return malformed_layout();

    FootprintUnion body;
    Count listed = 0;
    int depth = 0;
    for (std::size_t child = step.first_child; child < end; ++child) {
      if (steps[child].start != listed) return malformed_layout();
      listed = math.add(listed, facts[child].bytes);
      body.include(facts[child].touched);
      depth = std::max(depth, facts[child].depth);
    }
    if (step.is_run()) {
      body.include({0, step.size});
    } else if (listed != step.size || depth >= max_step_depth) {
      return malformed_layout();
    }
    facts[index] = {spread(body.all, step.displacement, step.count, step.stride, math),
                    math.multiply(step.count, step.size), depth + 1};
  }
  if (steps.empty()) return StepFacts{};
  math.subtract(facts.back().touched.high, facts.back().touched.low);
  if (math.overflowed() || steps.back().start != 0) return malformed_layout();
  return facts.back();
}

}  // namespace

Count Datatype::serialised_size() const {
  return static_cast<Count>(sizeof(LayoutHeader) + steps.size_bytes());
}

void Datatype::serialise(std::byte* to) const {
  const LayoutHeader header{extent, basic ? basic->handle() : 0};
  std::memcpy(to, &header, sizeof header);
  if (!steps.empty()) std::memcpy(to + sizeof header, steps.data(), steps.size_bytes());
}

Result<Ref<Datatype>> Datatype::deserialise(const std::byte* from, Count bytes) {
  LayoutHeader header{};
  if (bytes < Count{sizeof header} || (bytes - sizeof header) % sizeof(Step) != 0) {
    return malformed_layout();
  }
  std::memcpy(&header, from, sizeof header);
  std::vector<Step> layout((bytes - sizeof header) / sizeof(Step));
  if (!layout.empty()) std::memcpy(layout.data(), from + sizeof header, bytes - sizeof header);
  Result<StepFacts> facts = examine(layout);
  if (!facts) return facts.status();

  Ref<DerivedDatatype> type = make<DerivedDatatype>();
  if (header.basic_handle != 0) {
    Datatype* element = handles.find<Datatype>(header.basic_handle);
    if (!element || element->basic != element || facts->bytes % element->size != 0) {
      return malformed_layout();
    }
    type->basic = element;
  }
  type->size = facts->bytes;
  type->extent = header.extent;
  type->lower_bound = type->true_lower_bound = facts->touched.low;
  type->true_extent = facts->touched.high - facts->touched.low;
  type->gapless = layout.empty() || layout.back().is_single_run();
  type->commit_as(std::move(layout));
  return Ref<Datatype>(std::move(type));
}

}  // namespace bulkhead

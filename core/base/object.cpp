#include "core/base/object.hpp"

#include <algorithm>
#include <climits>
#include <new>

#include "core/base/memory.hpp"

namespace bulkhead {

constinit HandleTable::Slot HandleTable::initial_slots_[initial_capacity] = {};
constinit HandleTable handles;

Status HandleTable::grow() {
  if (capacity_ > index_mask) {
    return fail(MPI_ERR_NO_MEM, "all %u handles are in use; free some requests or objects",
                capacity_);
  }
  Slot* larger = new (std::nothrow) Slot[std::size_t{capacity_} * 2];
  if (!larger) return fail(MPI_ERR_NO_MEM, "no memory for more than %u handles", capacity_);
  std::copy_n(slots_, used_, larger);
  if (slots_ != initial_slots_) delete[] slots_;
  slots_ = larger;
  spare_ += capacity_;
  capacity_ *= 2;
  return {};
}

Status HandleTable::make_room_for_recovery() {
  if (spare_ > slack / 2) return {};
  const ReserveScope reserve;
  const Status grown = grow();
  return spare_ > 0 ? Status{} : grown;
}

int HandleTable::publish(Object& object) {
  if (object.predefined() || object.handles_held_++ > 0) return object.handle_;
  if (spare_ <= slack / 2) [[unlikely]] {
    BULKHEAD_INVARIANT(make_room_for_recovery().ok());
  }
  // Slots are reused oldest first, and only while some wait, so that a stale handle stays stale
  // for thousands of calls.
  constexpr std::uint32_t resting = 32;
  const std::uint32_t unused = capacity_ - used_;
  std::uint32_t index = first_free_;
  std::uint32_t handle = 0;
  if (spare_ - unused > resting || unused == 0) {
    first_free_ = slots_[index].next_free;
    handle = (static_cast<std::uint32_t>(slots_[index].handle) + (1U << index_bits)) & INT_MAX;
  } else {
    index = used_++;
  }
  if (handle <= index_mask) handle = 1U << index_bits | index;
  --spare_;

  Slot& slot = slots_[index];
  slot.object = &object;
  slot.kind = object.kind_;
  slot.handle = object.handle_ = static_cast<int>(handle);
  object.add_reference();
  return object.handle_;
}

void HandleTable::withdraw(Object& object) {
  if (object.predefined() || --object.handles_held_ > 0) return;
  const std::uint32_t index = std::exchange(object.handle_, 0) & index_mask;
  slots_[index].kind = ObjectKind::none;
  slots_[index].next_free = 0;
  (first_free_ ? slots_[last_free_].next_free : first_free_) = index;
  last_free_ = index;
  ++spare_;
  object.drop_reference();
}

void HandleTable::predefine(Object& object, int handle) {
  BULKHEAD_INVARIANT(handle > 0 && handle < Object::first_user_slot);
  Slot& slot = slots_[handle];
  slot.object = &object;
  slot.kind = object.kind_;
  slot.handle = object.handle_ = handle;
}

void HandleTable::undefine(Object& object) { slots_[std::exchange(object.handle_, 0)] = {}; }

void HandleTable::withdraw_all(ObjectKind kind) {
  for (std::uint32_t index = Object::first_user_slot; index < used_; ++index) {
    if (slots_[index].kind != kind) continue;
    slots_[index].object->handles_held_ = 1;
    withdraw(*slots_[index].object);
  }
}

}  // namespace bulkhead

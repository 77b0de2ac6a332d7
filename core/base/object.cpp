#include "core/base/object.hpp"

#include <algorithm>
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

std::uint32_t HandleTable::take_slot() {
  if (spare_ <= slack / 2) BULKHEAD_INVARIANT(make_room_for_recovery().ok());
  if (freed_ > resting || used_ == capacity_) return take_freed_slot();
  slots_[used_].handle = static_cast<int>(used_);
  return used_++;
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

// Objects that users hold by handle.
#pragma once

#include <cstdint>

#include "core/base/ref.hpp"
#include "core/base/status.hpp"

namespace bulkhead {

enum class ObjectKind : std::uint8_t {
  none,
  communicator,
  group,
  datatype,
  operation,
  request,
  message,
  info,
  error_handler,
  window,
  file,
  session,
  keyval,
};

// State that a higher layer hangs on an object of a lower one.
struct Attachment {
  Attachment() = default;
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;
};

// Each class that users can name has `static constexpr ObjectKind object_kind`.
class Object : public Counted {
 public:
  explicit Object(ObjectKind kind) : kind_(kind) {}

  ObjectKind kind() const { return kind_; }
  // 0 while the user holds no handle.
  int handle() const { return handle_; }
  bool predefined() const { return handle_ > 0 && handle_ < first_user_slot; }

  static constexpr int first_user_slot = 1024;

 private:
  friend class HandleTable;

  ObjectKind kind_;
  int handle_ = 0;
  std::uint32_t handles_held_ = 0;
};

// One table for all kinds. A handle is a positive int: a slot and that slot's generation, so a
// stale one is caught. A predefined object's handle is its value in the standard ABI.
class HandleTable {
 public:
  // Null for a handle that is null, freed, made up or of another kind.
  Object* find(std::intptr_t handle, ObjectKind kind) const {
    const auto index = static_cast<std::uint32_t>(handle) & index_mask;
    if (index >= used_) return nullptr;
    const Slot& slot = slots_[index];
    if (slot.handle != handle || slot.kind != kind) return nullptr;
    return slot.object;
  }
  template <class T>
  T* find(std::intptr_t handle) const {
    return static_cast<T*>(find(handle, T::object_kind));
  }

  // Call before making anything: afterwards a few `publish` calls cannot fail.
  Status make_room() { return spare_ > slack ? Status{} : grow(); }
  // Recovery calls use this instead, and live off the slack when the heap is exhausted.
  Status make_room_for_recovery();

  // Gives the user a handle, which keeps the object alive. An object has one handle value at a
  // time; each `publish` needs its own `withdraw`. Both leave predefined objects alone.
  int publish(Object& object) {
    if (object.predefined() || object.handles_held_++ > 0) return object.handle_;
    const bool reuses = freed_ > resting && spare_ > slack / 2;
    const std::uint32_t index = reuses ? take_freed_slot() : take_slot();  // May move the table.
    Slot& slot = slots_[index];
    --spare_;
    constexpr std::uint32_t generation = 1U << index_bits;
    std::uint32_t handle = (static_cast<std::uint32_t>(slot.handle) + generation) & INT32_MAX;
    if (handle < generation) handle += generation;
    slot.object = &object;
    slot.kind = object.kind_;
    slot.handle = object.handle_ = static_cast<int>(handle);
    object.add_reference();
    return static_cast<int>(handle);
  }
  void withdraw(Object& object) {
    if (object.predefined() || --object.handles_held_ > 0) return;
    const std::uint32_t index = std::exchange(object.handle_, 0) & index_mask;
    slots_[index].kind = ObjectKind::none;
    (freed_++ > 0 ? slots_[last_free_].next_free : first_free_) = index;
    last_free_ = index;
    ++spare_;
    object.drop_reference();
  }

  void predefine(Object& object, int handle);
  void undefine(Object& object);

  // Withdraws every handle of a kind that the user left behind.
  void withdraw_all(ObjectKind kind);
  // Visits each object of that class to which the user holds a handle. `visit` may withdraw any.
  template <class T, class Visit>
  void for_each(Visit visit) const {
    for (std::uint32_t index = Object::first_user_slot; index < used_; ++index) {
      if (slots_[index].kind == T::object_kind) visit(static_cast<T&>(*slots_[index].object));
    }
  }

 private:
  friend struct HandleTableCopy;  // The simulator's, which gives each rank a table.

  struct Slot {
    union {
      Object* object;
      std::uint32_t next_free;
    };
    int handle;
    ObjectKind kind;
  };

  static constexpr int index_bits = 23;
  static constexpr std::uint32_t index_mask = (1U << index_bits) - 1;
  static constexpr std::uint32_t slack = 128;
  static constexpr std::uint32_t initial_capacity = 2048;
  // Slots are reused oldest first, and only while so many wait, so that a stale handle stays stale
  // for thousands of calls.
  static constexpr std::uint32_t resting = 32;

  Status grow();
  std::uint32_t take_slot();
  std::uint32_t take_freed_slot() {
    --freed_;
    return std::exchange(first_free_, slots_[first_free_].next_free);
  }

  static Slot initial_slots_[initial_capacity];
  Slot* slots_ = initial_slots_;
  std::uint32_t capacity_ = initial_capacity;
  std::uint32_t used_ = Object::first_user_slot;
  std::uint32_t spare_ = initial_capacity - Object::first_user_slot;
  std::uint32_t freed_ = 0;
  std::uint32_t first_free_ = 0;
  std::uint32_t last_free_ = 0;
};

// Usable from static constructors.
extern constinit HandleTable handles;

}  // namespace bulkhead

// Counted ownership. Counts are plain integers: they change only under the engine lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace bulkhead {

// Starts with one count, its maker's. A static or stack object simply never gives that one up.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  void add_reference() { ++references_; }
  void drop_reference() {
    if (--references_ == 0) dispose();
  }

 private:
  virtual void dispose() { delete this; }

  std::uint32_t references_ = 1;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  Ref(const Ref& other) : object_(other.object_) {
    if (object_) object_->add_reference();
  }
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  template <class Derived>
  Ref(Ref<Derived> other) : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->drop_reference();
  }

  // Takes over a count that the caller had.
  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  [[nodiscard]] T* release() { return std::exchange(object_, nullptr); }

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T>
Ref<T> retain(T& object) {
  object.add_reference();
  return Ref<T>::adopt(&object);
}

template <class T>
Ref<T> retain(T* object) {
  return object ? retain(*object) : nullptr;
}

template <class T, class... Arguments>
Ref<T> make(Arguments&&... arguments) {
  return Ref<T>::adopt(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace bulkhead

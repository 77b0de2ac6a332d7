// An intrusive list: queueing never allocates, so it never fails.
#pragma once

#include "core/base/checks.hpp"

namespace bulkhead {

// A base class, once for each list (`Role`) that an item can be in at a time.
template <class Role>
class Listed {
 public:
  Listed() = default;
  Listed(const Listed&) = delete;
  Listed& operator=(const Listed&) = delete;
  ~Listed() { unlink(); }

  bool linked() const { return next_ != this; }
  void unlink() {
    BULKHEAD_CHECK(previous_->next_ == this && next_->previous_ == this);
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class, class>
  friend class BorrowedList;

  Listed* previous_ = this;
  Listed* next_ = this;
};

// Does not own its items. An item leaves when it is destroyed.
template <class T, class Role = T>
class BorrowedList {
  using Node = Listed<Role>;

 public:
  // The current item may leave the list during a loop; the one after it may not.
  class Iterator {
   public:
    explicit Iterator(Node* at) : at_(at), next_(at->next_) {}
    T& operator*() const {
      BULKHEAD_CHECK(at_->linked());
      return static_cast<T&>(*at_);
    }
    void operator++() { *this = Iterator(next_); }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }

   private:
    Node* at_;
    Node* next_;
  };

  Iterator begin() { return Iterator(head_.next_); }
  Iterator end() { return Iterator(&head_); }
  bool empty() const { return !head_.linked(); }
  T& front() {
    BULKHEAD_CHECK(!empty());
    return static_cast<T&>(*head_.next_);
  }

  T& back() {
    BULKHEAD_CHECK(!empty());
    return static_cast<T&>(*head_.previous_);
  }

  // Null stands for the place before the first item and after the last.
  T* after(T* item) { return item_at(node_of(item).next_); }
  T* before(T* item) { return item_at(node_of(item).previous_); }

  void push_back(T& item) { link_before(head_, item); }

  // `visit` may add or destroy any items. `cursor` keeps the place meanwhile, so a nested walk
  // meets it as an item.
  template <class Visit>
  void walk(T& cursor, Visit visit) {
    Node& place = cursor;
    for (Node* at = head_.next_; at != &head_;) {
      link_before(*at->next_, place);
      visit(static_cast<T&>(*at));
      at = place.next_;
      place.unlink();
    }
  }
  T& pop_front() {
    T& item = front();
    static_cast<Node&>(item).unlink();
    return item;
  }
  // Moves all of `other`'s items behind this list's.
  void take_all(BorrowedList& other) {
    if (other.empty()) return;
    Node* first = other.head_.next_;
    Node* last = other.head_.previous_;
    other.head_.previous_ = other.head_.next_ = &other.head_;
    first->previous_ = head_.previous_;
    last->next_ = &head_;
    head_.previous_->next_ = first;
    head_.previous_ = last;
  }

 private:
  Node& node_of(T* item) { return item ? *static_cast<Node*>(item) : head_; }
  T* item_at(Node* node) { return node == &head_ ? nullptr : static_cast<T*>(node); }
  static void link_before(Node& next, Node& node) {
    BULKHEAD_CHECK(!node.linked());
    node.previous_ = next.previous_;
    node.next_ = &next;
    next.previous_->next_ = &node;
    next.previous_ = &node;
  }

  Node head_;
};

}  // namespace bulkhead

// Attributes of communicators, datatypes and windows. Users' callbacks run without the lock, and
// are given the object's handle, so call these while it has one.
#pragma once

#include <memory>

#include "core/base/object.hpp"

namespace bulkhead {

class Communicator;
class Datatype;

// A member of the object; empty until it has an attribute. Destroying it calls no callback.
using AttributeStore = std::unique_ptr<Attachment>;

// Each refuses a key that is predefined, or was made for another kind of object.
Status set_attribute(Object& owner, AttributeStore& store, int keyval, void* value);
Status get_attribute(Object& owner, AttributeStore& store, int keyval, void*& value, bool& found);
Status delete_attribute(Object& owner, AttributeStore& store, int keyval);

// Before freeing a handle: runs the delete callbacks, newest attribute first, and stops at the
// first that fails.
Status delete_attributes(Object& owner, AttributeStore& store);
Status delete_attributes(Communicator& comm);
Status delete_attributes(Datatype& type);

// For dup: runs the copy callbacks. After a failure `to` has no attribute. It needs no handle yet.
Status copy_attributes(Communicator& from, Communicator& to);
Status copy_attributes(Datatype& from, Datatype& to);

}  // namespace bulkhead

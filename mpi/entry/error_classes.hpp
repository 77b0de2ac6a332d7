#pragma once

namespace bulkhead {

// Both are null for a code that is not a predefined class.
const char* error_class_name(int code);
const char* error_class_text(int code);

}  // namespace bulkhead

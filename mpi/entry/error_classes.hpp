#pragma once

namespace bulkhead {

// For a predefined code. The last two are null for any other.
int class_of_code(int code);
const char* error_class_name(int code);
const char* error_class_text(int code);

}  // namespace bulkhead

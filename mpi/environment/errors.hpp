#pragma once

namespace bulkhead {

// The value of the attribute MPI_LASTUSEDCODE.
const int& last_used_error_code();

}  // namespace bulkhead

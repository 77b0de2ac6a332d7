#include "core/gpu/errors.hpp"

#include "core/gpu/discovery.hpp"

namespace bulkhead::gpu {

const char* error_text(int code) {
  Driver* const loaded = driver();
  const char* name =
      loaded && is_error_code(code) ? loaded->error_name(code - first_error_code) : nullptr;
  return name ? name : "an error of a GPU's driver";
}

Status explain(int code, const char* whose) {
  if (code == MPI_ERR_NO_MEM) {
    return fail(code, "there is no device, pinned or host memory to copy %s GPU buffer", whose);
  }
  return fail(code, "copying %s GPU buffer gave %s", whose, error_text(code));
}

}  // namespace bulkhead::gpu

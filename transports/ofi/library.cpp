#include "transports/ofi/library.hpp"

#include <dlfcn.h>

namespace bulkhead::ofi {
namespace {

constexpr const char* preferred_settings[][2] = {
    // Omni-Path's libraries, which libfabric may be linked with, would take the program's signals.
    {"IPATH_NO_BACKTRACE", "1"},
    {"HFI_NO_BACKTRACE", "1"},
    // Microseconds between looks for new connections; 10,000 would slow each first message.
    {"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "500"},
    // Within a machine we have our own, which leaves no file behind.
    {"FI_EFA_ENABLE_SHM_TRANSFER", "0"},
};

}  // namespace

Status Library::load(rdma::StartingConditions& conditions) {
  for (const auto& [name, value] : preferred_settings) conditions.prefer(name, value);
  // Over `tcp` it would post 4,096 buffers. Where they are shared on purpose, that many are needed.
  if (!getenv("FI_OFI_RXM_USE_SRX")) conditions.prefer("FI_OFI_RXM_MSG_RX_SIZE", "128");
  // If the program has loaded it, it may have read its settings already.
  const bool was_loaded = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  const bool asks_to_disconnect = conditions.prefer("FI_AV_REMOVE_CLEANUP", "1") && !was_loaded;
  // This library's run path has the folder of the libfabric that it was built against.
  void* library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NODELETE);
  if (!library) return fail(MPI_ERR_OTHER, "libfabric cannot be loaded: %s.", dlerror());
#define BULKHEAD_LOAD(name)                                       \
  name = reinterpret_cast<decltype(name)>(dlsym(library, #name)); \
  if (!(name)) return fail(MPI_ERR_OTHER, "This libfabric is too old: it lacks " #name ".");
  BULKHEAD_OFI_FUNCTIONS(BULKHEAD_LOAD)
#undef BULKHEAD_LOAD
  removal_disconnects = asks_to_disconnect && fi_version() >= FI_VERSION(1, 17);
  return {};
}

}  // namespace bulkhead::ofi

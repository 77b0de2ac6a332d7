#include "transports/ucx/library.hpp"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/base/descriptor.hpp"
#include "core/base/futex.hpp"
#include "transports/rdma/spare_heap.hpp"

namespace bulkhead::ucx {

constinit Functions call{};

namespace {

constexpr const char* preferred_settings[][2] = {
    // Merely loading UCX would take over the program's signals.
    {"UCX_ERROR_SIGNALS", ""},
    {"UCX_DEBUG_SIGNO", "0"},
    // It would take a peer that is stopped for 30 s for dead. Before 1.14 it would then also fail
    // an assertion, if its wire-up request had not left.
    {"UCX_UD_TIMEOUT", "31536000s"},
    // A key is an address here, which a fenced peer could write to for ever.
    {"UCX_TCP_PUT_ENABLE", "n"},
    // A connection to a lost node must not hold the engine lock for minutes.
    {"UCX_TCP_CONN_NB", "y"},
    // To know the default route UCX opens a stream for each connection, which needs the heap.
    {"UCX_TCP_PREFER_DEFAULT", "n"},
    {"UCX_TCP_TX_SEG_SIZE", "128K"},
    {"UCX_TCP_RX_SEG_SIZE", "128K"},
    {"UCX_TCP_TX_BUFS_GROW", "2"},
    {"UCX_TCP_RX_BUFS_GROW", "2"},
};

// With its usual queues UCX pins over 50 MiB before the first message.
void prefer_short_queues_if_need_be(rdma::StartingConditions& conditions) {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur > rlim_t{256} << 20) return;
  conditions.prefer("UCX_IB_RX_QUEUE_LEN", "128");
  conditions.prefer("UCX_IB_RX_BUFS_GROW", "144");
  conditions.prefer("UCX_IB_TX_BUFS_GROW", "64");
}

// UCX tells transports only in print.
template <class Print>
int count_in_print(Print print, std::initializer_list<const char*> names) {
  char* text = nullptr;
  std::size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  if (!stream) return 0;
  print(stream);
  std::fclose(stream);
  int found = 0;
  for (const char* name : names) {
    for (const char* at = text; (at = std::strstr(at, name)); ++at) ++found;
  }
  std::free(text);
  return found;
}

}  // namespace

Status load_library(rdma::StartingConditions& conditions) {
  for (const auto& [name, value] : preferred_settings) conditions.prefer(name, value);
  prefer_short_queues_if_need_be(conditions);
  // Before 1.15 UCX's hook drops the last argument of `mremap`, so that a program's MREMAP_FIXED
  // moves its pages to a random address. Loading sets the hook, before the version can be asked.
  const bool defers_hooks =
      UCP_API_VERSION < UCP_VERSION(1, 15) && conditions.prefer("UCX_MEM_EVENTS", "no");
  // This library's run path has the folder of the UCX that it was built against.
  void* library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NODELETE);
  if (defers_hooks) unsetenv("UCX_MEM_EVENTS");
  if (!library) return fail(MPI_ERR_OTHER, "UCX cannot be loaded: %s.", dlerror());
#define BULKHEAD_LOAD(name)                                                 \
  call.name = reinterpret_cast<decltype(call.name)>(dlsym(library, #name)); \
  if (!call.name) return fail(MPI_ERR_OTHER, "This UCX is too old: it lacks " #name ".");
  BULKHEAD_UCX_FUNCTIONS(BULKHEAD_LOAD)
#undef BULKHEAD_LOAD
  if (version_is_before(13)) return fail(MPI_ERR_OTHER, "This UCX is older than 1.13.");
  auto* const options = static_cast<ucm_global_config_t*>(dlsym(library, "ucm_global_opts"));
  if (options && defers_hooks && !version_is_before(15)) options->enable_events = 1;
  return {};
}

bool version_is_before(unsigned minor) {
  unsigned version[3] = {};
  call.ucp_get_version(&version[0], &version[1], &version[2]);
  return version[0] == 1 && version[1] < minor;
}

int count_uses(ucp_context_h context, std::initializer_list<const char*> names) {
  return count_in_print([&](FILE* stream) { call.ucp_context_print_info(context, stream); }, names);
}

bool uses_one_of(ucp_ep_h endpoint, std::initializer_list<const char*> names) {
  return count_in_print([&](FILE* stream) { call.ucp_ep_print_info(endpoint, stream); }, names) > 0;
}

bool sees_unmapping() {
  const ucm_event_callback_t ignore = [](ucm_event_type_t, ucm_event_t*, void*) {};
  if (call.ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, ignore, nullptr) != UCS_OK) return false;
  call.ucm_unset_event_handler(UCM_EVENT_VM_UNMAPPED, ignore, nullptr);
  return true;
}

void make_heap_for_its_thread() {
  const Descriptor event(eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
  FutexWord is_done{0};
  const auto handler = [](int descriptor, ucs_event_set_types_t, void* done) {
    eventfd_t count = 0;
    eventfd_read(descriptor, &count);
    rdma::make_heap_for_this_thread();
    futex_ring(*static_cast<FutexWord*>(done));
  };
  if (!event || call.ucs_async_set_event_handler(UCS_ASYNC_MODE_THREAD_SPINLOCK, event.get(),
                                                 UCS_EVENT_SET_EVREAD, handler, &is_done,
                                                 nullptr) != UCS_OK) {
    return;
  }
  futex_wait({&is_done, 0}, second);
  call.ucs_async_remove_handler(event.get(), 1);
}

}  // namespace bulkhead::ucx
